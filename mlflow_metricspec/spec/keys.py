"""The keys at the top of a spec."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .. import limits
from ..labels import Label
from ..rows import Task
from .model import Intervals, Text

# What each is for, as editors show it.
KEYS = {
    "version": "The version of the spec format.",
    "name": "The standard's name. Default: the file's stem.",
    "description": "What the standard is for.",
    "extends": "A spec to build on: a file relative to this one, builtin:NAME, or one that a plugin ships.",
    "locked": "Keys that a spec extending this one may add to, but never change.",
    "task": "The kind of prediction.",
    "positive_label": "Binary: the positive class. Required unless the labels are 0/1, -1/+1 or false/true.",
    "classes": "Every class, in order. Any other label is an error.",
    "threshold": "Binary: a row is positive when score >= threshold. It overrules predicted labels.",
    "columns": "Which column of the data plays which part.",
    "missing": "Whether a row with a missing value is an error, or is left out and counted.",
    "metrics": "What to measure. The key names the result, and the metric unless `metric` does.",
    "slices": "Groups of rows to measure. The key names the slice, and the column unless `columns` does.",
    "intervals": "Bootstrap intervals. Off when absent or null; {} takes the defaults.",
    "baseline": "What to compare with: models:/name@alias, a run id, a saved result, or `constant`.",
    "gates": "What a model must meet to pass.",
    "artifacts": "The charts to draw. Default: every chart that the task and columns allow.",
}
OWN = ("version", "name", "description", "extends")
"""Keys that describe one file, and are not inherited."""
NAMED = ("metrics", "slices", "artifacts")
"""Mappings that may also be written as lists."""
LOCKABLE = tuple(key for key in KEYS if key not in (*OWN, "locked"))

SIMPLE: dict[str, Any] = {
    "name": Text,
    "description": str,
    "locked": tuple[Literal[LOCKABLE], ...],  # type: ignore[valid-type]
    "task": Task,
    "positive_label": Label,
    "classes": Annotated[tuple[Label, ...], Field(max_length=limits.CLASSES)],
    "threshold": float,
    "missing": Literal["error", "drop"],
    "intervals": Intervals,
    "baseline": Text,
}
"""The type of each key that a type alone can check."""
