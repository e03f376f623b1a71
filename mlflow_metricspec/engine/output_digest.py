"""Digests of a model's real numbers, by which two results are known to come from identical outputs."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ..core.batch import Batch
from ..core.columns import BatchCells
from ..core.hashing import MODULUS
from ..core.metric import Entries, outputs_read_by
from ..core.rows import Array
from ..core.scores import scores_in
from .profile import stored
from .reader import Reader

_LOOKED_AT = 1000
_MAIN = ""  # the key of the scores or predictions. A further output goes by its name.


def digest_outputs(batch: Batch, reader: Reader) -> Counter[str]:
    """Return the sum of the bits of each real-valued output in the batch; 0 for labels and ratings.

    The sum ignores which row has which number, so it counts only beside resamples that agree too.
    """
    cells, digests = BatchCells(batch).cells, Counter[str]()
    for name, usage in reader.decoder.real_outputs().items():
        # Whole scores may be labels or ranks, whose sums are equal for many models.
        digests[_MAIN] += _sum_bits(scores_in(cells[name]), 1) if usage == "score" else _sum_bits(cells[name].numbers())
    for amount in reader.binding.amounts:
        if not amount.of_data and amount.column in cells:  # ratings are seldom finer than twentieths
            digests[amount.name] = _sum_bits(cells[amount.column].with_rating_words().numbers(), 20)
    return digests


def digests_by_metric(digests: Mapping[str, int], entries: Entries) -> dict[str, str]:
    """Return a digest of all the outputs that each metric reads, for the metrics whose outputs are all real-valued."""
    by_metric = {}
    for key, entry in entries.items():
        further = outputs_read_by(entry.metric)
        parts = [digests.get(name, 0) for name in (*further, *([_MAIN] if entry.metric.reads() or not further else []))]
        if all(part % MODULUS for part in parts):
            by_metric[key] = stored(sum(parts))
    return by_metric


def _sum_bits(numbers: Array, steps_in_one: int | None = None) -> int:
    """It is 0 if the numbers seem to lie on such steps. A false 0 only widens an interval, so a look will do."""
    numbers = np.asarray(numbers, np.float64)
    if steps_in_one:
        steps = numbers[:: len(numbers) // _LOOKED_AT + 1] * steps_in_one
        if not (np.abs(steps - np.rint(steps)) > 1e-5).any():
            return 0
    return int(numbers.view(np.uint64).sum())
