"""Predict's messages as bytes, for a gRPC client that needs no TensorFlow."""

from harness import MODEL, Call, Tensors, acceptance_module

PREDICT = "/tensorflow.serving.PredictionService/Predict"


def field(number: int, payload: bytes) -> bytes:
    return bytes(acceptance_module("calls")._nested(number, payload))


def varint_field(number: int, value: int) -> bytes:
    return bytes([number << 3]) + bytes(acceptance_module("calls")._varint(value % 2**64))


def model_spec(name: str = MODEL, signature: str = "") -> bytes:
    return field(1, field(1, name.encode()) + field(3, signature.encode()))


def inputs(tensors: Tensors) -> bytes:
    return bytes(acceptance_module("calls")._encode_map(2, tensors))


def encode(call: Call) -> bytes:
    output_filter = b"".join(field(3, name.encode()) for name in call.output_filter)
    return model_spec(signature=call.signature) + inputs(call.inputs) + output_filter


def decode(response: bytes) -> tuple[int, Tensors]:
    """The version that answered, and its outputs."""
    calls = acceptance_module("calls")
    fields = calls._fields(response)
    [spec] = fields[2]
    [version] = calls._fields(spec)[2]
    [number] = calls._varints(calls._fields(version)[1][0])
    return number, calls._decode_map(fields.get(1, []))
