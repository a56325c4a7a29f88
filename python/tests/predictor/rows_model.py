"""A small SavedModel whose signatures take and give the kinds of column that a dataset has."""

FLOAT, INT, TEXT = "DT_FLOAT", "DT_INT64", "DT_STRING"


def node(name, op, inputs=(), **attrs):
    listed = "".join(
        f'attr {{ key: "{key}" value {{ {value} }} }} ' for key, value in attrs.items()
    )
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {listed}}}\n'


def constant(name, dtype, values):
    tensor = f"tensor {{ dtype: {dtype} {values} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=tensor)


def signature(name, inputs, outputs, defaults=""):
    def tensors(kind, specs):
        for key, (tensor, dtype, shape) in specs.items():
            dims = "".join(f"dim {{ size: {size} }} " for size in shape or [])
            dims = "unknown_rank: true" if shape is None else dims
            info = f'name: "{tensor}:0" dtype: {dtype} tensor_shape {{ {dims} }}'
            yield f'{kind} {{ key: "{key}" value {{ {info} }} }}\n'

    body = "".join([*tensors("inputs", inputs), *tensors("outputs", outputs), defaults])
    return f'signature_def {{ key: "{name}" value {{ {body} }} }}\n'


def write(folder):
    floats, ints = {"T": f"type: {FLOAT}"}, {"T": f"type: {INT}"}
    nodes = [
        node("x", "Placeholder", dtype=f"type: {FLOAT}"),
        node("ids", "Placeholder", dtype=f"type: {INT}"),
        node("word", "Placeholder", dtype=f"type: {TEXT}"),
        constant("two", FLOAT, "float_val: 2"),
        constant("zero", "DT_INT32", "int_val: 0"),
        constant("one", "DT_INT32", "int_val: 1"),
        node("factor", "PlaceholderWithDefault", ["two"], dtype=f"type: {FLOAT}",
             shape="shape { unknown_rank: true }"),
        node("y", "Mul", ["x", "factor"], **floats),
        node("across", "Sum", ["x", "zero"], **floats),
        node("sum", "Sum", ["ids", "one"], **ints),
        node("negated", "Neg", ["ids"], **ints),
        node("twice", "Add", ["word", "word"], T=f"type: {TEXT}"),
        node("pair", "Pack", ["word", "twice"], T=f"type: {TEXT}", N="i: 2", axis="i: 1"),
    ]  # fmt: skip

    def doubling(name, shape, defaults="", **more):
        inputs = {"x": ("x", FLOAT, shape)} | more
        return signature(name, inputs, {"y": ("y", FLOAT, shape)}, defaults)

    x, y = {"x": ("x", FLOAT, [-1, 1])}, {"y": ("y", FLOAT, [-1, 1])}
    ids, word = {"ids": ("ids", INT, [-1, -1])}, {"word": ("word", TEXT, [-1])}
    of_ids = {"sum": ("sum", INT, [-1]), "negated": ("negated", INT, [-1, -1])}
    of_word = {"twice": ("twice", TEXT, [-1]), "pair": ("pair", TEXT, [-1, 2])}
    default_factor = 'defaults { key: "factor" value { dtype: DT_FLOAT float_val: 2 } }'
    signatures = [
        doubling("serving_default", [-1, 1]),
        doubling("flat", [-1]),
        doubling("image", [-1, 2, 3, 1]),
        doubling("scalar", []),
        doubling("fixed", [4, 1]),
        doubling("scaled", [-1], default_factor, factor=("factor", FLOAT, [-1])),
        signature("ids", ids, of_ids),
        signature("word", word, of_word),
        signature("all", x | ids | word, y | of_ids | of_word),
        signature("declared_total", x, y | {"total": ("across", FLOAT, [1])}),
        signature("undeclared_total", x, y | {"total": ("across", FLOAT, None)}),
    ]
    graph = f"graph_def {{ {''.join(nodes)} }}"
    meta_graph = f'meta_info_def {{ tags: "serve" }} {graph} {"".join(signatures)}'
    (folder / "saved_model.pbtxt").write_text(f"meta_graphs {{ {meta_graph} }}")
    return folder
