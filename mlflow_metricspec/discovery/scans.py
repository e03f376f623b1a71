"""Reads the table for the search for weak slices, and keeps a sample of the half that is searched.

A *scan* is one pass over the rows, in batches. The search's scans read the candidate (the evaluated model) and its
baseline from the same batches, so that their rows line up.

Each row lies in one of 1,024 *buckets*, by a hash of its cluster, id or position. The even buckets are searched, and
the odd ones are *held out* to confirm what the search proposes. So the rows of a cluster all lie in one half.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import limits
from ..core.rows import Array, Rows
from ..core.statistic import Summary
from ..engine.executors import Executor, make_executor
from ..engine.plan import Plan, build_chart_setting
from ..engine.preparation import build_reader
from ..engine.reader import CheckedBatch
from ..engine.scan import ALL_ROWS, AggregationJob, GroupState, Scan, ScanState
from ..losses.joint import BASELINE, CANDIDATE, EvaluatedModel, ModelReader, join_tables
from ..spec.model import Spec, reduce_to_metrics
from ..table.arrow import is_text_type
from ..table.batch import Batch, concat_columns
from ..table.cells import Cells
from ..table.hashing import DIGEST_MODULUS, Hashes, mix_in_place
from .features import MAX_CATEGORY_LENGTH

_MAX_SAMPLE_CELLS = 20_000_000  # rows times columns
_MAX_HALVINGS = 48  # rows with equal hashes never part, so the halving must stop somewhere


@dataclass(frozen=True)
class SearchedModel:
    """How the search reads one model's rows, and measures them by the one metric that it searches by."""

    model_reader: ModelReader
    plan: Plan
    """What to gather from the rows for that metric."""
    classes: Sequence[str]

    @classmethod
    def from_evaluated(cls, evaluated: EvaluatedModel, spec: Spec, metric_key: str) -> Self:
        """Prepare to read the model's rows, and to measure the spec's metric `metric_key` on them."""
        # The reader is made for all the metrics of the evaluation, so that it drops the same rows for missing values.
        evaluated_metrics = {key: spec.metrics[key] for key in evaluated.result.metric_info}
        reader_spec = spec.model_copy(update={"metrics": evaluated_metrics})
        executor = make_executor(evaluated.table, evaluated.task.auxiliary)
        reader = build_reader(reader_spec, evaluated.task, executor).with_inspected_columns(
            ()
        )  # without the spec's slices
        metric_spec = reduce_to_metrics(spec, [metric_key]).model_copy(update={"intervals": spec.intervals})
        plan = Plan.from_spec(metric_spec, build_chart_setting(metric_spec, evaluated.task, reader), reader.decoder)
        return cls(ModelReader(reader), plan, evaluated.result.data.classes)

    @property
    def jobs(self) -> list[AggregationJob]:
        """The jobs that reduce rows to summaries. The first gives the sample size, and the others the metric's sums."""
        return self.plan.jobs[: self.plan.metric_job_count]


def join_models(
    spec: Spec, metric_key: str, candidate: EvaluatedModel, baseline: EvaluatedModel | None
) -> tuple[Executor, list[SearchedModel]]:
    """Return an executor that scans one table with both models' outputs, and how to read each model from that table."""
    evaluated_models = [candidate] if baseline is None else [candidate, baseline]
    models = [SearchedModel.from_evaluated(evaluated, spec, metric_key) for evaluated in evaluated_models]
    table, model_readers = join_tables(evaluated_models, [model.model_reader.reader for model in models])
    models = [replace(model, model_reader=reader) for model, reader in zip(models, model_readers, strict=True)]
    return make_executor(table, candidate.task.auxiliary), models


@dataclass(frozen=True)
class JointScan(Scan):
    """The base class of the search's two scans, which read both models at once. Its `reader` is the candidate's."""

    baseline: ModelReader | None = None

    @classmethod
    def from_models(cls, models: Sequence[SearchedModel], extra_columns: Sequence[str], **fields: Any) -> Self:
        """Return a scan that reads these models' columns and the `extra_columns`. `fields` are those of a subclass."""
        baseline = models[BASELINE].model_reader if len(models) > 1 else None
        columns = baseline.list_scanned_columns() if baseline else []
        columns += [(name, "either") for name in extra_columns]  # numbers or text
        # Only a reader that profiles the table gives a hash of each row, which the sample needs.
        reader = replace(models[CANDIDATE].model_reader.reader.with_inspected_columns(columns), profiling=True)
        return cls(reader, {}, baseline=baseline, **fields)

    def read_models(self, batch: Batch) -> tuple[CheckedBatch, list[Rows]]:
        """Return the batch as the candidate's reader checked it, and each model's rows; [] if all rows were dropped."""
        with np.errstate(all="ignore"):
            checked = self.reader.read(batch)
            rows_by_model = [checked.rows]
            if self.baseline is not None:
                rows_by_model.append(self.baseline.read(batch).rows)
        # `identify` refers to the batch, which a sample of its rows must not keep alive.
        return checked, [replace(rows, identify=None) for rows in rows_by_model if rows is not None]


def is_held_out(rows: Rows) -> Array:
    """Return a mask of the rows that lie in the half that is not searched."""
    assert rows.bucket is not None
    return np.asarray(rows.bucket % 2 == 1)


class SamplePiece(NamedTuple):
    """The sampled rows of one batch."""

    hashes: Hashes
    """A hash of each row's id or position."""
    rows_by_model: list[Rows]
    columns: pa.Table
    """The rows' values in the columns that are searched."""

    def take(self, indexes: Array) -> "SamplePiece":
        """Return a piece with only these rows."""
        rows_by_model = [rows.take(indexes) for rows in self.rows_by_model]
        return SamplePiece(self.hashes[indexes], rows_by_model, self.columns.take(indexes))


@dataclass
class SearchSample(Summary):
    """The rows that are searched: one half of the table or, past `max_rows`, a random part of that half.

    It holds the rows whose hash is below a bound, and halves that bound until they are few enough. So the sample does
    not depend on the order of the rows, or on their batches.
    """

    pieces: list[SamplePiece]
    max_rows: int
    halvings: int = 0
    """How often the bound has been halved."""

    def __len__(self) -> int:
        return sum(len(piece.hashes) for piece in self.pieces)

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.halvings = max(self.halvings, other.halvings)
        self.shrink()

    def shrink(self) -> None:
        """Halve the bound until at most `max_rows` rows lie below it, and drop the others."""
        masks = self._mask_rows_below_bound()
        while sum(map(np.count_nonzero, masks)) > self.max_rows and self.halvings < _MAX_HALVINGS:
            self.halvings += 1
            masks = self._mask_rows_below_bound()
        self.pieces = [
            piece if mask.all() else piece.take(np.flatnonzero(mask))
            for piece, mask in zip(self.pieces, masks, strict=True)
            if mask.any()
        ]

    def list_rows(self, model_index: int) -> list[Rows]:
        """Return one model's rows in each piece. `model_index` is `CANDIDATE` or `BASELINE`."""
        return [piece.rows_by_model[model_index] for piece in self.pieces]

    def concat_column(self, name: str) -> Cells:
        """Return a searched column's values in all the sampled rows."""
        return Cells(name, concat_columns(name, [piece.columns[name] for piece in self.pieces]), locate=str)

    def _mask_rows_below_bound(self) -> list[Array]:
        bound = np.uint64((DIGEST_MODULUS - 1) >> self.halvings)
        return [piece.hashes <= bound for piece in self.pieces]


@dataclass(frozen=True)
class SampleScan(JointScan):
    """The search's first scan. It gathers one summary for all rows, which is the `SearchSample`."""

    searched_columns: Sequence[str] = ()

    def summarize(self, batch: Batch) -> ScanState:
        checked, rows_by_model = self.read_models(batch)
        if not rows_by_model:
            return ScanState(checked.profile)
        assert checked.row_hashes is not None
        columns = {name: _truncate_texts(checked.cells[name].to_plain_array()) for name in self.searched_columns}
        hashes = mix_in_place(checked.row_hashes.copy())  # hashed once more, to be independent of the rows' buckets
        whole_batch = SamplePiece(hashes, rows_by_model, pa.table(columns))
        searched_half = whole_batch.take(np.flatnonzero(~is_held_out(rows_by_model[CANDIDATE])))

        scores_per_row = sum(rows.given_score.size // len(rows) for rows in rows_by_model)
        cells_per_row = len(self.searched_columns) + scores_per_row
        sample = SearchSample([searched_half], max_rows=min(limits.SEARCHED_ROWS, _MAX_SAMPLE_CELLS // cells_per_row))
        sample.shrink()
        return ScanState(checked.profile, {ALL_ROWS: GroupState((), len(rows_by_model[CANDIDATE]), 0, [sample])})


def _truncate_texts(array: pa.Array) -> pa.Array:
    """Cut long texts short to save memory, but keep enough to show that they are too long for categories."""
    if not is_text_type(array.type):
        return array
    max_length = pc.max(pc.binary_length(array)).as_py() or 0
    if max_length <= MAX_CATEGORY_LENGTH:
        return array
    return pc.utf8_slice_codeunits(array, 0, MAX_CATEGORY_LENGTH + 1)
