"""Writes arrays.npz, so that the .npy reader is tested on what NumPy really saves."""

from pathlib import Path

import numpy as np

cube = np.arange(12).reshape(2, 3, 2)
np.savez_compressed(
    Path(__file__).with_name("arrays.npz"),
    x=np.array([1.5, -2.0], np.float32),
    fortran=np.asfortranarray(cube.astype(np.int16)),
    big_endian=np.array([1.5, -2.0], ">f8"),
    big_complex=np.array([1 + 2j], ">c8"),
    half=np.array([0.5], np.float16),
    scalar=np.uint64(2**64 - 1),
    empty=np.zeros((2, 0)),
    bools=np.array([True, False]),
    unicode=np.asfortranarray([["a", "Ā"], ["", "日本"]]),
    big_unicode=np.array(["Āb", "c"], ">U2"),
    bytes=np.array([b"a\0b", b"\xff"]),
    objects=np.array(["a", None]),
    structured=np.zeros(1, [("a", "f4")]),
    dates=np.array(["2020-01-01"], "M8[D]"),
)
