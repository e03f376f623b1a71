"""The thresholds at which a chart counts outcomes."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from ....core import limits
from ....core.base_models import SpecPart
from ....core.rows import Floats, as_read_only
from ....statistics.thresholds import ScoreSplit


class Steps(SpecPart):
    """From `start` up to `stop`, counted in decimal."""

    start: float = 0.0
    stop: float = 1.0
    step: float = Field(0.01, gt=0)

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.stop < self.start:
            raise ValueError(f"the grid's stop, {self.stop}, is below its start, {self.start}")
        if _points(self.start, self.stop, self.step) > limits.GRID_POINTS:
            raise ValueError(f"the grid has more than {limits.GRID_POINTS:,} points; take a larger step")
        return self


class Quantiles(SpecPart):
    """The scores that cut the rows into so many equal parts."""

    quantiles: int = Field(ge=1, lt=limits.GRID_POINTS)


def _form(value: Any) -> str | None:
    if isinstance(value, list | tuple):
        return "<list>"
    if isinstance(value, dict):
        return "<quantiles>" if any(str(key).startswith("q") for key in value) else "<steps>"
    forms: dict[object, str] = {Steps: "<steps>", Quantiles: "<quantiles>"}
    return forms.get(type(value))


GridOption = Annotated[
    Annotated[Steps, Tag("<steps>")]
    | Annotated[Quantiles, Tag("<quantiles>")]
    | Annotated[tuple[float, ...], Field(min_length=1, max_length=limits.GRID_POINTS), Tag("<list>")],
    Discriminator(
        _form,
        custom_error_type="grid",
        custom_error_message="expected {start: 0, stop: 1, step: 0.01}, a list of thresholds, or {quantiles: 100}",
    ),
]


@dataclass(frozen=True)
class ThresholdGrid:
    """The spec's thresholds, or else hundredths for probabilities and percentiles otherwise."""

    option: Steps | Quantiles | tuple[float, ...] | None
    score_sign: int = 1
    """As in `Setting`. The thresholds that it gives are for the scores as the statistics see them."""

    def __call__(self, split: ScoreSplit) -> Floats:
        if isinstance(self.option, Steps):
            return np.sort(signed(_steps(self.option.start, self.option.stop, self.option.step), self.score_sign))
        if isinstance(self.option, tuple):
            return np.unique(signed(np.array(self.option), self.score_sign))
        low, high = split.score_range
        if self.option is None and low >= 0 and high <= 1:
            return hundredths()
        parts = self.option.quantiles if self.option else 100
        return np.unique(split.find_quantiles(np.arange(parts + 1) / parts)).astype(np.float64)


def signed(scores: Any, score_sign: int) -> Any:
    """Turn scores or thresholds from the column's scale into that of the statistics, or back."""
    return scores if score_sign > 0 else 0.0 - scores


def hundredths() -> Floats:
    return _steps(0.0, 1.0, 0.01)


def _points(start: float, stop: float, step: float) -> int:
    return (_decimal(stop) - _decimal(start)) // _decimal(step) + 1


@lru_cache(maxsize=16)
def _steps(start: float, stop: float, step: float) -> Floats:
    first, stride = _decimal(start), _decimal(step)
    return as_read_only(np.unique([float(first + index * stride) for index in range(_points(start, stop, step))]))


def _decimal(value: float) -> Fraction:
    """The number as it was typed: one tenth, not the float nearest to it."""
    return Fraction(repr(value))
