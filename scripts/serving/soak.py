"""Keeps `tench serve` busy over both protocols while its versions change, and watches its memory.

    python scripts/serving/soak.py target/release/tench ACCEPTANCE ZOO/mlp

One request in ten is malformed, and must be refused. Each version has other weights, and every
third one lies half-copied for a while. A good request must get the answer that the Python package
computes for a version that may be serving at the time.
"""

import http.client
import json
import random
import shutil
import socket
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path

import grpc
import harness
import malformed
import numpy as np
import rest
import wire
from harness import Call, Server, Tensors

import tench

TIMEOUT = 30
CLIENTS_PER_PROTOCOL = 4
GRPC_REFUSALS = {"INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION", "UNIMPLEMENTED"}


class Fault(Exception):
    """The server did something wrong."""


@dataclass
class Soak:
    server: Server
    calls: list[Call]
    # For each version, the answer to each call.
    answers: dict[int, list[Tensors]]
    # No version above this one is whole on disk.
    newest_whole: int = 1
    # No request that starts now may be answered by a version below this one.
    newest_seen: int = 1
    is_over: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)
    tally: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    versions_seen: set[int] = field(default_factory=set)

    def accept(self, got: Tensors, number: int, oldest: int, claimed: int | None = None) -> None:
        """Finds the version that gave this answer to a call."""
        for version in range(oldest, self.newest_whole + 1):
            is_possible = claimed in (None, version)
            if is_possible and not harness.difference(got, self.answers[version][number]):
                with self.lock:
                    self.newest_seen = max(self.newest_seen, version)
                    self.versions_seen.add(version)
                return
        raise Fault(f"the answer is not that of a version from {oldest} to {self.newest_whole}")

    def attempt(self, kind: str, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            with self.lock:
                self.faults[f"{kind}: {error!r}"[:400]] += 1
        with self.lock:
            self.tally[kind] += 1

    def drive(self, protocol: str, good: Callable[[], None], bad: Callable[[], None]) -> None:
        for number in count(1):
            if self.is_over.is_set():
                return
            kind, action = ("good", good) if number % 10 else ("malformed", bad)
            self.attempt(f"{kind} {protocol}", action)


def pick_call(soak: Soak, chance: random.Random) -> int:
    """Mostly the first call, which is the smallest, so that many requests meet each swap."""
    return chance.randrange(len(soak.calls)) if chance.random() < 0.1 else 0


def drive_rest(soak: Soak, chance: random.Random) -> None:
    bodies = [[rest.encode(call, in_rows) for in_rows in (False, True)] for call in soak.calls]
    bad_bodies, bad_streams = malformed.bodies(soak.calls[0]), malformed.streams()
    address = ("127.0.0.1", soak.server.rest_port)
    connection = http.client.HTTPConnection(*address, timeout=TIMEOUT)

    def post(route: str, body: bytes) -> tuple[int, bytes]:
        try:
            connection.request("POST", route, body)
            response = connection.getresponse()
            return response.status, response.read()
        except Exception:
            connection.close()
            raise

    def good() -> None:
        number, in_rows, oldest = pick_call(soak, chance), chance.random() < 0.5, soak.newest_seen
        status, body = post(harness.PREDICT_ROUTE, bodies[number][in_rows])
        soak.accept(rest.decode(status, body, in_rows, soak.answers[1][number]), number, oldest)

    def bad() -> None:
        name = chance.choice([*bad_bodies, *bad_streams])
        if name in bad_bodies:
            status, body = post(*bad_bodies[name])
            if not 400 <= status < 429 or not json.loads(body)["error"]:
                raise Fault(f"{name} got {status}: {body!r}")
            return
        with socket.create_connection(address, TIMEOUT) as stream:
            stream.sendall(bad_streams[name])
            stream.shutdown(socket.SHUT_WR)
            answer = stream.recv(4096)
        if answer and not answer.startswith(b"HTTP/1.1 4"):
            raise Fault(f"{name} got {answer[:40]!r}")

    with closing(connection):
        soak.drive("REST", good, bad)


def drive_grpc(soak: Soak, chance: random.Random) -> None:
    requests = [wire.encode(call) for call in soak.calls]
    bad_messages = malformed.messages(soak.calls[0])
    channel = grpc.insecure_channel(soak.server.grpc, harness.GRPC_OPTIONS)
    predict = channel.unary_unary(wire.PREDICT)

    def good() -> None:
        number, oldest = pick_call(soak, chance), soak.newest_seen
        version, got = wire.decode(predict(requests[number], TIMEOUT))
        soak.accept(got, number, oldest, version)

    def bad() -> None:
        name, (method, message) = chance.choice(list(bad_messages.items()))
        try:
            channel.unary_unary(method)(message, TIMEOUT)
        except grpc.RpcError as error:
            code = error.code().name
            if code not in GRPC_REFUSALS and (name, code) != ("huge shape", "RESOURCE_EXHAUSTED"):
                raise Fault(f"{name} got {code}: {error.details()}") from None
        else:
            raise Fault(f"{name} was answered")

    with channel:
        soak.drive("gRPC", good, bad)


def make_versions(case: Path, calls: list[Call], last: int, to: Path) -> dict[int, list[Tensors]]:
    """Saves the model with other weights for each version, and gives their answers."""
    model, noise = tench.load(case, threads=1), np.random.default_rng(0)
    weights = {name: model.variable(name) for name in model.variables}
    answers = {}
    for version in range(1, last + 1):
        for name, value in weights.items():
            if value.dtype == np.float32:
                model.assign(name, value * noise.uniform(0.5, 1.5, value.shape[-1:]))
        model.save(to / str(version))
        warm_up = to / str(version) / "assets.extra/tf_serving_warmup_requests"
        warm_up.parent.mkdir(exist_ok=True)
        shutil.copy(case / "calls.tfrecord", warm_up)
        answers[version] = [model.signatures[call.signature](**call.inputs) for call in calls]
    for old, new in pairwise(answers.values()):
        if not all(map(harness.difference, old, new)):
            sys.exit("two versions answer alike, so a swap would not be seen")
    return answers


def await_failure_in_status(server: Server, version: int) -> None:
    deadline = time.monotonic() + TIMEOUT
    with closing(http.client.HTTPConnection("127.0.0.1", server.rest_port, TIMEOUT)) as connection:
        while time.monotonic() < deadline:
            connection.request("GET", f"/v1/models/{harness.MODEL}")
            for each in json.load(connection.getresponse())["model_version_status"]:
                if each["version"] == str(version) and each["status"]["error_code"] != "OK":
                    return
            time.sleep(0.1)
    raise Fault(f"the status does not show that version {version} is half-copied")


def swap_versions(soak: Soak, staged: Path, base_path: Path, period: float) -> None:
    start = time.monotonic()

    def publish(version: int) -> None:
        source, target = staged / str(version), base_path / str(version)
        if version % 3:
            soak.newest_whole = version
            source.rename(target)
        else:
            [data] = source.glob("variables/*.data-*")
            content = data.read_bytes()
            data.write_bytes(content[: len(content) // 2])
            source.rename(target)
            soak.attempt("half-copied", lambda: await_failure_in_status(soak.server, version))
            soak.newest_whole = version
            with open(target / "variables" / data.name, "ab") as file:
                file.write(content[len(content) // 2 :])
        shutil.rmtree(base_path / str(version - 3), ignore_errors=True)

    for version in list(soak.answers)[1:]:
        # Each comes in the middle of its period, which leaves the last one time to be seen.
        if soak.is_over.wait(start + (version - 1.5) * period - time.monotonic()):
            return
        publish(version)


def is_flat(kind: str, megabytes: list[float]) -> bool:
    """Compares the last quarter with the second. In the first, buffers are still growing."""
    _, second, _, last = map(statistics.median, np.array_split(megabytes, 4))
    allowed = max(2, 0.05 * second)
    tenths = " ".join(f"{np.median(part):.1f}" for part in np.array_split(megabytes, 10))
    print(f"{kind} MB, by tenths of the run: {tenths}; peak {max(megabytes):.1f}")
    print(
        f"  from the second quarter to the last: {last - second:+.1f} MB; {allowed:.1f} is allowed"
    )
    return bool(last - second <= allowed)


def main() -> int:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("case", type=Path, help="a SavedModel with weights, that takes numbers")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--swap-seconds", type=float, default=10)
    parser.add_argument("--batching", action="store_true")
    options = parser.parse_args()
    harness.use_acceptance(options.acceptance)
    calls = harness.read_calls(options.case)
    last_version = 1 + int(options.seconds / options.swap_seconds)

    with harness.scratch_folder() as scratch:
        staged, base_path = scratch / "staged", scratch / "served"
        staged.mkdir()
        base_path.mkdir()
        answers = make_versions(options.case, calls, last_version, staged)
        (staged / "1").rename(base_path / "1")
        flags = ["--enable_batching"] if options.batching else []
        with harness.serve(options.tench, base_path, *flags) as server:
            soak = Soak(server, calls, answers)
            drivers = [drive_rest, drive_grpc] * CLIENTS_PER_PROTOCOL
            with ThreadPoolExecutor(len(drivers) + 1) as pool:
                jobs = [pool.submit(each, soak, random.Random(n)) for n, each in enumerate(drivers)]
                jobs += [pool.submit(swap_versions, soak, staged, base_path, options.swap_seconds)]
                resident, anonymous, end = [], [], time.monotonic() + options.seconds
                try:
                    while time.monotonic() < end:
                        time.sleep(0.25)
                        resident.append(server.resident_megabytes())
                        anonymous.append(server.resident_megabytes(with_files=False))
                finally:
                    soak.is_over.set()
                for job in jobs:
                    job.result()

    print("; ".join(f"{number:,} {kind}" for kind, number in sorted(soak.tally.items())))
    for fault, number in soak.faults.most_common(20):
        print(f"{number} times, {fault}")
    print(
        f"{soak.faults.total()} faults; {len(soak.versions_seen)} of {last_version} versions seen"
    )
    # The kernel may drop pages of files at any time, which could hide a leak in the total.
    flat = [is_flat("Resident", resident), is_flat("Anonymous", anonymous)]
    passes = all(flat) and not soak.faults and soak.versions_seen == answers.keys()
    print("The soak passes" if passes else "The soak FAILS")
    return int(not passes)


if __name__ == "__main__":
    sys.exit(main())
