"""Which column plays which part, judged by names first and by values second."""

from ...core import limits
from ...core.errors import DataError
from ...plugins import registry
from ...table.columns import find_column, require_column
from ...tasks.sample import SampleColumn, TableSample
from ...tasks.starter import (
    ID_WORDS,
    OUTPUT_WORDS,
    PREDICTION_WORDS,
    SCORE_WORDS,
    NameBasedStarter,
    SingleTargetStarter,
    StarterSpec,
    count_classes,
    find_first,
    find_named_with,
    is_predicted_by,
    pick_only_candidate,
    prefer_plain_names,
    strip_role_words,
)
from .target import TARGET_WORDS, guess_target

_MOST_SLICE_VALUES = 12
_NUMBERING_WORDS = {"cv", "k", "id", "idx", "index", "no", "nr", "num", "number", "outer", "test", "val", "validation"}


def guess(
    sample: TableSample, task: str | None, target: str | None, prediction: str | None, score: str | None
) -> StarterSpec:
    if task and issubclass(kind := registry.get_tasks()[task].starter, NameBasedStarter):
        return _by_names(sample, task, kind, {"target": target, "prediction": prediction, "score": score})

    def stated(name: str | None, role: str) -> SampleColumn | None:
        every = sample.columns | {one.name: one for one in sample.list_columns if role == "score"}
        return every[require_column(name, list(every), f"--{role}")] if name else None

    chosen, predicted, scored = (stated(target, "target"), stated(prediction, "prediction"), stated(score, "score"))
    free = [column for column in sample.columns.values() if column not in (chosen, predicted, scored)]
    why = {}
    if chosen is None:
        chosen, why["target"] = guess_target(free, [one for one in (predicted, scored) if one])
        free.remove(chosen)
    if not predicted and not scored:
        predicted, why["prediction"] = _prediction(chosen, free)
    elif not predicted:  # the labels tell what the score is
        labels = [one for one in _named_as_predictions(chosen, free) if one.has_only_labels_of(chosen)]
        predicted, why["prediction"] = labels[0] if len(labels) == 1 else None, "by its name"
    starters = {
        name: one.starter for name, one in registry.get_tasks().items() if issubclass(one.starter, SingleTargetStarter)
    }
    if task is None:
        reasons = {name: starter.explain_match(chosen, predicted) for name, starter in starters.items()}
        task, why["task"] = next((name, reason) for name, reason in reasons.items() if reason)
    guesses = starters[task](task, chosen, predicted, scored, guess_reasons=why)
    free = [column for column in free if column is not predicted]
    guesses.complete(free)
    _others(guesses, [column for column in free if column not in guesses.scores], sample.rows)
    return guesses


def _by_names(
    sample: TableSample, task: str, kind: type[NameBasedStarter], named: dict[str, str | None]
) -> StarterSpec:
    every = sample.columns | {one.name: one for one in sample.list_columns}
    stated = {role: every[require_column(name, list(every), f"--{role}")] for role, name in named.items() if name}
    guesses = kind(task, [one for one in every.values() if one not in stated.values()], stated)
    guesses.complete()
    if unused := stated.keys() - guesses.assigned_columns.keys():
        raise DataError(f"--{min(unused)} has no part in this {task} spec. Leave it out.")
    free = [one for one in guesses.free_columns if not one.holds_lists and guesses.may_slice_by(one)]
    guesses.weight = _weight(free)
    guesses.cluster = guesses.guess_cluster(free)
    guesses.slices = _slices(guesses, free, sample.rows)
    return guesses


def _prediction(target: SampleColumn, free: list[SampleColumn]) -> tuple[SampleColumn | None, str]:
    is_class = count_classes(target, None)
    if named := _named_as_predictions(target, free):
        labels = [one for one in named if not one.has_fractions]
        if is_class and len(labels) < len(named) > 1:  # the fractions are scores, among which the task chooses
            named = labels
        fitting = [one for one in named if one.has_only_labels_of(target) or is_predicted_by(target, one)] or named
        return pick_only_candidate(
            prefer_plain_names(fitting), "prediction", " A spec evaluates one output at a time."
        ), "by its name"
    if is_class and (find_named_with(free, SCORE_WORDS) or target.sample.list_columns):
        return None, ""
    # Among many columns, one that is like the target is more likely a feature.
    alike = [one for one in free if is_predicted_by(target, one) and (len(free) <= 4 or one.numbers is None)]
    if alike:
        return pick_only_candidate(alike, "prediction"), "its values go with the target's"
    return find_first(free, lambda one: one.name_words == ["score"]), "by its name"


def _named_as_predictions(target: SampleColumn, free: list[SampleColumn]) -> list[SampleColumn]:
    """Of several outputs, those that are named after the target: `pred_no2` beside `true_no2`."""
    named = [one for one in find_named_with(free, PREDICTION_WORDS) if not SCORE_WORDS.intersection(one.name_words)]
    named = named or [one for one in free if one.name_words == ["label"] and is_predicted_by(target, one)]
    own = strip_role_words(target, TARGET_WORDS)
    # A name with further words, such as `prediction_id`, must be borne out by the values.
    named = [
        one
        for one in named
        if strip_role_words(one, OUTPUT_WORDS | TARGET_WORDS) in ([], own)
        or is_predicted_by(target, one)
        or one.has_only_labels_of(target)
        or one.is_probability
    ]
    return [one for one in named if own and strip_role_words(one, OUTPUT_WORDS | TARGET_WORDS) == own] or named


def _numbering(free: list[SampleColumn], names: set[str], rows: int) -> SampleColumn | None:
    """A column such as `cv_fold`, and not one such as `fold_change`."""
    named = (one for one in find_named_with(free, names) if set(strip_role_words(one, names)) <= _NUMBERING_WORDS)
    return find_first(
        named, lambda one: 2 <= len(one.labels) <= rows // 2 and not (one.has_fractions or one.has_blanks)
    )


def _others(guesses: SingleTargetStarter, free: list[SampleColumn], rows: int) -> None:
    guesses.weight = _weight(free)
    if guesses.has_outputs:
        guesses.fold = _numbering(free, {"fold", "folds", "kfold"}, rows)
        guesses.repeat = guesses.fold and _numbering(free, {"repeat", "repetition", "rep"}, rows)
    free = [column for column in free if column not in (guesses.fold, guesses.repeat)]
    guesses.id = find_first(find_named_with(free, ID_WORDS), lambda one: one.is_unique_in(guesses.repeat))
    guesses.cluster = guesses.guess_cluster([column for column in free if column is not guesses.id])
    guesses.slices = _slices(guesses, free, rows)
    if guesses.fold and not guesses.repeat:
        _settle_repeats(guesses, guesses.fold)


def _settle_repeats(guesses: SingleTargetStarter, fold: SampleColumn) -> None:
    """Where no column numbers the repeats, propose the folds only if they can be read in one way."""
    if len(fold.labels) > limits.USUAL_FOLDS and not guesses.id:
        guesses.fold = None
        guesses.comments += [
            f"Column {fold.name!r} has {len(fold.labels)} folds, which may be repeats that are numbered through.",
            "To use it, name it as `columns.fold`, with `columns.repeat` or with an `id` that is held out once.",
        ]
    else:
        guesses.declines_repeat = find_column("repeat", list(fold.sample.columns)) is not None


def _weight(free: list[SampleColumn]) -> SampleColumn | None:
    return find_first(find_named_with(free, {"weight", "weights", "w", "wt"}), lambda one: one.numbers is not None)


def _slices(guesses: StarterSpec, free: list[SampleColumn], rows: int) -> list[SampleColumn]:
    outputs = find_named_with(free, OUTPUT_WORDS)
    slices = [
        column
        for column in free
        if column not in (guesses.weight, guesses.id, guesses.cluster, *outputs)
        and 2 <= len(column.labels) <= min(_MOST_SLICE_VALUES, rows // 2)
        and not column.has_fractions
    ]
    return sorted(slices, key=lambda column: column.numbers is not None)
