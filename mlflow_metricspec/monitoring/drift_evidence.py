"""By how many standard errors a column's PSI in a window of periods lies above a margin.

Each period's own PSI is raised by noise, and that bias would add up. So a window's rows are counted together, and the
window has one PSI, which psi.py tests. See "The evidence on drift" in docs/monitoring-method.md.
"""

from collections.abc import Sequence

import numpy as np

from ..core.rows import Array, Floats
from .psi import BinCounts, PsiEstimate, estimate_psi, stack_counts

_RARE_SHARE = 0.01  # keeps the bins that the reference lacks on a finite scale


class DriftEvidence:
    """The evidence that a column's PSI exceeds a margin."""

    def __init__(self, reference: BinCounts, periods: Sequence[BinCounts], margin: float) -> None:
        self._reference = reference
        self._periods = stack_counts(periods)
        self._margin = margin
        self.rows = self._periods.size
        self.reference_rows = float(reference.size)
        # On this scale every bin has about the same noise, and squared distances are about PSIs.
        self.points = np.vstack([reference.shares, self._periods.shares]) / np.sqrt(reference.shares + _RARE_SHARE)

    def compute_excess_z(self, earliest: int, starts: Array, stops: Array) -> Floats:
        """Return the z by which the PSI of each window exceeds the margin."""
        return self.estimate_windows(starts, stops).compute_z(self._margin)

    def compute_gain_z(self, start: int, splits: Array, stop: int) -> Floats:
        """Return the z by which the periods from each of `splits` on have a lower PSI than those from `start` to it."""
        earlier = self.estimate_windows(np.full_like(splits, start), splits)
        later = self.estimate_windows(splits, np.full_like(splits, stop))
        # The root of a noncentral chi-square is nearly normal, and that of a PSI has a variance of at most its scale.
        expected_root = np.sqrt(np.maximum(earlier.unbiased, 0) + later.bias)
        root = np.sqrt(np.maximum(later.unbiased + later.bias, 0))
        z: Floats = (expected_root - root) / np.sqrt(earlier.scale + later.scale)
        return z

    def estimate_windows(self, starts: Array, stops: Array) -> PsiEstimate:
        """Return the PSI of the pooled periods from each start up to each stop, which is not included."""
        periods = np.arange(starts.min(), stops.max())
        is_in_window = ((periods >= starts[:, None]) & (periods < stops[:, None])).astype(np.float64)
        pooled = BinCounts(*(np.tensordot(is_in_window, counts[periods], axes=1) for counts in self._periods))
        return estimate_psi(self._reference, pooled)
