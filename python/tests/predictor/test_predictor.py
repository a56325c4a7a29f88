"""`tench.ray.Predictor` on batches like Ray's, without Ray."""

import subprocess
import sys

import numpy as np
import pytest
import rows_model

import tench
from tench.ray import Predictor


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return rows_model.write(tmp_path_factory.mktemp("model"))


def objects(*rows):
    return np.fromiter(rows, object, len(rows))


def plain(column):
    return [row.tolist() if isinstance(row, np.ndarray | np.generic) else row for row in column]


def refuses(message):
    return pytest.raises(tench.Error, match=f"INVALID_ARGUMENT: .*{message}")


def test_importing_does_not_import_ray():
    code = "import sys, tench.ray; assert not {'ray', 'pandas', 'pyarrow'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_scores_the_digits_from_flat_rows(root, read_digit, seven):
    predictor = Predictor(root / "examples/digits/model", inputs={"image": "pixels"}, keep="id")
    scored = predictor({"id": np.array([5]), "pixels": objects(seven.ravel().astype(np.float64))})
    assert list(scored) == ["id", *read_digit.outputs]
    assert scored["digit"].tolist() == [7]


def test_converts_a_read_only_float64_column_and_keeps_it(model):
    x = np.array([0.5, 1.5, np.nan])
    x.flags.writeable = False
    batch = {"x": x}
    scored = Predictor(model)(batch)
    assert scored["x"] is x and list(batch) == ["x"]
    np.testing.assert_array_equal(scored["y"], np.float32([[1], [3], [np.nan]]), strict=True)


def test_picks_and_renames(model):
    batch = {"id": np.arange(2), "tokens": np.array([[1, 2], [3, 4]])}
    options = {"signature": "ids", "inputs": {"ids": "tokens"}}
    assert list(Predictor(model, outputs=["sum"], keep=[], **options)(batch)) == ["sum"]
    scored = Predictor(model, outputs={"sum": "tokens"}, keep=["id"], **options)(batch)
    assert {name: plain(column) for name, column in scored.items()} == {
        "id": [0, 1],
        "tokens": [3, 7],
    }


def test_passes_load_options_on(model):
    with pytest.raises(tench.Error, match="train"):
        Predictor(model, tags="train")


def test_an_input_with_a_default_needs_no_column(model):
    predictor = Predictor(model, signature="scaled")
    assert predictor({"x": [1, 2]})["y"].tolist() == [2, 4]
    assert predictor({"x": [1, 2], "factor": [3, 5]})["y"].tolist() == [3, 10]


@pytest.mark.parametrize("shape", [(2, 6), (2, 2, 3), (2, 2, 3, 1)])
def test_rows_take_the_declared_shape(model, shape):
    x = np.arange(12).reshape(shape)
    nested = objects(*(objects(*row) for row in x))
    for column in (x, objects(*x), x.tolist(), nested):
        y = Predictor(model, signature="image")({"x": column})["y"]
        assert y.tolist() == (2 * x).reshape(2, 2, 3, 1).tolist()


def test_rows_of_one_value_feed_a_vector(model):
    assert Predictor(model, signature="flat")({"x": [[1], [2]]})["y"].tolist() == [2, 4]


def test_transposed_rows_are_not_reshaped(model):
    with pytest.warns(tench.ShapeWarning):
        Predictor(model, signature="image")({"x": np.zeros((1, 3, 2))})


@pytest.mark.parametrize("row", [list, np.array])
def test_rows_of_varying_length_are_not_padded(model, row):
    rows = [[1, 2], [3], [], [4, 2**60 + 1], [6]]
    scored = Predictor(model, signature="ids")({"ids": objects(*map(row, rows))})
    assert scored["sum"].tolist() == [sum(row) for row in rows]
    assert plain(scored["negated"]) == [[-value for value in row] for row in rows]


@pytest.mark.parametrize("count", [1, 4, 9])
def test_a_fixed_batch_size_takes_any_number_of_rows(model, count):
    scored = Predictor(model, signature="fixed")({"x": np.arange(count)})
    assert scored["y"].tolist() == [[2 * row] for row in range(count)]


def test_strings_are_text_or_bytes(model):
    for column in (objects("é", b"b\0"), ["é", "b\0"]):
        scored = Predictor(model, signature="word")({"word": column})
        assert plain(scored["twice"]) == ["éé".encode(), b"b\0b\0"]
        assert plain(scored["pair"])[1] == [b"b\0", b"b\0b\0"]


def test_empty_batches_keep_their_types(model):
    assert Predictor(model)({}) == {}
    y = Predictor(model)({"x": objects()})["y"]
    assert (y.dtype, y.shape) == (np.float32, (0, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"z": "x"}}, r"no input 'z'; it has \['x'\]"),
        ({"outputs": ["z"]}, r"no output 'z'; it has \['y'\]"),
        ({"signature": "ids", "outputs": {"sum": "a", "negated": "a"}}, "the same column"),
        ({"signature": "scalar"}, "input 'x' is a scalar"),
        ({"signature": "declared_total"}, r"'total' has no value for each row: .* as \[1\]"),
    ],
)
def test_refuses_bad_options(model, options, message):
    with refuses(message):
        Predictor(model, **options)


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({}, {"a": [1]}, r"input 'x' needs the column 'x', and the batch has \['a'\]"),
        ({"signature": "scaled", "inputs": {"factor": "f"}}, {"x": [1]}, "the column 'f'"),
        ({"keep": ["id"]}, {"x": [1]}, "`keep` names the column 'id'"),
        ({}, {"x": [1], "y": [2]}, "output 'y' would replace the column 'y'"),
        ({}, {"x": objects(1, None)}, "column 'x' has a null"),
        ({}, {"x": ["one"]}, "input 'x'.*string"),
        ({}, {"x": 1.0}, "column 'x' is one value"),
        ({}, [1.0], "not list"),
        ({"signature": "ids"}, {"ids": objects([1], None)}, "column 'ids' has a null"),
        ({"signature": "ids"}, {"ids": [[1, None]]}, "input 'ids'.*NoneType"),
        ({"signature": "ids"}, {"ids": np.array([[np.nan]])}, "input 'ids'.*NaN"),
        ({"signature": "ids"}, {"ids": [[[1], [2, 3]]]}, "input 'ids'"),
        ({"signature": "scaled"}, {"x": [1], "factor": [1, 2]}, "differ in length"),
        ({"signature": "undeclared_total"}, {"x": [1, 2]}, r"'total'.*2 rows gave shape \[1\]"),
    ],
)
def test_refuses_bad_batches(model, options, batch, message):
    predictor = Predictor(model, **options)
    with refuses(message):
        predictor(batch)


def test_a_list_that_holds_itself_is_refused(model):
    endless = []
    endless.append(endless)
    with refuses("input 'x'"):
        Predictor(model)({"x": [endless]})


def test_an_output_without_rows_can_be_left_out(model):
    predictor = Predictor(model, signature="declared_total", outputs=["y"], keep=[])
    assert list(predictor({"x": [1, 2]})) == ["y"]


def test_pandas_batches(model):
    pd = pytest.importorskip("pandas")
    columns = {"x": [1.0, 2.0], "ids": [[1, 2], [3]], "word": ["a", "b"]}
    frame = pd.DataFrame(columns, index=[7, 3])
    predictor = Predictor(model, signature="all")
    scored = predictor(frame)
    pd.testing.assert_frame_equal(scored[list(columns)], frame)
    assert plain(scored["y"]) == [[2], [4]]
    assert plain(scored["negated"]) == [[-1, -2], [-3]]
    assert plain(scored["pair"]) == [[b"a", b"aa"], [b"b", b"bb"]]
    assert list(predictor(frame[:0])) == list(scored)
    for name, values in (("word", ["a", None]), ("x", pd.array([1, None], "Float64"))):
        with refuses(f"column '{name}' has a null"):
            predictor(frame.assign(**{name: values}))


def test_arrow_batches(model):
    pa = pytest.importorskip("pyarrow")
    columns = {"x": [1.0, 2.0], "ids": [[1, 2], [3]], "word": ["a", "b"], "note": [1, None]}
    table = pa.concat_tables([pa.table(columns)] * 2)[1:]
    predictor = Predictor(model, signature="all")
    scored = predictor(table)
    assert scored.select(list(columns)) == table
    assert scored["y"].to_pylist() == [[4], [2], [4]]
    assert scored["negated"].to_pylist() == [[-3], [-1, -2], [-3]]
    assert scored["pair"].to_pylist()[0] == [b"b", b"bb"]
    assert predictor(table[:0]).schema == predictor(table[:1]).schema == scored.schema
    for name, values in (("x", [1.0, None]), ("ids", [[1], [None]])):
        with refuses(f"column '{name}' has a null"):
            predictor(pa.table(columns | {name: values}))
