import pytest

import tench


@pytest.fixture
def limits():
    before = tench.limits()
    yield before
    tench.set_limits(**before)


def graph(folder, text):
    path = folder / "graph.pbtxt"
    path.write_text(text)
    return path


def test_a_limit_stops_a_call_until_it_is_raised(tmp_path, limits):
    assert list(limits) == ["message_size", "nesting", "call_depth", "tensor_size", "memory"]
    text = """
        node { name: 'shape' op: 'Placeholder' attr { key: 'dtype' value { type: DT_INT32 } } }
        node { name: 'value' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
        node { name: 'y' op: 'Fill' input: ['shape', 'value'] }"""
    model = tench.load(graph(tmp_path, text))
    tench.set_limits(tensor_size="1K")
    with pytest.raises(tench.Error, match=r"set_limits\(tensor_size=N\)") as caught:
        model.run("y", {"shape": [300], "value": 1})
    assert caught.value.code == tench.Code.RESOURCE_EXHAUSTED
    tench.set_limits(tensor_size=1200)
    assert model.run("y", {"shape": [300], "value": 1}).sum() == 300


def test_a_signature_recovers_from_a_limit_that_its_first_call_met(tmp_path, limits):
    (tmp_path / "saved_model.pbtxt").write_text("""meta_graphs {
        graph_def { node { name: 'y' op: 'Const' attr { key: 'value' value { tensor {
            dtype: DT_FLOAT tensor_shape { dim { size: 300 } } float_val: 1 } } } } }
        signature_def { key: 's' value { outputs { key: 'y' value { name: 'y:0' } } } } }""")
    signature = tench.load(tmp_path).signatures["s"]
    tench.set_limits(tensor_size=1000)
    with pytest.raises(tench.Error, match="tensor_size"):
        signature()
    tench.set_limits(tensor_size=1200)
    assert signature()["y"].sum() == 300


@pytest.mark.parametrize("wrong", [{"size": 1}, {"memory": -1}, {"nesting": 1000}])
def test_a_wrong_limit_changes_nothing(limits, wrong):
    with pytest.raises(tench.Error, match=next(iter(wrong))):
        tench.set_limits(**wrong)
    assert tench.limits() == limits


def test_file_ops_reach_only_allowed_paths(tmp_path):
    note = tmp_path / "note.txt"
    note.write_text("hello")
    path = graph(
        tmp_path,
        """node { name: 'path' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } }
           node { name: 'y' op: 'ReadFile' input: 'path' }""",
    )
    with pytest.raises(tench.Error, match="allow_paths") as caught:
        tench.load(path).run("y", {"path": str(note)})
    assert caught.value.code == tench.Code.PERMISSION_DENIED
    for allowed in (note, str(tmp_path), [tmp_path / "other", note]):
        assert tench.load(path, allow_paths=allowed).run("y", {"path": str(note)}) == b"hello"
