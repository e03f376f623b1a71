"""Each class's precision, recall and F1."""

from collections.abc import Sequence

import numpy as np

from ....charts.tables import ChartTable, to_cells, to_weight_cells
from ....statistics.counts import ConfusionMargins, Counts
from ..label_metrics import F1, Precision, Recall


def class_table(names: Sequence[str], classes: ConfusionMargins) -> ChartTable:
    """The lowest F1 first, and of equals the largest class."""
    counts = Counts(classes.tp, classes.fp, classes.fn, np.zeros_like(classes.tp))
    with np.errstate(invalid="ignore"):
        rates = {one.name: one.formula(counts) for one in (F1(), Precision(), Recall())}
    order = np.lexsort((-classes.actual, rates["f1"]))
    sizes = {"support": classes.actual, "tp": classes.tp, "fp": classes.fp, "fn": classes.fn}
    table = {"label": [names[at] for at in order], **{name: to_cells(one[order]) for name, one in rates.items()}}
    return table | {name: to_weight_cells(one[order]) for name, one in sizes.items()}
