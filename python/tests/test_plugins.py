import os
import subprocess
import sys

import pytest

import tench

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="plugins need Linux")


def test_a_plugin_reaches_the_extension(root, tmp_path):
    example, library = root / "examples/plugin", tmp_path / "ops.so"
    include = root / "crates/tench-capi/include"
    flags = ["-shared", "-fPIC", "-I", include, example / "ops.c", "-o", library]
    subprocess.run([os.environ.get("CC", "cc"), *flags], check=True)
    assert tench.load_plugin(library) == ["Halve", "SplitAt"]
    serve = tench.load(example / "model").signatures["serving_default"]
    assert serve(x=[[1.0, -3.0]])["y"].tolist() == [[16, -16]]
    assert serve(x=[[1.0, -3.0]])["y"].tolist() == [[8, -8]]


def test_a_missing_plugin_is_named(tmp_path):
    with pytest.raises(tench.Error, match="absent.so") as caught:
        tench.load_plugin(tmp_path / "absent.so")
    assert caught.value.code == tench.Code.NOT_FOUND
