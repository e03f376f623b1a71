"""Reads a regression's targets and predictions."""

from dataclasses import replace
from typing import Self

import numpy as np

from ...core.rows import Rows, read_only
from ...statistics.means import Mean, target
from ...table.batch import Usage
from ...table.cells import BatchCells
from ..decoder import Decoded, Decoder, Prescan


class NumberDecoder(Decoder):
    def required(self) -> list[tuple[str | None, Usage]]:
        return [(self.target, "number"), (self.prediction, "number")]

    def decode(self, part: BatchCells, profiling: bool) -> Decoded:
        rows = Rows(part.cells[self.target].finite_numbers())
        if self.prediction is not None:
            rows = Rows(rows.target, part.cells[self.prediction].finite_numbers())
        if self.constant is not None:
            rows = Rows(rows.target, read_only(np.full(len(rows), self.constant)))
        return Decoded(rows, lambda: rows.target)

    def as_constant(self, prescan: Prescan) -> Self:
        """It predicts the mean target."""
        return replace(self, constant=prescan(self, Mean(target))[1][0])
