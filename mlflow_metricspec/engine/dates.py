"""Measures a forecast's values without each date in turn, which shows what its series share on a date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..inference.date_shocks import DATE_BUCKETS, MIN_DATES_FOR_SHOCKS, SERIES_GROUPS
from ..tasks.expansion import FormulaValue
from .resampling import SampleSize, SliceDraws

BY_DATE = ("by date",)
"""As the `fold` of a group whose buckets are dates. Forecasts have no folds."""


def bucket_by_date(rows: Rows) -> Rows:
    """Return the rows with a bucket for each date and group of series. A series stays in one group."""
    assert rows.dates is not None and rows.bucket is not None
    return replace(rows, bucket=rows.dates % DATE_BUCKETS * SERIES_GROUPS + rows.bucket % SERIES_GROUPS)


@dataclass(frozen=True)
class DateJackknife:
    sample_size: SampleSize
    """Of one slice, with dates as its buckets."""

    @property
    def cells(self) -> Array:
        """The buckets of each date that has rows, in the order of the dates."""
        assert self.sample_size.dates is not None
        buckets = np.arange(DATE_BUCKETS * SERIES_GROUPS).reshape(DATE_BUCKETS, SERIES_GROUPS)
        buckets = buckets[self.sample_size.weights[buckets].any(axis=1)]
        instants = self.sample_size.dates[buckets].sum(axis=1) / self.sample_size.weights[buckets].sum(axis=1)
        return np.asarray(buckets[np.argsort(instants)])

    def measure(self, evaluate: Callable[[SliceDraws], Mapping[str, FormulaValue]]) -> dict[str, Floats]:
        """Return, by metric, what each date and group of series adds to its value. Empty with too few dates."""
        cells = self.cells
        if len(cells) < MIN_DATES_FOR_SHOCKS:
            return {}
        counts = np.ones((cells.size + 1, len(self.sample_size.weights)))
        counts[np.arange(cells.size) + 1, cells.ravel()] = 0
        values = evaluate(SliceDraws(counts.astype(np.float32), counts, self.sample_size, level=0.0))
        return {
            key: np.nan_to_num(value.resamples[0] - value.resamples[1:]).reshape(cells.shape)
            for key, value in values.items()
            if value.resamples is not None
        }
