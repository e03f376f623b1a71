"""The chart of each query's or question's own value, and of its wins and losses against a baseline.

A *unit* is all the rows that share an id: a query in a ranking, or a question with its ratings. For each metric that
is a function of a single mean, the chart stores every unit's value. Of more than 10,000 units it keeps those whose ids
have the lowest hashes. That is a random sample, and yet the same one in any evaluation of the same rows. The values
are stored in the order of those hashes, so two results can be compared unit by unit without storing any id.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from ..charts.artifact import Artifact, Setting
from ..charts.style import (
    BLUE,
    INK,
    RED,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_baseline_label,
    make_metric_label,
    stack_panels,
)
from ..charts.tables import ChartTable, to_cells
from ..core.amounts import find_gaps
from ..core.metric import Metric, pick_default_metric
from ..core.rows import Array, Floats, OutputKind, Rows
from ..core.statistic import ScanResult, Statistic, Summary
from ..result.model import Result
from ..result.records import HOLDS_ROWS_KEY, Chart, signed_score
from ..result.resamples import pack_floats, unpack_floats
from ..statistics.means import Mean
from ..table.hashing import Hashes
from .units import find_changes

_MAX_UNITS = 10_000
_MAX_METRICS = 4
_TIE_TOLERANCE = 3e-7  # relative; the values are stored as float32
_PANEL_HEIGHT = 1.15  # inches
_PANEL_GAP = 0.65  # inches
_QUANTILE_LEVELS = {"lowest": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "highest": 1.0}


@dataclass
class UnitSums(Summary):
    """The weighted sums of each unit's rows, for the units whose ids have the lowest hashes."""

    hashes: Hashes
    """The hash of each unit's id, in increasing order."""
    sums: Floats
    """A row for each unit. It has a column for each metric's weighted sum, and then one for each one's weight."""
    ids: Array | None
    """Each unit's id, if the ids are to be stored."""
    is_sample: bool = False
    """Whether some units were left out."""

    def merge(self, other: Self) -> None:
        merged, first_rows = _sum_by_unit(np.append(self.hashes, other.hashes), np.vstack([self.sums, other.sums]))
        self.hashes = merged.hashes
        self.sums = merged.sums
        self.ids = None if self.ids is None or other.ids is None else np.append(self.ids, other.ids)[first_rows]
        self.is_sample = merged.is_sample or self.is_sample or other.is_sample


def _sum_by_unit(hashes: Hashes, terms: Floats) -> tuple[UnitSums, Array]:
    """Add up the rows of `terms` that share a hash. Return the sums without ids, and each kept unit's first row."""
    distinct_hashes, first_rows, unit_of_row = np.unique(hashes, return_index=True, return_inverse=True)
    column_sums = [np.bincount(unit_of_row, weights=column)[:_MAX_UNITS] for column in terms.T]
    sums = np.stack(column_sums, axis=1, dtype=np.float64)
    is_sample = len(distinct_hashes) > _MAX_UNITS
    return UnitSums(distinct_hashes[:_MAX_UNITS], sums, None, is_sample), first_rows[:_MAX_UNITS]


@dataclass(frozen=True)
class UnitMeans(Statistic):
    """The statistic that sums the terms of some means for each unit. The chart receives its `UnitSums`."""

    means: tuple[Mean, ...]
    with_ids: bool
    reads: tuple[OutputKind, ...] = ()
    reads_id_hashes = True

    def summarize(self, rows: Rows) -> UnitSums:
        """Return the sums of each unit in one batch."""
        assert rows.id_hashes is not None and rows.identify is not None
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        terms = []
        weights = []
        for mean in self.means:
            is_gap = find_gaps(rows, mean.list_required_outputs())
            weighted_terms = mean.compute_term(rows) * weight
            terms.append(weighted_terms if is_gap is None else np.where(is_gap, 0, weighted_terms))
            weights.append(weight if is_gap is None else np.where(is_gap, 0, weight))
        unit_sums, first_rows = _sum_by_unit(rows.id_hashes, np.stack([*terms, *weights], axis=1))
        if self.with_ids:
            unit_sums.ids = np.array(rows.identify(first_rows), object)
        return unit_sums

    def estimate(self, found: ScanResult) -> Any:
        return found.summary


class _UnitValues(NamedTuple):
    """One metric's stored values."""

    values: Floats
    """NaN for a unit that has no rating for this metric."""
    gains: Floats | None
    """By how much each unit is better than in the baseline. None unless there is a baseline with the same units."""


class UnitChart(Artifact):
    """The base class of a chart of each unit's value or, with a baseline, of each unit's gain or loss against it."""

    by_default = True
    unit: ClassVar[str]
    """What a unit is called, such as "query"."""
    units: ClassVar[str]
    """The plural of `unit`."""

    ids: bool = Field(False, description="whether to store the ids, so that the table has a row for each")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        means = tuple(mean for _, mean in _select_metrics(setting).values())
        return [UnitMeans(means, self.ids)] if means else []

    def chart(self, setting: Setting, unit_sums: UnitSums | None = None) -> Chart | None:
        if unit_sums is None:  # no metric is a function of a single mean
            return None
        sums_by_metric, weights_by_metric = np.split(unit_sums.sums.T, 2)
        packed_values = {}
        for (key, (metric, _)), sums, weights in zip(
            _select_metrics(setting).items(), sums_by_metric, weights_by_metric, strict=True
        ):
            has_rows = weights > 0  # a unit may have lost all its rows for this metric
            values = np.where(has_rows, metric.formula(sums / weights), np.nan)
            if has_rows.any() and np.isfinite(values[has_rows]).all():
                packed_values[key] = pack_floats(values)
        if not packed_values:
            return None

        table = {} if unit_sums.ids is None else {"id": unit_sums.ids.tolist()}
        details = {
            "values": packed_values,
            "digest": f"{int(unit_sums.hashes.sum()):016x}",  # equal in two results that have the same units
            "is_sample": unit_sums.is_sample,
            HOLDS_ROWS_KEY: self.ids,
        }
        return Chart(table=table, details=details)

    def table(self, result: Result) -> ChartTable:
        """Return a row for each unit, the worst first, if the ids are stored; and otherwise one for each metric."""
        table = dict(result.charts[self.name].table)
        has_ids = "id" in table
        by_metric = self._read_values(result)
        for key, (values, gains) in by_metric.items():
            if has_ids:
                table[key] = _to_rounded_cells(values)
                if gains is not None:
                    table[f"{key} gain"] = _to_rounded_cells(gains)
            else:
                rated = _drop_nan(values)
                row = {"metric": key, self.units: len(rated), **_find_quantiles(rated), **_count_outcomes(gains)}
                for name, cell in row.items():
                    table.setdefault(name, []).append(cell)
        if not has_ids:
            return table
        order = _order_worst_first(result, by_metric).tolist()
        return {name: [cells[index] for index in order] for name, cells in table.items()}

    def draw(self, figure: Figure, result: Result) -> None:
        by_metric = self._read_values(result)
        panels, height = stack_panels(figure, [_PANEL_HEIGHT] * len(by_metric), _PANEL_GAP)
        for axes, (key, (values, gains)) in zip(panels, by_metric.items(), strict=True):
            _draw_panel(axes, make_metric_label(result, key), values, gains)
        panels[-1].set_xlabel(f"{self.units.capitalize()}, sorted")

        unit_count = len(next(iter(by_metric.values())).values)
        if result.charts[self.name].details["is_sample"]:
            shown_units = f"A random {unit_count:,} of the {self.units}"
        else:
            shown_units = f"All {unit_count:,} {self.units}"
        if result.baseline and any(gains is not None for _, gains in by_metric.values()):
            title = f"Wins and losses by {self.unit}"
            subtitle = f"{shown_units}, by their gain over {make_baseline_label(result.baseline.title, 40)}."
        else:
            title = f"By {self.unit}"
            subtitle = f"{shown_units}, highest value first."
        finish_figure(figure, title, subtitle, height=height, above=0.25)

    def _read_values(self, result: Result) -> dict[str, _UnitValues]:
        """Unpack each metric's stored values, and compare them with the baseline's where that is possible."""
        packed_baseline_values = self._get_packed_baseline_values(result)
        by_metric = {}
        for key, packed in result.charts[self.name].details["values"].items():
            values = unpack_floats(packed)
            gains = None
            info = result.metric_info[key]
            if key in packed_baseline_values and info.better in ("higher", "lower"):
                baseline_values = unpack_floats(packed_baseline_values[key])
                gains = signed_score(info.better, values - baseline_values)
                gains[find_changes(values, baseline_values, _TIE_TOLERANCE).is_same] = 0
                if np.isnan(gains).all():  # no unit has a rating in both results
                    gains = None
            by_metric[key] = _UnitValues(values, gains)
        return by_metric

    def _get_packed_baseline_values(self, result: Result) -> dict[str, str]:
        """Return the baseline's stored values by metric, or nothing unless it has this chart for the same units."""
        if not result.baseline or result.baseline.other_rows:
            return {}
        baseline_chart = result.baseline.charts.get(self.name)
        if not baseline_chart or baseline_chart.details.get("digest") != result.charts[self.name].details["digest"]:
            return {}
        return dict(baseline_chart.details.get("values", {}))


def _select_metrics(setting: Setting) -> dict[str, tuple[Metric, Mean]]:
    """Return the spec's first few metrics whose only statistic is a mean, by key, each with that mean."""
    selected = []
    for key, metric in setting.metrics.items():
        first_statistic, *other_statistics = metric.statistics()
        if isinstance(first_statistic, Mean) and not other_statistics:
            selected.append((key, (metric, first_statistic)))
    return dict(selected[:_MAX_METRICS])


def _order_worst_first(result: Result, by_metric: Mapping[str, _UnitValues]) -> Array:
    """Return the units' indexes by their loss against the baseline and then by their value, with the unrated last.

    The first metric that has a better direction decides or, if none has, the very first.
    """
    directions = {key: result.metric_info[key].better for key in by_metric}
    key = pick_default_metric(directions)
    values, gains = by_metric[key]
    scores = signed_score(directions[key], values - result.metric_info[key].ideal)
    return np.lexsort([scores] if gains is None else [scores, gains])  # the last key decides first


def _to_rounded_cells(values: Floats) -> list[Any]:
    """Return the values as a table's cells, rounded to six significant digits."""
    return to_cells(np.array([float(f"{value:.6g}") for value in values]))


def _drop_nan(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _find_quantiles(values: Floats) -> dict[str, float | None]:
    quantiles = np.quantile(values, list(_QUANTILE_LEVELS.values()))
    return dict(zip(_QUANTILE_LEVELS, _to_rounded_cells(quantiles), strict=True))


def _count_outcomes(gains: Floats | None) -> dict[str, int | None]:
    if gains is None:
        return {"wins": None, "ties": None, "losses": None}
    return {"wins": int((gains > 0).sum()), "ties": int((gains == 0).sum()), "losses": int((gains < 0).sum())}


def _draw_panel(axes: Axes, title: str, values: Floats, gains: Floats | None) -> None:
    """Draw a bar for each unit, from the highest down: its gain if there are gains, and otherwise its value."""
    heights = np.sort(_drop_nan(values if gains is None else gains))[::-1]
    edges = np.arange(len(heights) + 1)
    if gains is None:
        axes.stairs(heights, edges, fill=True, color=BLUE)
    else:
        axes.stairs(heights.clip(min=0), edges, fill=True, color=BLUE, label="Better than the baseline")
        axes.stairs(heights.clip(max=0), edges, fill=True, color=RED, label="Worse")
        largest_change = np.abs(heights).max() or 1
        axes.set_ylim(np.array([-1.05, 1.05]) * largest_change)
        title += ": " + ", ".join(f"{outcome} {count:,}" for outcome, count in _count_outcomes(gains).items())
    if len(heights) < len(values):
        title += f" ({len(values) - len(heights):,} lack a rating)"
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_xlim(0, len(heights))
    axes.locator_params(nbins=5)
    axes.locator_params(axis="x", integer=True)
    add_thousands_separators(axes.xaxis, axes.yaxis)
    axes.set_title(title, loc="left", size=9)
