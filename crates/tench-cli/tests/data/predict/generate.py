"""Writes the test model, and files as pandas, pyarrow and polars write them.

Run it in its folder.
"""

import datetime as dt
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 40


def write_tables() -> None:
    ids = [2**53 + 1 + row for row in range(ROWS)]
    x = [[row, row + 0.5, -1.0] for row in range(ROWS)]
    pd.DataFrame({"id": ids, "x": [np.array(row) for row in x]}).to_parquet("pandas.parquet")
    pl.DataFrame({"id": ids, "x": x}, {"id": pl.Int64, "x": pl.Array(pl.Float32, 3)}).write_parquet(
        "polars.parquet"
    )
    table = pa.table({"id": ids, "x": pa.array(x, pa.list_(pa.float32(), 3))})
    small = {"data_page_size": 64, "write_batch_size": 8, "row_group_size": 25}
    pq.write_table(table, "zstd_v2.parquet", compression="zstd", data_page_version="2.0", **small)
    pq.write_table(
        table, "plain.parquet", compression="none", use_dictionary=False, store_schema=False
    )
    pq.write_table(
        table, "codecs.parquet", compression={"id": "gzip", "x.list.element": "lz4"}, **small
    )
    pq.write_table(table.slice(0, 2), "brotli.parquet", compression="brotli")
    spread = {f"x_{at}": [row[at] for row in x] for at in (2, 0, 1)}
    pq.write_table(pa.table({"id": ids, **spread}), "spread.parquet")


def write_types() -> None:
    columns = {
        "x": [[1, 2, 3], [4, 5, 6], None, [1, None, 3], []],
        "day": [dt.date(2024, 2, 29), None],
        "at": pa.array([1_700_000_000_123_456, -1], pa.timestamp("us", "UTC")),
        "price": pa.array(
            [decimal.Decimal("-0.05"), decimal.Decimal("12.30")], pa.decimal128(9, 2)
        ),
        "big": pa.array([2**64 - 1, 0], pa.uint64()),
        "small": pa.array([2**32 - 1, 0], pa.uint32()),
        "half": pa.array(np.array([0.5, -2], np.float16)),
        "city": pa.array(["Oslo", ""]).dictionary_encode(),
        "raw": [b"\xff", b"a"],
        "grid": [[[1, None], [3, 4]], [[], []]],
        "user": [{"name": "a", "ok": True}, None],
    }
    arrays = {name: pa.array(values) for name, values in columns.items()}
    padded = {
        name: array.take(pa.array([0, 1, 0, 0, 0])) if name != "x" else array
        for name, array in arrays.items()
    }
    pq.write_table(pa.table(padded), "types.parquet", store_schema=False)


def write_model() -> None:
    nodes: list[str] = []
    signatures: list[str] = []

    def node(name: str, op: str, *inputs: str, **attrs: str) -> str:
        text = "".join(
            f' attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()
        )
        feeds = "".join(f' input: "{source}"' for source in inputs)
        nodes.append(f'node {{ name: "{name}" op: "{op}"{feeds}{text} }}')
        return name

    def shape(dims: list[int] | None) -> str:
        return (
            "unknown_rank: true"
            if dims is None
            else " ".join(f"dim {{ size: {size} }}" for size in dims)
        )

    def tensor(dtype: str, dims: list[int], values: list) -> str:
        field = {"FLOAT": "float_val", "INT32": "int_val", "STRING": "string_val"}[dtype]
        return f"dtype: DT_{dtype} tensor_shape {{ {shape(dims)} }} {field}: {values!r}"

    def const(name: str, dtype: str, dims: list[int], values: list) -> str:
        return node(
            name,
            "Const",
            dtype=f"type: DT_{dtype}",
            value=f"tensor {{ {tensor(dtype, dims, values)} }}",
        )

    def signature(name: str, inputs: dict, outputs: dict, more: str = "") -> None:
        lines = [
            f'  {side} {{ key: "{key}" value {{ name: "{source}" '
            f"dtype: DT_{dtype} tensor_shape {{ {shape(dims)} }} }} }}"
            for side, tensors in (("inputs", inputs), ("outputs", outputs))
            for key, (source, dtype, dims) in tensors.items()
        ]
        signatures.append(
            "\n".join([f'signature_def {{ key: "{name}" value {{', *lines, more + "} }"])
        )

    f32, i32 = "type: DT_FLOAT", "type: DT_INT32"
    for name, dtype in {
        "x": "FLOAT",
        "y": "FLOAT",
        "n": "INT32",
        "long": "INT64",
        "s": "STRING",
    }.items():
        node(name, "Placeholder", dtype=f"type: DT_{dtype}")
    zero, last = const("zero", "INT32", [], [0]), const("last", "INT32", [], [-1])
    node("twice", "AddV2", "x", "x", T=f32)
    node("sum", "Sum", "x", last, T=f32, Tidx=i32)
    node("total", "Sum", "x", zero, T=f32, Tidx=i32)
    node("share", "RealDiv", "x", "total", T=f32)
    node("product", "Mul", "x", "y", T=f32)
    node("four", "Reshape", "twice", const("by_four", "INT32", [1], [4]), T=f32, Tshape=i32)
    node("one", "Reshape", "twice", const("by_one", "INT32", [1], [1]), T=f32, Tshape=i32)
    node(
        "squeezed",
        "Sum",
        node("flat", "Squeeze", "x", T=f32),
        const("second", "INT32", [], [1]),
        T=f32,
        Tidx=i32,
    )
    node(
        "picked",
        "GatherV2",
        const("table", "FLOAT", [3], [10, 20, 30]),
        "n",
        zero,
        Tparams=f32,
        Tindices=i32,
        Taxis=i32,
    )
    node("count", "VarHandleOp", dtype=f32, shape="shape {}", shared_name='s: "count"')
    node("init", "AssignVariableOp", "count", const("none", "FLOAT", [], [0]), dtype=f32)
    node("bump", "AssignAddVariableOp", "count", const("step", "FLOAT", [], [1]), dtype=f32)
    node("calls", "ReadVariableOp", "count", "^bump", dtype=f32)
    node("counted", "Add", "picked", "calls", T=f32)
    node("unset", "VarHandleOp", dtype=f32, shape="shape {}", shared_name='s: "unset"')
    node("broken", "Add", "x", node("lost", "ReadVariableOp", "unset", dtype=f32), T=f32)
    empty = const("empty", "STRING", [0], [])
    node(
        "parsed", "ParseExampleV2", "s", empty, const("sparse", "STRING", [1], ["tags"]),
        const("dense", "STRING", [2], ["age", "city"]), empty,
        const("required", "FLOAT", [0], []), const("nowhere", "STRING", [], ["?"]),
        num_sparse="i: 1", sparse_types="list { type: DT_INT64 }",
        Tdense="list { type: [DT_FLOAT, DT_STRING] }",
        dense_shapes="list { shape {} shape {} }",
        ragged_value_types="list {}", ragged_split_types="list {}",
    )  # fmt: skip
    node("tags", "Sum", "parsed:1", zero, T="type: DT_INT64", Tidx=i32)

    def floats(source: str, *dims: int) -> tuple:
        return source, "FLOAT", list(dims)

    ints, texts = ("n", "INT32", [-1]), ("s", "STRING", [-1])
    signature("__saved_model_init_op", {}, {"__saved_model_init_op": floats("init")})
    signature(
        "serving_default",
        {"x": floats("x", -1, 3)},
        {"sum": floats("sum", -1), "twice": floats("twice", -1, 3)},
    )
    signature(
        "lengths",
        {"x": floats("x", -1, -1)},
        {"sum": floats("sum", -1), "twice": floats("twice", -1, -1)},
    )
    signature("column", {"x": floats("x", -1, 1)}, {"twice": floats("twice", -1, 1)})
    default = f'  defaults {{ key: "y" value {{ {tensor("FLOAT", [1], [10])} }} }}\n'
    signature(
        "scale",
        {"x": floats("x", -1), "y": floats("y", -1)},
        {"product": floats("product", -1)},
        default,
    )
    signature("fixed", {"x": floats("x", 4)}, {"twice": floats("four", 4)})
    signature("single", {"x": floats("x", -1)}, {"twice": floats("one", -1)})
    signature("squeezed", {"x": floats("x", -1, 2)}, {"sum": floats("squeezed", -1)})
    signature("total", {"x": floats("x", -1)}, {"total": floats("total")})
    signature("share", {"x": floats("x", -1)}, {"share": floats("share", -1)})
    signature("pick", {"n": ints}, {"picked": floats("picked", -1)})
    signature("counted", {"n": ints}, {"counted": floats("counted", -1)})
    signature("broken", {"x": floats("x", -1)}, {"broken": floats("broken", -1)})
    signature("long", {"n": ("long", "INT64", [-1])}, {"same": ("long", "INT64", [-1])})
    signature("text", {"s": texts}, {"same": texts})
    signature(
        "examples",
        {"examples": texts},
        {"years": floats("parsed:3", -1), "town": ("parsed:4", "STRING", [-1])},
    )
    parts = 'indices_tensor_name: "parsed:0" values_tensor_name: "parsed:1"'
    parts += ' dense_shape_tensor_name: "parsed:2"'
    sparse = f'  outputs {{ key: "tags" value {{ dtype: DT_INT64 coo_sparse {{ {parts} }} }} }}\n'
    signature("sparse", {"examples": texts}, {}, sparse)
    signature("tags", {"examples": texts}, {"sum": ("tags", "INT64", [])})
    lines = [
        "# Written by generate.py.",
        'meta_graphs { meta_info_def { tags: "serve" }',
        "graph_def {",
        *nodes,
        "}",
        *signatures,
        "}",
    ]
    Path("model/saved_model.pbtxt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write_tables()
    write_types()
    write_model()
