"""Turns a batch of cells into checked rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from .. import limits
from ..batch import Batch, Kind
from ..errors import DataError
from ..labels import canonical
from ..rows import Array, Floats, Rows, read_only
from . import hashing
from .binding import Binding
from .cells import Cells, Coded, text_of
from .classes import Classes, Sighting
from .hashing import Words
from .survey import Survey


class _Missing(Exception):
    """A required cell is empty. Clean batches never pay for finding out which."""


@dataclass(frozen=True)
class Part:
    """The rows of a batch that are still in play."""

    batch: Batch
    kept: Array | None = None

    def __len__(self) -> int:
        return len(self.batch if self.kept is None else self.kept)

    def row(self, index: int) -> int:
        return index if self.kept is None else int(self.kept[index])

    def place(self, index: int) -> str:
        return self.batch.place(self.row(index))

    @cached_property
    def cells(self) -> dict[str, Cells]:
        # `place` must not lead back to this object: a cycle would keep the batch in memory until a collection.
        place = self.batch.place if self.kept is None else Part(self.batch, self.kept).place
        columns = self.batch.columns.items()
        return {name: Cells(name, a if self.kept is None else a.take(self.kept), place) for name, a in columns}

    def where(self, mask: Array) -> Part:
        return Part(self.batch, np.flatnonzero(mask) if self.kept is None else self.kept[mask])

    def position_seeds(self) -> Words:
        seeds = hashing.position_seeds(self.batch.start, len(self.batch))
        return seeds if self.kept is None else seeds[self.kept]


@dataclass(frozen=True)
class Checked:
    survey: Survey
    rows: Rows | None = None
    cells: Mapping[str, Cells] = field(default_factory=dict)
    keys: Words | None = None
    """A hash of each row's id or position, when there are slices to digest."""


@dataclass(frozen=True)
class Reader:
    """It holds plain data only, so that it can travel to Spark's executors."""

    binding: Binding
    classes: Classes | None
    """None in a regression."""
    drop_missing: bool
    threshold: float | None = None
    bucketed: bool = False
    needs_probabilities: str | None = None
    """The name of a metric that does."""
    constant: Floats | None = None
    """What stands in for every output of the model: the mean target, or the class shares."""
    surveying: bool = True
    """Later scans skip what the first has already recorded."""

    @cached_property
    def wanted(self) -> dict[str, Kind]:
        return self.binding.wanted(labelled=self.classes is not None)

    @cached_property
    def _score_columns(self) -> list[str]:
        """In the order of the classes, whatever the order in which the spec or a model names them."""
        if isinstance(score := self.binding.score, Mapping) and self.classes is not None:
            return [score[label] for label in self.classes.known]
        return self.binding.score_columns

    def read(self, batch: Batch) -> Checked:
        part, survey = Part(batch), Survey()
        if self.binding.weight is not None and (weightless := part.cells[self.binding.weight].numbers() == 0).any():
            survey.weightless, part = int(weightless.sum()), part.where(~weightless)
        try:
            return self._read(part, survey)
        except _Missing:
            survey = Survey(weightless=survey.weightless)
            return self._read(self._without_missing(part, survey), survey)

    def _without_missing(self, part: Part, survey: Survey) -> Part:
        dropped = np.zeros(len(part), bool)
        for name, kind in self.binding.required(labelled=self.classes is not None).items():
            cells = part.cells[name]
            missing = np.isnan(cells.numbers()) if kind == "number" else cells.missing()
            if missing is None or not missing.any():
                continue
            if not self.drop_missing:
                raise DataError(
                    f"Column {name!r} has a missing value (empty, null or NaN) in {part.place(int(missing.argmax()))}. "
                    "Fill it in, or put `missing: drop` in the spec to leave such rows out."
                )
            survey.missing[name] = int(missing.sum())
            dropped |= missing
        survey.dropped = int(dropped.sum())
        return part.where(~dropped)

    def _read(self, part: Part, survey: Survey) -> Checked:
        if not len(part):
            return Checked(survey)
        binding, cells = self.binding, part.cells
        survey.rows = len(part)
        weight = None if binding.weight is None else self._weight(cells[binding.weight])
        amounts = {name: _float64(cells[column]) for name, column in binding.amounts}
        cluster = None if binding.cluster is None else hashing.mix(_seeds(cells[binding.cluster]))
        target, target_words = self._outcome(part, binding.target, survey)
        outputs = self._outputs(part, survey)
        keys = bucket = None
        if self.surveying or self.bucketed:
            seeds = part.position_seeds() if binding.id is None else _seeds(cells[binding.id])
            if binding.slicers or self.bucketed or binding.id is not None:
                keys = hashing.mix(seeds.copy())
            if keys is not None and self.bucketed:
                bucket = hashing.buckets_of(keys if cluster is None else cluster)
            if self.surveying:
                self._digest(survey, seeds, keys, target_words(), weight, cluster, amounts)
        buckets = hashing.BUCKETS if self.bucketed else 1
        rows = Rows(target, weight=weight, amounts=amounts, bucket=bucket, buckets=buckets, **outputs)
        rows = replace(rows.at_threshold(self.threshold), identify=partial(self._identify, part))
        return Checked(survey, rows, cells, keys if self.surveying else None)

    def _digest(
        self,
        survey: Survey,
        seeds: Words,
        keys: Words | None,
        targets: Words,
        weight: Floats | None,
        cluster: Words | None,
        amounts: Mapping[str, Floats],
    ) -> None:
        digests = survey.digests
        digests["target"] = hashing.digest(seeds, targets)
        if self.binding.id is not None and keys is not None:
            digests["id"] = int(keys.sum())
        if weight is not None:
            unusual = slice(None) if (weight != 1).all() else weight != 1  # weights of 1 are as no weights
            digests["weight"] = hashing.digest(seeds[unusual], hashing.number_words(weight[unusual]))
        if cluster is not None:
            digests["cluster"] = hashing.digest(seeds, cluster)
        for name, values in amounts.items():
            digests[f"column {name}"] = hashing.digest(seeds, hashing.number_words(values))

    def _identify(self, part: Part, indexes: Array) -> list[str]:
        if self.binding.id is None:
            return [part.place(index) for index in indexes.tolist()]
        return [text_of(value) or "" for value in part.cells[self.binding.id].array.take(indexes).to_pylist()]

    @staticmethod
    def _weight(cells: Cells) -> Floats:
        weight = _float64(cells)
        if weight.min() < 0:
            raise cells.fault(int(np.argmax(weight < 0)), "but a weight cannot be negative.")
        if weight.max() > 1e100:
            raise cells.fault(int(np.argmax(weight)), "which is too large for a weight.")
        return weight

    def _outcome(self, part: Part, column: str, survey: Survey) -> tuple[Array, Callable[[], Words]]:
        """Targets or predictions, and a way to get a word for each."""
        cells, classes = part.cells[column], self.classes
        if classes is None:
            numbers = _float64(cells)
            return numbers, lambda: hashing.number_words(numbers)
        if (coded := cells.coded(2 * limits.CLASSES)) is None:  # several spellings may be one label
            raise classes.not_labels(column)
        labels = self._labels(part, column, coded, survey)
        if classes.task == "binary":
            values = np.zeros(len(part), bool)
            for code in (code for code, label in labels.items() if label == classes.positive):
                values |= coded.codes == code
        else:
            index = {label: index for index, label in enumerate(classes.known)}
            values = _looked_up(coded, {code: index.get(label, 0) for code, label in labels.items()}, np.int32)
        words = {code: hashing.label_word(label) for code, label in labels.items()}
        return read_only(values), lambda: _looked_up(coded, words, np.uint64)

    def _labels(self, part: Part, column: str, coded: Coded, survey: Survey) -> dict[int, str]:
        assert self.classes is not None
        labels = {}
        for code, index in coded.first.items():
            if (text := text_of(coded.values[code])) is None:
                raise _Missing
            labels[code], row = canonical(text), part.row(index)
            order = (column != self.binding.target, part.batch.start + row)
            survey.sight(labels[code], Sighting(text, column, order, partial(part.batch.place, row)))
        return labels

    def _outputs(self, part: Part, survey: Survey) -> dict[str, Any]:
        binding, outputs = self.binding, {}
        if binding.prediction is not None:
            outputs["prediction"] = self._outcome(part, binding.prediction, survey)[0]
        columns = [self._score(part.cells[name], survey) for name in self._score_columns]
        if self.classes is not None and self.surveying:
            self.classes.check_so_far(survey.labels)
        if self.constant is not None:
            survey.lowest_score, survey.highest_score = 0, 1
            columns, outputs = [np.full(len(part), value) for value in self.constant], {}
            if self.classes is None:
                return {"prediction": read_only(columns[0])}
        if len(columns) == 1:
            outputs["given_score"] = read_only(columns[0])
        elif columns:
            outputs["given_score"] = scores = read_only(np.stack(columns).T)
            if "prediction" not in outputs:
                outputs["prediction"] = read_only(scores.argmax(axis=1).astype(np.int32))
            if self.needs_probabilities and self.surveying:
                survey.unnormalized = int(np.count_nonzero(np.abs(scores.sum(axis=1) - 1) > 0.005 * len(columns)))
        return outputs

    def _score(self, cells: Cells, survey: Survey) -> Array:
        score = cells.numbers()
        low, high = float(score.min()), float(score.max())
        if not np.isfinite([low, high]).all():
            _require_finite(cells, score)
        if self.needs_probabilities and (low < 0 or high > 1):
            raise cells.fault(
                int(np.argmax((score < 0) | (score > 1))),
                f"but the metric {self.needs_probabilities!r} needs probabilities, from 0 to 1.",
            )
        survey.lowest_score, survey.highest_score = (
            min(survey.lowest_score, low),
            max(survey.highest_score, high),
        )
        return score


def _require_finite(cells: Cells, numbers: Array) -> None:
    if np.isnan(numbers).any():
        raise _Missing
    if (infinite := np.isinf(numbers)).any():
        raise cells.fault(int(infinite.argmax()), "which is infinite.")


def _float64(cells: Cells) -> Floats:
    numbers = np.asarray(cells.numbers(), np.float64)
    if not np.isfinite(numbers.sum()):
        _require_finite(cells, numbers)
    return read_only(numbers)


def _seeds(cells: Cells) -> Words:
    if (cells.array.null_count or not pa.types.is_integer(cells.array.type)) and cells.missing() is not None:
        raise _Missing
    return cells.seeds()


def _looked_up(coded: Coded, by_code: Mapping[int, int], dtype: type[np.integer[Any]]) -> Array:
    table = np.zeros(len(coded.values), dtype)
    table[list(by_code)] = np.array(list(by_code.values()), dtype)
    return table.take(coded.codes)
