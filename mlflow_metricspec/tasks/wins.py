"""The chart of each query's or question's own value, and of where it wins and loses against a baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from ..charts.artifact import Artifact, Setting
from ..charts.cells import cells
from ..charts.style import BLUE, INK, RED, Axes, Figure, baseline_label, finish, group_digits, labels, stacked
from ..core.metric import Metric
from ..core.rows import Array, Floats, Reads, Rows
from ..core.statistic import ScanResult, Statistic, Summary
from ..result.model import HOLDS_ROWS, Chart, Result, signed_score
from ..result.packing import pack, unpack
from ..statistics.means import Mean
from ..table.hashing import Words

_MOST_UNITS = 10_000
_MOST_METRICS = 4
_PANEL, _GAP = 1.15, 0.65  # inches


@dataclass
class UnitSums(Summary):
    """By id, for the ids with the lowest hashes, so that two evaluations of the same rows keep the same ones."""

    keys: Words
    sums: Floats
    """A column for each metric, and then the weight."""
    ids: Array | None
    is_sample: bool = False

    def merge(self, other: Self) -> None:
        ids = None if self.ids is None or other.ids is None else np.append(self.ids, other.ids)
        self.keys, firsts, self.sums, cut = _by_key(
            np.append(self.keys, other.keys), np.vstack([self.sums, other.sums])
        )
        self.ids, self.is_sample = None if ids is None else ids[firsts], cut or self.is_sample or other.is_sample


def _by_key(keys: Words, terms: Floats) -> tuple[Words, Array, Floats, bool]:
    distinct, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    sums = np.stack([np.bincount(codes, column)[:_MOST_UNITS] for column in terms.T], axis=1, dtype=np.float64)
    return distinct[:_MOST_UNITS], firsts[:_MOST_UNITS], sums, len(distinct) > _MOST_UNITS


@dataclass(frozen=True)
class UnitMeans(Statistic):
    means: tuple[Mean, ...]
    with_ids: bool
    reads: tuple[Reads, ...] = ()
    keyed = True

    def summarize(self, rows: Rows) -> UnitSums:
        assert rows.keys is not None and rows.identify is not None
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        terms = np.stack([*(one.values(rows) * weight for one in self.means), weight], axis=1)
        keys, firsts, sums, cut = _by_key(rows.keys, terms)
        return UnitSums(keys, sums, np.array(rows.identify(firsts), object) if self.with_ids else None, cut)

    def estimate(self, found: ScanResult) -> Any:
        return found.summary


class UnitChart(Artifact):
    by_default = True
    unit: ClassVar[str]
    units: ClassVar[str]

    ids: bool = Field(False, description="whether to store the ids, so that the table has a row for each")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        means = tuple(mean for _, mean in _means(setting).values())
        return [UnitMeans(means, self.ids)] if means else []

    def chart(self, setting: Setting, found: UnitSums | None = None) -> Chart | None:
        if found is None:
            return None
        means = zip(_means(setting).items(), (found.sums[:, :-1] / found.sums[:, -1:]).T, strict=True)
        values = {key: np.asarray(metric.formula(mean), np.float64) for (key, (metric, _)), mean in means}
        packed = {key: pack(one) for key, one in values.items() if np.isfinite(one).all()}
        details = {"values": packed, "digest": f"{int(found.keys.sum()):016x}", "is_sample": found.is_sample}
        table = {} if found.ids is None else {"id": found.ids.tolist()}
        return Chart(table=table, details={**details, HOLDS_ROWS: self.ids}) if packed else None

    def table(self, result: Result) -> dict[str, list[Any]]:
        table = dict(result.charts[self.name].table)
        for key, (ours, gains) in self._values(result).items():
            if "id" in table:
                table |= {key: _short(ours)} | ({} if gains is None else {f"{key} gain": _short(gains)})
                continue
            quartiles = zip(
                ("lowest", "q1", "median", "q3", "highest"), _short(np.quantile(ours, np.arange(5) / 4)), strict=True
            )
            row = {"metric": key, self.units: len(ours), **dict(quartiles), **_outcomes(gains)}
            for name, cell in row.items():
                table.setdefault(name, []).append(cell)
        return table

    def draw(self, figure: Figure, result: Result) -> None:
        values = self._values(result)
        panels, height = stacked(figure, [_PANEL] * len(values), _GAP)
        for axes, title, (ours, gains) in zip(panels, labels(list(values)), values.values(), strict=True):
            _panel(axes, title, ours, gains)
        panels[-1].set_xlabel(f"{self.units.capitalize()}, sorted")
        count = len(next(iter(values.values()))[0])
        which = f"A random {count:,} of the" if result.charts[self.name].details["is_sample"] else f"All {count:,}"
        title, subtitle = f"By {self.unit}", f"{which} {self.units}, highest value first."
        if result.baseline and any(gains is not None for _, gains in values.values()):
            against = baseline_label(result.baseline.name, 40)
            title, subtitle = f"Wins and losses by {self.unit}", f"{which} {self.units}, by their gain over {against}."
        finish(figure, title, subtitle, height=height, above=0.25)

    def _values(self, result: Result) -> dict[str, tuple[Floats, Floats | None]]:
        """By metric: the values and, if the baseline has the same units, how much better each is than there."""
        details = result.charts[self.name].details
        other = result.baseline.charts.get(self.name) if result.baseline and not result.baseline.other_rows else None
        theirs = other.details.get("values", {}) if other and other.details.get("digest") == details["digest"] else {}
        found: dict[str, tuple[Floats, Floats | None]] = {}
        for key, packed in details["values"].items():
            ours, gains = unpack(packed), None
            if key in theirs and key in result.metric_info and result.metric_info[key].better in ("higher", "lower"):
                before = unpack(theirs[key])
                gains = signed_score(result.metric_info[key].better, ours - before)
                gains[np.isclose(ours, before, rtol=3e-7, atol=0)] = 0  # they are stored as float32
            found[key] = ours, gains
        return found


def _means(setting: Setting) -> dict[str, tuple[Metric, Mean]]:
    """The first metrics that are a formula of one mean."""
    statistics = ((key, metric, list(metric.statistics())) for key, metric in setting.metrics.items())
    means = [(key, (one, mean)) for key, one, (mean, *more) in statistics if isinstance(mean, Mean) and not more]
    return dict(means[:_MOST_METRICS])


def _short(values: Floats) -> list[Any]:
    return cells(np.array([float(f"{value:.6g}") for value in values]))


def _outcomes(gains: Floats | None) -> dict[str, int | None]:
    signs = {"wins": 1, "ties": 0, "losses": -1}
    return {name: None if gains is None else int((np.sign(gains) == sign).sum()) for name, sign in signs.items()}


def _panel(axes: Axes, title: str, ours: Floats, gains: Floats | None) -> None:
    shown, edges = np.sort(ours if gains is None else gains)[::-1], np.arange(len(ours) + 1)
    if gains is None:
        axes.stairs(shown, edges, fill=True, color=BLUE)
    else:
        axes.stairs(shown.clip(min=0), edges, fill=True, color=BLUE, label="Better than the baseline")
        axes.stairs(shown.clip(max=0), edges, fill=True, color=RED, label="Worse")
        axes.set_ylim(np.array([-1.05, 1.05]) * (np.abs(shown).max() or 1))
        title += ": " + ", ".join(f"{name} {count:,}" for name, count in _outcomes(gains).items())
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_xlim(0, len(ours))
    axes.locator_params(nbins=5)
    axes.locator_params(axis="x", integer=True)
    group_digits(axes.xaxis, axes.yaxis)
    axes.set_title(title, loc="left", size=9)
