"""What the checks of `tench serve` share: a server on loopback, and the recorded cases."""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
MODEL = "model"
PREDICT_ROUTE = f"/v1/models/{MODEL}:predict"
GRPC_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]


class Call(Protocol):
    """A recorded call. It has no outputs if TensorFlow refused it."""

    inputs: Tensors
    outputs: Tensors | None
    signature: str
    output_filter: list[str]


class Refused(Exception):
    """An answer that is an error. `is_clients_fault` tells a bad request from a failed server."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(f"{status}: {message[:300]}")
        self.status = status
        faults = ("400", "404", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION")
        self.is_clients_fault = status in (*faults, "OUT_OF_RANGE")


@dataclass
class Server:
    pid: int
    grpc: str
    rest_port: int

    def url(self, route: str) -> str:
        return f"http://127.0.0.1:{self.rest_port}{route}"

    def resident_megabytes(self, with_files: bool = True) -> float:
        _, resident, of_files = map(int, Path(f"/proc/{self.pid}/statm").read_text().split()[:3])
        pages = resident if with_files else resident - of_files
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def argument_parser(docstring: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=docstring, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tench", type=Path, help="the tench executable")
    parser.add_argument("acceptance", type=Path, help="the folder with check.py and calls.py")
    return parser


def use_acceptance(folder: Path) -> None:
    """Makes the reader of cases and their tolerances importable, and leaves no file there."""
    sys.dont_write_bytecode = True
    sys.path.append(str(folder))


def acceptance_module(name: str) -> ModuleType:
    return importlib.import_module(name)


def read_calls(case: Path) -> list[Call]:
    return list(acceptance_module("calls").read(case / "calls.tfrecord"))


def difference(got: Tensors, want: Tensors, is_graph: bool = False) -> str | None:
    """How an answer differs from the right one by more than the acceptance check allows."""
    check = acceptance_module("check")
    found: str | None = check.compare(got, want, 1 if is_graph else check.WHOLE_MODEL_SLACK)
    return found


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. It also holds the disk cache of the servers that start meanwhile."""
    with tempfile.TemporaryDirectory() as name:
        os.environ["TENCH_CACHE_DIR"] = str(Path(name, "cache"))
        yield Path(name)


@contextmanager
def serve(tench: Path, base_path: Path, *flags: str) -> Iterator[Server]:
    """Serves a folder of versions. The server must last, and then end cleanly on SIGTERM."""
    command = [str(tench.resolve()), "serve", "--port=auto", "--rest_api_port=auto"]
    command += ["--host=127.0.0.1", f"--model_name={MODEL}", f"--model_base_path={base_path}"]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [*command, *flags], stdout=subprocess.PIPE, stderr=log, text=True
        ) as child,
    ):
        try:
            assert child.stdout is not None
            said: dict[str, str] = {}
            for line in child.stdout:
                if line.strip() == "Ready":
                    rest_port = int(said["REST"].rpartition(":")[2])
                    yield Server(child.pid, said["gRPC"], rest_port)
                    break
                key, _, value = line.partition(": ")
                said[key] = value.split()[0] if value else ""
        finally:
            child.terminate()
            try:
                child.wait(60)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
            log.seek(0)
            logged = log.read()
            if child.returncode != 0 or "panicked" in logged:
                raise RuntimeError(f"the server's status was {child.returncode}: {logged[-2000:]}")


@contextmanager
def serve_case(tench: Path, case: Path, *flags: str) -> Iterator[Server]:
    """Serves a case's model as version 1."""
    with tempfile.TemporaryDirectory() as base_path:
        Path(base_path, "1").symlink_to(case.resolve())
        with serve(tench, Path(base_path), *flags) as server:
            yield server


def percentiles(seconds: Sequence[float]) -> str:
    if not seconds:
        return "no latency"
    p50, p99 = np.percentile(seconds, [50, 99]) * 1e3
    return f"p50 {p50:.2f} ms, p99 {p99:.2f} ms"
