"""Measures how often the PSI's interval holds the true PSI, for the table in docs/error-rates.md.

    python benchmarks/drift.py [--trials 1000] [--only TEXT]

Each trial draws a new reference, from which the bins are chosen, and a period for each size and each amount of drift.
The true PSI is that of the two populations over the trial's own bins. It takes about five minutes.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
from printing import print_row
from scipy.stats import norm

from mlflow_metricspec.engine.executors import make_executor
from mlflow_metricspec.engine.slicing import Slicer
from mlflow_metricspec.monitoring.drift_bins import Bins
from mlflow_metricspec.monitoring.drift_scan import WatchedTable, count_columns
from mlflow_metricspec.monitoring.drift_survey import choose_bins
from mlflow_metricspec.monitoring.psi import estimate_psi, stack_counts
from mlflow_metricspec.sources import open_source
from mlflow_metricspec.table.cells import Cells
from mlflow_metricspec.tasks.watched_outputs import WatchedOutput

LEVEL = 0.95
MIN_COVERAGE = 0.93
PERIOD_ROWS = (200, 5_000)
SHIFTS = {"no drift": 0.0, "small": 0.3, "large": 1.0, "huge": 2.5}
"""In standard deviations of the column. For numbers these give a PSI of about 0, 0.09, 0.9 and 5."""


@dataclass(frozen=True)
class Numbers:
    """A normal column, whose mean drifts."""

    within_cluster: float = 0.0
    """The correlation of two rows of one cluster."""
    missing: float = 0.0
    floor: float = -np.inf
    """Lower numbers are raised to this one, which makes a tie."""

    def draw(self, rng: np.random.Generator, clusters: np.ndarray, shift: float) -> np.ndarray:
        """Return a value for each row, given its cluster's number."""
        shared = rng.normal(size=clusters[-1] + 1)[clusters] * self.within_cluster**0.5
        values = shift + shared + rng.normal(size=len(clusters)) * (1 - self.within_cluster) ** 0.5
        return np.where(rng.random(len(clusters)) < self.missing, np.nan, np.maximum(values, self.floor))

    def compute_shares(self, bins: Bins, shift: float) -> np.ndarray:
        """Return the population's share in each bin."""
        below = [
            norm.cdf(edge.value - shift) if edge.value > self.floor or edge.is_above_value else 0 for edge in bins.edges
        ]
        return np.append(np.diff([0, *below, 1]) * (1 - self.missing), self.missing)


@dataclass(frozen=True)
class Categories:
    """A column that is constant within a cluster. Drift multiplies each category's odds by a factor of its own."""

    odds: np.ndarray

    def draw(self, rng: np.random.Generator, clusters: np.ndarray, shift: float) -> pa.Array:
        """Return a value for each row, given its cluster's number."""
        codes = rng.choice(len(self.odds), clusters[-1] + 1, p=self._compute_chances(shift))
        return self._list_names().take(codes[clusters])

    def compute_shares(self, bins: Bins, shift: float) -> np.ndarray:
        """Return the population's share in each bin."""
        codes = bins.assign(Cells("x", self._list_names(), str)).codes
        return np.bincount(codes, self._compute_chances(shift), minlength=len(bins.names))

    def _list_names(self) -> pa.Array:
        return pa.array(np.arange(len(self.odds))).cast(pa.string())

    def _compute_chances(self, shift: float) -> np.ndarray:
        odds = self.odds * np.exp(shift * 2**0.5 * np.cos(2.4 * np.arange(len(self.odds))))
        return odds / odds.sum()


@dataclass(frozen=True)
class World:
    """A column, and how its rows are sampled."""

    column: Numbers | Categories
    reference_rows: int = 5_000
    draw_cluster_sizes: Callable[[np.random.Generator, int], np.ndarray] | None = None
    weight_spread: float = 0.0
    """The standard deviation of the logarithm of a weight, apart from `weight_tilt`."""
    weight_tilt: float = 0.0
    """A weight is multiplied by exp(tilt × value), which moves a normal column's weighted mean by the tilt."""

    def draw(self, rng: np.random.Generator, rows: int, shift: float, period: int) -> pa.Table:
        """Return the rows of one period, or of the reference. No cluster comes back in another."""
        clusters = np.arange(rows)
        if self.draw_cluster_sizes:
            clusters = np.repeat(clusters, self.draw_cluster_sizes(rng, rows))[:rows]
        values = self.column.draw(rng, clusters, shift)
        weights = rng.lognormal(0, self.weight_spread, rows)
        if self.weight_tilt:
            weights *= np.exp(self.weight_tilt * values)
        ids = clusters + rng.integers(10**15)
        return pa.table({"x": values, "weight": weights, "cluster": ids, "period": np.full(rows, period)})


def draw_tens(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.full(count, 10)


def draw_uneven_sizes(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.geometric(0.1, count)


def make_zipf(count: int) -> Categories:
    return Categories(1 / np.arange(1, count + 1))


WORLDS = {
    "Numbers": World(Numbers()),
    "Numbers, a reference of 200 rows": World(Numbers(), reference_rows=200),
    "Numbers, 70% tied and 1% missing": World(Numbers(missing=0.01, floor=0.52)),
    "Numbers, uneven weights": World(Numbers(), weight_spread=1.0),
    "Numbers, weights that rise with them": World(Numbers(), weight_tilt=0.5),
    "Numbers, alike within clusters": World(Numbers(within_cluster=0.5), draw_cluster_sizes=draw_uneven_sizes),
    "Numbers, constant within clusters": World(Numbers(within_cluster=1.0), draw_cluster_sizes=draw_tens),
    "A flag in 2% of the rows": World(Categories(np.array([1, 49]))),
    "4 common and 4 rare categories": World(Categories(np.array([400, 300, 200, 90, 4, 3, 2, 1]))),
    "50 categories": World(make_zipf(50)),
    "50 categories, a reference of 200 rows": World(make_zipf(50), reference_rows=200),
    "A long tail of 1,000 categories": World(make_zipf(1_000)),
    "5 categories, constant within clusters": World(make_zipf(5), draw_cluster_sizes=draw_uneven_sizes),
    "A long tail, constant within clusters": World(make_zipf(1_000), draw_cluster_sizes=draw_tens),
}


def run_trial(world: World, rng: np.random.Generator) -> np.ndarray:
    """Return the true PSI and the interval's ends, with shape (3, periods), for each size and shift in turn."""
    periods = list(product(PERIOD_ROWS, SHIFTS.values()))
    reference = world.draw(rng, world.reference_rows, 0.0, period=-1)
    data = pa.concat_tables(world.draw(rng, rows, shift, index) for index, (rows, shift) in enumerate(periods))

    table = WatchedTable(
        {"x": WatchedOutput({"x": "either"}, "numbers" if isinstance(world.column, Numbers) else "categories")},
        weight="weight" if world.weight_spread or world.weight_tilt else None,
        cluster_columns=["cluster"] if world.draw_cluster_sizes else None,
        drops_missing=False,
        period_slicer=Slicer("period", ("period",)),
    )
    reference_executor, data_executor = (make_executor(open_source(rows, [])) for rows in (reference, data))
    bins = choose_bins(reference_executor, table, features=[])
    reference_counts = count_columns(reference_executor, table, bins)["x"].counts["-1"]
    counts = count_columns(data_executor, table, bins)["x"].counts
    samples = stack_counts([counts[str(index)] for index in range(len(periods))])
    lows, highs = estimate_psi(reference_counts, samples).compute_interval(LEVEL)

    shares = {shift: world.column.compute_shares(bins["x"], shift + world.weight_tilt) for shift in SHIFTS.values()}
    is_used = shares[0.0] > 0
    p = shares[0.0][is_used]
    truths = [np.sum((shares[shift][is_used] - p) * np.log(shares[shift][is_used] / p)) for _, shift in periods]
    return np.array([truths, lows, highs])


def main() -> None:
    """Print the coverage in each world, and exit with 1 if any is below the promise."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1_000)
    parser.add_argument("--only", default="", help="run only the worlds whose name holds this text")
    parser.add_argument("--details", action="store_true", help="also print the mean true PSI and the mean interval")
    options = parser.parse_args()

    print_row("Column", *(f"{rows:,} rows, {shift}" for rows, shift in product(PERIOD_ROWS, SHIFTS)), header=True)
    lowest = 1.0
    for seed, (name, world) in enumerate(WORLDS.items()):
        if options.only not in name:
            continue
        rng = np.random.default_rng(seed)
        truths, lows, highs = np.stack([run_trial(world, rng) for _ in range(options.trials)], axis=1)
        coverages = ((lows <= truths) & (truths <= highs)).mean(axis=0)
        lowest = min(lowest, coverages.min())
        print_row(name, *(f"{coverage:.1%}" for coverage in coverages))
        if options.details:
            means = zip(truths.mean(axis=0), lows.mean(axis=0), highs.mean(axis=0), strict=True)
            print_row("true PSI (interval)", *(f"{true:.2g} ({low:.2g} to {high:.2g})" for true, low, high in means))
            print_row("interval above it", *(f"{share:.1%}" for share in (lows > truths).mean(axis=0)))
    print(f"\nThe lowest coverage is {lowest:.1%}, and at least {MIN_COVERAGE:.0%} is promised.")
    sys.exit(int(lowest < MIN_COVERAGE))


if __name__ == "__main__":
    main()
