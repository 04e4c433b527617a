import json
import pickle

import numpy as np
import pytest

import perrin

FORMAT_1 = __file__.replace("test_saved.py", "saved_in_format_1.json")


@pytest.fixture(scope="module")
def fit():
    params = {"rate": 2, "D": 3, "center": [5, -5], "error": 0.2}
    return perrin.fit(perrin.simulate("trap", params, n=2000, dt="0.1 s", dims=2, rng=0))


def test_a_saved_fit_comes_back_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    restored = perrin.load(tmp_path / "fit.json")
    assert restored.to_dict() == fit.to_dict()
    assert str(restored) == str(fit)
    np.testing.assert_array_equal(restored.forecast(5, rng=1).paths, fit.forecast(5, rng=1).paths)
    np.testing.assert_array_equal(restored.simulate(rng=1).positions, fit.simulate(rng=1).positions)


def test_a_fit_crosses_to_another_process(fit):
    assert pickle.loads(pickle.dumps(fit)).estimates == fit.estimates


def test_format_1_still_opens():
    restored = perrin.load(FORMAT_1)
    with open(FORMAT_1, encoding="utf-8") as file:  # noqa: PTH123
        assert restored.to_dict() == json.load(file)
    assert restored.forecast(200, rng=0).mean[:, -1] == pytest.approx([5, -5], abs=0.3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "later Perrin"),
        ({"params": 3}, "no saved fit"),
        ({"step": None}, "no saved fit"),
        ({"equation": "dx = __import__('os')*dt"}, "Unknown function"),
    ],
)
def test_a_damaged_file_is_refused(fit, change, message):
    with pytest.raises(perrin.InputError, match=message):
        perrin.load(fit.to_dict() | change)
