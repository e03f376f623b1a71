"""Labels keep what tells names apart, are cut only between letters, and are recorded with their full names."""

import csv
import io
import logging
import re

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from PIL import Image
from scripts import ARABIC, DEVANAGARI, HEBREW, NAMES, THAI, multiclass_in_many_scripts
from visual_cases import multiclass_case

import mlflow_metricspec as ms
from mlflow_metricspec.charts import canvas
from mlflow_metricspec.charts.abridging import measure_text_width, split_into_clusters
from mlflow_metricspec.charts.labels import make_labels
from mlflow_metricspec.charts.wording import shorten, shorten_distinctly
from mlflow_metricspec.report.drawing import draw_pictures, list_full_names
from mlflow_metricspec.report.files import render_files

CABLES = [f"Computers & Electronics > Accessories > Cables > Cable type {number}" for number in range(12)]
CATALOGUE = [
    f"{department} > {product}s > {product} type {number}"
    for department, products in (
        ("Computers & Electronics > Accessories", ("Cable", "Adapter")),
        ("Home & Garden > Kitchen & Dining", ("Kettle", "Blender")),
    )
    for product in products
    for number in range(3)
]
CLUSTERS = ["क्षि", "त्ता", "น้ำ", "ที่", "e\u0301", "لَ", "שָׁ", "👨‍👩‍👧", "👍🏽", "🇩🇪", "🇫🇷", "\u1112\u1161\u11ab", "a", "7"]
needs_shaping = pytest.mark.skipif(mpl.__version_info__ < (3, 11), reason="matplotlib shapes text from 3.11 on")


def list_texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def test_the_start_that_all_names_share_is_cut_and_their_end_is_whole():
    assert shorten_distinctly(CABLES, 28)[7] == "…Cables > Cable type 7"


@pytest.mark.parametrize("max_width", [22, 28, 40])
def test_a_label_of_a_path_keeps_its_last_part_and_cuts_no_word(max_width):
    for name, label in zip(CATALOGUE, shorten_distinctly(CATALOGUE, max_width), strict=True):
        assert label.endswith(name.rpartition("> ")[2])
        assert set(re.findall(r"\w+", label)) <= set(re.findall(r"\w+", name))


@pytest.mark.parametrize(
    "differences",
    [("-5", "5"), ("<30", ">30"), ("C++", "C#"), ("1,000.5", "1,000.25"), ("isn't paid", "is paid"), ("北", "南")],
)
def test_a_label_keeps_the_whole_of_what_differs(differences):
    names = [f"Customers of the northern region with {text} in the second half of the year" for text in differences]
    labels = shorten_distinctly(names, 24)
    assert all(text in label for text, label in zip(differences, labels, strict=True))


def test_names_of_the_same_words_in_another_order_keep_the_word_at_which_they_part():
    names = ["All flights from Amsterdam Schiphol to London", "All flights from London to Amsterdam Schiphol"]
    first, second = shorten_distinctly(names, 22)
    assert "from Amsterdam" in first and "from London" in second


def test_a_name_without_spaces_keeps_the_place_at_which_it_differs():
    cities = ["เชียงใหม่", "ภูเก็ต", "น้ำพอง"]
    names = [f"ฝ่ายบริการลูกค้าสัมพันธ์ประจำภูมิภาค{city}และต่างประเทศทั้งหมดของบริษัท" for city in cities]
    assert all(city in label for city, label in zip(cities, shorten_distinctly(names, 22), strict=True))


def test_a_label_cannot_be_taken_for_a_name_that_the_picture_leaves_out():
    shown = [CATALOGUE[1], CATALOGUE[4]]  # they share their number, which tells each from its siblings
    assert all(label.endswith("type 1") for label in make_labels(shown, 18, among=CATALOGUE))


@given(st.lists(st.lists(st.sampled_from([*CLUSTERS, " "]), min_size=1, max_size=40), min_size=1, max_size=5))
def test_labels_differ_fit_and_hold_only_whole_grapheme_clusters(spellings):
    regex = pytest.importorskip("regex")
    names = list(dict.fromkeys(map("".join, spellings)))
    labels = shorten_distinctly(names, 14)
    assert len(set(labels)) == len(names)
    for name, label in zip([*names, names[0]], [*labels, shorten(names[0], 14)], strict=True):
        unnumbered = re.sub(r"( #\d+)+$", "", label)
        assert measure_text_width(unnumbered) <= 17
        assert set(regex.findall(r"\X", unnumbered)) <= {"…", *regex.findall(r"\X", name)}


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_what_a_reader_takes_for_one_letter_is_one_cluster(cluster):
    assert split_into_clusters(cluster * 2) == [cluster, cluster]


def test_every_shortened_name_is_recorded_in_its_picture_and_stands_in_the_charts_file():
    spec, data = multiclass_case(CATALOGUE, rows=600)
    result = ms.compute(spec | {"slices": ["product"]}, data | {"product": data["target"][::-1]})
    files = render_files(result)
    for chart, figure in result.figures().items():
        stem = chart.removesuffix("_matrix")
        name_by_label = dict(list_full_names(files[f"{stem}.png"]))
        shortened = {re.sub(r" \(\d+\)$", "", text) for text in list_texts(figure) if "…" in text}
        assert shortened == set(name_by_label)
        cells = {cell for row in csv.reader(io.StringIO(files[f"{stem}.csv"].decode())) for cell in row}
        assert set(name_by_label.values()) <= cells & set(CATALOGUE)
    assert len(list_full_names(files["confusion.png"])) == len(CATALOGUE)


def test_two_runs_of_one_name_get_different_labels():
    assert make_labels(["forest", "forest"]) == ["forest #1", "forest #2"]


def test_two_names_in_different_panels_never_share_a_label():
    regions = [f"{'a very long name of a region ' * 2}{side}" for side in ("north", "south")]
    shops = [f"{'another long name of a region ' * 2}{side}" for side in ("north", "south")]
    data = {"target": [1.0] * 80, "prediction": np.arange(80.0), "region": regions * 40, "shop": shops * 40}
    spec = {"task": "regression", "metrics": ["mae"], "slices": ["region", "shop"], "artifacts": ["slices"]}
    full_names = list_full_names(draw_pictures([ms.compute(spec, data)])["slices"])
    assert sorted(name for _, name in full_names) == sorted(regions + shops)


@pytest.mark.parametrize(
    ("has_fonts", "shapes_text", "undrawable"),
    [(False, True, DEVANAGARI + THAI), (True, False, NAMES)],
    ids=["without the fonts", "with a matplotlib that does not shape text"],
)
def test_a_name_that_would_be_drawn_wrongly_gets_a_number_that_is_explained(
    has_fonts, shapes_text, undrawable, monkeypatch, caplog
):
    monkeypatch.setattr(canvas, "_SHAPES_TEXT", shapes_text)
    if not has_fonts:
        monkeypatch.setattr(canvas, "_search_installed_fonts", lambda characters: ("DejaVu Sans",))
    with caplog.at_level(logging.WARNING):
        figures = multiclass_in_many_scripts(600).figures()
    assert caplog.text.count("No installed font") == 1
    letters = {letter for name in undrawable for letter in name if letter.isalpha()}
    assert not any(letters.intersection(text) for figure in figures.values() for text in list_texts(figure))
    for chart in ("confusion_matrix", "slices", "gaps", "score_distribution"):
        numbered = {name for label, name in figures[chart].full_names.items() if re.match(r"\[\d+\]", label)}
        assert numbered >= set(undrawable)
        assert "stands for a name" in figures[chart].texts[1].get_text().replace("\n", " ")


def render_ink(texts):
    """Return the columns of pixels that hold ink when the texts are drawn as one line, as a slice's labels are."""
    with canvas.use_style(["DejaVu Sans"]):
        figure = canvas.StyledFigure(figsize=(4, 0.4))
        figure.text(0.05, 0.3, " = ".join(make_labels(texts)), size=14)
    ink = 255 - np.asarray(Image.open(io.BytesIO(canvas.render_png(figure))).convert("L"), float)
    return np.trim_zeros(ink.sum(axis=0) * (ink.max(axis=0) > 20))


@needs_shaping
@pytest.mark.parametrize("names", [ARABIC[:2], HEBREW[:2], [HEBREW[2], "12"]])
def test_a_right_to_left_label_keeps_its_place_before_the_next_name_or_number(names):
    first, both = render_ink(names[:1]), render_ink(names)
    assert np.corrcoef(first, both[: len(first)])[0, 1] > 0.95
