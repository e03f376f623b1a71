"""What a result stores so that a later comparison can compute intervals without the data.

The interval of the difference between two models needs both models' values in the same bootstrap resamples, or in the
same folds of a cross-validation. So a result keeps those for each of its values, in `Resamples` or `CrossValidation`.
The lists in these records run parallel to `Result.values`.

Resamples are stored as *deviations* (the resample's value minus the point estimate), packed into text. The two forms of
that text are part of the stored format, and both begin with a float64 scale, which is the largest absolute deviation:

- The full form is base64 of the scale, followed by each deviation divided by the scale as a float32.
- The abridged form, for the slices of a large result, is a colon and then base64 of the scale, followed by a 9-bit code
  for each deviation: round(255 · deviation / scale) + 256, or 0 for NaN.
"""

from __future__ import annotations

import base64
from typing import Literal

import numpy as np
from pydantic import field_serializer

from ..core.base_models import ExtensibleRecord, StoredRecord
from ..core.rows import Floats

IntervalEnd = Literal["low", "high"]
"""One end of a confidence interval."""

_SCALE_BYTES = 8
_ABRIDGED_PREFIX = ":"  # which is no character of base64
_CODE_BITS = 9
_CODE_OF_ZERO: int = 2 ** (_CODE_BITS - 1)
_STEPS_PER_SCALE = _CODE_OF_ZERO - 1


class Resamples(ExtensibleRecord):
    """The bootstrap's settings, and each value's resamples."""

    omitted_if_default = ("unabridged",)

    version: int
    """The version of the hashes and random draws. Only results of the same version can be paired."""
    level: float
    """The confidence level of the intervals."""
    count: int
    """The number of resamples."""
    seed: int
    deviations: list[str | None]
    """The packed deviations of each of the result's values, or None for a value without an interval."""
    unabridged: int | None = None
    """If set, only this many of the first `deviations` are saved in the full form, and the rest are abridged."""

    def get_deviations(self, index: int) -> Floats | None:
        """Return the deviations of `result.values[index]`, with NaN for an undefined resample; None if it has none."""
        text = self.deviations[index]
        return None if text is None else unpack_floats(text)

    @field_serializer("deviations")
    def _abridge_when_saved(self, texts: list[str | None]) -> list[str | None]:
        full_count = len(texts) if self.unabridged is None else self.unabridged
        abridged_texts = [abridge_packed(text) if text else text for text in texts[full_count:]]
        return [*texts[:full_count], *abridged_texts]


class Fold(StoredRecord):
    """One test set of a cross-validation. `fold` and `repeat` are its values in the data's columns of those roles."""

    fold: str
    repeat: str | None = None
    rows: int

    @property
    def name(self) -> str:
        """The fold as a reader sees it, such as "repeat 1, fold 3"."""
        return f"fold {self.fold}" if self.repeat is None else f"repeat {self.repeat}, fold {self.fold}"


class CrossValidation(StoredRecord):
    """The folds of a cross-validation, and each value in each fold. The intervals then come from these."""

    level: float | None
    """The confidence level of the intervals, or None if there are none."""
    folds: list[Fold]
    """All the folds, ordered by repeat. Every repeat has equally many."""
    values: list[list[float | None]]
    """For each of the result's values, its value in each fold. None where it is undefined or has no rows."""
    biases: list[float]
    """For each of the result's values, by how much the few rows of a fold raise it. Its interval allows for that."""

    @property
    def repeats(self) -> int:
        """How many times the cross-validation was repeated."""
        return len({fold.repeat for fold in self.folds})

    def get_fold_values(self, index: int) -> Floats:
        """Return `result.values[index]` in each fold, with shape (repeats, folds) and NaN where it is undefined."""
        return np.array(self.values[index], np.float64).reshape(self.repeats, -1)


class IntervalBasis(StoredRecord):
    """What differences and gates need to know about each value's interval, besides its resamples or folds.

    It holds the remaining fields of each value's `Estimate`. An integer key is an index into the result's values.
    """

    row_effects: list[float]
    """For each value: the most that one row can move it, or 0 if the metric does not bound that."""
    discrete: list[str]
    """The metrics that count outcomes, such as correct labels, on which two models often agree exactly."""
    quantiles: list[str]
    """The metrics that are quantiles, which resamples follow only roughly."""
    long_tails: dict[int, list[IntervalEnd]]
    """The ends of a value's interval that may lie too close to it, since a few extreme rows decide the value."""
    date_effects: dict[int, str]
    """For forecasts: what each date adds to a value in each group of series, as `pack_floats` writes it."""
    dates: dict[int, int]
    """For forecasts: how many dates a value rests on."""
    outputs: dict[str, str]
    """A hash of the model's outputs, for each metric of scores or other real numbers (not of labels or ratings)."""

    def select_value(self, index: int) -> IntervalBasis:
        """Return the basis for a result whose only value is `result.values[index]`."""
        return self.with_fields(
            row_effects=[self.row_effects[index]],
            long_tails={0: self.long_tails[index]} if index in self.long_tails else {},
            date_effects={0: self.date_effects[index]} if index in self.date_effects else {},
            dates={0: self.dates[index]} if index in self.dates else {},
        )


def pack_floats(numbers: Floats) -> str:
    """Return an array of numbers, which may hold NaN, as text in the full form."""
    # Dividing by the scale keeps numbers of any magnitude within float32's range.
    scale = np.max(np.abs(numbers), initial=0.0, where=~np.isnan(numbers)) or 1.0
    scale_bytes = np.array(scale, "<f8").tobytes()
    multiple_bytes = (numbers / scale).astype("<f4").tobytes()
    return base64.b64encode(scale_bytes + multiple_bytes).decode()


def abridge_packed(text: str) -> str:
    """Return packed text in the abridged form. Text that is already abridged is returned unchanged."""
    if text.startswith(_ABRIDGED_PREFIX):
        return text
    payload = base64.b64decode(text)
    multiples = np.frombuffer(payload, "<f4", offset=_SCALE_BYTES)
    codes = np.nan_to_num(np.rint(multiples * _STEPS_PER_SCALE) + _CODE_OF_ZERO).astype(">u2")
    # Each code is now 16 bits with the highest first, of which only the last few are kept.
    bits = np.unpackbits(codes.view(np.uint8)).reshape(-1, 16)[:, -_CODE_BITS:]
    return _ABRIDGED_PREFIX + base64.b64encode(payload[:_SCALE_BYTES] + np.packbits(bits).tobytes()).decode()


def unpack_floats(text: str) -> Floats:
    """Return the numbers in packed text of either form."""
    payload = base64.b64decode(text.removeprefix(_ABRIDGED_PREFIX))
    scale = float(np.frombuffer(payload, "<f8", count=1)[0])
    if not text.startswith(_ABRIDGED_PREFIX):
        return np.frombuffer(payload, "<f4", offset=_SCALE_BYTES).astype(np.float64) * scale
    bits = np.unpackbits(np.frombuffer(payload, np.uint8, offset=_SCALE_BYTES))
    code_count = len(bits) // _CODE_BITS  # any further bits only pad the last byte
    bit_values = 2.0 ** np.arange(_CODE_BITS)[::-1]
    codes = bits[: code_count * _CODE_BITS].reshape(-1, _CODE_BITS) @ bit_values
    return np.where(codes > 0, (codes - _CODE_OF_ZERO) / _STEPS_PER_SCALE * scale, np.nan)


def get_max_rounding_error(text: str, deviations: Floats) -> float:
    """Return how far abridging may have moved each of the `deviations` unpacked from `text`; 0 for the full form."""
    if not text.startswith(_ABRIDGED_PREFIX):
        return 0.0
    scale = float(np.nanmax(np.abs(deviations), initial=0.0))
    return scale / _STEPS_PER_SCALE / 2
