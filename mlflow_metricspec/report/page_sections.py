"""The sections that only the HTML page has: the charts and their tables, the threshold slider, and the spec."""

from collections.abc import Sequence

import numpy as np

from ..charts.artifact import Listing
from ..charts.wording import describe_metric, format_all_digits, format_number, format_percent, is_weighted
from ..result.model import Result
from ..result.records import Chart
from ..spec import to_yaml
from .document import (
    Block,
    Cell,
    Code,
    Collapsible,
    DefinitionList,
    Gallery,
    Paragraph,
    Picture,
    Row,
    Section,
    Table,
    ThresholdSlider,
)
from .drawing import list_full_names, make_listings
from .inputs import Layout, Subject
from .metric_tables import NO_VALUE

_MAX_LISTING_ROWS = 1000
_TREND = "trend"
# For each cell of the confusion matrix, the other cell of the same actual class. A cell's share is of the two together.
_OTHER_OUTCOME_OF_CLASS = {"tn": "fp", "fp": "tn", "fn": "tp", "tp": "fn"}
_MAX_PROBABILITY_THRESHOLD = 1.01  # a sweep over probabilities may end just above 1, where no row is flagged


def build_listing_sections(subject: Subject, layout: Layout) -> list[Section]:
    """Return a section for each listing: a table that gives in full the labels that a chart's picture cuts short."""
    candidate = subject.candidate
    sections = []
    for number, listing in enumerate(make_listings(candidate, _MAX_LISTING_ROWS), 1):
        blocks: list[Block] = [_listing_to_table(listing)]
        if candidate.cross_validation:
            blocks.append(Paragraph("This pools the rows of all the folds.", "quiet"))
        title = subject.attribute_to_candidate(listing.title, ": ")
        sections.append(Section(f"listing-{number}", title, blocks, link_text=listing.title.partition(",")[0]))
    return sections


def _listing_to_table(listing: Listing) -> Table:
    def make_cells(texts: Sequence[str]) -> list[Cell]:
        return [Cell(text, is_name=column in listing.name_columns) for column, text in enumerate(texts[1:], 1)]

    rows = [Row(texts[0], make_cells(texts)) for texts in listing.rows]
    return Table("", listing.headings[0], make_cells(listing.headings), rows, listing.footer, scrolls=True)


def make_picture(png: bytes, chart_name: str) -> Picture:
    """Return a chart's picture, with the whole name of each label that it shortens."""
    return Picture(png, f"The {chart_name.replace('_', ' ')} chart", list_full_names(png))


def build_trend_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section with the picture of the metrics by period, which goes before all the tables."""
    if not _has_trend(subject):
        return []
    gallery = Gallery([make_picture(subject.pictures[_TREND], _TREND)])
    return [Section("trend", subject.attribute_to_candidate("Trend"), [gallery], link_text="Trend")]


def _has_trend(subject: Subject) -> bool:
    return _TREND in subject.pictures and subject.candidate.get_built_in_chart(_TREND) is not None


def build_charts_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section with the subject's pictures, which also names the charts that could not be drawn."""
    candidate = subject.candidate
    chart_names = [name for name in candidate.charts if not (name == _TREND and _has_trend(subject))]
    if not chart_names:
        return []
    blocks: list[Block] = []
    if candidate.cross_validation:
        blocks.append(Paragraph("Curves and matrices pool the rows of all the folds.", "quiet"))
    pictures = [make_picture(subject.pictures[name], name) for name in chart_names if name in subject.pictures]
    blocks.append(Gallery(pictures))
    for name in chart_names:
        if name not in subject.pictures:
            blocks.append(Paragraph(f"The chart {name} is not drawn, because its plugin is not installed.", "quiet"))
    return [Section("charts", subject.attribute_to_candidate("Charts"), blocks, link_text="Charts")]


def build_spec_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section that says exactly what was evaluated: the spec, the fingerprints and the plugins' versions."""
    candidate = subject.candidate
    spec = Collapsible("The merged spec, with its defaults", [Code(to_yaml(candidate.spec.definition), "yaml")])
    identifiers = [("Spec fingerprint", candidate.spec.fingerprint), ("Data fingerprint", candidate.data.fingerprint)]
    identifiers += [(plugin, version or "no version") for plugin, version in candidate.plugins.items()]
    return [Section("spec", "Spec", [spec, DefinitionList(identifiers)])]


def build_threshold_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section with a slider for trying other decision thresholds, if the result has the counts for it."""
    candidate = subject.candidate
    slider = make_threshold_slider(candidate)
    if slider is None:
        return []
    if candidate.threshold is None:
        note = "No metric above uses a threshold on the scores."
    else:
        note = f"The gates and the metrics above use the operating threshold, {candidate.threshold}."
    note += " A threshold picked on this data looks better here than it will on new data."
    if is_weighted(candidate):
        note += " The matrix shows sums of weights."
    owner = candidate.title or subject.candidate_name
    title = f"Try another threshold for {owner}" if owner else "Try another threshold"
    return [Section("threshold", title, [Paragraph(note, "quiet"), slider], link_text="Threshold")]


def make_threshold_slider(result: Result) -> ThresholdSlider | None:
    """Return a slider with a stop at each threshold of the result's sweep, or None if it has no sweep.

    A *sweep* is a table of the confusion counts and the metrics at many thresholds, which binary charts store.
    """
    sweep = _find_sweep(result)
    if sweep is None:
        return None
    table = sweep.table
    texts = {"threshold": [format_all_digits(threshold) for threshold in table["threshold"]]}
    for outcome, other_outcome in _OTHER_OUTCOME_OF_CLASS.items():
        count_pairs = zip(table[outcome], table[other_outcome], strict=True)
        texts[outcome] = [format_number(count) for count in table[outcome]]
        texts[f"{outcome}-share"] = [_format_share(count, count + other_count) for count, other_count in count_pairs]

    column_by_metric: dict[str, str] = dict(sweep.details["columns"])
    for metric in ("precision", "recall", "f1"):  # the sweep's own columns fill in for those that the spec lacks
        if metric in table:
            column_by_metric.setdefault(metric, metric)
    metrics = []
    for index, (metric, column) in enumerate(column_by_metric.items()):
        key = f"metric-{index}"
        is_in_spec = metric in sweep.details["columns"] and metric in result.metric_info
        metrics.append((describe_metric(result, metric) if is_in_spec else metric, key))
        texts[key] = [format_number(value) for value in table[column]]

    return ThresholdSlider(
        classes=result.data.classes,
        start=_find_starting_stop(table["threshold"], result.threshold),
        start_label="to begin with" if result.threshold is None else "operating",
        metrics=metrics,
        texts=texts,
    )


def _find_sweep(result: Result) -> Chart | None:
    """Return the chart `thresholds` or, without it, the sweep that the chart `roc` stores in its place."""
    thresholds_chart = result.get_built_in_chart("thresholds")
    if thresholds_chart:
        return thresholds_chart
    roc_chart = result.get_built_in_chart("roc")
    stored_sweep = roc_chart.details.get("sweep") if roc_chart else None
    return Chart(**stored_sweep) if stored_sweep else None


def _format_share(count: float, total: float) -> str:
    return format_percent(count / total) if total else NO_VALUE


def _find_starting_stop(thresholds: Sequence[float], operating_threshold: float | None) -> int:
    """Return the index of the threshold that is nearest to the operating one or, without one, to the middle."""
    if operating_threshold is not None:
        start = operating_threshold
    elif thresholds[0] >= 0 and thresholds[-1] <= _MAX_PROBABILITY_THRESHOLD:
        start = 0.5
    else:
        start = thresholds[len(thresholds) // 2]
    return int(np.argmin(np.abs(np.array(thresholds) - start)))
