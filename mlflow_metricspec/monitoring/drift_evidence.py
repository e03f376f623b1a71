"""By how many standard errors a column's PSI in a window of periods lies above a margin.

Each period's own PSI is raised by noise, and that bias would add up. So a window's rows are counted together, and the
window has one PSI. Its root is nearly a distance between two normal points, which gives

    z = (√PSI − √(margin + what noise adds to the PSI)) / (the standard error of √PSI)

*Counts* have the shape (groups, bins). A cluster's rows are all in one group, which is the same in every period.
Independent rows need only one group. See "The evidence on drift" in docs/monitoring-method.md.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.rows import Array, Floats
from .alarm_limits import convert_t_to_z

_INDEPENDENT_ROWS_DF = 1e9  # their variance follows from the shares, and is not estimated


class _Distances(NamedTuple):
    """How far each of several windows lies from the reference. Each field has the shape (windows,)."""

    psi: Floats
    noise: Floats
    """What noise adds to `psi` on average."""
    window_variance: Floats
    reference_variance: Floats
    """The parts of the variance of √PSI that come from the window and from the reference."""
    degrees_of_freedom: Floats


class DriftEvidence:
    """The evidence that a column's PSI exceeds a margin."""

    def __init__(self, reference: Floats, periods: Sequence[Floats], margin: float) -> None:
        self._margin = margin
        self._reference = np.asarray(reference, np.float64)[None]
        self._running_counts = np.cumsum([np.zeros_like(self._reference[0]), *periods], axis=0)
        self.rows: Floats = np.sum(periods, axis=(1, 2), dtype=np.float64)

    def test_worse(self, starts: Array, stop: int) -> Floats:
        """Return the z by which the PSI of each window from one of `starts` up to `stop` exceeds the margin."""
        window = self._measure(starts, stop)
        excess = np.sqrt(window.psi) - np.sqrt(self._margin + window.noise)
        standard_error = np.sqrt(window.window_variance + window.reference_variance)
        return convert_t_to_z(excess / standard_error, window.degrees_of_freedom)

    def test_improved(self, start: int, splits: Array, stop: int) -> Floats:
        """Return the z by which the periods from each of `splits` up to `stop` have a lower PSI than those before."""
        earlier = self._measure(start, splits)
        later = self._measure(splits, stop)
        fall = np.sqrt(np.maximum(earlier.psi - earlier.noise, 0) + later.noise) - np.sqrt(later.psi)
        standard_error = np.sqrt(earlier.window_variance + later.window_variance)
        return convert_t_to_z(fall / standard_error, np.minimum(earlier.degrees_of_freedom, later.degrees_of_freedom))

    def estimate_noise_ratio(self, start: int, stop: int) -> float:
        """Return the variance that the reference adds to a comparison, over that of one of these periods."""
        return float(np.mean(self.rows[start:stop]) / self._reference.sum())

    def _measure(self, starts: Array | int, stops: Array | int) -> _Distances:
        """Return the distances of the windows from each start up to each stop, which is not included."""
        counts = self._running_counts[stops] - self._running_counts[starts]  # (windows, groups, bins)
        reference_effect = _estimate_design_effect(self._reference)
        # A few clusters may agree by chance, and so hide their effect.
        window_effect = np.maximum(_estimate_design_effect(counts), reference_effect)
        reference_size = (self._reference.sum() / reference_effect)[:, None]
        window_size = (counts.sum(axis=(1, 2)) / window_effect)[:, None]

        # Yates's correction moves each share toward the other by half a row. It also keeps an empty bin finite.
        p = _compute_shares(self._reference)
        q = _compute_shares(counts)
        is_used = p + q > 0
        gap = q - p
        p = np.where(is_used, p + np.sign(gap) * np.minimum(np.abs(gap) / 3, 0.5 / reference_size), 1.0)
        q = np.where(is_used, q - np.sign(gap) * np.minimum(np.abs(gap) / 3, 0.5 / window_size), 1.0)
        log_ratios = np.log(q / p)
        psi = ((q - p) * log_ratios).sum(axis=1)

        # The delta method, with the slope of √PSI in each share
        root_slope = 0.5 / np.sqrt(np.maximum(psi, 1e-300))[:, None]
        window_slopes = root_slope * (log_ratios + 1 - p / q)
        reference_slopes = root_slope * (1 - q / p - log_ratios)
        filled_groups = np.minimum(_count_filled_groups(counts), _count_filled_groups(self._reference))
        return _Distances(
            psi=psi,
            noise=(is_used.sum(axis=1) - 1) * (1 / window_size + 1 / reference_size)[:, 0],
            window_variance=_estimate_variance(window_slopes, q * is_used, window_size, counts),
            reference_variance=_estimate_variance(reference_slopes, p * is_used, reference_size, self._reference),
            degrees_of_freedom=np.maximum(filled_groups - 1, 1)
            if counts.shape[1] > 1
            else np.full(len(psi), _INDEPENDENT_ROWS_DF),
        )


def _compute_shares(counts: Floats) -> Floats:
    """Return each bin's share of each window's rows, of shape (windows, bins)."""
    totals = counts.sum(axis=1)
    shares: Floats = totals / totals.sum(axis=1, keepdims=True)
    return shares


def _count_filled_groups(counts: Floats) -> Floats:
    filled: Floats = np.count_nonzero(counts.sum(axis=2), axis=1).astype(np.float64)
    return filled


def _compute_influences(counts: Floats) -> Floats:
    """Return what each group adds to the error of each share, scaled so that the squares add up to its variance."""
    group_rows = counts.sum(axis=2, keepdims=True)
    groups = _count_filled_groups(counts)[:, None, None]
    residuals = counts - group_rows * _compute_shares(counts)[:, None]
    influences: Floats = residuals / group_rows.sum(axis=1, keepdims=True) * np.sqrt(groups / np.maximum(groups - 1, 1))
    return influences


def _estimate_design_effect(counts: Floats) -> Floats:
    """Return how many of each window's rows are worth one independent row: Rao and Scott's (1981) mean design effect."""
    shares = _compute_shares(counts)
    variances = np.square(_compute_influences(counts)).sum(axis=1)
    relative_variance = (variances / np.where(shares > 0, shares, 1)).sum(axis=1)
    free_bins = np.maximum(np.count_nonzero(shares, axis=1) - 1, 1)
    effect: Floats = np.maximum(counts.sum(axis=(1, 2)) * relative_variance / free_bins, 1)
    return effect


def _estimate_variance(slopes: Floats, shares: Floats, sizes: Floats, counts: Floats) -> Floats:
    """Return the variance of Σ slope × share in each window, which has `sizes` effective rows.

    Clusters may add more noise in one direction than on average, so it is at least what the groups themselves show.
    """
    centred = slopes - (shares * slopes).sum(axis=1, keepdims=True)
    multinomial = (shares * centred**2 / sizes).sum(axis=1)
    between_groups = np.square((_compute_influences(counts) * slopes[:, None]).sum(axis=2)).sum(axis=1)
    # Near a PSI of 0 the slopes vanish or say nothing, and √PSI has a variance of about 1 / size.
    variance: Floats = np.maximum(np.maximum(multinomial, between_groups), 0.5 / sizes[:, 0])
    return variance
