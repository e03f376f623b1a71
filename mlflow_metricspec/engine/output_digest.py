"""A digest of a model's real numbers, by which two results are known to come from identical outputs."""

import numpy as np

from ..core.batch import Batch
from ..core.columns import BatchCells
from ..core.scores import scores_in
from .reader import Reader


def digest_outputs(batch: Batch, reader: Reader) -> int:
    """Return the sum of the bits of the batch's scores or real-valued predictions.

    It is 0 for predicted labels, and if a metric reads ratings, since those may agree by chance. The sum ignores which
    row has which number, so it counts only beside resamples that agree too.
    """
    if any(not amount.of_data for amount in reader.binding.amounts):
        return 0
    cells, total = BatchCells(batch).cells, 0
    for name, usage in reader.decoder.real_outputs().items():
        # In float32, to which a file may have rounded them.
        numbers = np.asarray(scores_in(cells[name]) if usage == "score" else cells[name].numbers(), np.float32)
        # Whole scores may be labels or ranks, whose sums are equal for many models.
        counted = True if usage == "number" else np.rint(numbers) != numbers
        total += int((numbers.view(np.uint32) * counted).sum(dtype=np.uint64))
    return total
