"""The JSON bodies of TF Serving's predict route, in row and in column form."""

import base64
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import Call, Refused, Tensors
from numpy.typing import NDArray


def has_rows(call: Call) -> bool:
    """Whether row form can say it: all inputs and outputs share a first axis that is not empty."""
    sizes = {value.shape[:1] for value in [*call.inputs.values(), *(call.outputs or {}).values()]}
    return bool(call.inputs) and len(sizes) == 1 and not sizes & {(), (0,)}


def encode(call: Call, in_rows: bool) -> bytes:
    body: dict[str, Any] = {}
    if call.signature not in ("", "serving_default"):
        body["signature_name"] = call.signature
    if call.output_filter:
        body["output_filter"] = call.output_filter
    columns = {name: value.tolist() for name, value in call.inputs.items()}
    if not in_rows:
        body["inputs"] = columns
    elif len(columns) == 1 and not call.output_filter:
        [body["instances"]] = columns.values()
    else:
        rows = zip(*columns.values(), strict=True)
        body["instances"] = [dict(zip(columns, row, strict=True)) for row in rows]
    return json.dumps(body, default=_encode_string, separators=(",", ":")).encode()


def decode(status: int, body: bytes, in_rows: bool, like: Tensors) -> Tensors:
    """The outputs in a response. JSON has no dtypes, so they are taken from `like`."""
    answer = json.loads(body)
    if status != 200:
        raise Refused(str(status), answer["error"])
    values = answer["predictions" if in_rows else "outputs"]
    if len(like) <= 1:
        columns = dict.fromkeys(like, values)
    elif in_rows:
        columns = {name: [row[name] for row in values] for name in values[0]}
    else:
        columns = values
    return {name: _to_array(column, like.get(name)) for name, column in columns.items()}


def _encode_string(value: bytes) -> object:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(value).decode()}


def _decode_string(value: str | dict[str, str]) -> bytes:
    return value.encode() if isinstance(value, str) else base64.b64decode(value["b64"])


def _each(convert: Callable[[Any], object], value: object) -> object:
    return [_each(convert, item) for item in value] if isinstance(value, list) else convert(value)


def _to_array(value: object, like: NDArray[Any] | None) -> NDArray[Any]:
    if like is not None and like.dtype == object:
        value = np.array(_each(_decode_string, value), object)
    array = np.asarray(value)
    if like is None:
        return array
    # An empty list cannot tell the sizes of the axes inside it.
    if array.size == 0 and array.shape == like.shape[: array.ndim]:
        return np.empty(like.shape, like.dtype)
    return array.astype(like.dtype, casting="same_kind" if like.dtype.kind != "u" else "unsafe")
