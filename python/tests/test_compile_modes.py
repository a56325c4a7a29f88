import pytest

import tench


@pytest.mark.parametrize("mode", ["strict", "lazy", "background"])
def test_every_mode_answers_and_counts(root, seven, mode):
    model = tench.load(root / "examples/digits/model", compile=mode)
    read_digit = model.signatures["serving_default"]
    with pytest.raises(tench.Error, match="has not been called") as raised:
        read_digit.compile_stats()
    assert raised.value.code == tench.Code.NOT_FOUND
    for _ in range(2):
        assert read_digit(seven)["digit"].tolist() == [7]
        model.wait_for_compilations()
    stats = read_digit.compile_stats()
    assert stats.pop("compile_seconds") > 0
    assert stats == {"compilations": 1, "executions": 2, "is_megamorphic": False}


def test_an_unknown_mode_is_refused(root):
    with pytest.raises(tench.Error, match="strict, lazy or background"):
        tench.load(root / "examples/digits/model", compile="eager")
