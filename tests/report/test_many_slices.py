"""Hundreds of slices stay readable, and periods read in time order."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from tracked import new_store

import mlflow_metricspec as ms
from mlflow_metricspec.report.files import render_files
from mlflow_metricspec.report.reports import print_report
from mlflow_metricspec.report.slice_tables import make_brief_slice_tables, make_slice_tables
from mlflow_metricspec.report.verdict import select_gates_to_show

SPEC = {"task": "regression", "metrics": ["mae", "rmse"], "intervals": {"resamples": 100}}
WEEKLY = SPEC | {"slices": {"week": {"columns": ["day"], "period": "week", "min_rows": 5}}}


def make_weeks(count=30):
    """Return daily rows whose error is their week's index. The third week is far worse, and the fifth has no rows."""
    number = np.arange(count * 7) // 7
    table = pd.DataFrame({"day": pd.date_range("2026-01-05", periods=count * 7), "target": 0.0})
    return table.assign(prediction=np.where(number == 2, 99.0, number))[number != 4]


def test_hundreds_of_slices_print_in_few_lines_with_one_warning_of_each_kind(capsys):
    rng, names = np.random.default_rng(0), list("abcdefghi")
    table = {name: rng.choice(["x", "y", "z"], 2000, p=[0.6, 0.37, 0.03]) for name in names}
    table |= {"target": np.zeros(2000), "prediction": rng.lognormal(0, 1, 2000)}
    slices = dict.fromkeys(names) | {"".join(pair): {"columns": list(pair)} for pair in combinations(names, 2)}
    result = ms.compute(SPEC | {"slices": slices}, table)
    print_report(result)
    lines = capsys.readouterr().out.splitlines()
    assert len(result.data.slices) > 300 and len(lines) < 120
    assert [notice.code for notice in result.notices] == ["small_slices", "long_tail"]
    assert not any("too few rows" in line for line in lines)


def test_undersized_slices_come_last():
    table = {"kind": ["rare"] * 3 + ["a", "b"] * 40, "target": np.zeros(83), "prediction": [9] * 3 + [1, 2] * 40}
    mae_table, _ = make_slice_tables(ms.compute(SPEC | {"slices": ["kind"]}, table), 10).values()
    assert [row.label for row in mae_table.rows] == ["b", "a", "rare"]


def test_a_gate_on_many_slices_shows_its_worst_and_leaves_room_for_other_gates():
    gates = [{"metric": "mae", "each": "week", "at_most": 1}, {"metric": "rmse", "at_most": 1}]
    shown, footer = select_gates_to_show(ms.compute(WEEKLY | {"gates": gates, "intervals": None}, make_weeks()), 20)
    assert [gate.value for gate in shown if gate.slice] == [99, 29, 28, 27, 26]
    assert (shown[1].metric, footer) == ("rmse", "Not shown: 22 fail, 2 pass.")


def test_the_terminal_keeps_the_latest_periods_and_the_worst_in_time_order():
    [table], _ = make_brief_slice_tables(ms.compute(WEEKLY, make_weeks()), 6)
    assert [row.label[-3:] for row in table.rows] == ["W04", "W27", "W28", "W29", "W30", "W31"]


def test_periods_are_a_line_with_a_band_that_breaks_at_a_gap():
    result = ms.compute(WEEKLY, make_weeks(8))
    assert "slices" not in result.charts
    axes = result.figures()["trend"].axes[0]
    assert list(axes.lines[0].get_ydata()[:-1]) == pytest.approx([0, 1, 99, 3, np.nan, 5, 6, 7], nan_ok=True)
    assert (axes.get_xticklabels()[0].get_text(), bool(axes.collections)) == ("2026-W02", True)


@pytest.mark.parametrize("day", [pd.NaT, pd.Timestamp("2026-01-05")])
@pytest.mark.parametrize("artifacts", [["trend"], ["slices"]])
def test_a_slice_with_one_period_or_none_is_still_drawn(day, artifacts):
    result = ms.compute(WEEKLY | {"artifacts": artifacts}, make_weeks(2).assign(day=day), baseline="constant")
    assert render_files(result)[f"{artifacts[0]}.png"]


def test_a_run_holds_periods_as_steps_and_gaps_as_metrics(tmp_path):
    gap = {"metric": "mae", "across": "week", "gap_at_most": 1}
    gates = [gap, gap | {"reference": "2026-W03"}, gap | {"values": ["2026-W02", "2026-W03"]}]
    with new_store(tmp_path) as client:
        run_id = ms.evaluate(WEEKLY | {"gates": gates, "artifacts": []}, make_weeks(250)).run_id
        history = sorted((point.step, point.value) for point in client.get_metric_history(run_id, "slices/week/mae"))
        logged = client.get_run(run_id).data.metrics
    first_monday = (pd.Timestamp("2026-01-05") - pd.Timestamp(0)).days
    weeks = [((step - first_monday) / 7, value) for step, value in history]
    assert (weeks[:5], len(weeks)) == ([(0, 0), (1, 1), (2, 99), (3, 3), (5, 5)], 249)
    assert {key for key in logged if "slice" in key} == {"slices/week/mae", "slices/week/rmse", "slice_rows/week"}
    assert sorted(value for key, value in logged.items() if key.startswith("gaps/week/mae.gap")) == [1, 248, 249]
