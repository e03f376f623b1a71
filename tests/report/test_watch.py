"""What the reports on a watch say and draw, for watches that are built by hand."""

import csv
import io
import json
import re

import numpy as np
import pytest
from watches import make_alarm, make_watch

from mlflow_metricspec.monitoring import records
from mlflow_metricspec.report.watch import answers
from mlflow_metricspec.report.watch.files import WATCH_PAGE_FILE, render_watch_files, replace_watch_files
from mlflow_metricspec.report.watch.moves import find_clear_moves, list_moves
from mlflow_metricspec.report.watch.notebook import Watch
from mlflow_metricspec.report.watch.reports import make_chat_message, make_page, print_watch, summarize_watch
from mlflow_metricspec.result.model import RunLabel

DROP = {"alarms": [make_alarm(6, 8)], "worse": range(6, 12)}
HOSTILE_NAMES = ["<script>alert(1)</script>", "=cmd|x", "$\\frac{a}{$", "../a/b", "../A/B", "\x1b[31m@here", "é" * 400]


def read_page(watch):
    """Return the text of a watch's page, without its markup and its pictures."""
    body = make_page(watch, {}).partition("<main")[2]
    return " ".join(re.sub(r"<[^>]*>", " ", re.sub(r"</?bdi>", "", body)).replace("&#39;", "'").split())


def find_lines(axes, label):
    return [line for line in axes.lines if line.get_label() == label]


# The answers


def test_the_page_gives_the_alarm_its_start_its_cause_and_the_moved_columns_in_that_order():
    page = read_page(make_watch(**DROP, other_mix=range(3, 12), moved={"income": range(3, 12)}))
    phrases = [
        "Since 2026-W07 (the week of 2026-02-09), roc_auc has averaged 0.046 below the reference's 0.8500",
        "at the same mix, against a margin of 0.01.",
        "the alarm was raised in 2026-W09.",
        "The model.",
        "by another -0.06",
        "Moved most: income since 2026-W04 (PSI 0.38).",
    ]
    positions = [page.index(phrase) for phrase in phrases]
    assert positions == sorted(positions)


def test_an_alarm_without_adjust_for_says_how_to_tell_the_mix_from_the_model():
    watch = make_watch(**DROP, columns=["income", "segment"], moved={"income": [11], "segment": [11]})
    watch.columns["segment"] = watch.columns["segment"].with_fields(kind="categories")
    cause = answers.describe_cause(watch, list_moves(watch))
    assert cause.startswith("Not known.")
    assert cause.endswith("monitor.adjust_for in the spec. One to try is segment.")


def test_the_headline_gives_a_metric_its_own_start_and_not_that_of_an_earlier_drift():
    watch = make_watch(alarms=[make_alarm(1, 2, drift="income", psi_above=0.1), make_alarm(6, 8)])
    assert answers.write_headline(watch) == ("2 alarms: roc_auc has been worse since 2026-W07", "fail")


def test_a_quiet_watch_explains_a_fall_that_is_due_to_the_mix_and_only_such_a_one():
    explanation = answers.describe_cause(make_watch(other_mix=range(6, 12)), [])
    assert explanation.startswith("The mix of segment has changed roc_auc by -0.06 in 2026-W12")
    assert answers.describe_cause(make_watch(other_mix=()), []) == ""


@pytest.mark.parametrize(
    ("unlabelled", "expected"), [(range(6, 12), "Not known until labels arrive"), ([11], "labels up to 2026-W11")]
)
def test_an_alarm_on_drift_says_what_the_labels_since_its_start_show(unlabelled, expected):
    watch = make_watch(alarms=[make_alarm(6, 8, drift="income", psi_above=0.1)], unlabelled=unlabelled)
    assert expected in answers.describe_cause(watch, [])


def test_a_quiet_status_says_which_periods_were_judged_wait_for_labels_or_are_empty():
    watch = make_watch(unlabelled=[10, 11], partly_labelled=[2, 9], empty=[4])
    assert answers.write_headline(watch) == ("No alarm", "pass")
    assert answers.describe_basis(watch) == (
        "Metrics were judged in 7 of 12 weeks, last in 2026-W09. "
        "4 weeks still wait for labels: 2026-W03 and 2026-W10 to 2026-W12. There are no rows in 2026-W05."
    )


@pytest.mark.parametrize("fields", [{"unlabelled": range(12)}, {"rules": []}, {"adjust_for": ["segment"]}])
def test_a_quiet_status_is_not_green_if_no_alarm_had_anything_to_judge(fields):
    assert answers.write_headline(make_watch(**fields)).tone == "inconclusive"


def test_a_last_period_of_a_few_rows_is_not_judged_joins_no_line_and_ends_no_move():
    watch = make_watch(moved={"income": [9, 10]})
    last = watch.periods[-1]
    last.metrics["roc_auc"] = records.PeriodValue(value=1.0)
    last.drift["income"] = last.drift["income"].with_fields(high=3.0)
    assert answers.describe_basis(watch) == (
        "Metrics were judged in 11 of 12 weeks, last in 2026-W11. "
        "In 2026-W12, the labels or the model's outputs are too few or too much alike to judge."
    )
    assert "income since 2026-W10" in answers.describe_moves(watch, list_moves(watch))
    [line] = find_lines(watch.figures()["metric.roc_auc"].axes[0], "Measured")
    assert np.flatnonzero(np.isnan(line.get_ydata())).tolist() == [11]


def test_an_ended_alarm_leaves_the_status_quiet_and_is_still_told():
    message = make_chat_message(make_watch(alarms=[make_alarm(2, 3, 7)]))
    assert message.startswith("**✅ No alarm")
    assert "An earlier alarm, on roc_auc, was raised in 2026-W04 and ended in 2026-W08." in message


def test_a_quiet_message_tells_of_new_groups_and_does_not_repeat_the_notice_on_late_labels():
    def make_message(*codes):
        return make_chat_message(
            make_watch(notices=[{"code": code, "effect": "note", "message": ""} for code in codes])
        )

    assert "notice" not in make_message("periods_with_few_labels")
    assert "See also 1 notice" in make_message("periods_with_few_labels", "long_tail")
    assert "new groups that no alarm on a metric covers and new categories." in make_message(
        "new_category", "new_group"
    )


# Which columns moved


def test_columns_that_moved_lately_come_before_those_that_came_back():
    moves = list_moves(make_watch(columns=["score", "age", "income"], moved={"age": [1, 2], "income": [9, 10]}))
    assert [(move.column, move.period, move.is_recent) for move in moves] == [
        ("income", "2026-W11", True),
        ("age", "2026-W03", False),
    ]


@pytest.mark.parametrize(
    ("indexes", "when"),
    [
        ([0, 8, 9, 10, 11], "since 2026-W09"),
        ([3, 4, 6, 7, 9, 11], "since 2026-W04"),
        ([8, 9], "from 2026-W09 to 2026-W10"),
        ([10], "in 2026-W11"),
    ],
)
def test_a_move_is_dated_from_the_start_of_its_stretch_and_not_from_an_earlier_blip(indexes, when):
    watch = make_watch(moved={"income": indexes})
    assert answers.describe_moves(watch, list_moves(watch)) == f"Moved most: income {when} (PSI 0.38)."


def test_a_column_in_alarm_counts_as_moved_though_no_single_period_shows_it():
    watch = make_watch(alarms=[make_alarm(6, 8, drift="income", psi_above=0.0)])
    assert not find_clear_moves(watch).any()
    assert [move.column for move in list_moves(watch)] == ["income"]


@pytest.mark.parametrize(("rows", "is_clear"), [(30, False), (200, True)])
def test_a_psi_that_chance_could_give_among_so_many_cells_is_no_clear_move(rows, is_clear):
    # Over 24 cells, the bound of a chi-square with three degrees of freedom is 14.7. So 0.38 takes 39 rows.
    watch = make_watch(moved={"income": [5]})
    watch = watch.with_fields(periods=[period.with_fields(rows=rows) for period in watch.periods])
    assert find_clear_moves(watch).sum() == is_clear


# The pictures


def test_a_metrics_line_has_gaps_where_periods_are_empty_or_have_too_few_labels():
    watch = make_watch(**DROP, empty=[2], partly_labelled=[10], unlabelled=[11])
    [axes] = watch.figures()["metric.roc_auc"].axes
    [measured] = find_lines(axes, "Measured")
    expected = watch.to_frame()["roc_auc"].to_numpy(copy=True)
    expected[10] = np.nan
    np.testing.assert_array_equal(measured.get_ydata(), expected)
    assert np.flatnonzero(np.isnan(expected)).tolist() == [2, 10, 11]
    assert find_lines(axes, "Estimate from the scores")[0].get_ydata()[11] == 0.85
    assert list(find_lines(axes, "Alarm raised")[0].get_xdata()) == [8]


@pytest.mark.parametrize(
    ("direction", "bounds"),
    [({"better": "higher"}, [0.84]), ({"better": "lower"}, [0.86]), ({"better": "zero", "ideal": 1}, [0.84, 1.16])],
)
def test_the_margin_is_drawn_on_each_side_on_which_the_metric_gets_worse(direction, bounds):
    watch = make_watch(columns=[])
    watch = watch.with_fields(metric_info={"roc_auc": watch.metric_info["roc_auc"].with_fields(**direction)})
    [axes] = watch.figures()["metric.roc_auc"].axes
    assert [line.get_ydata()[0] for line in find_lines(axes, "Alarm's margin")] == pytest.approx(bounds)


def test_with_adjust_for_the_margin_is_drawn_beside_the_line_that_the_alarm_judges():
    watch = make_watch(**DROP, other_mix=range(3, 12), columns=[])
    as_measured, adjusted = watch.figures()["metric.roc_auc"].axes
    assert (len(find_lines(as_measured, "Alarm's margin")), len(find_lines(adjusted, "Alarm's margin"))) == (0, 1)
    [line] = find_lines(adjusted, "Measured")
    assert line.get_ydata() == pytest.approx(0.85 + watch.to_frame()["roc_auc.within"].to_numpy())


def test_the_map_of_200_columns_puts_the_moved_one_first_and_colours_only_its_moves():
    columns = [f"x{number}" for number in range(200)]
    figure = make_watch(20, columns=columns, moved={"x150": [17, 18]}, empty=[3]).figures()["drift"]
    [axes] = figure.axes
    shades = np.asarray(axes.images[0].get_array())
    assert axes.get_yticklabels()[0].get_text() == "x150"
    assert np.argwhere(shades > 1).tolist() == [[0, 17], [0, 18]]
    assert (shades[:, 3] == 0).all()
    assert "170 more columns, of which none moved" in " ".join(" ".join(t.get_text() for t in figure.texts).split())


def test_a_distribution_shows_the_references_shares_beside_the_periods():
    [axes] = make_watch(moved={"income": [11]}).figures()["column.income"].axes
    before, after = ([bar.get_width() for bar in bars] for bars in axes.containers)
    assert (before, after) == ([0.25] * 4, [0.1, 0.15, 0.25, 0.5])


@pytest.mark.parametrize("story", [{"count": 1}, {"unlabelled": range(12)}, {"count": 365, "period": "day"}])
def test_no_text_leaves_a_picture(story):
    for figure in make_watch(**story, moved={"income": [0]}).figures().values():
        figure._repr_png_()
        drawn = figure.get_tightbbox()
        width, height = figure.get_size_inches()
        assert 0 <= drawn.x0 < drawn.x1 <= width
        assert 0 <= drawn.y0 < drawn.y1 <= height


# The media


def test_the_chat_message_is_a_few_lines_without_a_table_however_much_has_happened():
    columns = [f"x{number}" for number in range(50)]
    alarms = [make_alarm(6, 8, drift=name, psi_above=0.1) for name in columns]
    watch = make_watch(52, columns=columns, alarms=alarms, unlabelled=range(0, 52, 2))
    message = make_chat_message(watch.with_fields(run_label=RunLabel("churn", "https://mlflow.example/#/runs/1")))
    assert len(message.splitlines()) <= 10
    assert len(message) < 1200
    assert "|" not in message
    assert "[Open the run](https://mlflow.example/#/runs/1)" in message.splitlines()[0]


def test_the_terminal_fits_80_columns_and_ends_with_the_answers(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    print_watch(make_watch(**DROP, other_mix=range(3, 12), moved={"income": [11]}))
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 80
    assert re.search(r"^2026-W12 +100% +0\.7\d+ \[.*\] +-0\.0600 +-0\.0\d+ +0\.7900$", printed, re.MULTILINE)
    assert printed.index("2026-W12") < printed.index("Alarm: roc_auc has been worse since 2026-W07")


def test_the_summary_has_a_line_for_the_status_and_one_for_what_it_rests_on():
    assert summarize_watch(make_watch(**DROP)).split("\n\n") == [
        "🚨 **Alarm: roc_auc has been worse since 2026-W07**",
        "Metrics were judged in 12 weeks, 2026-W01 to 2026-W12.",
    ]


def test_a_stored_watch_becomes_one_that_shows_itself_in_a_notebook():
    record = records.Watch.model_validate(make_watch(**DROP).to_dict())
    watch = Watch.from_record(record)
    assert watch.to_dict() == record.to_dict()
    assert "has been worse since 2026-W07" in watch._repr_html_()


# The files


def test_hostile_names_stay_text_in_every_file_and_in_the_terminal(tmp_path, capsys):
    watch = make_watch(
        4,
        metrics=HOSTILE_NAMES[:2],
        columns=HOSTILE_NAMES,
        bins=HOSTILE_NAMES[:5],
        moved=dict.fromkeys(HOSTILE_NAMES, (3,)),
        alarms=[make_alarm(2, 3, metric=HOSTILE_NAMES[0], worse_by=0.01)],
    )
    files = render_watch_files(watch)
    replace_watch_files(tmp_path / "out", files)
    assert {path.name for path in tmp_path.rglob("*")} == {"out", *files}
    assert len({name.casefold() for name in files}) == 4 + 2 + 1 + len(HOSTILE_NAMES)

    print_watch(watch)
    for text in (files[WATCH_PAGE_FILE].decode(), files["metricspec-monitor.md"].decode(), watch._repr_html_()):
        assert "<script>alert" not in text
        assert "&lt;script&gt;alert" in text
        assert "\x1b" not in text
    assert "\x1b" not in capsys.readouterr().out
    headings = next(csv.reader(io.StringIO(files["metricspec-monitor.periods.csv"].decode())))
    assert "'=cmd|x" in headings


def test_the_files_hold_the_watch_and_its_table_and_replace_only_their_own_pictures(tmp_path):
    replace_watch_files(tmp_path, render_watch_files(make_watch(3, moved={"income": [2]})))
    (tmp_path / "monitor.mine.png").write_bytes(b"the user's own")
    watch = make_watch(3, empty=[1])
    replace_watch_files(tmp_path, render_watch_files(watch))

    pictures = {path.name for path in tmp_path.glob("*.png")}
    assert pictures == {"monitor.metric.roc_auc.png", "monitor.drift.png", "monitor.mine.png"}
    assert json.loads((tmp_path / "metricspec-monitor.json").read_bytes()) == watch.to_dict()
    with (tmp_path / "metricspec-monitor.periods.csv").open(newline="") as file:
        values = [row["roc_auc"] for row in csv.DictReader(file)]
    assert values == [repr(watch.periods[0].metrics["roc_auc"].value), "", repr(watch.to_frame()["roc_auc"][2].item())]
