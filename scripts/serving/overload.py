"""Offers `tench serve` ten times what it can do, and then half, over each protocol.

    python scripts/serving/overload.py target/release/tench ACCEPTANCE ZOO/minilm --call 2

Capacity is measured with a few clients that wait for their answers. The load after that is an open
loop: requests go out on a schedule whatever becomes of earlier ones, and a latency counts from the
time on the schedule. Pick a call of 10 ms or more, or this client cannot keep the schedule.

It passes if 99% of the refusals take under 0.1 s, and if the last third of the calm has no refusal
and at most twice the median latency from before the flood.
"""

import asyncio
import gc
import math
import resource
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import grpc
import harness
import rest
import wire
from harness import Call, Server, Tensors

FACTOR = 10
TIMEOUT = 60
REFUSAL_P99_SECONDS = 0.1

# Sends the call, and gives whether it was answered rather than refused as too much.
Send = Callable[[], Awaitable[bool]]


@dataclass
class Outcome:
    due: float
    latency: float
    is_answered: bool


def checker(call: Call, decode: Callable[[bytes], Tensors]) -> Callable[[bytes], None]:
    """Answers repeat, and decoding each would take time from the server."""

    @cache
    def check(response: bytes) -> None:
        if fault := harness.difference(decode(response), call.outputs or {}):
            raise RuntimeError(f"a wrong answer: {fault}")

    return check


class RestClient:
    """Opens another connection whenever all that it has are busy."""

    def __init__(self, server: Server, call: Call) -> None:
        body = rest.encode(call, in_rows=False)
        head = f"POST {harness.PREDICT_ROUTE} HTTP/1.1\r\nHost: localhost\r\n"
        self.request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
        self.port = server.rest_port
        self.check = checker(call, lambda body: rest.decode(200, body, False, call.outputs or {}))
        self.idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(self) -> bool:
        connection = self.idle.pop() if self.idle else None
        reader, writer = connection or await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(self.request)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        if b"connection: close" in head:
            writer.close()
        else:
            self.idle.append((reader, writer))
        status = int(head.split()[1])
        if status == 200:
            self.check(body)
        elif status != 429:
            raise harness.Refused(str(status), body.decode())
        return status == 200

    async def close(self) -> None:
        for _, writer in self.idle:
            writer.close()


class GrpcClient:
    def __init__(self, server: Server, call: Call) -> None:
        self.request = wire.encode(call)
        self.channel = grpc.aio.insecure_channel(server.grpc, harness.GRPC_OPTIONS)
        self.predict = self.channel.unary_unary(wire.PREDICT)
        self.check = checker(call, lambda response: wire.decode(response)[1])

    async def send(self) -> bool:
        try:
            self.check(await self.predict(self.request))
        except grpc.RpcError as error:
            if error.code().name != "RESOURCE_EXHAUSTED":
                raise
            return False
        return True

    async def close(self) -> None:
        await self.channel.close()


async def capacity(send: Send, seconds: float) -> float:
    start = time.monotonic()

    async def client() -> int:
        answered = 0
        while time.monotonic() < start + seconds:
            answered += await send()
        return answered

    answered = await asyncio.gather(*(client() for _ in range(8)))
    return sum(answered) / (time.monotonic() - start)


async def offer(send: Send, rate: float, start: float, seconds: float) -> list[Outcome]:
    async def one(due: float) -> Outcome:
        is_answered = await send()
        return Outcome(due - start, time.monotonic() - due, is_answered)

    tasks = []
    for number in range(int(rate * seconds)):
        due = start + number / rate
        await asyncio.sleep(due - time.monotonic())
        tasks.append(asyncio.create_task(one(due)))
    return await asyncio.wait_for(asyncio.gather(*tasks), TIMEOUT)


def latencies(outcomes: list[Outcome], is_answered: bool) -> list[float]:
    return sorted(each.latency for each in outcomes if each.is_answered == is_answered)


def report(title: str, outcomes: list[Outcome]) -> None:
    answered, refused = latencies(outcomes, True), latencies(outcomes, False)
    print(f"  {title}: {len(answered):,} answered ({harness.percentiles(answered)}), ", end="")
    print(f"{len(refused):,} refused ({harness.percentiles(refused)})")


async def overload(protocol: str, server: Server, call: Call, seconds: float) -> bool:
    client = RestClient(server, call) if protocol == "REST" else GrpcClient(server, call)
    await capacity(client.send, 1)
    rate = await capacity(client.send, seconds / 4)
    print(f"{protocol}: capacity {rate:,.0f} requests/s, in {server.resident_megabytes():.0f} MB")
    before = await offer(client.send, rate / 2, time.monotonic(), seconds / 4)
    # The calm starts as the flood's last request goes out, while the queue is still full.
    start = time.monotonic()
    flood, calm = await asyncio.gather(
        offer(client.send, FACTOR * rate, start, seconds),
        offer(client.send, rate / 2, start + seconds, seconds * 3 / 4),
    )
    await client.close()

    recovered = calm[len(calm) * 2 // 3 :]
    slowest_usual = 2 * statistics.median(each.latency for each in before)
    report("at half of it", before)
    report(f"at {FACTOR} times", flood)
    report("at half again, in the end", recovered)
    served = (
        sum(each.is_answered and each.due + each.latency <= seconds for each in flood) / seconds
    )
    normal = (each.due for each in calm if each.is_answered and each.latency <= slowest_usual)
    print(f"  it kept answering {served:,.0f} requests/s, ", end="")
    print(f"had its usual latency back after {min(normal, default=math.inf):.1f} s, ", end="")
    print(f"and ends in {server.resident_megabytes():.0f} MB")
    refusals = latencies(flood, False)
    is_quick = bool(refusals) and refusals[len(refusals) * 99 // 100] <= REFUSAL_P99_SECONDS
    now = latencies(recovered, True)
    has_recovered = len(now) == len(recovered) and statistics.median(now) <= slowest_usual
    return is_quick and has_recovered


def main() -> int:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("case", type=Path, help="a SavedModel whose calls change no state")
    parser.add_argument("--call", type=int, default=0, help="which recorded call to repeat")
    parser.add_argument("--seconds", type=float, default=20, help="of overload")
    parser.add_argument("--batching", action="store_true")
    options = parser.parse_args()
    harness.use_acceptance(options.acceptance)
    call = harness.read_calls(options.case)[options.call]
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    # Its pauses over the flood's tasks would count as the server's latency.
    gc.disable()

    flags = ["--enable_batching"] if options.batching else []
    verdicts = []
    with harness.scratch_folder():
        for protocol in ("REST", "gRPC"):
            with harness.serve_case(options.tench, options.case, *flags) as server:
                verdicts.append(asyncio.run(overload(protocol, server, call, options.seconds)))
    print("It refuses quickly and recovers" if all(verdicts) else "The overload check FAILS")
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
