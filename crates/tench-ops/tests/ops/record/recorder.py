"""Runs ops on TensorFlow's CPU kernels and writes each call as a line of text.

A line is `Op attr=value.. | input | input => output | output`, or ends in `=> !STATUS_CODE`.
A tensor is `dtype[sizes] values..`. A complex value is two numbers. A string is in double quotes,
with percent escapes, and a shape attribute is `<2;?>`, or `<...>` for an unknown rank.
"""

from __future__ import annotations

import inspect
import json
import zlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import error_codes_pb2
from tensorflow.python.framework import op_def_registry

Array = np.ndarray[Any, Any]
bf16 = tf.bfloat16.as_numpy_dtype
NAN, INF = float("nan"), float("inf")
lines: list[str] = []
_draws = [0]


def rand(*shape: int, dtype: Any = np.float32) -> Array:
    """Small values that print briefly: halves for floats, whole numbers for the rest."""
    _draws[0] += 1
    generator = np.random.default_rng([zlib.crc32(repr(shape).encode()), _draws[0]])
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(generator.integers(0, 2, shape), dtype)
    whole = generator.integers(0 if kind == "u" else -8, 9, shape)
    if kind == "c":
        return np.asarray(whole / 2 + 1j * generator.integers(-3, 4, shape), dtype)
    return np.asarray(whole if kind in "iu" else whole / 2, dtype)


def count(*shape: int, dtype: Any = np.float32) -> Array:
    """Distinct values, for ops that move elements."""
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def shuffled(*shape: int) -> Array:
    values = count(*shape).ravel()
    return np.random.default_rng(values.size).permutation(values).reshape(shape)


def _array(value: Any) -> Array:
    """Python floats become float32, and Python integers and empty lists int32."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    array = np.asarray(value)
    if array.dtype.kind in "SU":
        return np.asarray(value, object)
    if array.size == 0 or array.dtype.kind == "i":
        return array.astype(np.int32)
    return array.astype(np.float32) if array.dtype.kind == "f" else array


def _numpy(tensor: Any) -> Array:
    return np.asarray(tensor.numpy(), tensor.dtype.as_numpy_dtype)


def _string(value: str | bytes, safe: str = "") -> str:
    return '"' + quote(value, safe=safe + "/:;+*<>()?!$^{}") + '"'


def _tensor(array: Array) -> str:
    if array.dtype.names:  # A quantised dtype is written as the integers that store it.
        array = array.view(array.dtype[0])
    head = f"{tf.as_dtype(array.dtype).name}[{','.join(map(str, array.shape))}]"
    if array.dtype.kind in "OSU":
        return " ".join([head, *(_string(x, ",") for x in array.flat)])
    if array.dtype.kind in "biu":
        return " ".join([head, *(str(int(x)) for x in array.flat)])
    digits = 12 if array.dtype.name in ("float64", "complex128") else 7
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    return " ".join([head, *(f"{float(x):.{digits}g}" for x in array.flat)])


def _attribute(value: Any, safe: str = ",") -> str:
    if isinstance(value, tf.TensorShape):
        sizes = ["..."] if value.rank is None else ["?" if n is None else str(n) for n in value]
        return f"<{';'.join(sizes)}>"
    if isinstance(value, list | tuple):
        return f"[{','.join(_attribute(item, '') for item in value)}]"
    if isinstance(value, str | bytes):
        return _string(value, safe)
    return str(value.name).removeprefix("q") if isinstance(value, tf.DType) else json.dumps(value)


def _run(
    op: str, inputs: Sequence[Array], attrs: dict[str, Any], lists: Sequence[int] = ()
) -> list[Array] | str:
    specs = op_def_registry.get(op).input_arg
    tensors = [tf.constant(x) for x in inputs]
    lengths = iter(lists or [len(inputs) - len(specs) + 1])
    function = getattr(tf.raw_ops, op)
    arguments = {
        name: [tensors.pop(0) for _ in range(next(lengths))]
        if spec.number_attr or spec.type_list_attr
        else tensors.pop(0)
        for name, spec in zip(inspect.signature(function).parameters, specs, strict=False)
    }
    try:
        return [_numpy(y) for y in tf.nest.flatten(function(**arguments, **attrs))]
    except tf.errors.OpError as error:
        return str(error_codes_pb2.Code.Name(error.error_code))


def _write(op: str, inputs: Sequence[Array], attrs: dict[str, Any], got: list[Array] | str) -> None:
    if op == "Squeeze":  # Python renames this attribute.
        attrs = {"squeeze_dims": attrs["axis"]}
    head = " ".join([op, *(f"{name}={_attribute(value)}" for name, value in attrs.items())])
    answer = f"!{got}" if isinstance(got, str) else " | ".join(_tensor(y) for y in got)
    lines.append(f"{' | '.join([head, *map(_tensor, inputs)])} => {answer}")


def case(
    op: str,
    *inputs: Any,
    outputs: int | None = None,
    lists: Sequence[int] = (),
    inferred: dict[str, Any] | None = None,
    **attrs: Any,
) -> None:
    """Records one call. `outputs` keeps only the first few, where the rest are unspecified.

    The inputs are flat. An op with several list inputs needs their lengths in `lists`.
    `inferred` has attributes that the kernel reads and that Python derives from the inputs.
    """
    arrays = [_array(x) for x in inputs]
    got = _run(op, arrays, attrs, lists)
    _write(op, arrays, attrs | (inferred or {}), got if isinstance(got, str) else got[:outputs])


def variable_case(op: str, initial: Any, *inputs: Any, **attrs: Any) -> None:
    """Records a call whose first input is a variable. An op without outputs gives its new value."""
    arrays = [_array(x) for x in (initial, *inputs)]
    variable, function = tf.Variable(arrays[0]), getattr(tf.raw_ops, op)
    names = inspect.signature(function).parameters
    arguments = dict(zip(names, [variable.handle, *map(tf.constant, arrays[1:])], strict=False))
    try:
        result = function(**arguments, **attrs)
        _write(op, arrays, attrs, [_numpy(variable if result is None else result)])
    except tf.errors.OpError as error:
        _write(op, arrays, attrs, error_codes_pb2.Code.Name(error.error_code))


def retired_case(op: str, *inputs: Any, **attrs: float | bool) -> None:
    """Records an op that TensorFlow now runs only from a graph of the first versions."""
    arrays = [_array(x) for x in inputs]
    with tf.Graph().as_default() as source:
        names = [tf.constant(x).op.name for x in arrays]
    graph = source.as_graph_def()
    graph.versions.producer = 8
    node = graph.node.add(name="y", op=op, input=names)
    node.attr["T"].type = tf.as_dtype(arrays[0].dtype).as_datatype_enum
    for name, value in attrs.items():
        setattr(node.attr[name], "b" if isinstance(value, bool) else "f", value)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        _write(op, arrays, attrs, [session.run("y:0")])


def twin_case(op: str, *inputs: Any, answer: Any, **attrs: Any) -> None:
    """Records an op that Python or the CPU lacks, with the answer of what it stands for."""
    _write(op, [_array(x) for x in inputs], attrs, [_numpy(y) for y in tf.nest.flatten(answer)])


def update_case(op: str, state: Sequence[Any], *inputs: Any, **attrs: Any) -> None:
    """Records a call whose first inputs are variables, with their new values as its outputs."""
    arrays = [_array(x) for x in (*state, *inputs)]
    variables, function = [tf.Variable(x) for x in arrays[: len(state)]], getattr(tf.raw_ops, op)
    values = [*(x.handle for x in variables), *map(tf.constant, arrays[len(state) :])]
    try:
        function(**dict(zip(inspect.signature(function).parameters, values, strict=False)), **attrs)
        _write(op, arrays, attrs, [_numpy(x) for x in variables])
    except tf.errors.OpError as error:
        _write(op, arrays, attrs, error_codes_pb2.Code.Name(error.error_code))


def channels_first(op: str, *inputs: Any, images: Sequence[int] = (0,), **attrs: Any) -> None:
    """Records the channels-first twin of a channels-last call, since the CPU refuses most.

    `images` lists the inputs that follow the data format: tensors, or vectors of sizes.
    """
    arrays = [_array(x) for x in inputs]
    got = _run(op, arrays, attrs)
    assert not isinstance(got, str), (op, got)
    rank = max(x.ndim for x in [*arrays, *got])
    order = [0, rank - 1, *range(1, rank - 1)]
    for i in images:
        arrays[i] = arrays[i].transpose(order) if arrays[i].ndim == rank else arrays[i][order]
    if got[0].ndim == rank and "Filter" not in op:
        got[0] = got[0].transpose(order)
    for name in attrs.keys() & {"strides", "ksize", "dilations", "explicit_paddings"}:
        attrs[name] = np.reshape(attrs[name], (rank, -1))[order].ravel().tolist()
    attrs["data_format"] = "NCHW" if rank == 4 else "NCDHW"
    _write(op, arrays, attrs, got[: 3 if "Norm" in op else None])


def take_lines() -> list[str]:
    """The lines so far. The next family's random values start afresh."""
    taken, lines[:], _draws[0] = lines[:], [], 0
    return taken
