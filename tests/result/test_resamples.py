"""A large result stores its slices' resamples in fewer bits."""

import json

import numpy as np
import pandas as pd
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.result.packing import abridged, pack, rounding_of, unpack
from mlflow_metricspec.tracking.tags import digest

SPEC = {"task": "binary", "metrics": ["roc_auc", "log_loss", "f1"], "slices": ["shop"], "intervals": {}}


@pytest.mark.parametrize("count", [100, 101, 1000])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_each_deviation_moves_by_at_most_its_rounding(count, scale):
    deviations = np.random.default_rng(0).normal(size=count) * scale
    deviations[[3, 4]] = np.nan, 0
    found = unpack(text := abridged(pack(deviations)))
    assert abridged(text) == text
    assert np.isnan(found).nonzero()[0].tolist() == [3]
    assert found[4] == 0
    assert np.nanmax(np.abs(found - deviations)) <= 1.001 * rounding_of(text, found) < 0.01 * scale


def test_the_format_of_the_text():
    text = ":AAAAAAAAAED/gFAAAA=="  # 2.0, and the codes 511, 1, 128 and 0
    assert abridged(pack(np.array([2, -2, -256 / 255, np.nan]))) == text
    np.testing.assert_allclose(unpack(text), [2, -2, -256 / 255, np.nan])


def scored(change):
    random = np.random.default_rng(0)
    logit = random.normal(-1, 1.5, 20_000)
    target, noise = random.random(len(logit)) < 1 / (1 + np.exp(-logit)), random.normal(size=len(logit))
    score = 1 / (1 + np.exp(-logit - change * noise))
    return pd.DataFrame({"target": target, "score": score, "shop": np.arange(len(logit)) % 40})


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A model's result as it is in memory, stored in full and stored abridged."""

    def three_ways(change):
        ms.compute(SPEC, scored(change)).save(tmp_path / "full.json")
        with monkeypatch.context() as patch:
            patch.setattr(limits, "FULL_RESAMPLES", 1000)
            (result := ms.compute(SPEC, scored(change))).save(tmp_path / "brief.json")
        return result, ms.load_result(tmp_path / "full.json"), ms.load_result(tmp_path / "brief.json")

    return three_ways


def test_a_large_result_keeps_its_values_and_its_digest(stored, tmp_path):
    result, full, brief = stored(0)
    files = [json.loads((tmp_path / name).read_text()) for name in ("full.json", "brief.json")]
    assert [one["format"] for one in files] == [2, 2]
    assert "unabridged" not in files[0]["resamples"]
    sizes = [len(one["resamples"]["deviations"][-1]) for one in files]
    assert sizes[0] > 3.5 * sizes[1]
    assert brief.values == full.values
    assert digest(brief) == digest(result)
    assert brief.resamples.deviations[:3] == full.resamples.deviations[:3]


@pytest.mark.parametrize(("change", "most"), [(0.5, 0.005), (0.1, 0.02)])
def test_differences_keep_their_intervals(stored, change, most):
    (_, *ours), (_, *theirs) = stored(change), stored(0)
    exact = ms.compare(ours[0], theirs[0]).to_frame()
    width = exact["delta_high"] - exact["delta_low"]
    for pair in ((ours[0], theirs[1]), (ours[1], theirs[0]), (ours[1], theirs[1])):
        found = ms.compare(*pair).to_frame()
        for end in ("delta_low", "delta_high"):
            assert (found[end] - exact[end]).abs().le(most * width).mean() > 0.9
            assert found[end][:3].tolist() == exact[end][:3].tolist()


def test_a_model_equals_its_stored_self_and_a_near_one_gains_no_certainty(stored):
    result, full, brief = stored(0)
    for candidate in (result, full, brief):
        assert not ms.compare(candidate, brief).to_frame()[["delta_low", "delta_high"]].to_numpy().any()
    _, near_full, near_brief = stored(1e-4)
    exact, found = ms.compare(near_full, full).to_frame(), ms.compare(near_brief, brief).to_frame()
    losses = exact["metric"] == "log_loss"
    assert (found["delta_low"] <= exact["delta_low"])[losses].all()
    assert (found["delta_high"] >= exact["delta_high"])[losses].all()
