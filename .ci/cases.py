"""Checks that the recorded TensorFlow cases listed in passing.txt still pass.

    python .ci/cases.py target/debug/tench ../shared/acceptance [--update]

With --update it runs every case, and rewrites the list. A line of the list names a case, or a
folder in which every case passes.
"""

import argparse
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

LIST = Path(__file__).with_name("passing.txt")
FAILURE = re.compile(r"^(?:refused|wrong|crash) +(\S+): ", re.MULTILINE)
TALLY = re.compile(r"^\d+ of \d+ pass", re.MULTILINE)


def find_cases(folders: list[Path]) -> list[str]:
    logs = ((folder, log) for folder in folders for log in folder.rglob("calls.tfrecord"))
    return sorted(log.parent.relative_to(folder.parent).as_posix() for folder, log in logs)


def shortest_list(cases: list[str], failing: set[str]) -> list[str]:
    by_folder = defaultdict(list)
    for case in cases:
        by_folder[case.rpartition("/")[0]].append(case)
    lines = []
    for folder, inside in by_folder.items():
        passing = [case for case in inside if case not in failing]
        lines += [folder] if passing == inside else passing
    return lines


def pattern(lines: list[str]) -> str:
    """Groups the names by folder, since an argument of a command may not pass 128 KiB."""
    by_folder = defaultdict(list)
    for line in lines:
        folder, slash, name = line.rpartition("/")
        by_folder[folder + slash].append(re.escape(name))
    groups = (f"{re.escape(folder)}({'|'.join(names)})" for folder, names in by_folder.items())
    return f"^({'|'.join(groups)})(/|$)"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tench", type=Path, help="the tench executable")
    parser.add_argument("acceptance", type=Path, help="the folder with check.py and the cases")
    parser.add_argument("--update", action="store_true", help="rewrite the list")
    options = parser.parse_args()
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TENCH_CACHE_DIR"] = str(Path(scratch, "cache"))
        with tarfile.open(options.acceptance / "ops.tar.xz") as archive:
            archive.extractall(scratch, filter="data")
        folders = [
            Path(scratch, "ops"),
            options.acceptance / "wild",
            options.acceptance / "reports",
        ]
        check = [sys.executable, options.acceptance / "check.py", options.tench.resolve(), *folders]
        if not options.update:
            return subprocess.run([*check, "--only", pattern(LIST.read_text().split())]).returncode
        report = subprocess.run(check, stdout=subprocess.PIPE, text=True).stdout
        print(report, end="")
        if not TALLY.search(report):
            return 1
        lines = shortest_list(find_cases(folders), set(FAILURE.findall(report)))
        LIST.write_text("".join(f"{line}\n" for line in lines))
        return 0


if __name__ == "__main__":
    sys.exit(main())
