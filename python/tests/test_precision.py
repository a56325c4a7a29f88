import pytest

import tench


@pytest.mark.parametrize("precision", ["f32", "bf16", "int8"])
def test_every_precision_reads_the_digit(root, seven, precision):
    model = tench.load(root / "examples/digits/model", precision=precision)
    assert model.signatures["serving_default"](seven)["digit"].tolist() == [7]


def test_an_unknown_precision_is_refused(root):
    with pytest.raises(tench.Error, match="precision.*f32, bf16 or int8"):
        tench.load(root / "examples/digits/model", precision="int4")
