"""Races `tench serve` against ONNX Runtime behind uvicorn, over REST on loopback, with wrk.

    python scripts/serving/benchmark.py target/release/tench ACCEPTANCE ZOO/mlp CONVERTED/mlp.onnx

Each server must first give the recorded answer to the case's first call, which is the request that
wrk repeats. The servers take turns, and each one's median round is reported.

It needs wrk, and from PyPI: onnxruntime uvicorn uvloop httptools orjson google-crc32c ml_dtypes.
"""

import http.client
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import harness
import rest

CONNECTIONS = 32
GOAL = 3
WRK_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = [==[%s]==]
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass(order=True)
class Round:
    requests_per_second: float
    p50_microseconds: float
    p99_microseconds: float


@contextmanager
def peer(model: Path, workers: int) -> Iterator[int]:
    """Starts the peer's workers, and gives their port."""
    script, port = Path(__file__).with_name("onnx_server.py"), 0
    with ExitStack() as stack:
        for _ in range(workers):
            command = [sys.executable, str(script), str(model), str(port)]
            worker = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(worker.terminate)
            assert worker.stdout is not None
            port = int(worker.stdout.readline())
        yield port


def require_right_answer(name: str, port: int, call: harness.Call) -> None:
    assert call.outputs is not None
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", harness.PREDICT_ROUTE, rest.encode(call, in_rows=True))
        response = connection.getresponse()
        got = rest.decode(response.status, response.read(), True, call.outputs)
    if fault := harness.difference(got, call.outputs):
        sys.exit(f"{name} gives a wrong answer: {fault}")


def measure(name: str, port: int, script: Path, seconds: int) -> Round:
    command = ["wrk", "--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}s"]
    command += [f"--script={script}", f"http://127.0.0.1:{port}{harness.PREDICT_ROUTE}"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    *figures, failures = map(float, report.splitlines()[-1].split())
    if failures:
        sys.exit(f"{name} failed {failures:.0f} requests:\n{report}")
    return Round(*figures)


def main() -> int:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("case", type=Path, help="a SavedModel with one float input and one output")
    parser.add_argument("onnx", type=Path, help="the same model, converted")
    parser.add_argument("--seconds", type=int, default=10, help="of each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2], help="for uvicorn")
    options = parser.parse_args()
    harness.use_acceptance(options.acceptance)
    call = harness.read_calls(options.case)[0]

    with harness.scratch_folder() as scratch, ExitStack() as stack:
        script = scratch / "post.lua"
        script.write_text(WRK_SCRIPT % rest.encode(call, in_rows=True).decode())
        server = stack.enter_context(harness.serve_case(options.tench, options.case))
        ports = {"tench": server.rest_port}
        for workers in options.workers:
            name = f"ONNX Runtime, uvicorn x{workers}"
            ports[name] = stack.enter_context(peer(options.onnx, workers))
        for name, port in ports.items():
            require_right_answer(name, port, call)
            measure(name, port, script, 1)
        rounds: dict[str, list[Round]] = {name: [] for name in ports}
        for _ in range(options.rounds):
            for name, port in ports.items():
                rounds[name].append(measure(name, port, script, options.seconds))

    print(f"{'':26}{'requests/s':>12}{'p50 ms':>9}{'p99 ms':>9}  all rounds")
    rates = []
    for name, results in rounds.items():
        median = sorted(results)[len(results) // 2]
        rates.append(median.requests_per_second)
        latency = f"{median.p50_microseconds / 1e3:9.2f}{median.p99_microseconds / 1e3:9.2f}"
        each = " ".join(f"{result.requests_per_second:,.0f}" for result in results)
        print(f"{name:26}{median.requests_per_second:12,.0f}{latency}  {each}")
    ratio = rates[0] / max(rates[1:])
    print(f"tench sustains {ratio:.2f} times the best peer's rate; the goal is {GOAL}")
    return int(ratio < GOAL)


if __name__ == "__main__":
    sys.exit(main())
