"""The fast searches give the same answers as `np.searchsorted`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlflow_metricspec.statistics.searching import CellFinder, search_sorted_needles

# Each draws so many values from one distribution.
SAMPLERS = {
    "uniform": lambda rng, rows: rng.random(rows),
    "rare events": lambda rng, rows: np.exp(rng.normal(-20, 8, rows)),
    "logits": lambda rng, rows: rng.normal(0, 5, rows),
    "ties": lambda rng, rows: rng.normal(0, 1, rows).round(1),
    "signed zeros": lambda rng, rows: rng.choice([-0.0, 0.0, 1.0], rows),
    "large offset": lambda rng, rows: 1e15 + rng.integers(100, size=rows),
    "huge": lambda rng, rows: rng.uniform(-1, 1, rows) * 1.7e308,
    "float32": lambda rng, rows: rng.random(rows, np.float32),
    "float16": lambda rng, rows: rng.random(rows).astype(np.float16),
}


@pytest.mark.parametrize("distribution", SAMPLERS)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), edge_count=st.sampled_from([1, 2, 3, 50, 300]))
def test_the_cell_finder_agrees_with_a_binary_search(distribution, seed, edge_count):
    rng = np.random.default_rng(seed)
    values = SAMPLERS[distribution](rng, 6000)
    chosen = rng.choice(values, edge_count)
    edges = np.sort(np.concatenate([chosen, np.nextafter(chosen[: edge_count // 2], np.inf)]))
    with np.errstate(all="ignore"):
        assert np.array_equal(CellFinder(edges)(values), np.searchsorted(edges, values, side="right"))


@pytest.mark.parametrize("distribution", SAMPLERS)
@pytest.mark.parametrize(("haystack_size", "needle_count"), [(0, 10), (10, 0), (50, 9000), (9000, 7000)])
def test_the_search_for_sorted_needles_agrees_with_a_binary_search(distribution, haystack_size, needle_count):
    rng = np.random.default_rng(0)
    haystack = np.sort(SAMPLERS[distribution](rng, haystack_size))
    needles = np.sort(SAMPLERS[distribution](rng, needle_count))
    assert np.array_equal(search_sorted_needles(haystack, needles), np.searchsorted(haystack, needles))
