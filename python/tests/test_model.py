import json
import pickle
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tench


def test_the_example_gives_tensorflows_answer(root, read_digit, seven):
    want = json.loads((root / "examples/digits/answers.json").read_text())["seven.csv"]
    for got in read_digit(image=seven), read_digit(seven), read_digit(image=seven.tolist()):
        assert list(got) == ["confidence", "digit"]
        assert (got["digit"].dtype, got["digit"].tolist()) == (np.int64, [want["digit"]])
        assert got["confidence"].tolist() == pytest.approx([want["confidence"]], abs=1e-5)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_documented_code_runs(root, page, monkeypatch, capsys):
    monkeypatch.chdir(root)
    code = re.search(r"```python\n(.*?)```", (root / page).read_text("utf-8"), re.DOTALL)[1]
    exec(code, {})
    assert capsys.readouterr().out == "[7]\n"


def test_a_model_describes_itself(root, read_digit, counter, graph):
    image = read_digit.inputs["image"]
    assert (image.name, image.dtype, image.shape) == ("image", np.float32, (None, 8, 8))
    assert not image.has_default
    assert read_digit.outputs["digit"].dtype == np.int64
    assert repr(image) == "<tench.TensorSpec image: float32[?, 8, 8]>"
    assert repr(read_digit) == (
        "<tench.Signature serving_default(image: float32[?, 8, 8])"
        " -> {confidence: float32[?], digit: int64[?]}>"
    )
    assert repr(counter).endswith('counter": signatures ["add", "custom"]>')
    assert repr(graph).endswith("a bare graph>")
    assert tench.load(str(root / "examples/digits/model"), threads=1, tags="serve").threads == 1


def test_new_batch_sizes_reuse_the_code(root, seven):
    model = tench.load(root / "examples/digits/model")
    assert model.compilations == 0
    for size in range(1, 40):
        batch = np.repeat(seven, size, axis=0)
        assert model.signatures["serving_default"](image=batch)["digit"].tolist() == [7] * size
    assert 1 <= model.compilations <= 4


def test_run_mirrors_its_fetches(graph):
    feeds = {"x:0": [1, 2], "y": 10}
    assert graph.run("sum:0", feeds).tolist() == [11, 12]
    assert [a.tolist() for a in graph.run(["y", "sum", "y"], feeds)] == [10, [11, 12], 10]


def test_a_declared_dimension_is_a_hint(graph):
    with pytest.warns(tench.ShapeWarning, match=r"x.*\[2\]") as caught:
        assert graph.run("sum", {"x": [1, 2, 3], "y": 1}).tolist() == [2, 3, 4]
    assert Path(caught[0].filename) == Path(__file__)


def test_the_newest_version_is_loaded_and_named(root, tmp_path):
    for version in "9", "10":
        shutil.copytree(root / "examples/digits/model", tmp_path / version)
    with pytest.warns(tench.LoadWarning, match="version 10"):
        tench.load(tmp_path)


def test_errors_carry_the_status_code(root, read_digit, counter, graph, seven):
    cases = [
        (lambda: tench.load("no/such/model"), "NOT_FOUND", "no/such/model"),
        (lambda: tench.load(root / "examples/digits/model", tags=["gpu"]), "NOT_FOUND", "serve"),
        (lambda: tench.load(root, threads=0), "INVALID_ARGUMENT", "threads"),
        (lambda: read_digit(img=seven), "INVALID_ARGUMENT", "image"),
        (lambda: read_digit(), "INVALID_ARGUMENT", "image"),
        (lambda: read_digit(seven, seven), "INVALID_ARGUMENT", "by name"),
        (lambda: read_digit(seven, image=seven), "INVALID_ARGUMENT", "twice"),
        (lambda: counter.signatures["serving_default"], "NOT_FOUND", "add"),
        (lambda: counter.signatures["custom"](amount=1), "UNIMPLEMENTED", "CustomEncode"),
        (lambda: graph.run("sum", {"x": [1, 2], "y": [1, 2, 3]}), "INVALID_ARGUMENT", "sum"),
    ]
    for fail, code, part in cases:
        with pytest.raises(tench.Error, match=f"^{code}: .*{part}") as raised:
            fail()
        copy = pickle.loads(pickle.dumps(raised.value))
        assert (copy.code, copy.message) == (tench.Code[code], raised.value.message)
    assert "other" not in counter.signatures
    assert read_digit(image=seven)["digit"].tolist() == [7]


def test_threads_call_one_model_at_once(read_digit, seven):
    def read(size):
        return read_digit(image=np.repeat(seven, size, axis=0))["digit"].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(1, 33))) == [[7] * size for size in range(1, 33)]


def test_a_call_releases_the_gil(read_digit, seven):
    """With forced switches off, the other thread can run only while a call lets go."""
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    read_digit(image=seven)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(read_digit(image=seven) and ran for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_the_package_is_typed_and_imports_only_numpy():
    assert Path(tench.__file__).with_name("py.typed").exists()
    code = (
        "import sys, numpy; before = set(sys.modules); import tench; "
        "added = {name.split('.')[0] for name in set(sys.modules) - before}; "
        "print(added - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'tench'}\n"
