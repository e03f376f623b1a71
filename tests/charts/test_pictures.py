"""The pictures: what they mark, and that they stay legible on awkward data."""

import io
import itertools

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from visual_cases import AWKWARD, awkward, challenger, churn_data, multiclass_case, price_data, prices

import mlflow_metricspec as ms

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

LONG = [f"A class with a name that goes on and on and on, number {index}" for index in range(19)]
BINARY = {"task": "binary", "metrics": ["f1"]}
REGRESSION = {"task": "regression", "metrics": ["mae"], "artifacts": ["predicted_vs_actual", "residuals", "errors"]}


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    return [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]


def assert_legible(figure):
    """No text leaves the picture or runs into another."""
    FigureCanvasAgg(figure).draw()
    texts = [*figure.texts, *(text for box in figure.legends for text in box.get_texts())]
    for axes in (axes for axes in figure.axes if axes.axison):
        texts += [*axes.texts, axes.xaxis.label, axes.yaxis.label, *tick_labels(axes.xaxis), *tick_labels(axes.yaxis)]
    boxes = [(text, text.get_window_extent()) for text in texts if text.get_visible() and text.get_text()]
    for text, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), text
    upright = [(text, box.padded(-1.5)) for text, box in boxes if text.get_rotation() % 90 == 0]
    for (one, its_box), (other, other_box) in itertools.combinations(upright, 2):
        assert not its_box.overlaps(other_box), (one, other)


def fifty_slices():
    data = {**churn_data(), "shop": np.resize([*AWKWARD, *LONG, "W" * 40, *map(str, range(20))], 6000)}
    return ms.compute({**BINARY, "positive_label": "churn", "slices": ["shop"], "artifacts": ["slices"]}, data)


def thirty_classes():
    return ms.compute(*multiclass_case([*AWKWARD, *LONG, "W" * 40], rows=300, skill=5))


def regression(target, prediction):
    return lambda: ms.compute(REGRESSION, {"target": target, "prediction": prediction})


def binary(target, score, **keys):
    return lambda: ms.compute(BINARY | keys, {"target": target, "score": score})


CASES = {
    "baseline": challenger,
    "awkward text": awkward,
    "outliers": prices,
    "50 slices": fifty_slices,
    "30 classes": thirty_classes,
    "one class": binary([0, 0, 0], [0.1, 0.2, 0.7]),
    "one score": binary([0, 1, 1], [0.0, 0.0, 0.0]),
    "huge scores": binary([0, 1, 0, 1], [-3e9, 2e9, 1e8, 5e9], threshold=0.5),
    "rare event": binary(np.arange(500) % 100 == 99, np.geomspace(1e-3, 1, 500) ** 6),
    "one row": regression([3.0], [3.0]),
    "far from zero": regression(1e6 + np.arange(30) / 100, 1e6 + np.arange(30) / 99),
    "millions below zero": regression(-2 * price_data(99)["prediction"], -8 * price_data(99)["prediction"]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_chart_is_legible(case):
    result = CASES[case]()
    figures = result.figures()
    assert figures and list(figures) == list(result.charts)
    for figure in figures.values():
        assert_legible(figure)


@pytest.mark.parametrize(
    ("task", "data", "expected"),
    [
        ("binary", {"prediction": [0, 0]}, "confusion_matrix"),
        ("binary", {"score": [-2, 3]}, "roc precision_recall lift score_distribution thresholds"),
        ("regression", {"prediction": [0, 0]}, "predicted_vs_actual residuals"),
    ],
)
def test_by_default_a_result_has_the_charts_that_its_columns_allow(task, data, expected):
    spec = {"task": task, "metrics": ["mae" if task == "regression" else "roc_auc" if "score" in data else "f1"]}
    assert list(ms.compute(spec, {"target": [0, 1], **data}).charts) == expected.split()


def test_the_baselines_own_curve_is_overlaid():
    result = challenger()
    figures = result.figures()
    for name in ("roc", "precision_recall", "calibration", "lift"):
        lines = {line.get_label(): list(line.get_ydata()) for line in figures[name].axes[0].lines}
        assert lines["Candidate"] == result.charts[name].details["curves"][0]["y"]
        assert lines["baseline"] == result.baseline.charts[name].details["curves"][0]["y"] != lines["Candidate"]


def test_a_baseline_that_is_a_run_is_named_by_the_start_of_its_id():
    logged = challenger().model_copy(update={"run_id": "0123abcd" * 4})
    assert "baseline 0123abcd" in legend(ms.compare(challenger(), logged).figures()["roc"])


def test_the_best_threshold_is_the_highest_f_and_the_lowest_cost_and_comes_with_a_caution():
    table, figure = challenger().charts["thresholds"].table, challenger().figures()["thresholds"]
    best_f, least_cost = (table["threshold"][at] for at in (np.argmax(table["f2"]), np.argmin(table["cost"])))
    assert {f"f2, best at {best_f}", f"cost, best at {least_cost}", "Operating threshold 0.3"} <= set(legend(figure))
    assert "picked on this data" in figure.texts[1].get_text()


def test_the_matrix_has_actual_labels_down_the_side_and_each_count_in_its_place():
    data = {"target": list("aaaabbb"), "prediction": list("abbbbba")}
    (axes,) = ms.compute({**BINARY, "positive_label": "b"}, data).figures()["confusion_matrix"].axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert cells == {(0, 0): "1\n25%", (1, 0): "3\n75%", (0, 1): "1\n33.3%", (1, 1): "2\n66.7%"}
    assert axes.get_ylabel() == "Actual label"
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]


def test_labels_are_drawn_as_they_are_written():
    names = ["$10_$20", "_private", r"$\frac$"]
    figure = ms.compute(*multiclass_case(names, rows=60)).figures()["roc"]
    assert [text.lstrip("\N{ZERO WIDTH SPACE}") for text in legend(figure)[:3]] == names
    assert not any(text.get_parse_math() for text in figure.legends[0].get_texts())
    figure.savefig(io.BytesIO())  # as math, the last would not parse


def test_pictures_neither_follow_nor_change_the_users_settings():
    def picture():
        return prices().figures()["residuals"]._repr_png_()

    plain = picture()
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "figure.facecolor": "black"}):
        assert picture() == plain
        assert mpl.rcParams["font.size"] == 30
    assert Image.open(io.BytesIO(plain)).convert("RGB").getpixel((0, 0)) == (255, 255, 255)
