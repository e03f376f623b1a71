"""A grid of cells as a source: each column is read as its use requires."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DataError, quoted
from ...core.labels import MISSING, canonical
from ...table.batch import Batch, Features, Outline, Usage, text_features
from ...table.cells import rating_digits
from ...table.outline import digest_of_files
from ...table.rebatching import rebatch
from ...table.scores import EXACT_INTEGERS, refuse_rounded
from ..options import DataFile, option
from .features import FeatureType, feature_columns, feature_types
from .grid import Block, CellGrid, first, matches, without
from .numbers import Numbers, holds, number_pattern, with_point
from .totals import Subtotals, Totals

_NUMERIC_LABEL = f"{number_pattern('.')}|{number_pattern(',')}|(?i:true|false)"
_TYPE_NAMES = {"integer": "long", "number": "double", "truth": "boolean", "text": "string"}

# One column may be read both for the evaluation and as a model's input, in two types. These prefixes keep them apart.
_CELLS, _INPUT = "cells:", "input:"


class CellSource:
    rows = None
    in_memory = False

    def __init__(self, grid: CellGrid, file: DataFile, path: Path) -> None:
        self._grid, self._file, self._path = grid, file, path
        self.names = [name for name in grid.names if not any(name in copies for copies in grid.copies.values())]
        self._feature_types: dict[tuple[str, ...], dict[str, FeatureType]] = {}
        self._worded_labels: set[str] = set()
        self._trimmed: set[str] = set()

    def batches(self, wanted: Mapping[str, Usage], size: int, features: Features = ()) -> Iterator[Batch]:
        for batch in rebatch(self._pieces(wanted, features), size):
            columns = {name: batch.columns[_CELLS + name] for name in wanted}
            inputs = (
                pa.table({name: batch.columns[_INPUT + name] for name in features}).to_pandas() if features else None
            )
            yield Batch(columns, batch.start, batch.place, inputs, untyped=True, trimmed=frozenset(self._trimmed))

    def outline(self) -> Outline:
        """The types are those of the first rows."""
        guessed: dict[str, FeatureType] = {}
        with suppress(DataError):  # nothing has checked the columns that the spec does not use
            for block in islice(self._blocks(self.names), 1):
                start = replace(block, text={name: text[:1000] for name, text in block.text.items()})
                guessed = feature_types([start], self.names, self._grid.comma_separated and not self._file.decimal)
        types = {name: _TYPE_NAMES.get(guessed.get(name, ""), "any") for name in self.names}
        return Outline(types, digest_of_files([self._path], self._file.sheet))

    def _place(self, line_of_row: Callable[[int], int], row: int) -> str:
        return self._grid.place(line_of_row(int(row)))

    def _pieces(self, wanted: Mapping[str, Usage], features: Features) -> Iterator[Batch]:
        texts = text_features(features)
        guessed = self._types_of(tuple(name for name in features if name not in texts))
        types: dict[str, FeatureType] = {name: guessed.get(name, "text") for name in features}
        lists = [name for name, kind in wanted.items() if kind == "score" and self._holds_lists(name)]
        numeric = [name for name, kind in wanted.items() if kind in ("number", "rating", "score") and name not in lists]
        labels = [name for name, kind in wanted.items() if kind == "label"]
        numbers = self._numbers([*numeric, *(name for name, kind in types.items() if kind == "number")])
        totals, subtotals, skipped = Totals(), Subtotals(), self._file.skip_footer
        blocks = self._blocks(list(dict.fromkeys([*wanted, *features])))
        block, start = next(blocks, None), 0
        while block:
            following = next(blocks, None)
            if not following and skipped != 0:  # so that "Total" in a column of numbers is called what it is
                Totals().check(self._grid, wanted, skipped or 0)
            self._trimmed.update(block.trimmed)
            self._refuse_repeated_header(block, list(wanted))
            rated = {name: rating_digits(block.text[name]) for name in numeric if wanted[name] == "rating"}
            block = replace(block, text={**block.text, **rated})
            columns = {
                name: numbers.read(block, name) if name in numeric else self._spelled(block, name, numbers, usage)
                for name, usage in wanted.items()
            }
            columns |= {name: without(columns[name], matches(columns[name], MISSING)) for name in lists}
            for name in numeric:
                totals.add(name, columns[name])
                if wanted[name] == "score" and (pc.max(pc.abs(columns[name])).as_py() or 0) >= EXACT_INTEGERS:
                    refuse_rounded(block.written(name), partial(self._fault, block, name))
            subtotals.add({name: columns[name] for name in numeric}, block.rows)
            for name in labels:
                self._refuse_missing_or_label(block, name)
            if not following and skipped != 0:
                totals.check(self._grid, wanted, skipped or 0)
                subtotals.check(self._grid, skipped or 0)
            inputs = feature_columns(block, types, numbers, texts)
            both = {_CELLS + name: cells for name, cells in columns.items()}
            both |= {_INPUT + name: cells for name, cells in inputs.items()}
            piece = Batch(both, start, partial(self._place, block.line))
            yield piece
            start += len(piece)
            block = following

    def _holds_lists(self, name: str) -> bool:
        cells = (cell for block in self._blocks([name]) for cell in block.text[name].drop_null()[:100].to_pylist())
        return next((cell for cell in cells if not re.fullmatch(MISSING, cell)), "").startswith("[")

    def _fault(self, block: Block, name: str, row: int, why: str) -> DataError:
        value, place = quoted(block.text[name][row].as_py()), self._grid.place(block.line(row))
        return DataError(f"Column {name!r} holds {value} at {place}, {why}")

    def _blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """The grid's blocks, without the values that the user has called missing."""
        spellings = pa.array([spelling.strip() for spelling in self._file.na], pa.string())
        copies = [(name, copy) for name in names for copy in self._grid.copies.get(name, ())]
        for block in self._grid.blocks([*names, *(copy for _, copy in copies)]):
            for name, copy in copies:
                self._require_equal(block, name, copy)
            if len(spellings):
                missing = {name: pc.is_in(block.text[name], spellings) for name in names}
                text, typed = (
                    {name: without(values, missing[name]) for name, values in columns.items()}
                    for columns in (block.text, block.typed)
                )
                block = replace(block, text=text, typed=typed)
            yield block

    def _require_equal(self, block: Block, name: str, copy: str) -> None:
        """A join leaves a column twice. That is harmless only if both hold the same values."""
        ours, theirs = (block.text[one].fill_null("") for one in (name, copy))
        for row in pc.indices_nonzero(pc.not_equal(ours, theirs)).to_pylist():
            if canonical(other := theirs[row].as_py()) != canonical(ours[row].as_py()):
                why = f"and a duplicate column of that name holds {quoted(other)}. Rename one."
                raise self._fault(block, name, row, why)

    def _numbers(self, names: Sequence[str]) -> Numbers:
        def cells() -> Iterator[tuple[pa.Array, Block]]:
            for block in self._blocks(names) if names else ():
                yield from ((block.written(name), block) for name in names)

        return Numbers(cells, self._grid.place, self._file.decimal, self._grid.regional)

    def _types_of(self, features: tuple[str, ...]) -> dict[str, FeatureType]:
        if features not in self._feature_types:
            plain = self._grid.comma_separated and not self._file.decimal
            blocks = self._blocks(features) if features else ()
            self._feature_types[features] = feature_types(blocks, features, plain)
        return self._feature_types[features]

    def _spelled(self, block: Block, name: str, numbers: Numbers, usage: Usage) -> pa.Array:
        """Labels or keys, where `1,5` is the number 1.5 if the file has decimal commas."""
        text = block.text[name]
        if usage == "either" and numbers.mark:  # only there is `1,234.5` a number too
            return pc.if_else(matches(text, number_pattern(numbers.mark)), with_point(text, numbers.mark), text)
        if not holds(text, b","):
            return text
        mark = numbers.mark or ("." if self._grid.comma_separated else ",")
        if mark == "." and usage != "either":
            return text
        decimals = pc.and_(matches(text, number_pattern(mark)), pc.match_substring(text, ","))
        return pc.if_else(decimals, with_point(text, mark), text)

    def _refuse_repeated_header(self, block: Block, names: Sequence[str]) -> None:
        if len(names) < 2:  # a lone column may well hold its own name
            return
        row = first(reduce(pc.and_, (pc.equal(block.text[name], name) for name in names)))
        if row is not None:
            raise DataError(
                f"The header is repeated at {self._grid.place(block.line(row))}, as when files are joined. "
                "Remove that row."
            )

    def _refuse_missing_or_label(self, block: Block, name: str) -> None:
        """`NA` is a label among words, but among numbers it is more likely a missing value."""
        if name in self._worded_labels or "" in self._file.na:
            return
        if first(matches(block.text[name].unique(), MISSING)) is None:
            return
        numeric = False
        for other in self._blocks([name]):
            distinct = other.text[name].unique().drop_null()
            distinct = distinct.filter(pc.invert(matches(distinct, MISSING)))
            numeric = numeric or len(distinct) > 0
            if first(pc.invert(matches(distinct, _NUMERIC_LABEL))) is not None:
                numeric = False
                break
        if not numeric:
            self._worded_labels.add(name)
            return
        row = pc.index(matches(block.text[name], MISSING), True).as_py()
        raise self._fault(
            block,
            name,
            row,
            "among labels that are otherwise numbers or true and false. If it is a missing value, pass "
            f"{option('na', block.text[name][row].as_py())}. If it is a class, pass {option('na', '')}.",
        )
