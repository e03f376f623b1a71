"""The labels that a spec states, in `positive_label`, `classes`, `columns.score` and `class`."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import limits
from ..errors import listing, quoted
from ..labels import canonical, spelling
from .nodes import Node, Problems
from .validation import unknown, wrong_type


def check_labels(root: Node, parts: Mapping[str, Any], problems: Problems) -> frozenset[str]:
    """Check that the labels agree. Gives the spellings that YAML has read as another number."""
    task = parts.get("task")
    classes = root.value["classes"].items if "classes" in parts else []
    scored = _scored_classes(root, parts, problems)
    chosen = [root.value["positive_label"]] if "positive_label" in parts else []
    for key, entry in parts.get("metrics", {}).items():
        if entry.class_ is not None:
            chosen.append(root.value["metrics"].value[key].value["class"])
    every = (*classes, *scored, *chosen)
    for label in every:
        if not spelling(label.value):
            problems.add(label, "a label must not be empty.")

    known, with_score = _distinct(classes, problems), _distinct(scored, problems)
    if "classes" in parts:
        if len(classes) < 2 or (task == "binary" and len(classes) > 2):
            wanted = "two" if task == "binary" else "two or more"
            problems.add(root.value["classes"], f"must list {wanted} classes, not {len(classes)}.")
        elif task == "binary" and not root.at("positive_label") and set(known) not in ({"0", "1"}, {"-1", "1"}):
            problems.add(root.value["classes"], "state which of these is the `positive_label`.")
        if scored and (lacking := [known[key] for key in known if key not in with_score]):
            problems.add(root.value["columns"].value["score"], f"no column is named for {listing(lacking)}.")
    if known := known or with_score:
        for label in (*scored, *chosen):
            if canonical(label.value) not in known:
                problems.add(label, unknown("class", label.value, known.values()))
    return frozenset(label.typed for label in every if label.typed and canonical(label.typed) != canonical(label.value))


def _scored_classes(root: Node, parts: Mapping[str, Any], problems: Problems) -> list[Node]:
    if "columns" not in parts or parts["columns"].score is None:
        return []
    score, task = root.value["columns"].value["score"], parts.get("task")
    if task == "regression":
        problems.add(score, "a regression task has no score. Name the column under `prediction`.")
    elif task == "binary" and not isinstance(score.value, str):
        problems.add(score, wrong_type(score, "the one column that scores the positive class"))
    elif task == "multiclass" and not 2 <= len(score.entries) <= limits.CLASSES:
        problems.add(
            score, f"must map each of 2 to {limits.CLASSES:,} classes to its column: {{cat: p_cat, dog: p_dog}}."
        )
    else:
        owners: dict[str, Any] = {}
        for key, node in score.entries.items():
            if (owner := owners.setdefault(node.value, key)) != key:
                problems.add(node, f"{quoted(node.value)} is already the column of {quoted(owner)}.")
        return [Node(key, node.keys, node.file, node.line, node.typed_key) for key, node in score.entries.items()]
    return []


def _distinct(labels: Sequence[Node], problems: Problems) -> dict[str, str]:
    """Each label's key, to its spelling."""
    seen: dict[str, str] = {}
    for label in labels:
        if (key := canonical(label.value)) in seen:
            problems.add(label, f"{label.shown} is the class {quoted(seen[key])} again. Quote a code such as '01'.")
        seen.setdefault(key, spelling(label.value))
    return seen
