"""Computes a spec's fingerprint, the hash that shows whether two runs were evaluated under the same standard.

What is hashed is the spec's canonical form: JSON data in which specs that mean the same are spelled the same. Defaults
are left out, 2.0 is 2, and things whose order does not matter are sorted. `model.canonicalize_spec` assembles that form
from `canonicalize_value`.

Fingerprints are a stored format: runs keep them for good. Since whatever equals its default is left out, a later
release can add an optional key or parameter. Any other change to what this module returns changes the fingerprints.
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

_FINGERPRINT_DIGITS = 32
_EXACT_INTEGER_LIMIT = 2**53
"""A float holds every whole number below this exactly."""


def compute_fingerprint(canonical_spec: Mapping[str, Any]) -> str:
    """Return the SHA-256 hash of a spec's canonical form, cut to 32 hexadecimal digits."""
    hashed = dict(canonical_spec)
    columns = hashed.pop("columns", {})
    default_outputs = registry.get_tasks()[canonical_spec["task"]].default_outputs
    # The outputs' usual names are defaults only together, since naming one stops the search for the other.
    named_outputs = columns.keys() & {"prediction", "score"}
    if default_outputs.items() <= columns.items() and named_outputs <= default_outputs.keys():
        columns = {role: name for role, name in columns.items() if role not in default_outputs}
    if columns:
        hashed["columns"] = columns
    return hashlib.sha256(_to_json_text(hashed).encode()).hexdigest()[:_FINGERPRINT_DIGITS]


def canonicalize_value(key: str, value: Any) -> Any:
    """Return the value of one of a spec's keys without its defaults, and without any order that does not matter.

    None means that the key is left out. A new key needs a case here only if it can say the same thing in two ways.
    """
    match key:
        case "locked":
            return sorted(value)
        case "metrics":
            return {name: _canonicalize_metric(entry) for name, entry in value.items()}
        case "slices":
            return {
                name: _dump_without_defaults(entry) | {"columns": sorted(entry.columns)}
                for name, entry in value.items()
            }
        case "artifacts":
            return {name: _dump_without_defaults(chart) for name, chart in value.items()}
        case "gates":
            return {_to_json_text(single_rule_gate) for gate in value for single_rule_gate in _split_gate(gate)}
        case "discover" if value.columns:
            return _dump_without_defaults(value) | {"columns": set(value.columns)}
        case "intervals" if not value.is_stated:
            return None
    return _dump_without_defaults(value) if isinstance(value, BaseModel) else value


def to_json_data(value: Any) -> Any:
    """Return the value as JSON data in which 2.0 is 2, every key is text, and a set is a sorted list."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Mapping):
        return {str(to_json_data(key)): to_json_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_data(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(to_json_data, value), key=_to_json_text)
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < _EXACT_INTEGER_LIMIT else float(value)
    return to_jsonable_python(value)


def _to_json_text(value: Any) -> str:
    return json.dumps(to_json_data(value), sort_keys=True, separators=(",", ":"))


def _dump_without_defaults(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(by_alias=True, exclude_defaults=True, warnings=False)


def _canonicalize_metric(entry: MetricEntry) -> dict[str, Any]:
    reserved_parameters = entry.get_reserved_parameters()  # `threshold`, `average` and `class`
    if reserved_parameters.get("average") == "macro":  # the default, which the task has filled in
        del reserved_parameters["average"]
    return {"metric": entry.metric.name, **_dump_without_defaults(entry.metric), **reserved_parameters}


def _split_gate(gate: Gate) -> list[dict[str, Any]]:
    """Return a gate for each of this gate's rules, since a gate with two rules means the same as two gates."""
    bounds = dict(gate.list_rules())
    settings = {key: value for key, value in _dump_without_defaults(gate).items() if key not in bounds}
    if gate.values:
        settings["values"] = {_to_json_text(value) for value in gate.values}
    return [{**settings, rule: _canonicalize_bound(bound)} for rule, bound in bounds.items()]


def _canonicalize_bound(bound: float | str) -> float | dict[str, float]:
    """Return a number as it is, and a percentage such as "2.0%" as `{"percent": 2.0}`."""
    return {"percent": float(bound[:-1])} if isinstance(bound, str) else bound
