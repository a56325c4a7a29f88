"""Has TensorFlow write the small models in tests/fixtures."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

import tensorflow as tf

v1 = tf.compat.v1


def write_tf2() -> None:
    """Variables that are used, unused and alike in name, and a table that the checkpoint holds."""
    module = tf.Module()
    module.scale = tf.Variable([1, 2], name="v")
    module.shifts = [tf.Variable(10, name="v", trainable=False)]
    module.spare = tf.Variable(99, name="spare")
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
    module.table.insert(["seven"], [7])

    def serve(x: Any, word: Any) -> dict[str, Any]:
        return {"y": x * module.scale + module.shifts[0], "id": module.table.lookup(word)}

    inputs = [tf.TensorSpec([None, 2], tf.int32), tf.TensorSpec(None, tf.string)]
    tf.saved_model.save(module, "tf2", tf.function(serve, input_signature=inputs))
    Path("tf2/fingerprint.pb").unlink()


def write_twice() -> None:
    """A weight that is stored twice, as some versions of Keras 3 export it."""
    module = tf.Module()
    module.layer = tf.Variable(1, name="dense/bias")
    module._all_variables = [tf.Variable(1, name="dense/bias")]
    step = tf.function(lambda: {"y": module._all_variables[0].assign_add(1)}, input_signature=[])
    tf.saved_model.save(module, "twice", step)
    Path("twice/fingerprint.pb").unlink()


def write_tf1() -> None:
    """A partitioned variable, a variable for training only, an asset and an init op, as text."""
    Path("words.txt").write_text("a\nb\n")
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.int32, [3], name="x")
        partitioner = v1.fixed_size_partitioner(2)
        w = v1.get_variable(
            "w", [3], tf.int32, tf.zeros_initializer(), partitioner=partitioner, use_resource=False
        )
        v1.get_variable("step", initializer=5, trainable=False, use_resource=True)
        session.run(v1.global_variables_initializer())
        for part, value in zip(w, [[4, 5], [6]], strict=True):
            part.load(value, session)
        asset = tf.constant("words.txt", name="asset")
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": x * w})
        builder = v1.saved_model.Builder("tf1")
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature},
            assets_collection=[asset],
            main_op=tf.group(tf.io.read_file(asset), name="set_up"),
            strip_default_attrs=True,
            saver=v1.train.Saver(),
        )
        builder.save(as_text=True)
    Path("words.txt").unlink()


def write_loops() -> None:
    """TF1 frames: nested, around a conditional and a call, and inside a conditional."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        n = v1.placeholder(tf.int32, [], name="n")
        add_three = tf.function(lambda x: x + 3)

        def inner(j: Any, total: Any) -> tuple[Any, Any]:
            return j + 1, tf.cond(j < 2, lambda: add_three(total), lambda: total + j * n)

        def outer(i: Any, total: Any) -> tuple[Any, Any]:
            return i + 1, tf.while_loop(lambda j, _: j < i, inner, [0, total])[1]

        def doubled() -> Any:
            return tf.while_loop(lambda x: x < 100, lambda x: [x * 2], [n])[0]

        tf.identity(tf.while_loop(lambda i, _: i < n, outer, [0, 0], name="outer")[1], "nested")
        tf.identity(tf.cond(tf.less(0, n), doubled, lambda: n), "guarded")
        # The tests expect these values.
        answers = [session.run(["nested:0", "guarded:0"], {n: value}) for value in (0, 3, 5)]
        assert answers == [[0, 0], [9, 192], [56, 160]], answers
    Path("loops.pb").write_bytes(graph.as_graph_def().SerializeToString())


def main() -> None:
    folder = Path(__file__).parent.parent / "tests" / "fixtures"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chdir(folder)
    write_tf2()
    write_twice()
    write_tf1()
    write_loops()


if __name__ == "__main__":
    main()
