"""The labels that a spec states, in `positive_label`, `classes`, `columns.score` and `class`."""

from collections.abc import Collection, Sequence
from typing import Any

from ...core import limits
from ...core.errors import describe_unknown_name, quote_value, quote_values
from ...core.labels import value_to_text
from ...core.spec_nodes import SpecNode, SpecProblems
from .observed_labels import codes_stated, label_key, spelled


def check_labels(
    classes: list[SpecNode], scored: list[SpecNode], chosen: list[SpecNode], problems: SpecProblems
) -> frozenset[str]:
    """Check that the labels agree. Returns the spellings that YAML has read as another number."""
    every = (*classes, *scored, *chosen)
    for label in every:
        if not value_to_text(label.value):
            problems.add(label, "a label must not be empty.")
    codes = codes_stated(label.value for label in classes or scored)
    listed, with_score = _distinct(classes, codes, problems), _distinct(scored, codes, problems)
    if known := listed or with_score:
        for label in (*scored, *chosen):
            if label_key(label.value, codes) not in known:
                problems.add(label, describe_unknown_name("class", label.value, known.values()))
    numbers = (label for label in every if not isinstance(label.value, bool | str))
    return frozenset(
        label.raw_text for label in numbers if label.raw_text and label.raw_text != value_to_text(label.value)
    )


def scored_classes(score: SpecNode, listed: Sequence[str], problems: SpecProblems) -> list[SpecNode]:
    """The keys of a mapping from class to column."""
    if not 2 <= len(score.entries) <= limits.SCORED_CLASSES:
        example = "{cat: p_cat, dog: p_dog}"
        problems.add(score, f"must map each of 2 to {limits.SCORED_CLASSES:,} classes to its column: {example}.")
        return []
    owners: dict[str, Any] = {}
    for key, node in score.entries.items():
        if (owner := owners.setdefault(node.value, key)) != key:
            problems.add(node, f"{quote_value(node.value)} is already the column of {quote_value(owner)}.")
    scored = spelled(score.entries, codes_stated(listed))
    if lacking := [text for label, text in spelled(listed).items() if label not in scored]:
        problems.add(score, f"no column is named for {quote_values(lacking)}.")
    return [SpecNode(key, node.key_path, node.file, node.line, node.raw_key) for key, node in score.entries.items()]


def _distinct(labels: Sequence[SpecNode], codes: Collection[str], problems: SpecProblems) -> dict[str, str]:
    """Each label's key, to its spelling."""
    seen: dict[str, str] = {}
    for label in labels:
        if (key := label_key(label.value, codes)) in seen:
            problems.add(
                label,
                f"{label.value_description} is the class {quote_value(seen[key])} again. Quote a code such as '01' or '1.10'.",
            )
        seen.setdefault(key, value_to_text(label.value))
    return seen
