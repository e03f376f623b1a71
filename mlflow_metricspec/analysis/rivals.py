"""Which of several results on the same data cannot be told from the best."""

from collections.abc import Sequence

from ..core.result import FormerIds, Resamples, Result
from .comparability import have_other_draws
from .comparison import Pairing
from .measurement import simultaneous_factor, too_few_clusters


def overall(result: Result, metric: str) -> Result:
    """The result with that one metric, over all rows."""
    index = next(at for at, value in enumerate(result.values) if (value.metric, value.slice_name) == (metric, None))

    def narrowed(resamples: Resamples | None) -> Resamples | None:
        return resamples and resamples.model_copy(update={"deviations": [resamples.deviations[index]]})

    former = result.former and FormerIds(data=result.former.data, resamples=narrowed(result.former.resamples))
    kept = {"values": [result.values[index]], "metric_info": {metric: result.metric_info[metric]}}
    resampled = {"resamples": narrowed(result.resamples), "former": former}
    return result.model_copy(update={**kept, **resampled, "charts": {}, "baseline": None, "gates": []})


def rivals(best: Result, others: Sequence[Result]) -> list[bool | None]:
    """For each other `overall` result, whether it may be as good; None where there is no paired interval."""
    if too_few_clusters(best, best.data.slices[0]):
        return [None] * len(others)
    by_magnitude = best.metric_info[best.values[0].metric].better == "zero"
    deltas = [None if have_other_draws(best, one) else Pairing.of(best, one).delta(0, by_magnitude) for one in others]
    # The best was picked from several, so the bounds must hold for all the differences at once.
    factor = simultaneous_factor(best, deltas)
    spans = [None if delta is None or delta.low is None else delta.widened(factor) for delta in deltas]
    return [span and span.low <= 0 <= span.high for span in spans]
