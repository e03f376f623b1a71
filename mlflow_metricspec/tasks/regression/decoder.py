"""Reads a regression's targets and predictions."""

from dataclasses import replace
from typing import Self

import numpy as np

from ...core.rows import Rows, as_read_only
from ...statistics.means import Mean, target
from ...table.batch import ColumnUsage
from ...table.cells import BatchCells
from ..decoder import DecodedBatch, Decoder, Prescan


class NumberDecoder(Decoder):
    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [(self.target, "number"), (self.prediction, "number")]

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        rows = Rows(batch_cells.cells[self.target].to_finite_numbers())
        if self.prediction is not None:
            rows = Rows(rows.target, batch_cells.cells[self.prediction].to_finite_numbers())
        if self.constant is not None:
            rows = Rows(rows.target, as_read_only(np.full(len(rows), self.constant)))
        return DecodedBatch(rows, lambda: rows.target)

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """It predicts the mean target."""
        return replace(self, constant=prescan(self, Mean(target))[1][0])
