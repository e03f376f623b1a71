"""Turns a batch of cells into checked rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from ..core.errors import DataError
from ..core.rows import Array, Floats, Rows, as_read_only
from ..table import hashing
from ..table.batch import Batch, ColumnUsage
from ..table.cells import BatchCells, Cells, MissingCellError
from ..table.hashing import Hashes
from ..table.lists import read_lists
from ..table.scores import read_scores
from ..tasks.decoder import DecodedBatch, Decoder, read_key_texts
from .binding import Amount, Binding
from .notices import REPEATED_IDS
from .profile import FOLD_BITS, IdSample, Profile
from .row_group_columns import with_row_group_columns

_OR_A_VALUE = " If it is a failure, let `mean` and `quantile` count it as one with `missing_as`."


@dataclass(frozen=True)
class Checked:
    profile: Profile
    rows: Rows | None = None
    cells: Mapping[str, Cells] = field(default_factory=dict)
    keys: Hashes | None = None
    """A hash of each row's id or position, when there are slices to digest."""


@dataclass(frozen=True)
class Reader:
    """It holds plain data only, so that it can travel to Spark's executors."""

    binding: Binding
    decoder: Decoder
    drop_missing: bool
    bucketed: bool = False
    by_date: bool = False
    """Whether a forecast's rows are also bucketed by their dates."""
    profiling: bool = True
    """Only the main scan takes the data's fingerprint."""
    keyed: bool = False
    """Whether the rows of the main scan carry their `keys`."""
    repeated_key: int | None = None
    """The hash of an id that is in two rows (of one repeat). The scan then serves to name such a row."""

    @cached_property
    def wanted(self) -> dict[str, ColumnUsage]:
        return self.binding.wanted(self.decoder)

    @property
    def resampled(self) -> bool:
        """A cross-validation's buckets serve only to find long tails."""
        return self.bucketed and self.binding.fold is None

    def unsliced(self) -> Reader:
        return replace(self, binding=replace(self.binding, slicers=()))

    def looking_at(self, columns: Sequence[tuple[str, ColumnUsage]]) -> Reader:
        """Without slices or the fingerprint, and with these columns among its cells."""
        return replace(self, binding=replace(self.binding, slicers=(), further=columns), profiling=False)

    def read(self, batch: Batch) -> Checked:
        row_grouping = self.decoder.row_grouping
        if row_grouping and (second := batch.auxiliary) is not None:
            place = partial(_place_in, row_grouping.auxiliary_name, second.locate)
            batch = replace(batch, auxiliary=replace(second, locate=place))
        gaps = self._output_gaps(batch)
        gathered = self.decoder.gather(self._with_gaps(batch, gaps))
        part, profile = BatchCells(gathered.batch), Profile(notes=dict(gathered.counted_cases))
        if row_grouping and row_grouping.becomes_one_row:
            batch, profile.varying = with_row_group_columns(gathered, batch, self.binding, row_grouping)
            part = BatchCells(batch)
        if not len(part):
            return Checked(profile)
        if self.binding.weight is not None and (weightless := part.cells[self.binding.weight].to_numbers() == 0).any():
            profile.weightless, part = int(weightless.sum()), part.filter(~weightless)
        try:
            return self._read(part, profile)
        except MissingCellError:
            profile = Profile(weightless=profile.weightless, notes=profile.notes, varying=profile.varying)
            part = self._without_missing(part, profile)
            if gaps:  # so that both sides name the columns that have the gaps, and in the same words
                for name in self.binding.output_usages(self.decoder):
                    del profile.missing[name]
                profile.missing.update({name: int(gaps[name].sum()) for name in sorted(gaps)})
            return self._read(part, profile)

    def _output_gaps(self, batch: Batch) -> dict[str, Array]:
        """Return the rows that each output of the model or of its peer lacks. Empty if it has no peer."""
        if not self.binding.peer_outputs or not len(batch):
            return {}
        cells = BatchCells(batch).cells
        usages = {**self.binding.output_usages(self.decoder), **self.binding.peer_outputs}
        gaps = {name: _missing(cells[name], usage) for name, usage in usages.items()}
        return {name: rows for name, rows in gaps.items() if rows is not None and rows.any()}

    def _with_gaps(self, batch: Batch, gaps: Mapping[str, Array]) -> Batch:
        """Blank one of the model's outputs in all of these rows, so that it loses the same ones as its peer."""
        if not gaps:
            return batch
        name = next(iter(self.binding.output_usages(self.decoder)))
        rows = pa.array(np.arange(len(batch)), mask=np.any([*gaps.values()], axis=0))
        return replace(batch, columns={**batch.columns, name: batch.columns[name].take(rows)})

    def _without_missing(self, part: BatchCells, profile: Profile) -> BatchCells:
        dropped, for_the_data = np.zeros((2, len(part)), bool)
        outputs = self.binding.output_usages(self.decoder)
        for name, kind in self.binding.required(self.decoder).items():
            cells = part.cells[name]
            missing = _missing(cells, kind)
            if missing is None or not missing.any():
                continue
            if not self.drop_missing:
                place = cells.locate(int(missing.argmax()))
                is_amount = any(one.column == name and not one.of_data for one in self.binding.amounts)
                raise DataError(
                    f"Column {name!r} has a missing value (empty, null or NaN) in {place}. "
                    f"Fill it in, or put `missing: drop` in the spec to leave such rows out.{_OR_A_VALUE * is_amount}"
                )
            profile.missing[name] = int(missing.sum())
            dropped |= missing
            if name not in outputs:
                for_the_data |= missing
        profile.dropped, profile.without_output = int(dropped.sum()), int((dropped & ~for_the_data).sum())
        return part.filter(~dropped)

    def _read(self, part: BatchCells, profile: Profile) -> Checked:
        if not len(part):
            return Checked(profile)
        binding, cells = self.binding, part.cells
        weight = None if binding.weight is None else self._weight(cells[binding.weight])
        amounts = {amount.name: _amounts(cells[amount.column], amount) for amount in binding.amounts}
        cluster = None if binding.cluster is None else hashing.mix_in_place(cells[binding.cluster].hash_ids())
        decoded = self.decoder.decode(part, self.profiling)
        rows, profile.of_task = decoded.rows, decoded.profile
        profile.rows = len(part)
        keys = bucket = None
        if self.profiling or self.bucketed:
            seeds = part.hash_positions() if binding.id is None else cells[binding.id].hash_ids()
            if binding.slicers or self.bucketed or self.keyed or binding.id is not None:
                keys = hashing.mix_in_place(seeds.copy())
            if keys is not None and self.bucketed:
                bucket = hashing.assign_buckets(keys if cluster is None else cluster)
        elif binding.id is not None and cells[binding.id].find_missing() is not None:
            raise MissingCellError
        buckets = hashing.BUCKET_COUNT if self.bucketed else 1
        identify = rows.identify or partial(self._identify, part)
        rows = replace(rows, weight=weight, amounts=amounts, bucket=bucket, bucket_count=buckets, identify=identify)
        rows = rows if self.by_date or rows.dates is None else replace(rows, dates=None)
        if self.profiling:
            if binding.fold is not None:
                self._profile_folds(part, profile, seeds, cluster)
            elif keys is not None and binding.id is not None and not binding.ids_may_repeat:
                profile.ids = IdSample([keys])
                self._refuse_repeated_id(
                    cells[binding.id],
                    keys,
                    "and so does another row. If a join made duplicates, remove them, since each would count. If such "
                    "rows belong together, name that column as `intervals.cluster`.",
                )
            profile.digests.update(dict(self._digests(rows, seeds, keys, decoded, cluster)))
            rows = replace(rows, id_hashes=keys) if self.keyed else rows
        return Checked(
            profile, rows.predict_at_threshold(self.decoder.threshold), cells, keys if self.profiling else None
        )

    def _profile_folds(self, part: BatchCells, profile: Profile, seeds: Hashes, cluster: Hashes | None) -> None:
        binding = self.binding
        fold, repeat = (
            hashing.mix_in_place(part.cells[name].hash_ids() + np.uint64(salt)) if name else np.uint64(0)
            for salt, name in enumerate((binding.fold, binding.repeat), 1)
        )
        profile.digests["fold"] = hashing.digest_column(seeds, np.asarray(fold + repeat))
        if cluster is not None:
            within_repeat = hashing.mix_in_place(cluster + repeat) >> FOLD_BITS << FOLD_BITS
            profile.clusters = IdSample([np.unique(within_repeat | fold >> (np.uint64(64) - FOLD_BITS))])
        if binding.id is None or binding.id == binding.cluster:
            return
        profile.ids = IdSample([keys := hashing.mix_in_place(seeds + repeat)])
        self._refuse_repeated_id(
            part.cells[binding.id],
            keys,
            f"and so does another row{' of the same repeat' * bool(binding.repeat)}. A cross-validation holds "
            "each row out once in each repeat. Remove the duplicates"
            + ("." if binding.repeat else ", or name the column of the repeats as `columns.repeat`."),
        )

    def _refuse_repeated_id(self, ids: Cells, keys: Hashes, why: str) -> None:
        if self.repeated_key is not None and (twice := keys == np.uint64(self.repeated_key)).any():
            raise REPEATED_IDS.error(str(ids.make_error(twice.argmax(), why)))

    def _digests(
        self, rows: Rows, seeds: Hashes, keys: Hashes | None, decoded: DecodedBatch, cluster: Hashes | None
    ) -> Iterator[tuple[str, int]]:
        """One for each column on the data's side."""
        if decoded.target_fingerprint_values:
            yield "target", hashing.digest_column(seeds, decoded.target_fingerprint_values())
        for table, words in decoded.auxiliary_fingerprint_values.items():
            yield f"table {table}", hashing.digest_column(seeds, words())
        if self.binding.id is not None and keys is not None:
            yield "id", int(keys.sum())
        if (weight := rows.weight) is not None:
            unusual = slice(None) if (weight != 1).all() else weight != 1  # weights of 1 are as no weights
            yield "weight", hashing.digest_column(seeds[unusual], weight[unusual])
        if cluster is not None:
            yield "cluster", hashing.digest_column(seeds, cluster)
        for name in (amount.name for amount in self.binding.amounts if amount.of_data):
            yield f"column {name}", hashing.digest_column(seeds, rows.amounts[name])

    def _identify(self, part: BatchCells, indexes: Array) -> list[str]:
        if self.binding.id is None:
            return [part.locate(index) for index in indexes.tolist()]
        return read_key_texts(part.cells[self.binding.id], indexes)

    @staticmethod
    def _weight(cells: Cells) -> Floats:
        weight = cells.to_finite_numbers()
        if weight.min() < 0:
            raise cells.make_error(int(np.argmax(weight < 0)), "but a weight cannot be negative.")
        if weight.max() > 1e100:
            raise cells.make_error(int(np.argmax(weight)), "which is too large for a weight.")
        return weight


def _place_in(table: str, place: Callable[[int], str], row: int) -> str:
    return f"{place(row)} (the {table})"


def _amounts(cells: Cells, amount: Amount) -> Floats:
    cells = cells if amount.of_data else cells.convert_rating_words()
    if not amount.allows_missing:
        return cells.to_finite_numbers()
    numbers = np.asarray(cells.to_numbers(), np.float64)
    cells.require_finite(np.where(np.isnan(numbers), 0, numbers))
    return as_read_only(numbers)


def _missing(cells: Cells, usage: ColumnUsage) -> Array | None:
    if usage in ("label", "key"):
        return cells.find_missing()
    if usage == "list":
        return read_lists(cells).is_missing
    cells = cells.convert_rating_words() if usage == "rating" else cells
    numbers = read_scores(cells) if usage == "score" else cells.to_numbers()
    return np.isnan(numbers if numbers.ndim == 1 else numbers.max(axis=1))
