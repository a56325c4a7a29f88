import ctypes
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tench

DIGITS = Path(__file__).parents[2] / "examples/digits"
CAN_COMPILE = (sys.platform, platform.machine()) == ("linux", "x86_64")
compiles = pytest.mark.skipif(not CAN_COMPILE, reason="compiling needs x86-64 Linux")


@pytest.mark.skipif(CAN_COMPILE, reason="this platform compiles")
def test_other_platforms_refuse(tmp_path):
    with pytest.raises(tench.Error, match="x86-64 Linux") as caught:
        tench.compile(DIGITS / "model", tmp_path / "out")
    assert caught.value.code == tench.Code.UNIMPLEMENTED
    assert not list(tmp_path.iterdir())


@compiles
def test_a_compiled_library_answers(tmp_path):
    shapes = {"image": [[1, 8, 8], [None, 8, 8]]}
    files = tench.compile(DIGITS / "model", tmp_path, name="digits", shapes=shapes)
    assert tmp_path / "digits.hpp" in files

    library = ctypes.CDLL(str(tmp_path / "libdigits.so"))
    size = int((tmp_path / "digits.h").read_text().split("_WORKSPACE_BYTES")[1].split()[0])
    images = np.stack(
        [np.loadtxt(DIGITS / f"{n}.csv", "f", delimiter=",") for n in ("seven", "four")]
    )
    confidence, digit, memory = np.zeros(2, "f"), np.zeros(2, np.int64), np.zeros(size + 64, "B")
    status = library.digits_call_serving_default_nx8x8(
        (ctypes.c_void_p * 1)(images.ctypes.data),
        (ctypes.c_void_p * 2)(confidence.ctypes.data, digit.ctypes.data),
        ctypes.c_void_p(memory.ctypes.data + -memory.ctypes.data % 64),
        ctypes.c_int64(2),
        None,
    )
    assert (status, digit.tolist()) == (0, [7, 4])


def test_a_failure_writes_nothing(tmp_path):
    for shapes, message in [({"x": [1]}, "no input 'x'"), ({"image": [-2, 8, 8]}, "cannot be -2")]:
        with pytest.raises(tench.Error, match=message):
            tench.compile(DIGITS / "model", tmp_path / "out", shapes=shapes)
    assert not list(tmp_path.iterdir())


@compiles
def test_the_wheel_installs_the_command(tmp_path):
    command = [Path(sys.executable).with_name("tench"), "compile", DIGITS / "model"]
    subprocess.run([*command, "--out", tmp_path / "a"], check=True, env={"PATH": ""})
    for file in tench.compile(DIGITS / "model", tmp_path / "b"):
        assert file.read_bytes() == (tmp_path / "a" / file.name).read_bytes()
    failed = subprocess.run([sys.executable, "-m", "tench", "inspect", tmp_path / "lost"])
    assert failed.returncode == 1
