"""The starter spec, with a comment on each guess."""

from collections.abc import Iterator

import numpy as np

from ...core.errors import quote_value
from ...spec.yaml_format import parse_yaml_scalar, to_inline_yaml
from ...tasks.sample import SampleColumn, TableSample
from ...tasks.starter import StarterSpec

_MOST_SLICES = 3


def starter(guesses: StarterSpec, sample: TableSample, file: str) -> str:
    rows = f"{'the' if sample.is_whole_table else 'the first'} {sample.rows:,} rows of {quote_value(file)}"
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
    setting = f"{indent}{key}: {to_inline_yaml(value)}"
    return _noted(setting, f"guessed: {guesses.guess_reasons[key]}") if key in guesses.guess_reasons else setting


def _label(text: str) -> object:
    """A number stays bare only if it reads back as it is spelled."""
    return value if type(value := parse_yaml_scalar(text)) is int and str(value) == text else text


def _head(guesses: StarterSpec) -> Iterator[str]:
    yield _line(guesses, "task", guesses.task)
    yield from (_line(guesses, key, _label(value)) for key, value in guesses.task_keys.items())
    yield from (f"# {comment}" for comment in guesses.comments)


def _columns(guesses: StarterSpec) -> Iterator[str]:
    yield (
        "columns:" if guesses.get_roles() or guesses.id or (guesses.weight and _is_weighted(guesses)) else "# columns:"
    )
    for role, column in guesses.get_roles().items():
        if isinstance(column, SampleColumn):
            yield _line(guesses, role, column.name, "  ")
        else:
            yield _noted(f"  {role}:", f"guessed: {guesses.guess_reasons[role]}")
            yield from (f"    {to_inline_yaml(_label(key))}: {to_inline_yaml(one.name)}" for key, one in column.items())
    if not guesses.has_outputs:
        yield "  # No column looks like a prediction. Run with --model, or name `prediction` or `score` here."
    if guesses.weight and _is_weighted(guesses):
        yield _noted(f"  weight: {to_inline_yaml(guesses.weight.name)}", "guessed: by its name")
    elif guesses.weight:
        yield _noted(f"  # weight: {to_inline_yaml(guesses.weight.name)}", "only if it says how much a row counts")
    if guesses.id:
        yield _noted(f"  id: {to_inline_yaml(guesses.id.name)}", "guessed: it is unique; it pairs rows across runs")
    if guesses.fold:
        yield _noted(
            f"  fold: {to_inline_yaml(guesses.fold.name)}", "guessed: by its name; values are means over the folds"
        )
    if guesses.repeat:
        yield _noted(f"  repeat: {to_inline_yaml(guesses.repeat.name)}", "guessed: by its name")
    elif guesses.declines_repeat:
        yield _noted("  repeat: null", "guessed: the column of that name does not number the repeats")


def _metrics(guesses: StarterSpec) -> Iterator[str]:
    for key in guesses.metrics:
        setting = (
            f"  {to_inline_yaml(key)}: {to_inline_yaml(guesses.parameters[key])}"
            if key in guesses.parameters
            else f"  {key}:"
        )
        yield _noted(setting, f"guessed: {why}") if (why := guesses.guess_reasons.get(f"metrics.{key}")) else setting


def _is_weighted(guesses: StarterSpec) -> bool:
    """A column called just `weight` is as often a feature, and taking it would change every number."""
    return bool(guesses.weight and {"sample", "row", "case"}.intersection(guesses.weight.name_words))


def _missing(guesses: StarterSpec) -> Iterator[str]:
    numeric = guesses.list_numeric_columns()
    numeric += [guesses.weight] if guesses.weight and _is_weighted(guesses) else []
    gaps = [one for one in guesses.list_outcome_columns() if one.has_blanks]
    gaps += [one for one in numeric if not one.holds_lists and one.numbers is not None and np.isnan(one.numbers).any()]
    if gaps:
        yield _noted("missing: drop", f"guessed: {quote_value(gaps[0].name)} has gaps; such rows are left out")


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
    yield _noted(
        f"  cluster: {to_inline_yaml(guesses.cluster.name)}", "guessed: it is named like an id, and its values repeat"
    )


def _slices(guesses: StarterSpec) -> Iterator[str]:
    if not guesses.slices:
        return
    # A slice's column is kept from a model, which here may need it.
    off = "" if guesses.has_outputs else "# "
    yield "# Every metric is also given for each value of these columns."
    yield f"{off}slices:"
    for column in guesses.slices[:_MOST_SLICES]:
        yield _noted(f"{off}  {to_inline_yaml(column.name)}:", f"guessed: it has {len(column.labels)} values")
