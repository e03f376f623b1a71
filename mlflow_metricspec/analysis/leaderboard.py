"""Several results on the same data in order, with those that cannot be told from the best."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from ..core.errors import ComparisonError, quote_values, suggest_name
from ..core.metric import pick_default_metric
from ..inference.critical_values import compute_simultaneous_factor
from ..inference.stored import MIN_CLUSTERS, has_too_few_clusters
from ..result.model import Result
from ..result.records import Verdict
from ..result.resamples import Resamples
from .comparability import have_other_draws, require_comparable
from .comparison import Pairing
from .inherited_notices import recheck
from .withholding import doubts_on

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Placing:
    name: str
    rank: int | None
    value: float | None
    low: float | None
    high: float | None
    delta: float | None = None
    """Its value minus the best's; for a metric that is best at 0, of their magnitudes."""
    delta_low: float | None = None
    """The interval holds for all the differences at once."""
    delta_high: float | None = None
    standing: Literal["best", "tied", "worse", "unknown", "undefined"] = "unknown"
    reason: str | None = None
    """Why the standing is `unknown` or `undefined`, or why the best value is doubted."""
    verdict: Verdict | None = None
    """Of its own gates."""
    run_id: str | None = None


@dataclass(frozen=True, repr=False)
class Leaderboard:
    by: str
    better: str
    level: float | None
    entries: Sequence[Placing]
    """The best first, and those without a value last."""
    ideal: float = 0.0

    @classmethod
    def of(cls, results: Mapping[str, Result], by: str | None = None) -> Self:
        """Refuses results that do not pair. `by` defaults to the first one's first metric."""
        (first_name, first), *_ = results.items()
        metric = pick_default_metric({key: one.better for key, one in first.metric_info.items()}) if by is None else by
        for name, result in results.items():
            if metric not in (known := result.metric_info):
                hint = suggest_name(metric, known, "metric")
                raise ComparisonError(
                    f"{name} has no metric {metric!r} to rank by.{hint} It has {quote_values(known)}."
                )
            if known[metric].better == "neither":
                raise ComparisonError(f"{metric} has no better direction, so it is nothing to rank by.")
            try:
                require_comparable(overall(result, metric), overall(first, metric))
            except ComparisonError as error:
                raise ComparisonError(f"{name} against {first_name}: {error}") from None
        return cls.of_comparable(results, metric)

    @classmethod
    def of_comparable(cls, results: Mapping[str, Result], metric: str) -> Self:
        narrow = {name: overall(recheck(result), metric) for name, result in results.items()}
        info = next(iter(narrow.values())).metric_info[metric]
        signed_scores = {
            name: info.signed_score(v) for name, one in narrow.items() if (v := one.values[0].value) is not None
        }
        if not signed_scores:
            reason = next(iter(narrow.values())).values[0].reason
            raise ComparisonError(f"Nothing can be ranked: {metric} is undefined for every model, as {reason}.")
        order, ranks = sorted(signed_scores, key=lambda name: -signed_scores[name]), dict[float, int]()
        best, *others = (
            _placing(name, narrow[name], ranks.setdefault(signed_scores[name], place))
            for place, name in enumerate(order, 1)
        )
        undefined = [_placing(name, result, None) for name, result in narrow.items() if name not in signed_scores]
        best = replace(best, standing="best", reason=_doubt(narrow[best.name]))
        entries = [best, *_behind(narrow[best.name], others, narrow), *undefined]
        return cls(metric, info.better, narrow[best.name].level, entries, info.ideal)

    @property
    def best(self) -> str:
        return self.entries[0].name

    @property
    def tied(self) -> list[str] | None:
        """The best, then those that cannot be told from it. None without intervals."""
        if all(entry.low is None for entry in self.entries):
            return None
        return [entry.name for entry in self.entries if entry.standing in ("best", "tied", "unknown")]

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON data."""
        return {"by": self.by, "best": self.best, "tied": self.tied, "entries": list(map(asdict, self.entries))}

    def to_frame(self) -> pd.DataFrame:
        """One row for each model."""
        import pandas as pd

        numbers = {one.name: float for one in fields(Placing) if one.type == "float | None"}
        return pd.DataFrame(map(asdict, self.entries)).astype(numbers)

    def __repr__(self) -> str:
        return f"Board(by={self.by!r}, best={self.best!r}, tied={self.tied!r})"


def overall(result: Result, metric: str) -> Result:
    """The result with that one metric, over all rows."""
    index = next(at for at, value in enumerate(result.values) if (value.metric, value.slice_name) == (metric, None))

    def narrowed(resamples: Resamples | None) -> Resamples | None:
        return resamples and resamples.model_copy(update={"deviations": [resamples.deviations[index]]})

    folds = result.cross_validation
    kept = {
        "values": [result.values[index]],
        "metric_info": {metric: result.metric_info[metric]},
        "resamples": narrowed(result.resamples),
        "former": None,
        "interval_basis": result.interval_basis and result.interval_basis.select_value(index),
        "cross_validation": folds
        and folds.model_copy(update={"values": [folds.values[index]], "biases": [folds.biases[index]]}),
    }
    return result.model_copy(update={**kept, "charts": {}, "baseline": None, "gates": []})


def _placing(name: str, result: Result, rank: int | None) -> Placing:
    [own] = result.values
    placing = Placing(name, rank, own.value, own.low, own.high, verdict=result.verdict, run_id=result.run_id)
    return placing if rank else replace(placing, standing="undefined", reason=own.reason)


def _doubt(result: Result) -> str | None:
    """Return why its one value cannot be trusted, if a notice says so."""
    doubts = doubts_on(result, result.values[0].metric)
    return " ".join(notice.message for notice in doubts) or None


def _behind(best: Result, others: Sequence[Placing], results: Mapping[str, Result]) -> list[Placing]:
    by_magnitude = best.metric_info[best.values[0].metric].better == "zero"
    rivals = (results[one.name] for one in others)
    leads = [None if have_other_draws(best, one) else Pairing.of(best, one).delta(0, by_magnitude) for one in rivals]
    # The best was picked from several, so the bounds must hold for all the differences at once.
    factor, placed = compute_simultaneous_factor([lead for lead in leads if lead]), []
    for one, lead in zip(others, leads, strict=True):
        one = replace(one, delta=0.0 - lead.point if lead else None)
        if has_too_few_clusters(best, best.data.slices[0]):
            one = replace(one, reason=f"the data is worth fewer than {MIN_CLUSTERS} independent clusters")
        elif lead is None or lead.low is None:
            one = replace(one, reason="its difference from the best has no interval")
        else:
            low, high = lead.scale_interval(factor)
            one = replace(one, delta_low=0.0 - high, delta_high=0.0 - low)
            one = replace(one, standing="tied" if low <= 0 <= high else "worse")
        # What would withhold a pass also keeps a model from being called worse.
        doubt = _doubt(results[one.name]) or (_doubt(best) and "the best model's value is doubted")
        if doubt and one.standing == "worse":
            one = replace(one, standing="unknown", reason=doubt)
        placed.append(one)
    return placed
