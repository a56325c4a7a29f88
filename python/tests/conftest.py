import os
from pathlib import Path

import numpy as np
import pytest

import tench

# Tests must not fill the user's disk cache. Those that need one name a folder.
os.environ["TENCH_CACHE"] = "off"

ROOT = Path(__file__).parents[2]
DTYPES = {
    "bool": "DT_BOOL",
    "int8": "DT_INT8",
    "int16": "DT_INT16",
    "int32": "DT_INT32",
    "int64": "DT_INT64",
    "uint8": "DT_UINT8",
    "uint16": "DT_UINT16",
    "uint32": "DT_UINT32",
    "uint64": "DT_UINT64",
    "float16": "DT_HALF",
    "bfloat16": "DT_BFLOAT16",
    "float32": "DT_FLOAT",
    "float64": "DT_DOUBLE",
    "complex64": "DT_COMPLEX64",
    "complex128": "DT_COMPLEX128",
    "string": "DT_STRING",
}


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def read_digit():
    return tench.load(ROOT / "examples/digits/model", threads=2).signatures["serving_default"]


@pytest.fixture
def seven():
    return np.loadtxt(ROOT / "examples/digits/seven.csv", np.float32, delimiter=",")[np.newaxis]


@pytest.fixture
def graph():
    return tench.load(ROOT / "crates/tench-cli/tests/data/arithmetic.pbtxt")


@pytest.fixture
def counter():
    # It has no checkpoint: its init op sets the variable.
    return tench.load(ROOT / "crates/tench-cli/tests/data/counter")


@pytest.fixture(scope="session")
def echo(tmp_path_factory):
    """Passes a value through a placeholder of the given dtype."""
    node = 'node { name: "%s" op: "Placeholder" attr { key: "dtype" value { type: %s } } }\n'
    path = tmp_path_factory.mktemp("echo") / "graph.pbtxt"
    path.write_text("".join(node % pair for pair in DTYPES.items()))
    model = tench.load(path)
    return lambda dtype, value: model.run(dtype, {dtype: value})
