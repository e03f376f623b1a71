"""What a spec means, in one spelling, and the fingerprint of that.

Fingerprints are stored with runs for good. Whatever equals its default is left out, so that a later
release can add an optional key or parameter. Any other change here changes them.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..labels import canonical

if TYPE_CHECKING:
    from .model import Gate, MetricEntry


def fingerprint(parts: Mapping[str, Any]) -> str:
    return hashlib.sha256(_text(meaning(parts)).encode()).hexdigest()[:32]


def meaning(parts: Mapping[str, Any]) -> dict[str, Any]:
    """From a Spec's fields, any of which may be absent."""
    found = {
        "locked": sorted(parts.get("locked", ())),
        "task": parts.get("task"),
        "classes": [canonical(label) for label in parts.get("classes") or ()],
        "threshold": parts.get("threshold"),
        "columns": _columns(parts),
        "metrics": {key: _metric(entry) for key, entry in parts.get("metrics", {}).items()},
        "slices": {
            key: {**_stated(one), "columns": sorted(one.columns)} for key, one in parts.get("slices", {}).items()
        },
        "gates": {_text(rule) for gate in parts.get("gates", ()) for rule in _rules(gate)},
    }
    found = {key: value for key, value in found.items() if value or value == 0}
    if (label := parts.get("positive_label")) is not None and canonical(label) != "1":
        found["positive_label"] = canonical(label)
    if parts.get("missing", "error") != "error":
        found["missing"] = parts["missing"]
    if (intervals := parts.get("intervals")) is not None:
        found["intervals"] = _stated(intervals)
    if (artifacts := parts.get("artifacts")) is not None:
        found["artifacts"] = {name: _stated(options) for name, options in artifacts.items()}
    return dict(plain(found))


def plain(value: Any) -> Any:
    """JSON data in which 2.0 is 2, and a set has one order."""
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


def stated_columns(parts: Mapping[str, Any]) -> dict[str, Any]:
    columns = _stated(parts["columns"]) if "columns" in parts else {}
    if isinstance(columns.get("score"), dict):
        columns["score"] = {canonical(label): name for label, name in columns["score"].items()}
    return columns


def _columns(parts: Mapping[str, Any]) -> dict[str, Any]:
    """The outputs' usual names are defaults only together: naming one stops the search for the other."""
    columns = stated_columns(parts)
    defaults = ("prediction", "score" if parts.get("task") == "binary" else None)
    if (columns.get("prediction"), columns.get("score")) == defaults:
        return {role: name for role, name in columns.items() if role not in ("prediction", "score")}
    return columns


def _metric(entry: MetricEntry) -> dict[str, Any]:
    reserved = {key: value for key, value in entry.reserved().items() if (key, value) != ("average", "macro")}
    return {"metric": entry.metric.name, **_stated(entry.metric), **reserved}


def _rules(gate: Gate) -> list[dict[str, Any]]:
    """A gate with two rules means the same as two gates."""
    rules = dict(gate.rules())
    rest = {key: value for key, value in _stated(gate).items() if key not in rules}
    return [
        {**rest, rule: {"percent": float(bound[:-1])} if isinstance(bound, str) else bound}
        for rule, bound in rules.items()
    ]
