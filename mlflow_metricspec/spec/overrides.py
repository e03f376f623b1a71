"""What one call states beside the spec. None of it changes the spec's fingerprint."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..core.errors import SpecError, listing, quoted
from ..core.spec_nodes import Problems, from_python
from ..result.settings import SpecInfo
from ..table.roles import Columns
from .draft import Draft
from .model import Spec, task_in


@dataclass(frozen=True)
class Overrides:
    columns: Mapping[str, Any] | None = None
    threshold: float | None = None
    tune_on: Any = None
    step: int | None = None
    paired: bool | None = None
    history: Any = None

    @property
    def plain_threshold(self) -> float | None:
        """A float32's 0.7 is 0.7."""
        stated = self.threshold
        return None if stated is None else float(str(stated) if isinstance(stated, np.floating) else stated)

    def check(self, spec: Spec) -> None:
        task, threshold = task_in(spec), self.threshold
        if self.step is not None and not (_is_number(self.step, Integral) and 0 <= self.step < 2**62):
            raise SpecError(f"`step` is a whole number from 0 up, not {quoted(self.step)}.")
        self.pairs(spec)
        if self.tune_on is not None and not task.threshold_rule:
            raise SpecError(
                f"`tune_on` is the table on which a rule picks the threshold, and the spec {spec.name!r} has no such "
                "rule. In a binary spec, state `threshold: {best: METRIC}`."
            )
        if self.history is not None and task.auxiliary_argument != "history":
            raise SpecError(f"`history` holds the past of series that are forecast, and the task is {spec.task}.")
        if threshold is None:
            return
        if not task.has_threshold():
            raise SpecError(f"A threshold was given, but a {spec.task} task has none.")
        if not (_is_number(threshold, Real) and math.isfinite(threshold)):
            raise SpecError(f"`threshold` is a finite number here, not {quoted(threshold)}.")
        if "threshold" in spec.locked and threshold != spec.threshold:
            raise SpecError(f"The threshold {threshold} cannot be used: the spec {spec.name!r} locks `threshold`.")

    def pairs(self, spec: Spec) -> bool:
        return is_paired(spec, self.paired)

    def outputs(self, spec: Spec) -> dict[str, Any]:
        """Every role, if `columns` names any: the spec's other outputs would be another model's."""
        if self.columns is None:
            return {}
        if not isinstance(self.columns, Mapping) or not any(self.columns.values()):
            raise SpecError(f"`columns` is a mapping such as {{'score': 'xgb'}}, not {quoted(self.columns)}.")
        roles = task_in(spec).columns.output_roles()
        if others := [role for role in self.columns if role not in roles]:
            raise SpecError(
                f"`columns` names the model's outputs, {listing(roles)}, and not {listing(others)}. "
                "The other columns are the spec's to name."
            )
        outputs = _checked(spec, self.columns).model_dump(include=set(roles))
        for role in roles if "columns" in spec.locked else ():
            if (stated := getattr(spec.columns, role)) not in (None, outputs[role]):
                raise SpecError(
                    f"{quoted(self.columns)} contradicts the spec {spec.name!r}, which locks `columns.{role}` as "
                    f"{quoted(stated)}."
                )
        return outputs


def is_paired(spec: Spec | SpecInfo, asked: bool | None) -> bool:
    """Whether the baseline must be on the same rows: as the call asks, or else as the spec says."""
    if not isinstance(asked, bool | None):
        raise SpecError(f"`paired` is True or False, not {quoted(asked)}.")
    if spec.paired and asked is False and "paired" in spec.locked:
        raise SpecError(f"The baseline must be on the same rows: the spec {spec.name!r} locks `paired`.")
    return spec.paired if asked is None else asked


def _is_number(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _checked(spec: Spec, outputs: Mapping[str, Any]) -> Columns:
    """By the rules of the spec's own `columns`."""
    problems = Problems()
    draft = Draft(from_python(spec.definition | {"columns": outputs}, problems), problems)
    draft.check_whole(complete=True)
    problems.raise_if_any()
    columns: Columns = draft.parts["columns"]
    return columns
