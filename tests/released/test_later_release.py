"""What 910f906 stored opens and pairs, and its warnings count as notices. No fixture here may ever change.

The fixtures are the folders `doubted` and `later` of `store.py FOLDER`. The first release stores only `doubted`.
"""

import json
import os
from pathlib import Path

import pytest
from commands import cli
from outcomes import assert_never_differ, codes
from tracked import new_store

import mlflow_metricspec as ms
from mlflow_metricspec.result.model import to_json

FIXTURES = Path(__file__).parents[1] / "fixtures" / "910f906"
STORED = Path(os.environ.get("METRICSPEC_RELEASED") or FIXTURES)
LATER = STORED / "later" if (STORED / "later").exists() else FIXTURES / "later"
DOUBTED = STORED / "doubted"
NAMES = ("multilabel", "ranking", "forecasting", "ratings", "folds", "gap", "tuned", "discover")


def stored(name):
    return ms.load_result(DOUBTED / f"{name}.json")


def today(**options):
    return ms.compute(DOUBTED / "spec.yaml", DOUBTED / "data.csv", **options)


@pytest.mark.parametrize("name", NAMES)
def test_a_result_opens_whole_and_pairs(name):
    folder = LATER / name
    earlier = ms.load_result(folder / "result.json")
    assert earlier.to_dict() == json.loads((folder / "result.json").read_text("utf-8"))
    assert set(earlier.figures()) == set(earlier.charts)
    result = ms.compute(folder / "spec.yaml", **{file.stem: file for file in folder.glob("*.csv")}, baseline=earlier)
    assert (result.spec.fingerprint, result.threshold) == (earlier.spec.fingerprint, earlier.threshold)
    assert (result.data, result.metric_info) == (earlier.data, earlier.metric_info)
    if earlier.resamples:
        assert_never_differ(result, earlier)
    for compared in (result, ms.compare(earlier, result)):
        assert {value.delta for value in compared.values} == {0}
        # Ratings that never differ still get a bound.
        assert name == "ratings" or {(value.delta_low, value.delta_high) for value in compared.values} == {(0, 0)}
        assert "earlier_doubt" not in codes(compared)


def test_a_result_with_two_sets_of_hashes_opens_whole_and_pairs():
    """For times as ids, that release also stored the hashes of the first one, under `former`."""
    path, first_release = FIXTURES / "hours.csv.json", FIXTURES.parent / "54f36fe"
    earlier = ms.load_result(path)
    assert earlier.former and earlier.to_dict() == json.loads(path.read_text("utf-8"))
    assert to_json(earlier) == path.read_text("utf-8")
    result = ms.compute(first_release / "spellings.yaml", first_release / "hours.csv", baseline=earlier)
    assert (result.values[0].delta_low, result.values[0].delta_high) == (0, 0)


def test_a_sound_result_still_supports_a_pass():
    for result in (today(baseline=stored("weak")), ms.compare(stored("fair"), stored("weak"))):
        assert (result.verdict, result.notices) == ("pass", [])


def test_an_inverted_baseline_withholds_the_pass():
    for result in (today(baseline=stored("inverted")), ms.compare(stored("fair"), stored("inverted"))):
        [gate] = result.gates
        assert gate.low > 0 and gate.verdict == "inconclusive"
        assert "baseline_below_chance" in gate.withheld_by and "score_kind: negative" in gate.reason


def test_an_inverted_candidate_still_fails():
    result = ms.compare(stored("inverted"), today())
    assert result.verdict == "fail" and "below_chance" in codes(result)


def test_a_candidate_without_intervals_is_not_passed_on_its_point():
    [gate] = ms.compare(stored("no_intervals"), stored("weak")).gates
    assert (gate.verdict, gate.withheld_by) == ("inconclusive", ["no_stored_interval"])


@pytest.mark.parametrize(
    ("name", "withheld_by"),
    [("missing_outputs", ["earlier_doubt"]), ("repeated_ids", ["earlier_doubt"]), ("missing_targets", [])],
)
def test_a_stored_warning_withholds_if_it_would_today(name, withheld_by):
    if name == "repeated_ids" and not stored(name).warnings:
        pytest.skip("the first release did not look for repeated ids")
    [gate] = ms.compare(stored(name), stored("weak"), paired=False).gates
    assert (gate.verdict, gate.withheld_by) == ("inconclusive" if withheld_by else "pass", withheld_by)


@pytest.mark.parametrize(
    ("warning", "effect"),
    [
        ("Queries without a relevant item score 0: 2 in all, such as 'secret', 'a secret.'.", "note"),
        ("The history has nothing before some forecasts: 1 in all, as in the series 'secret'.", "note"),
        ("Some forecasts seem to have longer steps than others: 1 in all, as in the series 'secret'.", "withholds"),
        ("Column 'zip' holds codes such as '01234', which the model gets as text.", "withholds"),
        ("In 9 rows the logit is so large that the probability is 1, so these rows tie in any ranking.", "withholds"),
        ("The labels 'Art' and 'art' differ only in case, and are kept apart.", "withholds"),
        ("The slices 'a = X' and 'a = x' differ only in case, and are kept apart.", "note"),
    ],
)
def test_a_baselines_warning_is_inherited_with_todays_effect_and_without_its_examples(warning, effect, tmp_path):
    (tmp_path / "old.json").write_text(json.dumps(stored("weak").to_dict() | {"warnings": [warning]}))
    [notice] = today(baseline=ms.load_result(tmp_path / "old.json")).notices
    assert notice.effect == effect and notice.message.startswith(f"The baseline: {warning[:20]}")
    assert "secret" not in notice.message and "01234" not in notice.message


def test_a_comparison_is_saved_with_its_notices(tmp_path):
    compared = ms.compare(stored("fair"), stored("inverted"))
    compared.save(tmp_path / "compared.json")
    loaded = ms.load_result(tmp_path / "compared.json")
    assert (loaded.notices, loaded.gates) == (compared.notices, compared.gates)
    again = ms.compare(loaded, stored("weak"))
    assert (again.verdict, again.notices) == ("pass", [])


def test_rank_does_not_call_an_inverted_model_worse():
    board = ms.rank({"today": today(), "weak": stored("weak"), "inverted": stored("inverted")})
    standings = {entry.name: entry.standing for entry in board.entries}
    assert standings == {"today": "best", "weak": "worse", "inverted": "unknown"}
    assert "score_kind: negative" in board.entries[-1].reason


def test_audit_says_which_runs_are_doubted(tmp_path):
    with new_store(tmp_path):
        for name in ("fair", "weak", "inverted"):
            assert cli("log", DOUBTED / f"{name}.json", "--experiment", "old").exit_code == 0
        runs = json.loads(cli("audit", DOUBTED / "spec.yaml", "--experiment", "old", "--format", "json").stdout)["runs"]
        printed = cli("audit", DOUBTED / "spec.yaml", "--experiment", "old").stdout
    assert [(run["tied_with_best"], bool(run["doubts"])) for run in runs] == [
        (None, False),
        (False, False),
        (None, True),
    ]
    assert printed.count("doubted") == 1
