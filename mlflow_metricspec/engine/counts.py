"""Which metrics grow with the number of rows. A plugin need not say so: its formula shows it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.statistic import ScanResult
from ..statistics.sums import AdditiveStatistic
from .plan import FormulaCall, Plan

_GROWTH = 1.2  # at twice the rows; a smoothed rate moves less


def counts_among(plan: Plan, found: Sequence[ScanResult]) -> list[str]:
    calls = {call.key: call for calls in plan.calls.values() for call in calls}  # one class shows it
    return [
        key
        for key, call in calls.items()
        if call.metric.is_count or (call.error_context.message_prefix and _grows(call, plan, found))
    ]


def _grows(call: FormulaCall, plan: Plan, found: Sequence[ScanResult]) -> bool:
    parts = [
        (one, found[index]) for index in call.needs if isinstance(one := plan.needs[index].statistic, AdditiveStatistic)
    ]
    if len(parts) < len(call.needs):
        return False

    def value(times: int) -> float:
        views = (
            one.make_view(times * seen.summary.total(), replace(seen, weight=times * seen.weight))
            for one, seen in parts
        )
        return abs(float(call.metric.formula(*views)))

    with call.error_context, np.errstate(all="ignore"):
        return value(2) > _GROWTH * value(1)
