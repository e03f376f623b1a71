"""A large result stores its slices' resamples in an abridged form of 9 bits each, which barely changes comparisons."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.result.resamples import abridge_packed, get_max_rounding_error, pack_floats, unpack_floats
from mlflow_metricspec.tracking.tags import digest_result

SPEC = {"task": "binary", "metrics": ["roc_auc", "log_loss", "f1"], "slices": ["shop"], "intervals": {}}


@pytest.mark.parametrize("count", [100, 101, 1000])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_abridging_moves_each_deviation_by_at_most_the_stated_rounding_error(count, scale):
    deviations = np.random.default_rng(0).normal(size=count) * scale
    deviations[[3, 4]] = np.nan, 0
    text = abridge_packed(pack_floats(deviations))
    unpacked = unpack_floats(text)
    assert abridge_packed(text) == text
    assert np.isnan(unpacked).nonzero()[0].tolist() == [3]
    assert unpacked[4] == 0
    assert np.nanmax(np.abs(unpacked - deviations)) <= 1.001 * get_max_rounding_error(text, unpacked) < 0.01 * scale


def test_the_abridged_text_has_a_fixed_format():
    text = ":AAAAAAAAAED/gFAAAA=="  # 2.0, and the codes 511, 1, 128 and 0
    assert abridge_packed(pack_floats(np.array([2, -2, -256 / 255, np.nan]))) == text
    np.testing.assert_allclose(unpack_floats(text), [2, -2, -256 / 255, np.nan])


def make_predictions(noise_scale):
    """Return a table that always has the same targets, with the scores of a model that has this much noise."""
    random = np.random.default_rng(0)
    logit = random.normal(-1, 1.5, 20_000)
    target = random.random(len(logit)) < 1 / (1 + np.exp(-logit))
    noise = random.normal(size=len(logit))
    score = 1 / (1 + np.exp(-logit - noise_scale * noise))
    return pd.DataFrame({"target": target, "score": score, "shop": np.arange(len(logit)) % 40})


class ResultForms(NamedTuple):
    in_memory: ms.Result
    full: ms.Result
    abridged: ms.Result


@pytest.fixture
def evaluate_and_store(tmp_path, monkeypatch):
    """Return a function that gives a model's result as it is in memory, stored in full, and stored abridged."""

    def evaluate(noise_scale):
        ms.compute(SPEC, make_predictions(noise_scale)).save(tmp_path / "full.json")
        with monkeypatch.context() as patch:
            patch.setattr(limits, "FULL_RESAMPLES", 1000)
            result = ms.compute(SPEC, make_predictions(noise_scale))
            result.save(tmp_path / "abridged.json")
        return ResultForms(result, ms.load_result(tmp_path / "full.json"), ms.load_result(tmp_path / "abridged.json"))

    return evaluate


def test_an_abridged_result_is_smaller_and_keeps_its_values_and_its_digest(evaluate_and_store, tmp_path):
    in_memory, full, abridged = evaluate_and_store(0)
    files = [json.loads((tmp_path / name).read_text()) for name in ("full.json", "abridged.json")]
    assert [file["format"] for file in files] == [2, 2]
    assert "unabridged" not in files[0]["resamples"]
    full_size, abridged_size = [len(file["resamples"]["deviations"][-1]) for file in files]
    assert full_size > 3.5 * abridged_size
    assert abridged.values == full.values
    assert digest_result(abridged) == digest_result(in_memory)
    assert abridged.resamples.deviations[:3] == full.resamples.deviations[:3]


@pytest.mark.parametrize(("noise_scale", "tolerance"), [(0.5, 0.005), (0.1, 0.02)])
def test_abridging_barely_moves_the_interval_of_a_difference(evaluate_and_store, noise_scale, tolerance):
    candidate, baseline = evaluate_and_store(noise_scale), evaluate_and_store(0)
    exact = ms.compare(candidate.full, baseline.full).to_frame()
    width = exact["delta_high"] - exact["delta_low"]
    for pair in (
        (candidate.full, baseline.abridged),
        (candidate.abridged, baseline.full),
        (candidate.abridged, baseline.abridged),
    ):
        rounded = ms.compare(*pair).to_frame()
        for end in ("delta_low", "delta_high"):
            assert (rounded[end] - exact[end]).abs().le(tolerance * width).mean() > 0.9
            assert rounded[end][:3].tolist() == exact[end][:3].tolist()


def test_a_model_equals_its_abridged_result_and_a_near_equal_model_gets_no_narrower_interval(evaluate_and_store):
    model = evaluate_and_store(0)
    for candidate in model:
        assert not ms.compare(candidate, model.abridged).to_frame()[["delta_low", "delta_high"]].to_numpy().any()
    near_model = evaluate_and_store(1e-4)
    exact = ms.compare(near_model.full, model.full).to_frame()
    rounded = ms.compare(near_model.abridged, model.abridged).to_frame()
    is_log_loss = exact["metric"] == "log_loss"
    assert (rounded["delta_low"] <= exact["delta_low"])[is_log_loss].all()
    assert (rounded["delta_high"] >= exact["delta_high"])[is_log_loss].all()
