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
from ..core.rules import Gate
from ..plugins import registry
from ..tasks.base import Task


def fingerprint(meaning: Mapping[str, Any]) -> str:
    """Return the hash of a spec's `meaning`, as 32 hexadecimal digits."""
    hashed = dict(meaning)
    columns, defaults = hashed.pop("columns", {}), registry.tasks()[meaning["task"]].default_outputs
    # The outputs' usual names are defaults only together, since naming one stops the search for the other.
    if defaults.items() <= columns.items() and columns.keys() & {"prediction", "score"} <= defaults.keys():
        columns = {role: name for role, name in columns.items() if role not in defaults}
    if columns:
        hashed["columns"] = columns
    return hashlib.sha256(_text(hashed).encode()).hexdigest()[:32]


def task_from(parts: Mapping[str, Any]) -> Task:
    """The task with its settings, from a Spec's fields."""
    kind: type[Task] = registry.find("task", parts["task"])
    return kind.model_construct(**{key: parts[key] for key in kind.model_fields if key in parts})


def meaning_of_key(key: str, value: Any) -> Any:
    """Return the value of one of a spec's keys without its defaults, and without any order that does not matter.

    A new key needs a case here only if it can say the same thing in two ways.
    """
    match key:
        case "locked":
            return sorted(value)
        case "metrics":
            return {name: _metric(entry) for name, entry in value.items()}
        case "slices":
            return {name: _stated(entry) | {"columns": sorted(entry.columns)} for name, entry in value.items()}
        case "artifacts":
            return {name: _stated(options) for name, options in value.items()}
        case "gates":
            return {_text(rule) for gate in value for rule in _rules(gate)}
        case "discover" if value.columns:
            return _stated(value) | {"columns": set(value.columns)}
        case "intervals" if not value.is_stated:
            return None
    return _stated(value) if isinstance(value, BaseModel) else value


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


def _rules(gate: Gate) -> list[dict[str, Any]]:
    """A gate with two rules means the same as two gates."""
    rules = dict(gate.rules())
    rest = {key: value for key, value in _stated(gate).items() if key not in rules}
    if gate.values:
        rest["values"] = {_text(value) for value in gate.values}
    return [
        {**rest, rule: {"percent": float(bound[:-1])} if isinstance(bound, str) else bound}
        for rule, bound in rules.items()
    ]
