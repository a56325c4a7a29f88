"""Checks `Predictor` on a local Ray cluster. `test_cluster.py` runs it in a network namespace."""

import fcntl
import os
import signal
import socket
import struct
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import rows_model

import tench
from tench.ray import Predictor

ROWS, BLOCKS, BATCH = 4000, 8, 50


def bring_up_loopback():
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS, IFF_UP
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def row(number):
    ids = list(range(number, number + 1 + number % 3))
    return {"id": number, "x": number / 4, "ids": ids, "word": f"w{number}"}


def assert_scored_once(scored, count):
    assert sorted(got["id"] for got in scored) == list(range(count))
    for got in scored:
        given = row(int(got["id"]))
        word = given["word"].encode()
        assert list(got["y"]) == [2 * given["x"]], got
        assert got["sum"] == sum(given["ids"]), got
        assert list(got["negated"]) == [-value for value in given["ids"]], got
        assert (got["twice"], list(got["pair"])) == (word * 2, [word, word * 2]), got


class Watched(Predictor):
    """Notes each load and each batch. One worker is killed while it holds the middle row."""

    def __init__(self, folder, **options):
        self.folder = folder
        load = tench.load

        def noted_load(*args, **kwargs):
            model = load(*args, **kwargs)
            self.note("loads", os.getpid(), model.threads)
            return model

        tench.load = noted_load
        super().__init__(folder, **options)

    def note(self, name, *numbers):
        with open(self.folder / name, "a") as file:
            file.write(" ".join(map(str, numbers)) + "\n")

    def __call__(self, batch):
        scored = super().__call__(batch)
        self.note("batches", os.getpid(), batch["id"][0])
        if ROWS // 2 + 6 * BATCH in batch["id"] and not (self.folder / "killed").exists():
            self.note("killed", os.getpid())
            os.kill(os.getpid(), signal.SIGKILL)
        return scored


def notes(path):
    return [tuple(map(int, line.split())) for line in path.read_text().splitlines()]


def check_a_killed_worker(data, folder):
    # With small output blocks, the killed task has already handed some of its rows on.
    context = data.DataContext.get_current()
    usual, context.target_max_block_size = context.target_max_block_size, 4096
    scored = (
        data.from_items([row(number) for number in range(ROWS)], override_num_blocks=BLOCKS)
        .map_batches(
            Watched,
            fn_constructor_args=(folder,),
            fn_constructor_kwargs={"signature": "all", "keep": ["id"]},
            compute=data.ActorPoolStrategy(size=2),
            batch_size=BATCH,
        )
        .take_all()
    )
    context.target_max_block_size = usual
    assert_scored_once(scored, ROWS)

    [(killed,)] = notes(folder / "killed")
    loads, batches = notes(folder / "loads"), notes(folder / "batches")
    loaders = Counter(worker for worker, _ in loads)
    assert set(loaders.values()) == {1} and len(loaders) <= 3, loads
    assert {killed} < {worker for worker, _ in batches} <= loaders.keys()
    assert len(batches) > ROWS // BATCH, "no batch was scored again"
    assert {threads for _, threads in loads} == {1}, loads


def check_the_other_formats(data, folder):
    for batch_format in ("pandas", "pyarrow"):
        dataset = data.from_items([row(number) for number in range(30)], override_num_blocks=3)
        scored = dataset.map_batches(
            Predictor,
            fn_constructor_args=(folder,),
            fn_constructor_kwargs={"signature": "all"},
            compute=data.ActorPoolStrategy(size=1),
            batch_size=14,
            batch_format=batch_format,
        )
        assert_scored_once(scored.take_all(), 30)


def check_tensor_columns(data, folder):
    images = np.arange(24.0).reshape(4, 2, 3)
    dataset = data.from_numpy([images[:1], images[1:]])
    predictor = Predictor(folder, signature="image", inputs={"x": "data"})
    for batch_format in ("numpy", "pandas", "pyarrow"):
        [batch] = dataset.iter_batches(batch_size=4, batch_format=batch_format)
        y = predictor(batch)["y"]
        rows = y.to_pylist() if batch_format == "pyarrow" else [row.tolist() for row in y]
        assert sorted(rows) == (2 * images[..., np.newaxis]).tolist(), batch_format


def check_threads_and_errors(data, folder):
    (folder / "loads").unlink()
    scored = data.from_items([{"id": 0}]).map_batches(
        Watched,
        fn_constructor_args=(folder,),
        compute=data.ActorPoolStrategy(size=1),
        batch_size=BATCH,
        num_cpus=3,
    )
    try:
        scored.take_all()
    except Exception as error:
        assert "input 'x' needs the column 'x', and the batch has ['id']" in str(error), error
    else:
        raise AssertionError("a missing column was not reported")
    assert [threads for _, threads in notes(folder / "loads")] == [3]


def main():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], f"Ray may start with only loopback, not with {interfaces}"
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0" and "ray" not in sys.modules
    bring_up_loopback()
    import ray.data

    folder = rows_model.write(Path(sys.argv[1]))
    ray.init(
        address="local",
        num_cpus=4,
        object_store_memory=100 << 20,
        include_dashboard=False,
        _temp_dir=str(folder),
    )
    ray.data.DataContext.get_current().enable_progress_bars = False
    check_a_killed_worker(ray.data, folder)
    check_the_other_formats(ray.data, folder)
    check_tensor_columns(ray.data, folder)
    check_threads_and_errors(ray.data, folder)
    ray.shutdown()
    print("every check passed")


if __name__ == "__main__":
    main()
