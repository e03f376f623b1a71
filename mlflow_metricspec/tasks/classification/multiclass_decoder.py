"""Reads a multiclass task's rows: each label as the index of its class, and a score for each class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Self

import numpy as np

from ...core import limits
from ...core.errors import DataError, quote_values, suggest_name
from ...core.labels import natural_sort_key
from ...core.metric import Metric, MetricEntries, MetricEntry
from ...core.notices import Notice
from ...core.rows import Array, Rows, as_read_only
from ...core.statistic import ClassContrast
from ...statistics.counts import Support
from ...table.cells import BatchCells, Factorization
from ..decoder import Prescan, ScanConclusion
from ..expansion import Expansion
from . import notices
from .averaging import ClassAverage
from .decoder import LabelDecoder, LabelProfile
from .label_average import ClassMean, OverClasses

_HALF_PRECISION = 0.01  # probabilities in bfloat16 may miss a sum of 1 by this much


@dataclass(frozen=True, kw_only=True)
class MulticlassDecoder(LabelDecoder):
    score_syntax = "{CLASS: COLUMN, ...}"

    @property
    def contrast(self) -> ClassContrast:
        return ClassContrast(len(self.classes.listed))

    @property
    def has_scores(self) -> bool:
        """Beside labels alone, the constant model needs no scores, which would take a number for each row and class."""
        return bool(self.scores)

    @property
    def has_high_batch_cost(self) -> bool:
        """Each label is looked up once in a batch. Until they are known, there may be many."""
        return not self.scores and not 0 < len(self.classes.listed) <= limits.SCORED_CLASSES

    def prepare(self, prescan: Prescan) -> Self:
        """Counts are laid out by class, so the classes must be known before them."""
        if self.classes.listed and not self.classes.may_be_codes:
            return self
        profile = prescan(self)[0]
        classes = self.classes.having_seen(profile.labels)
        if profile.list_width:
            classes = classes.for_lists(self.scores[0], profile.list_width)
        if not classes.spellings:
            found = [classes.seen[label].spelling for label in sorted(classes.seen, key=natural_sort_key)]
            classes = replace(classes, spellings=found, origin="data")
        return replace(self, classes=replace(classes, seen={}))

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """Its scores are the shares of the classes."""
        support = prescan(self, Support())[1][0]
        return replace(self, constant=support / support.sum())

    def list_class_contrasts(self) -> list[ClassContrast]:
        return [replace(self.contrast, positive=index) for index in range(self.contrast.class_count)]

    def resolve_metric(self, entry: MetricEntry) -> Metric:
        return ClassMean.fitting(entry) or entry.metric

    def expand(self, key: str, entry: MetricEntry) -> Expansion:
        labels = list(self.classes.listed)
        if entry.class_ is not None:
            if (label := self.classes.key(entry.class_)) not in labels:
                raise DataError(
                    f"The metric {key!r} asks for the class {entry.class_!r}, but the classes are {quote_values(labels)}."
                    f"{suggest_name(label, labels)} If the data may lack it, list it under `classes`."
                )
            return Expansion([ClassContrast(len(labels), labels.index(label))])
        if entry.average in (None, "micro"):
            return Expansion([self.contrast])
        if mean := ClassMean.fitting(entry):
            return OverClasses([self.contrast], mean=mean)
        if entry.metric.is_pairwise() and len(labels) > limits.PAIRED_CLASSES:
            raise DataError(
                f"The metric {key!r} sets each class against each other (ovo), which is done for up to "
                f"{limits.PAIRED_CLASSES:,} classes, and there are {len(labels):,}. Use `multi_class: ovr`."
            )
        return ClassAverage.of(entry.metric, len(labels), weighted=entry.average == "weighted")

    def get_implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        order = {"classes": list(self.classes.listed)} if entry.metric.needs_class_order() else {}
        return order | ({} if entry.class_ is None else {"class": self.classes.key(entry.class_)})

    def conclude(self, profile: LabelProfile, entries: MetricEntries) -> ScanConclusion:
        classes = self.classes.settled(profile.labels)
        self.classes.check_common(profile.labels)
        is_listed = self.classes.origin == "spec" and self.classes.vouched
        doubts = [*self._check_logits(profile, entries), *self._check_lists(profile, classes, is_listed)]
        if len(classes) > limits.SCORED_CLASSES and not self.classes.vouched:
            doubts += self._doubts_of_many(profile)
        ordered = [key for key, entry in entries.items() if entry.metric.needs_class_order()]
        if ordered and not is_listed and len(classes) > 2 and any(natural_sort_key(name)[0] for name in classes):
            raise notices.CLASS_ORDER_NEEDED.error(
                f"{quote_values(ordered)} weighs each mistake by the order of the classes, and the words "
                f"{quote_values(classes)} do not tell theirs. List them in their order under `classes`."
            )
        every = range(len(classes))
        return ScanConclusion(classes, every, None, profile.has_probabilities, doubts, every if is_listed else ())

    def _check_lists(self, profile: LabelProfile, classes: Sequence[str], is_listed: bool) -> Iterator[Notice]:
        """Refuse lists of scores that the predicted labels contradict, unless `classes` gives their best order."""
        pairs = profile.label_and_highest
        others = sum(rows for (label, highest), rows in pairs.items() if label != highest)
        if others <= pairs.total() / 10:
            return
        # With the commonest pair last, each label keeps the place that is most often its highest.
        usual = dict(pair for pair, _ in reversed(pairs.most_common()))
        fits = sum(pairs[pair] for pair in usual.items()) >= 0.9 * pairs.total()
        finding = f"In {others:,} rows the predicted label does not have the highest score in {self.scores[0]!r}."
        if not is_listed or (fits and len(set(usual.values())) == len(usual)):
            raise notices.SCORES_IN_OTHER_ORDER.error(
                f"{finding} Its lists were read in the order {quote_values(classes)}. State their order in `classes`."
            )
        yield notices.LABELS_NOT_HIGHEST.notice(f"{finding} The labels and the scores are used as they are.")

    def _doubts_of_many(self, profile: LabelProfile) -> Iterator[Notice]:
        actual, predicted = map(len, profile.labels.sides)
        if actual > profile.rows / 2:
            yield notices.MANY_CLASSES.notice(
                f"There are {actual:,} classes in {profile.rows:,} rows. If column {self.target!r} holds a "
                "quantity, use `task: regression`."
            )
        if predicted > 2 * actual:
            yield notices.MANY_PREDICTED_LABELS.notice(
                f"Column {self.prediction!r} holds {predicted:,} different labels, and the targets only {actual:,}. "
                "Does it hold ids or scores? If these are all classes, list them under `classes`."
            )

    def _encoded(self, coded: Factorization, keys: Sequence[str]) -> Array:
        """A label that is no class is refused when the batch is checked."""
        return coded.map_codes_in_order(list(map(self.classes.indexes.get, keys, repeat(0))), np.int32)

    def _with_constant(self, target: Array, constant: Array, part: BatchCells) -> Rows:
        if self.has_scores:
            return super()._with_constant(target, constant, part)
        return Rows(target, as_read_only(np.full(len(target), constant.argmax(), np.int32)))

    def _with_scores(self, rows: Rows, scores: Array, part: BatchCells, profile: LabelProfile | None) -> Rows:
        if scores.ndim == 1:
            raise part.cells[self.scores[0]].make_error(
                0,
                "but a multiclass task needs a score for each class: a list in each cell, or a mapping from each "
                "class to its column, such as `score: {cat: p_cat, dog: p_dog}`.",
            )
        if profile is not None and self.needs_probabilities and (row := find_unnormalized_row(scores)) is not None:
            raise notices.UNNORMALIZED_SCORES.error(
                f"The class scores in {part.locate(row)} sum to {scores[row].sum():.4g}, and the metric "
                f"{self.needs_probabilities!r} needs probabilities that sum to 1. If they are logits, state "
                "`score_kind: logit`. If each is its class's against the rest, divide them by their sum."
            )
        if profile is not None and profile.list_width and self.prediction is not None:
            profile.label_and_highest = _count_pairs(rows.prediction, scores)
        labels = rows.prediction if len(rows.prediction) else as_read_only(scores.argmax(axis=1).astype(np.int32))
        return Rows(rows.target, labels, as_read_only(scores))


def find_unnormalized_row(scores: Array) -> int | None:
    """Return the first row whose sum is further from 1 than the rounding of its scores explains."""
    misses = np.abs(scores.sum(axis=1, dtype=np.float64) - 1)
    rows = np.flatnonzero(misses > _HALF_PRECISION)
    allowed = np.zeros(len(rows))
    for decimals in (4, 3, 2):
        is_rounded = (np.abs(scores[rows] - scores[rows].round(decimals)) < 1e-7).all(axis=1)
        allowed[is_rounded] = scores.shape[1] * 0.5 * 10.0**-decimals + 1e-6
    return next(iter(rows[misses[rows] > allowed].tolist()), None)


def _count_pairs(labels: Array, scores: Array) -> Counter[tuple[int, int]]:
    """Count the rows for each predicted class and place of the highest score. A tie goes to the predicted class."""
    is_highest = scores[np.arange(len(labels)), labels] == scores.max(axis=1)
    classes = scores.shape[1]
    counts = np.bincount(labels * classes + np.where(is_highest, labels, scores.argmax(axis=1)))
    return Counter({divmod(cell, classes): int(counts[cell]) for cell in np.flatnonzero(counts).tolist()})
