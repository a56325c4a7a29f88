"""The command, as the wheel installs it."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("inspect examples/digits/model", 0),
        ("inspect examples/digits/absent", 1),
        ("inspect", 2),
        ("predict examples/digits/model rows.csv --output scores.unknown", 2),
    ],
)
def test_it_exits_as_the_executable_does(root, words, status):
    command = [sys.executable, "-m", "tench", *words.split()]
    assert subprocess.run(command, cwd=root, capture_output=True).returncode == status
