"""The charts' pictures: what they mark, how they write numbers, and that they stay legible on awkward data."""

import io
import itertools
import re

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image
from visual_cases import AWKWARD, awkward, challenger, churn_data, multiclass_case, price_data, prices

import mlflow_metricspec as ms
from mlflow_metricspec.charts.canvas import StyledFigure

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

LONG_LABELS = [f"A class with a name that goes on and on and on, number {index}" for index in range(19)]
EXPONENT = re.compile(r"\de[-+−]?\d")
BINARY = {"task": "binary", "metrics": ["f1"]}
REGRESSION = {"task": "regression", "metrics": ["mae"], "artifacts": ["predicted_vs_actual", "residuals", "errors"]}


def legend_texts(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    return [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]


def assert_legible(figure):
    """Assert that no text leaves the picture or runs into another."""
    FigureCanvasAgg(figure).draw()
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for axes in (axes for axes in figure.axes if axes.axison):
        texts += [*axes.texts, axes.xaxis.label, axes.yaxis.label, *tick_labels(axes.xaxis), *tick_labels(axes.yaxis)]
    boxes = [(text, text.get_window_extent()) for text in texts if text.get_visible() and text.get_text()]
    for text, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), text
    upright = [(text, box.padded(-1.5)) for text, box in boxes if text.get_rotation() % 90 == 0]
    for (first, first_box), (second, second_box) in itertools.combinations(upright, 2):
        assert not first_box.overlaps(second_box), (first, second)


def fifty_slices():
    data = {**churn_data(), "shop": np.resize([*AWKWARD, *LONG_LABELS, "W" * 40, *map(str, range(20))], 6000)}
    return ms.compute({**BINARY, "positive_label": "churn", "slices": ["shop"], "artifacts": ["slices"]}, data)


def thirty_classes():
    return ms.compute(*multiclass_case([*AWKWARD, *LONG_LABELS, "W" * 40], rows=300, skill=5))


def regression_case(target, prediction):
    return lambda: ms.compute(REGRESSION, {"target": target, "prediction": prediction})


def binary_case(target, score, **spec_keys):
    return lambda: ms.compute(BINARY | spec_keys, {"target": target, "score": score})


def tiny_errors():
    data = price_data(600)
    data |= {"target": data["target"] * 1e-10, "prediction": data["prediction"] * 1e-10}
    gates = [{"metric": "mae", "across": "city", "gap_at_most": 2.5e-6}]
    return ms.compute({"task": "regression", "metrics": ["mae"], "slices": ["city"], "gates": gates}, data)


CASES = {
    "baseline": challenger,
    "awkward text": awkward,
    "outliers": prices,
    "50 slices": fifty_slices,
    "30 classes": thirty_classes,
    "one class": binary_case([0, 0, 0], [0.1, 0.2, 0.7]),
    "one score": binary_case([0, 1, 1], [0.0, 0.0, 0.0]),
    "huge scores": binary_case([0, 1, 0, 1], [-3e9, 2e9, 1e8, 5e9], threshold=0.5),
    "rare event": binary_case(np.arange(500) % 100 == 99, np.geomspace(1e-3, 1, 500) ** 6),
    "tiny errors": tiny_errors,
    "one row": regression_case([3.0], [3.0]),
    "far from zero": regression_case(1e6 + np.arange(30) / 100, 1e6 + np.arange(30) / 99),
    "millions below zero": regression_case(-2 * price_data(99)["prediction"], -8 * price_data(99)["prediction"]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_chart_is_legible(case):
    result = CASES[case]()
    figures = result.figures()
    assert figures and list(figures) == list(result.charts)
    for figure in figures.values():
        assert_legible(figure)


@pytest.mark.parametrize("case", ["tiny errors", "huge scores", "far from zero", "millions below zero"])
def test_no_chart_writes_an_ordinary_number_with_an_exponent(case):
    for figure in CASES[case]().figures().values():
        FigureCanvasAgg(figure).draw()
        assert [text.get_text() for text in figure.findobj(Text) if EXPONENT.search(text.get_text())] == []


def test_the_gaps_chart_writes_a_small_bound_in_full():
    (axes,) = tiny_errors().figures()["gaps"].axes
    assert "gap must be at most 0.0000025:" in axes.get_title(loc="right")


def draw_x_axis(low, high, scale):
    figure = StyledFigure()
    axes = figure.add_subplot(xscale=scale, xlim=(low, high))
    assert_legible(figure)
    return axes.xaxis


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0, 1, ""), (0, 3e-5, "×0.00001"), (0, 3e8, "×100,000,000"), (1e6, 1e6 + 0.5, "+1,000,000"), (0, 3e-12, "×1e−12")],
)
def test_a_linear_axis_writes_its_factor_and_its_offset_in_full(low, high, expected):
    assert draw_x_axis(low, high, "linear").get_offset_text().get_text() == expected


@pytest.mark.parametrize(("low", "high"), [(1e-9, 0.1), (1.5e-5, 7e-5), (1e3, 1e11)])
def test_a_log_axis_writes_its_ticks_in_full_and_apart(low, high):
    axis = draw_x_axis(low, high, "log")
    ticks = [tick for tick in (*axis.get_major_ticks(), *axis.get_minor_ticks()) if low <= tick.get_loc() <= high]
    texts = [tick.label1.get_text() for tick in ticks if tick.label1.get_text()]
    assert len(texts) >= 3
    assert not any(EXPONENT.search(text) for text in texts)


@pytest.mark.parametrize(
    ("task", "data", "expected"),
    [
        ("binary", {"prediction": [0, 0]}, "confusion_matrix"),
        ("binary", {"score": [-2, 3]}, "roc precision_recall lift score_distribution thresholds"),
        ("regression", {"prediction": [0, 0]}, "predicted_vs_actual residuals"),
    ],
)
def test_by_default_a_result_has_the_charts_that_its_columns_allow(task, data, expected):
    binary_metric = "roc_auc" if "score" in data else "f1"
    spec = {"task": task, "metrics": ["mae" if task == "regression" else binary_metric]}
    assert list(ms.compute(spec, {"target": [0, 1], **data}).charts) == expected.split()


def test_each_curve_chart_overlays_the_baselines_own_curve():
    result = challenger()
    figures = result.figures()
    for name in ("roc", "precision_recall", "calibration", "lift"):
        lines = {line.get_label(): list(line.get_ydata()) for line in figures[name].axes[0].lines}
        assert lines["Candidate"] == result.charts[name].details["curves"][0]["y"]
        assert lines["baseline"] == result.baseline.charts[name].details["curves"][0]["y"] != lines["Candidate"]


def test_a_baseline_that_is_a_run_is_named_by_the_start_of_its_id():
    logged = challenger().model_copy(update={"run_id": "0123abcd" * 4})
    assert "baseline 0123abcd" in legend_texts(ms.compare(challenger(), logged).figures()["roc"])


def test_the_best_threshold_is_the_highest_f_and_the_lowest_cost_and_comes_with_a_caution():
    table = challenger().charts["thresholds"].table
    figure = challenger().figures()["thresholds"]
    best_f = table["threshold"][np.argmax(table["f2"])]
    least_cost = table["threshold"][np.argmin(table["cost"])]
    assert {f"f2, best at {best_f}", f"cost, best at {least_cost}", "Operating threshold 0.3"} <= set(
        legend_texts(figure)
    )
    assert "picked on this data" in figure.texts[1].get_text()


def test_the_confusion_matrix_has_actual_labels_down_the_side_and_each_count_in_its_place():
    data = {"target": list("aaaabbb"), "prediction": list("abbbbba")}
    (axes,) = ms.compute({**BINARY, "positive_label": "b"}, data).figures()["confusion_matrix"].axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert cells == {(0, 0): "1\n25%", (1, 0): "3\n75%", (0, 1): "1\n33.3%", (1, 1): "2\n66.7%"}
    assert axes.get_ylabel() == "Actual label"
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]


def test_labels_with_dollars_or_underscores_are_drawn_as_they_are_written():
    names = ["$10_$20", "_private", r"$\frac$"]
    figure = ms.compute(*multiclass_case(names, rows=60)).figures()["roc"]
    assert [text.lstrip("\N{ZERO WIDTH SPACE}") for text in legend_texts(figure)[:3]] == names
    assert not any(text.get_parse_math() for text in figure.legends[0].get_texts())
    figure.savefig(io.BytesIO())  # as math, the last would not parse


def test_pictures_neither_follow_nor_change_the_users_settings():
    def render_picture():
        return prices().figures()["residuals"]._repr_png_()

    default_picture = render_picture()
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "figure.facecolor": "black"}):
        assert render_picture() == default_picture
        assert mpl.rcParams["font.size"] == 30
    assert Image.open(io.BytesIO(default_picture)).convert("RGB").getpixel((0, 0)) == (255, 255, 255)
