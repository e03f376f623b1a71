"""The rows that are searched: one half of the table or, past a limit, a random share of that half."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import limits
from ..core.rows import Array, Rows
from ..core.statistic import Summary
from ..engine.scan import ALL_ROWS, Group, State
from ..table.arrow import is_text_type
from ..table.batch import Batch, concat_columns
from ..table.cells import Cells
from ..table.hashing import DIGEST_MODULUS, Hashes, mix_in_place
from .contenders import JointScan
from .features import LONGEST_TEXT

_MOST_CELLS = 20_000_000


class SamplePiece(NamedTuple):
    keys: Hashes
    rows: list[Rows]
    """For each contender."""
    columns: pa.Table

    def take(self, index: Array) -> "SamplePiece":
        return SamplePiece(self.keys[index], [rows.take(index) for rows in self.rows], self.columns.take(index))


@dataclass
class SearchSample(Summary):
    """It holds the rows whose key is below a bound, so the order and the batches of the rows do not matter."""

    pieces: list[SamplePiece]
    most: int
    halvings: int = 0

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.halvings = max(self.halvings, other.halvings)
        self.shrink()

    def shrink(self) -> None:
        while sum(map(np.count_nonzero, kept := self._kept())) > self.most and self.halvings < 48:
            self.halvings += 1
        pairs = zip(self.pieces, kept, strict=True)
        self.pieces = [one if keep.all() else one.take(np.flatnonzero(keep)) for one, keep in pairs if keep.any()]

    def _kept(self) -> list[Array]:
        return [piece.keys <= np.uint64((DIGEST_MODULUS - 1) >> self.halvings) for piece in self.pieces]

    def __len__(self) -> int:
        return sum(len(piece.keys) for piece in self.pieces)

    def cells(self, name: str) -> Cells:
        return Cells(name, concat_columns(name, [piece.columns[name] for piece in self.pieces]), str)


@dataclass(frozen=True)
class SampleScan(JointScan):
    columns: Sequence[str] = ()

    def summarize(self, batch: Batch) -> State:
        checked, rows = self.read(batch)
        if not rows:
            return State(checked.profile)
        assert checked.keys is not None
        columns = pa.table({name: _shortened(checked.cells[name].to_plain_array()) for name in self.columns})
        whole = SamplePiece(mix_in_place(checked.keys.copy()), rows, columns)
        width = len(self.columns) + sum(one.given_score.size // len(one) for one in rows)
        most = min(limits.SEARCHED_ROWS, _MOST_CELLS // width)
        (sample := SearchSample([whole.take(np.flatnonzero(~self.is_held_out(rows[0])))], most)).shrink()
        return State(checked.profile, {ALL_ROWS: Group((), len(rows[0]), 0, [sample])})


def _shortened(array: pa.Array) -> pa.Array:
    """Enough of a long text to tell that it is long."""
    if is_text_type(array.type) and (pc.max(pc.binary_length(array)).as_py() or 0) > LONGEST_TEXT:
        return pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(array), 0, LONGEST_TEXT + 1)
    return array
