"""Has TensorFlow write the checkpoint and the TFRecord file in tests/fixtures."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf


def write_checkpoint() -> None:
    """Two shards, with `grid` cut into uneven parts along both axes and `words` along one."""
    grid = np.arange(3 * 100, dtype=np.int16).reshape(3, 100)
    shards = {
        "first": [
            ("floats", "", np.array([[1.5, -2], [3, 4]], np.float32)),
            ("flags", "", np.array([True, False])),
            ("empty", "", np.zeros((0, 3), np.float64)),
            ("grid", "3 100 0,1:-", grid[:1]),
            ("grid", "3 100 1,2:0,70", grid[1:, :70]),
            ("words", "3 0,1", [b"a"]),
        ],
        "second": [
            ("grid", "3 100 1,2:70,30", grid[1:, 70:]),
            ("words", "3 1,2", [b"bc", b"d"]),
            ("texts", "", [b"", b"\x00\xff", b"x" * 200]),
            ("step", "", np.int64(1 << 40)),
        ],
    }
    for prefix, entries in shards.items():
        names, slices, tensors = zip(*entries, strict=True)
        tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=tensors
        )
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=list(shards), destination_prefix="bundle", delete_old_dirs=False
    )


def write_records() -> None:
    with tf.io.TFRecordWriter("three.tfrecord") as writer:
        for record in [b"one", b"", b"three"]:
            writer.write(record)


def main() -> None:
    folder = Path(__file__).parent.parent / "tests" / "fixtures"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chdir(folder)
    write_checkpoint()
    write_records()


if __name__ == "__main__":
    main()
