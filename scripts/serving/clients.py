"""Replays recorded calls against `tench serve`, and compares the answers with TensorFlow's.

    python scripts/serving/clients.py target/release/tench ACCEPTANCE FOLDER...

Every folder below a FOLDER that holds `calls.tfrecord` is a case. Each client gets a fresh server,
with batching and without. The clients are `official` (tensorflow-serving-api over gRPC), `grpc`
(the same without TensorFlow), and curl in `rows` and in `columns`. A call that row form cannot
express is sent in column form. The TLS check has a client refused on purpose, which gRPC logs.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path

import grpc
import harness
import rest
import wire
from harness import Call, Refused, Server, Tensors

Client = Callable[[Call], Tensors]
CLIENTS = ["official", "grpc", "rows", "columns"]
# Their answers depend on the order of the calls.
STATEFUL = ["rust_regression", "serving_counter", "train_convnet"]
# The wait is long enough for calls that are sent together to share a batch.
BATCHING = "max_batch_size { value: 1000000 } batch_timeout_micros { value: 20000 }"


def curl(server: Server, prefers_rows: bool, call: Call) -> Tensors:
    in_rows = prefers_rows and rest.has_rows(call)
    command = ["curl", "-q", "--silent", "--show-error", "--noproxy", "*", "--max-time", "300"]
    command += ["--data-binary", "@-", "--write-out", "%{http_code}"]
    done = subprocess.run(
        [*command, server.url(harness.PREDICT_ROUTE)],
        input=rest.encode(call, in_rows),
        capture_output=True,
    )
    if done.returncode:
        raise Refused("curl", done.stderr.decode())
    return rest.decode(int(done.stdout[-3:]), done.stdout[:-3], in_rows, call.outputs or {})


def over_grpc(channel: grpc.Channel, is_official: bool, call: Call) -> Tensors:
    try:
        if is_official:
            import official

            return official.predict(channel, call)
        return wire.decode(channel.unary_unary(wire.PREDICT)(wire.encode(call), 300))[1]
    except grpc.RpcError as error:
        raise Refused(error.code().name, error.details()) from None


@contextmanager
def connect(server: Server, name: str) -> Iterator[Client]:
    if name in ("rows", "columns"):
        yield partial(curl, server, name == "rows")
    else:
        with grpc.insecure_channel(server.grpc, harness.GRPC_OPTIONS) as channel:
            yield partial(over_grpc, channel, name == "official")


def judge(client: Client, is_graph: bool, call: Call) -> str | None:
    try:
        got = client(call)
    except Refused as refusal:
        return None if call.outputs is None and refusal.is_clients_fault else str(refusal)
    except (KeyError, TypeError, ValueError) as error:
        return f"the answer has the wrong form: {error!r}"
    if call.outputs is None:
        return "it must fail, and was answered"
    return harness.difference(got, call.outputs, is_graph)


def replay(client: Client, case: Path, also_together: bool) -> Iterator[str]:
    """What is wrong with the answers to a case's calls, sent in order and then all at once."""
    calls = harness.read_calls(case)
    verdict = partial(judge, client, (case / "graph.pb").exists())
    for number, call in enumerate(calls):
        if fault := verdict(call):
            yield f"call {number}: {fault}"
    if also_together:
        with ThreadPoolExecutor(2 * len(calls)) as pool:
            for number, fault in enumerate(pool.map(verdict, 2 * calls)):
                if fault:
                    yield f"call {number % len(calls)}, sent with the others: {fault}"


def main() -> int:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="keep the cases whose path matches this")
    default_clients = ["official", "rows", "columns"]
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=default_clients)
    parser.add_argument("--batching", nargs="+", choices=["off", "on"], default=["off", "on"])
    options = parser.parse_args()
    harness.use_acceptance(options.acceptance)
    logs = (log for folder in options.folders for log in sorted(folder.rglob("calls.tfrecord")))
    cases = [log.parent for log in logs if re.search(options.only, str(log.parent))]
    if not cases:
        sys.exit("no case found")

    failing = set()
    with harness.scratch_folder() as scratch:
        (scratch / "batching").write_text(BATCHING)
        with_batching = ["--enable_batching", f"--batching_parameters_file={scratch / 'batching'}"]
        for case, batching, name in product(cases, options.batching, options.clients):
            flags = with_batching if batching == "on" else []
            with (
                harness.serve_case(options.tench, case, *flags) as server,
                connect(server, name) as client,
            ):
                for fault in replay(client, case, bool(flags) and case.name not in STATEFUL):
                    print(f"{case.name}, {name}, batching {batching}: {fault}", flush=True)
                    failing.add(case)
        how = f"clients: {', '.join(options.clients)}; batching: {', '.join(options.batching)}"
        print(f"{len(cases) - len(failing)} of {len(cases)} cases pass ({how})")

        if "official" in options.clients:
            import official

            half_plus_two = options.acceptance / "wild/serving_half_plus_two_tf1"
            official.check_other_calls(options.tench, half_plus_two, scratch)
            print("Classify, Regress, MultiInference, metadata, status, health and TLS pass")
    return int(bool(failing))


if __name__ == "__main__":
    sys.exit(main())
