import numpy as np
import pytest

import tench


def test_assigned_values_are_converted_copied_and_saved(root, tmp_path):
    model = tench.load(root / "crates/tench/tests/fixtures/stateful")
    assert model.variables["v"].dtype == np.float32
    value = np.array([3, 4], np.float32)
    model.assign("v", value)
    value[:] = 0
    model.variable("v")[:] = 0
    assert model.signatures["read"]()["y"].tolist() == [3, 4]
    model.assign("v", [5, 6, 7])
    model.save(tmp_path / "saved")
    assert tench.load(tmp_path / "saved").variable("v").tolist() == [5, 6, 7]


def test_a_change_that_would_be_lost_is_refused(counter, tmp_path):
    counter.assign("total", 2)
    with pytest.raises(tench.Error, match="'total' has changed"):
        counter.save(tmp_path / "saved")
