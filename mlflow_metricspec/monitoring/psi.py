"""The population stability index (PSI) of two binned samples, with its confidence interval and its test.

    PSI = Σ (q − p) · ln(q / p)

The sum is over the bins, with the reference's shares p and the period's shares q. Noise alone makes it positive: for
independent rows, PSI / (1/n + 1/m) is about noncentral chi-square, with one degree of freedom fewer than there are bins
and the true PSI / (1/n + 1/m) as its noncentrality (Yurdakul and Naranjo, 2020). The interval inverts that
distribution. Weights, clusters, large drift and nearly empty bins change its scale and its degrees of freedom, which
are therefore fitted to the data, as in Rao and Scott's second-order correction (1981).

docs/monitoring-method.md explains the method, and benchmarks/drift.py measures its coverage.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..core.rows import Floats

CLUSTER_GROUPS = 128
"""Into how many groups the clusters are hashed. The differences between the groups show how much the shares vary."""

_EMPTY_BIN_ROWS = 0.5  # an empty bin counts as so many rows, since the logarithm of 0 is infinite
_MAX_COVARIANCE_CELLS = 2**21  # over all the samples that are compared at a time
_SCALE_MARGIN = 1.1  # the scale is only estimated, and without this a 95% interval covers as little as 93%
_BISECTIONS = 40


class BinCounts(NamedTuple):
    """The rows of one sample in each bin. Both arrays may have a leading axis of several samples."""

    weights: Floats
    """The sum of the rows' weights, with shape (groups, bins).

    Independent rows are all in one group. Otherwise there are `CLUSTER_GROUPS`, and a cluster has the same group in
    every period, so that a customer who comes back does not count as a new one when periods are pooled.
    """
    squares: Floats
    """The sum of the rows' squared weights, with shape (bins,)."""

    @classmethod
    def from_rows(cls, row_counts: Floats) -> Self:
        """Return the counts of independent rows without weights, given how many are in each bin."""
        row_counts = np.asarray(row_counts, np.float64)
        return cls(row_counts[..., None, :], row_counts)

    @property
    def shares(self) -> Floats:
        """Each bin's share of the weight."""
        bin_weights = self.weights.sum(axis=-2)
        return np.asarray(bin_weights / bin_weights.sum(axis=-1, keepdims=True))

    @property
    def size(self) -> Floats:
        """The effective number of rows: so many independent rows without weights would give shares as precise."""
        return _describe_noise(self).size


def stack_counts(samples: Sequence[BinCounts]) -> BinCounts:
    """Return the counts of these samples along a new leading axis."""
    weights, squares = zip(*samples, strict=True)
    return BinCounts(np.stack(weights), np.stack(squares))


class PsiEstimate(NamedTuple):
    """The PSI of several samples against one reference, and its noise. Each array has a number for each sample."""

    psi: Floats
    """The textbook sum."""
    unbiased: Floats
    """The PSI without the part that noise adds on average. It is negative in about half of the samples of no drift."""
    bias: Floats
    """What noise adds on average, where no bin is nearly empty."""
    scale: Floats
    """(unbiased + bias) / scale is taken to be noncentral chi-square, with bias / scale degrees of freedom."""
    hidden_psi: Floats
    """How much more the bins that are empty on one side may truly add. It counts where the PSI is to be shown small."""

    def compute_z(self, true_psi: float) -> Floats:
        """Return each sample's evidence against this true PSI, in standard errors: positive if its PSI is higher."""
        z_for_higher = self._compute_z(self.unbiased, true_psi)
        z_for_lower = self._compute_z(self.unbiased, np.maximum(true_psi - self.hidden_psi, 0))
        return np.where(z_for_higher > 0, z_for_higher, np.minimum(z_for_lower, 0))

    def compute_interval(self, level: float) -> tuple[Floats, Floats]:
        """Return the low and the high ends of the confidence intervals, which always hold `psi` too."""
        from scipy.special import ndtri

        critical_z = ndtri((1 + level) / 2)
        low = self._find_true_psi(critical_z)
        high = self._find_true_psi(-critical_z) + self.hidden_psi
        return np.minimum(low, self.psi), np.maximum(high, self.psi)

    def _compute_z(self, unbiased: Floats, true_psi: Floats | float) -> Floats:
        statistic = np.maximum(unbiased + self.bias, 0) / self.scale
        return _noncentral_chi_square_to_z(statistic, self.bias / self.scale, true_psi / self.scale)

    def _find_true_psi(self, z: float) -> Floats:
        """Return the true PSI against which each sample has this z, or 0 if its z is lower even against 0."""
        low = np.zeros(len(self.psi))
        high = 4 * (np.abs(self.unbiased) + self.bias + self.scale * (1 + z**2))
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_too_low = self._compute_z(self.unbiased, middle) > z
            low = np.where(is_too_low, middle, low)
            high = np.where(is_too_low, high, middle)
        return low


def estimate_psi(reference: BinCounts, samples: BinCounts) -> PsiEstimate:
    """Return the PSI of each of the `samples`, which lie along a leading axis and must all have rows."""
    reference_noise = _describe_noise(reference)
    group_count, bin_count = reference.weights.shape
    step = max(_MAX_COVARIANCE_CELLS // (bin_count * max(bin_count, group_count)), 1)
    parts = []
    for start in range(0, len(samples.weights), step):
        chunk = BinCounts(samples.weights[start : start + step], samples.squares[start : start + step])
        parts.append(_compare(reference_noise, _describe_noise(chunk)))
    return PsiEstimate(*map(np.concatenate, zip(*parts, strict=True)))


class _Noise(NamedTuple):
    """A sample's shares, and how they would vary from sample to sample. Every array may have a leading axis."""

    shares: Floats
    size: Floats
    """The effective number of rows, from the mean design effect of the bins."""
    bin_sizes: Floats
    """The effective number of rows for each bin's own share. It is never above `size`."""
    covariance: Floats
    """The covariance of the shares, divided by √(share × share). For n independent rows its eigenvalues are 1/n."""
    cluster_count: Floats
    """How many groups of clusters the covariance rests on, or infinity for independent rows."""


def _describe_noise(counts: BinCounts) -> _Noise:
    """Return the noise of a sample's shares, by the usual linearization of a ratio in survey sampling."""
    total = counts.weights.sum(axis=(-2, -1))[..., None]
    shares = counts.shares
    squares = counts.squares / total**2
    identity = np.eye(shares.shape[-1])
    row_variance = squares.sum(axis=-1)  # 1 / Kish's effective number of rows

    if counts.weights.shape[-2] == 1:
        cross = squares[..., :, None] * shares[..., None, :]
        covariance = identity * squares[..., None] - cross - cross.swapaxes(-1, -2)
        covariance += row_variance[..., None, None] * _outer(shares)
        cluster_count = np.full(row_variance.shape, np.inf)
        worst_variance = row_variance
    else:
        group_weights = counts.weights / total[..., None]
        group_shares = group_weights.sum(axis=-1)
        residuals = group_weights - group_shares[..., None] * shares[..., None, :]
        worst_variance = (group_shares**2).sum(axis=-1)  # if the column were constant within each group
        cluster_count = 1 / worst_variance
        correction = cluster_count / np.maximum(cluster_count - 1, 1)
        covariance = residuals.swapaxes(-1, -2) @ residuals * correction[..., None, None]

    # An empty bin's row and column are 0, and stay so.
    covariance /= _outer(np.sqrt(np.where(shares > 0, shares, 1)))
    diagonal = np.diagonal(covariance, axis1=-2, axis2=-1)
    # One bin, or one cluster, shows nothing of the noise, so the worst is assumed.
    freedom = np.count_nonzero(shares, axis=-1) - 1
    shows_noise = (freedom > 0) & (cluster_count >= 1.5)
    mean_variance = np.where(shows_noise, diagonal.sum(axis=-1) / np.maximum(freedom, 1), worst_variance)
    mean_variance = np.maximum(mean_variance, row_variance)

    # A bin that has by chance missed the heavy rows or clusters looks too precise, so none is taken to beat the mean.
    shortfall = np.maximum(mean_variance[..., None] * (1 - shares) - diagonal, 0)
    bin_variances = np.maximum(diagonal / np.maximum(1 - shares, 1e-9), mean_variance[..., None])
    covariance = covariance + identity * shortfall[..., None]
    return _Noise(shares, 1 / mean_variance, 1 / bin_variances, covariance, cluster_count)


def _compare(reference: _Noise, sample: _Noise) -> PsiEstimate:
    """Return the PSI of each sample along the leading axis, and the distribution that is fitted to its noise."""
    from scipy.special import ndtri, stdtrit

    is_used = (reference.shares > 0) | (sample.shares > 0)
    p = np.where(is_used, _fill_empty_bins(reference, sample), 1)
    q = np.where(is_used, _fill_empty_bins(sample, reference), 1)
    terms = (q - p) * np.log(q / p)
    psi = terms.sum(axis=-1)
    unbiased = _estimate_divergence(sample, reference) + _estimate_divergence(reference, sample)

    # No sample shows how far below one row an empty bin's true share is. So its logarithm of q / p may be twice as
    # large as it was taken to be, and larger again by √PSI, which is about the spread of that logarithm over all bins.
    spread = np.sqrt(np.maximum(unbiased, 0))[:, None]
    is_empty = (reference.shares == 0) | (sample.shares == 0)
    hidden_psi = (terms + spread * (reference.shares + sample.shares)).sum(axis=-1, where=is_empty)

    # Without drift the PSI is a sum of chi-squares, weighted by this matrix's eigenvalues (Satterthwaite).
    covariance = (reference.covariance + sample.covariance) * _outer(is_used.astype(np.float64))
    least_bias = 1 / reference.size + 1 / sample.size  # one degree of freedom
    bias = np.maximum(np.trace(covariance, axis1=-2, axis2=-1), least_bias)
    scale_without_drift = np.maximum((covariance**2).sum(axis=(-2, -1)) / bias, least_bias)

    # With drift its variance is 4 × scale × PSI, which must be no less than the delta method gives.
    variance = _compute_delta_variance(sample, q, p) + _compute_delta_variance(reference, p, q)
    scale = np.maximum(scale_without_drift, variance / (4 * np.maximum(psi, bias)))

    # A covariance from few clusters is itself uncertain. Student's t says by how much, at the usual level.
    freedom = np.clip(np.minimum(reference.cluster_count, sample.cluster_count) - 1, 2, 1e6)
    scale = _SCALE_MARGIN * scale * (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2
    return PsiEstimate(psi, unbiased, np.maximum(bias, scale), scale, hidden_psi)


def _fill_empty_bins(sample: _Noise, other: _Noise) -> Floats:
    """Return the sample's shares with half a row in each empty bin, or the other side's share if that is less."""
    half_row = _EMPTY_BIN_ROWS / sample.size[..., None]
    return np.where(sample.shares > 0, sample.shares, np.minimum(half_row, other.shares))


def _estimate_divergence(sample: _Noise, other: _Noise) -> Floats:
    """Return Zhang and Grabchak's (2014) nearly unbiased estimate of Σ q · ln(q / p), where q is the sample's share.

    The PSI is the sum of this in both directions. The digamma function takes the place of each count's logarithm.
    """
    from scipy.special import digamma

    own_rows = np.where(sample.shares > 0, sample.shares * sample.bin_sizes, 1)
    own_logs = digamma(own_rows) - digamma(sample.bin_sizes)
    other_logs = digamma(other.shares * other.bin_sizes + 1) - digamma(other.bin_sizes + 1)
    return np.asarray((sample.shares * (own_logs - other_logs)).sum(axis=-1))


def _compute_delta_variance(sample: _Noise, own_shares: Floats, other_shares: Floats) -> Floats:
    """Return the variance that one side's noise gives the PSI, by the delta method. No share may be 0."""
    slopes = np.log(own_shares / other_shares) + 1 - other_shares / own_shares
    slopes -= (sample.shares * slopes).sum(axis=-1, keepdims=True)
    is_used = (own_shares < 1) | (other_shares < 1)
    scaled_slopes = slopes * np.sqrt(own_shares) * is_used
    return np.asarray((sample.covariance * _outer(scaled_slopes)).sum(axis=(-2, -1)))


def _noncentral_chi_square_to_z(statistic: Floats, freedom: Floats, noncentrality: Floats) -> Floats:
    """Return the normal quantile with the same tail as the statistic has, by Sankaran's (1963) approximation."""
    mean = freedom + noncentrality
    half_variance = freedom + 2 * noncentrality
    power = 1 - 2 / 3 * mean * (freedom + 3 * noncentrality) / half_variance**2
    spread = half_variance / mean**2
    skew = (power - 1) * (1 - 3 * power)
    centre = 1 + power * spread * (power - 1 - (2 - power) * skew * spread / 2)
    return np.asarray(((statistic / mean) ** power - centre) / (power * np.sqrt(2 * spread) * (1 + skew * spread / 2)))


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]
