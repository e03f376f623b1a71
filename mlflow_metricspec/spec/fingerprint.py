"""What a spec means, in one spelling, and the fingerprint of that.

Fingerprints are stored with runs for good. Whatever equals its default is left out, so that a later
release can add an optional key or parameter. Any other change here changes them.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..core.metric import MetricEntry
from ..plugins import registry
from ..tasks.base import Task


def fingerprint(parts: Mapping[str, Any]) -> str:
    found, defaults = meaning(parts), registry.tasks()[parts["task"]].default_outputs
    columns = found.pop("columns", {})
    # The outputs' usual names are defaults only together, since naming one stops the search for the other.
    if defaults.items() <= columns.items() and columns.keys() & {"prediction", "score"} <= defaults.keys():
        columns = {role: name for role, name in columns.items() if role not in defaults}
    return hashlib.sha256(_text(found | ({"columns": columns} if columns else {})).encode()).hexdigest()[:32]


def task_from(parts: Mapping[str, Any]) -> Task:
    """The task with its settings, from a Spec's fields."""
    kind: type[Task] = registry.find("task", parts["task"])
    return kind.model_construct(**{key: parts[key] for key in kind.model_fields if key in parts})


def meaning(parts: Mapping[str, Any]) -> dict[str, Any]:
    """From a Spec's fields, any of which may be absent."""
    found = {
        "locked": sorted(parts.get("locked", ())),
        "task": parts.get("task"),
        **(task_from(parts).meaning() if "task" in parts else {}),
        "metrics": {key: _metric(entry) for key, entry in parts.get("metrics", {}).items()},
        "slices": {
            key: {**_stated(one), "columns": sorted(one.columns)} for key, one in parts.get("slices", {}).items()
        },
        "gates": {_text(rule) for gate in parts.get("gates", ()) for rule in _rules(gate)},
    }
    found = {key: value for key, value in found.items() if value or value == 0}
    if parts.get("missing", "error") != "error":
        found["missing"] = parts["missing"]
    if not parts.get("paired", True):
        found["paired"] = False
    if (intervals := parts.get("intervals")) is not None and intervals.is_stated:
        found["intervals"] = _stated(intervals)
    if (discover := parts.get("discover")) is not None:
        found["discover"] = _stated(discover) | ({"columns": set(discover.columns)} if discover.columns else {})
    if (artifacts := parts.get("artifacts")) is not None:
        found["artifacts"] = {name: _stated(options) for name, options in artifacts.items()}
    return dict(plain(found))


def plain(value: Any) -> Any:
    """JSON data in which 2.0 is 2, and a set has one order."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=_text)
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else float(value)
    return to_jsonable_python(value)


def _text(value: Any) -> str:
    return json.dumps(plain(value), sort_keys=True, separators=(",", ":"))


def _stated(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(by_alias=True, exclude_defaults=True, warnings=False)


def _metric(entry: MetricEntry) -> dict[str, Any]:
    reserved = {key: value for key, value in entry.reserved().items() if (key, value) != ("average", "macro")}
    return {"metric": entry.metric.name, **_stated(entry.metric), **reserved}


def _rules(gate: Any) -> list[dict[str, Any]]:
    """A gate with two rules means the same as two gates."""
    rules = dict(gate.rules())
    rest = {key: value for key, value in _stated(gate).items() if key not in rules}
    if gate.values:
        rest["values"] = {_text(value) for value in gate.values}
    return [
        {**rest, rule: {"percent": float(bound[:-1])} if isinstance(bound, str) else bound}
        for rule, bound in rules.items()
    ]
