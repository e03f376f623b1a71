"""The starter spec, with a comment on each guess."""

from collections.abc import Iterator

import numpy as np

from ...core.errors import quoted
from ...spec.yaml_format import inline, scalar
from ...tasks.sample import Sample, SampleColumn
from ...tasks.starter import StarterSpec

_MOST_SLICES = 3


def starter(guesses: StarterSpec, sample: Sample, file: str) -> str:
    rows = f"{'the' if sample.is_whole else 'the first'} {sample.rows:,} rows of {quoted(file)}"
    metrics = guesses.metrics
    sections = [
        [f"# A starter spec, guessed from {rows}. Check each guess before you trust a number."],
        _head(guesses),
        _columns(guesses),
        _missing(guesses),
        ["# `metricspec list` shows every metric and its parameters.", "metrics:", *_metrics(guesses)],
        _slices(guesses),
        _intervals(guesses),
        [
            f"# What a model must meet. A baseline is `{guesses.baseline}`, a run id, or models:/NAME@ALIAS.",
            f"# baseline: {guesses.baseline}",
            "# gates:",
            f"#   - {{metric: {metrics[0]}, better_by: 0}}",
        ],
    ]
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in sections)))


def _noted(setting: str, note: str) -> str:
    return f"{setting:<30}  # {note}"


def _line(guesses: StarterSpec, key: str, value: object, indent: str = "") -> str:
    setting = f"{indent}{key}: {inline(value)}"
    return _noted(setting, f"guessed: {guesses.why[key]}") if key in guesses.why else setting


def _label(text: str) -> object:
    """A number stays bare only if it reads back as it is spelled."""
    return value if type(value := scalar(text)) is int and str(value) == text else text


def _head(guesses: StarterSpec) -> Iterator[str]:
    yield _line(guesses, "task", guesses.task)
    yield from (_line(guesses, key, _label(value)) for key, value in guesses.keys.items())
    yield from (f"# {comment}" for comment in guesses.comments)


def _columns(guesses: StarterSpec) -> Iterator[str]:
    yield "columns:" if guesses.roles() or guesses.id or (guesses.weight and _is_weighted(guesses)) else "# columns:"
    for role, column in guesses.roles().items():
        if isinstance(column, SampleColumn):
            yield _line(guesses, role, column.name, "  ")
        else:
            yield _noted(f"  {role}:", f"guessed: {guesses.why[role]}")
            yield from (f"    {inline(_label(key))}: {inline(one.name)}" for key, one in column.items())
    if not guesses.has_outputs:
        yield "  # No column looks like a prediction. Run with --model, or name `prediction` or `score` here."
    if guesses.weight and _is_weighted(guesses):
        yield _noted(f"  weight: {inline(guesses.weight.name)}", "guessed: by its name")
    elif guesses.weight:
        yield _noted(f"  # weight: {inline(guesses.weight.name)}", "only if it says how much a row counts")
    if guesses.id:
        yield _noted(f"  id: {inline(guesses.id.name)}", "guessed: it is unique; it pairs rows across runs")
    if guesses.fold:
        yield _noted(f"  fold: {inline(guesses.fold.name)}", "guessed: by its name; values are means over the folds")
    if guesses.repeat:
        yield _noted(f"  repeat: {inline(guesses.repeat.name)}", "guessed: by its name")
    elif guesses.declines_repeat:
        yield _noted("  repeat: null", "guessed: the column of that name does not number the repeats")


def _metrics(guesses: StarterSpec) -> Iterator[str]:
    for key in guesses.metrics:
        setting = f"  {inline(key)}: {inline(guesses.parameters[key])}" if key in guesses.parameters else f"  {key}:"
        yield _noted(setting, f"guessed: {why}") if (why := guesses.why.get(f"metrics.{key}")) else setting


def _is_weighted(guesses: StarterSpec) -> bool:
    """A column called just `weight` is as often a feature, and taking it would change every number."""
    return bool(guesses.weight and {"sample", "row", "case"}.intersection(guesses.weight.words))


def _missing(guesses: StarterSpec) -> Iterator[str]:
    numeric = guesses.numeric()
    numeric += [guesses.weight] if guesses.weight and _is_weighted(guesses) else []
    gaps = [one for one in guesses.outcomes() if one.has_blanks]
    gaps += [one for one in numeric if not one.holds_lists and one.numbers is not None and np.isnan(one.numbers).any()]
    if gaps:
        yield _noted("missing: drop", f"guessed: {quoted(gaps[0].name)} has gaps; such rows are left out")


def _intervals(guesses: StarterSpec) -> Iterator[str]:
    if guesses.fold:
        yield "# Intervals, from the spread over the folds."
    elif guesses.cluster:
        yield "# Bootstrap intervals. The rows of one cluster are resampled together."
    else:
        yield "# Bootstrap intervals. If rows belong together, as a customer's do, add `cluster: COLUMN`."
    if not guesses.cluster:
        yield "intervals: {level: 0.95}"
        return
    yield from ("intervals:", "  level: 0.95")
    yield _noted(f"  cluster: {inline(guesses.cluster.name)}", "guessed: it is named like an id, and its values repeat")


def _slices(guesses: StarterSpec) -> Iterator[str]:
    if not guesses.slices:
        return
    # A slice's column is kept from a model, which here may need it.
    off = "" if guesses.has_outputs else "# "
    yield "# Every metric is also given for each value of these columns."
    yield f"{off}slices:"
    for column in guesses.slices[:_MOST_SLICES]:
        yield _noted(f"{off}  {inline(column.name)}:", f"guessed: it has {len(column.labels)} values")
