import numpy as np
import pytest

import tench


def test_a_second_load_answers_from_the_cache_and_copies_out_variables(root, tmp_path):
    model = tench.load(root / "crates/tench/tests/fixtures/layers")
    table = np.random.default_rng(0).random((256, 512), np.float32)
    model.assign("table", table)
    model.assign("kernel", np.eye(512, dtype=np.float32))
    model.save(tmp_path / "model")
    expected = model.signatures["embed"](ids=[3, 1])["y"]

    cache = tmp_path / "cache"
    for settings in ({"cache": "off"}, {"cache": "read-only"}, {"cache_limit": 0}, {}, {}):
        assert settings == {} or not cache.exists()
        model = tench.load(tmp_path / "model", cache_dir=cache, **settings)
        np.testing.assert_array_equal(model.signatures["embed"](ids=[3, 1])["y"], expected)
        model.variable("table")[:] = 0
        np.testing.assert_array_equal(model.variable("table"), table)
    assert {"program", "variables", "weights"} <= {f.name.split("-")[0] for f in cache.iterdir()}


@pytest.mark.parametrize("settings", [{"cache": "maybe"}, {"cache_limit": -1}])
def test_a_wrong_setting_is_named(root, settings):
    with pytest.raises(tench.Error, match="INVALID_ARGUMENT: .*cache"):
        tench.load(root / "examples/digits/model", **settings)
