import gc
import resource
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tench

NUMBERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", [*NUMBERS, "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 0, 3), (2, 1, 2)])
def test_arrays_come_back_unchanged(echo, dtype, shape):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    assert_array_equal(echo(dtype, array), array, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        CUBE.T,
        CUBE[:, ::-2],
        CUBE.astype(">f4"),
        CUBE.T.astype(">f8"),
        CUBE.astype(np.uint8),
        np.array(1.5, ">f4"),
        np.broadcast_to(np.float32(2), (3, 2)),
        np.frombuffer(b"\0" + CUBE.tobytes(), np.float32, offset=1),
        CUBE.astype(object),
    ],
)
def test_any_layout_is_read_rightly(echo, array):
    assert_array_equal(echo("float32", array), array.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("float32", [[1, 2.5], (True, np.float16(4))], [[1, 2.5], [1, 4]]),
        ("float32", [CUBE[0], CUBE[1]], CUBE),
        ("float32", 0.1, 0.1),
        ("float32", np.float64(0.1), 0.1),
        ("float32", range(3), [0, 1, 2]),
        ("int32", np.array([1, -2]), [1, -2]),
        ("int32", [], []),
        ("int64", [2**53 + 1, 1.0], [2**53 + 1, 1]),
        ("uint64", 2**64 - 1, 2**64 - 1),
        ("complex64", [1j, 2], [1j, 2]),
    ],
)
def test_values_take_the_models_dtype(echo, dtype, value, expected):
    assert_array_equal(echo(dtype, value), np.array(expected, dtype), strict=True)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("é", "é".encode()),
        (b"\xff\0", b"\xff\0"),
        (bytearray(b"a"), b"a"),
        ([["a", b"b"]], [[b"a", b"b"]]),
        (np.array([["a", "bc"], ["", "d"]]).T, [[b"a", b""], [b"bc", b"d"]]),
        (np.array([b"a", b"bc"]), [b"a", b"bc"]),
        (np.array(b"a\0", object), b"a\0"),
        (np.array([]), []),
    ],
)
def test_strings_come_back_as_bytes(echo, value, expected):
    result = echo("string", value)
    assert (result.dtype, result.tolist()) == (object, expected)


def test_an_empty_string_array_keeps_its_shape(echo):
    assert echo("string", np.empty((0, 3), object)).shape == (0, 3)


def test_bfloat16_is_rounded_and_can_be_fed_back(echo):
    rounded = echo("bfloat16", [1.001, -3])
    assert echo("bfloat16", rounded).astype(np.float32).tolist() == [1, -3]


HOLDS_ITSELF = []
HOLDS_ITSELF.append(HOLDS_ITSELF)


@pytest.mark.parametrize(
    ("dtype", "value", "message"),
    [
        ("int32", np.array([0, 2**31]), r"got int64: at \[1\]: 2147483648 is out of range"),
        ("int32", [[1, 1.5]], r"at \[0, 1\]: 1.5 is not a whole number"),
        ("int64", 10**50, "out of range"),
        ("float32", np.array([1e300]), "1e300 is out of range for float32"),
        ("float32", np.array([1j]), "expected float32, got complex128"),
        ("float32", ["1"], 'expected float32, got the string "1"'),
        ("float32", [[1, 2], [3]], r"ragged: the item at \[1\]"),
        ("float32", [1, None], r"at \[1\]: .* got NoneType"),
        ("float32", {"a": 1}, "got dict"),
        ("float32", np.array(["2020"], "M8[Y]"), "datetime64"),
        ("float32", HOLDS_ITSELF, "more than 64 deep"),
        ("string", np.arange(2, dtype=np.int64), "expected string, got int64"),
        ("string", "\ud800", "surrogate"),
    ],
)
def test_a_value_that_would_change_is_refused(echo, dtype, value, message):
    with pytest.raises(tench.Error, match=f"input '{dtype}': .*{message}") as raised:
        echo(dtype, value)
    assert raised.value.code == tench.Code.INVALID_ARGUMENT


def test_outputs_alias_neither_inputs_nor_each_other(graph):
    ids = np.arange(3, dtype=np.int32)
    first, second = graph.run(["ids", "same_ids"], {"ids": ids})
    first[:] = -1
    ids[:] = -2
    assert second.tolist() == [0, 1, 2]
    assert first.tolist() == [-1, -1, -1]


def test_outputs_do_not_alias_the_models_state(counter):
    amount = np.array(1, np.float32)
    first = counter.signatures["add"](amount=amount)["total"]
    first[...] = 100
    assert counter.signatures["add"](amount=amount)["total"] == 2
    assert first == 100


def test_outputs_outlive_their_model(root):
    model = tench.load(root / "crates/tench-cli/tests/data/arithmetic.pbtxt")
    view = model.run("sum", {"x": [1, 2], "y": np.ones((100_000, 1))})[-1]
    model.run("sum", {"x": [5, 5], "y": np.ones((100_000, 1))})
    del model
    gc.collect()
    assert view.tolist() == [2, 3]


def test_a_call_keeps_no_reference_to_its_input(read_digit, seven):
    before = sys.getrefcount(seven)
    read_digit(image=seven)
    with pytest.raises(tench.Error):
        read_digit(image=seven, other=1)
    assert sys.getrefcount(seven) == before


def test_a_contiguous_input_is_not_copied(graph):
    """Zeros that nothing touches take no memory, and a copy of them would."""
    untouched = np.zeros(2**28, np.float32)
    graph.run("same_ids", {"ids": [1], "y": untouched[:1]})
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    graph.run("same_ids", {"ids": [1], "y": untouched})
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.5 * before
