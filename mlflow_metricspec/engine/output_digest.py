"""A digest of a model's real numbers, by which two results are known to come from identical outputs."""

import numpy as np

from ..core.metric import MetricEntries, list_extra_outputs
from ..core.rows import Array
from ..table.batch import Batch
from ..table.cells import BatchCells
from ..table.hashing import DIGEST_MODULUS
from ..table.scores import read_scores
from .profile import stored
from .reader import Reader

_LOOKED_AT = 1000


def digest_outputs(batch: Batch, reader: Reader) -> int:
    """Return the sum of the bits of the batch's scores or real-valued predictions; 0 for labels.

    The sum ignores which row has which number, so it counts only beside resamples that agree too.
    """
    cells, digest = BatchCells(batch).cells, 0
    for name, usage in reader.decoder.get_numeric_output_usages().items():
        numbers = np.asarray(read_scores(cells[name]) if usage == "score" else cells[name].to_numbers(), np.float64)
        if usage != "score" or not _seem_whole(numbers):
            digest += int(numbers.view(np.uint64).sum())
    return digest


def digests_by_metric(digest: int, entries: MetricEntries) -> dict[str, str]:
    """Return the digest for each metric that reads those outputs alone, and no further column such as a rating."""
    covered = [key for key, entry in entries.items() if not list_extra_outputs(entry.metric)]
    return dict.fromkeys(covered, stored(digest)) if digest % DIGEST_MODULUS else {}


def _seem_whole(scores: Array) -> bool:
    """Whole scores may be labels or ranks, whose sums many models share. A wrong yes only widens an interval."""
    sample = scores[:: len(scores) // _LOOKED_AT + 1]
    return not (np.abs(sample - np.rint(sample)) > 1e-5).any()
