"""The quick searches give what a plain binary search gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlflow_metricspec.statistics.sorting import CellFinder, positions_in

SHAPES = {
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


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), count=st.sampled_from([1, 2, 3, 50, 300]))
def test_cells(shape, seed, count):
    rng = np.random.default_rng(seed)
    values = SHAPES[shape](rng, 6000)
    chosen = rng.choice(values, count)
    edges = np.sort(np.concatenate([chosen, np.nextafter(chosen[: count // 2], np.inf)]))
    with np.errstate(all="ignore"):
        assert np.array_equal(CellFinder(edges)(values), np.searchsorted(edges, values, side="right"))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("hay", "needles"), [(0, 10), (10, 0), (50, 9000), (9000, 7000)])
def test_positions(shape, hay, needles):
    rng = np.random.default_rng(0)
    haystack, sought = (np.sort(SHAPES[shape](rng, rows)) for rows in (hay, needles))
    assert np.array_equal(positions_in(haystack, sought), np.searchsorted(haystack, sought))
