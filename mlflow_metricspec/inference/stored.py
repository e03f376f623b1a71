"""A result's values as estimates, and back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..result.model import IS_BUILT_IN, Chart, End, IntervalBasis, Result, SliceInfo, Value
from ..result.packing import pack, rounding_of, unpack
from .dates import SERIES_GROUPS
from .distributions import normal_bound
from .estimate import WORSE_SIGN, Estimate
from .resamples import Shape

FEWEST_CLUSTERS = 10


def basis_of(values: Sequence[Value], estimates: Sequence[Estimate | None], outputs: dict[str, str]) -> IntervalBasis:
    """Return what a result stores of the estimate of each of its values. `outputs` is as in `IntervalBasis`."""
    known = {index: estimate for index, estimate in enumerate(estimates) if estimate and estimate.low is not None}
    return IntervalBasis(
        row_effects=[
            float(f"{known[index].row_effect:.6g}") if index in known else 0.0 for index in range(len(values))
        ],
        discrete=list(dict.fromkeys(values[index].metric for index, estimate in known.items() if estimate.is_discrete)),
        quantiles=list(
            dict.fromkeys(values[index].metric for index, estimate in known.items() if estimate.is_quantile)
        ),
        long_tails={index: sorted(estimate.long_tails) for index, estimate in known.items() if estimate.long_tails},
        date_effects={
            index: pack(estimate.date_effects.ravel())
            for index, estimate in known.items()
            if estimate.date_effects is not None
        },
        dates={index: estimate.dates for index, estimate in known.items() if estimate.dates},
        outputs=outputs,
    )


def estimate_of(result: Result, index: int, slices: Mapping[object, SliceInfo]) -> Estimate | None:
    """Return that of `result.values[index]`; None if it is undefined. `slices` holds the result's own, by their ids."""
    value = result.values[index]
    if value.value is None:
        return None
    level, units = result.level or 0.0, slices[value.slice_id].units
    estimate = Estimate(value.value, value.low, value.high, level, value.error_bound or 0.0, units)
    if value.low is None:
        return estimate
    if result.cross_validation:
        estimate = replace(
            estimate, by_fold=result.cross_validation.of(index), fold_bias=result.cross_validation.biases[index]
        )
    elif result.resamples and (packed := result.resamples.deviations[index]):
        deviations = unpack(packed)
        rounding = rounding_of(packed, deviations)
        estimate = replace(estimate, deviations=deviations, rounding=rounding, seed=result.resamples.seed)
    if (basis := result.interval_basis) is None:
        return _without_basis(estimate, result, value)
    dated = basis.date_effects.get(index)
    return replace(
        estimate,
        row_effect=basis.row_effects[index],
        is_discrete=value.metric in basis.discrete,
        is_quantile=value.metric in basis.quantiles,
        dates=basis.dates.get(index, 0),
        worse_sign=WORSE_SIGN[result.metric_info[value.metric].better],
        long_tails=frozenset(basis.long_tails.get(index, ())),
        date_effects=None if dated is None else unpack(dated).reshape(-1, SERIES_GROUPS),
    )


def _without_basis(estimate: Estimate, result: Result, value: Value) -> Estimate:
    """For a result of an earlier release, which stored only the interval, and a warning of any long tail."""
    assert estimate.low is not None and estimate.high is not None
    ends: set[End] = set()
    if any("extreme rows decide" in warning and repr(value.metric) in warning for warning in result.warnings):
        skew = 0.0 if estimate.deviations is None else Shape.of(estimate.deviations).skewness
        ends = {"low", "high"} if not skew else {"high" if skew > 0 else "low"}
    return replace(estimate, long_tails=frozenset(ends))


def with_guessed_row_effect(estimate: Estimate) -> Estimate:
    """Return an earlier release's estimate with the largest row effect that its interval allows."""
    span = estimate.widened(1)
    reach = max(estimate.point - span.low, span.high - estimate.point)
    return replace(estimate, row_effect=reach / normal_bound(estimate.level) ** 2) if estimate.level else estimate


def have_same_outputs(candidate: Result, baseline: Result, metric: str) -> bool:
    """Whether, on the same rows, a metric of both is known to come from identical scores or other real numbers."""
    ours, theirs = candidate.interval_basis, baseline.interval_basis
    if ours and theirs:
        return metric in ours.outputs and ours.outputs[metric] == theirs.outputs.get(metric)
    # An earlier release stored no digest. But different real numbers would hardly give an equal value of them.
    shared = [key for key, value in candidate.metrics.items() if None not in (value, baseline.metrics.get(key))]
    if not all(math.isclose(candidate.metrics[key] or 0, baseline.metrics[key] or 0, rel_tol=1e-9) for key in shared):
        return False
    basis = ours or theirs
    if not candidate.data.classes:
        return metric in basis.outputs if basis else "target" in candidate.data.digests
    curve, other_curve = candidate.built_in_chart("roc"), baseline.built_in_chart("roc")
    has_same_curve = bool(curve and other_curve and _without_mark(curve) == _without_mark(other_curve))
    return has_same_curve or bool(basis and metric in basis.outputs and set(shared) - set(basis.discrete))


def _without_mark(chart: Chart) -> Chart:
    """Earlier releases did not mark a built-in ROC chart as one."""
    return chart.with_fields(details={key: value for key, value in chart.details.items() if key != IS_BUILT_IN})


def too_few_clusters(result: Result, where: SliceInfo) -> bool:
    """A few clusters may agree by chance, and no resample of them shows that others would not."""
    return is_clustered(result) and not result.cross_validation and where.units < FEWEST_CLUSTERS


def is_clustered(result: Result) -> bool:
    return result.level is not None and "cluster" in result.data.digests
