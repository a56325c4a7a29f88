"""Requests that the server must refuse, made from a good call to a model of numbers."""

import numpy as np
import rest
import wire
from harness import PREDICT_ROUTE, Call

DT_FLOAT = 1


def bodies(call: Call) -> dict[str, tuple[str, bytes]]:
    """Routes and bodies, in well-formed HTTP. The connection stays usable after each."""
    good = rest.encode(call, in_rows=True)
    broken = {
        "empty": b"",
        "cut short": good[: len(good) // 2],
        "trailing text": good + b"}",
        "not UTF-8": b'{"instances": ["\xff\xfe"]}',
        "not an object": b"[1, 2, 3]",
        "no instances": b"{}",
        "both forms": b'{"inputs": [1], ' + good[1:],
        "unknown signature": b'{"signature_name": "absent", ' + good[1:],
        "unknown input": b'{"inputs": {"absent": [1]}}',
        "wrong shape": b'{"instances": [[[1, 2, 3]]]}',
        "ragged": b'{"instances": [[1, 2], [3]]}',
        "text for numbers": b'{"instances": [["one"]]}',
        "null": b'{"instances": [null]}',
        "bad base64": b'{"instances": [{"b64": "!"}]}',
        "deep nesting": b'{"instances": ' + b"[" * 50_000,
    }
    return {name: (PREDICT_ROUTE, body) for name, body in broken.items()} | {
        "unknown model": ("/v1/models/absent:predict", good),
        "unknown version": (PREDICT_ROUTE.replace(":", "/versions/999999:"), good),
        "unknown verb": (PREDICT_ROUTE + "s", good),
        "classify": (PREDICT_ROUTE.replace("predict", "classify"), b'{"examples": [{"x": 1}]}'),
    }


def streams() -> dict[str, bytes]:
    """All that is sent on a connection. The server may refuse it, or just hang up."""
    head = f"POST {PREDICT_ROUTE} HTTP/1.1\r\nHost: localhost\r\n".encode()
    return {
        "not HTTP": b"\x00\x01\x02 hello\r\n\r\n",
        "half a head": head,
        "half a body": head + b'Content-Length: 1000\r\n\r\n{"instances": ',
        "huge length": head + b"Content-Length: 99999999999\r\n\r\n",
        "bad chunk": head + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
    }


def messages(call: Call) -> dict[str, tuple[str, bytes]]:
    """Methods and messages for gRPC."""
    good, spec, inputs = wire.encode(call), wire.model_spec(), wire.inputs(call.inputs)
    first = next(iter(call.inputs))

    def with_first(value: object) -> bytes:
        return spec + wire.inputs(call.inputs | {first: np.asarray(value)})

    def with_floats(shape: list[int], content: bytes) -> bytes:
        dims = b"".join(wire.field(2, wire.varint_field(1, size)) for size in shape)
        tensor = wire.varint_field(1, DT_FLOAT) + wire.field(2, dims) + wire.field(4, content)
        others = {name: value for name, value in call.inputs.items() if name != first}
        entry = wire.field(1, first.encode()) + wire.field(2, tensor)
        return spec + wire.inputs(others) + wire.field(2, entry)

    broken = {
        "empty": b"",
        "not a message": b"\xff" * 64,
        "cut short": good[:-3],
        "no inputs": spec,
        "unknown model": wire.model_spec("absent") + inputs,
        "unknown signature": wire.model_spec(signature="absent") + inputs,
        "unknown input": good + wire.inputs({"absent": np.zeros(1)}),
        "unknown output": good + wire.field(3, b"absent"),
        "text for numbers": with_first(["one"]),
        "wrong shape": with_first(np.zeros((1, 1, 3), call.inputs[first].dtype)),
        "too few bytes": with_floats([1, 64], b"\0" * 7),
        "negative size": with_floats([-5, 64], b""),
        "huge shape": with_floats([2**40, 2**40], b""),
    }
    unknown_method = {"unknown method": (wire.PREDICT + "s", good)}
    return {name: (wire.PREDICT, message) for name, message in broken.items()} | unknown_method
