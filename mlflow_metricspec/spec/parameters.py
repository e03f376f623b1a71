"""A metric's or chart's parameters in words, for `metricspec list` and the reference."""

import inspect
from typing import Any, NamedTuple

from pydantic import BaseModel

from ..charts.worst_first import DIRECTIONS
from ..core.metric import Metric
from .fingerprint import plain
from .writing import inline

_KINDS = {"number": "number", "integer": "whole number", "string": "text", "boolean": "true or false", "array": "list"}
_LIMITS = {"exclusiveMinimum": ">", "minimum": "≥", "exclusiveMaximum": "<", "maximum": "≤"}


class Parameter(NamedTuple):
    name: str
    values: str
    default: str | None
    """As YAML; None when the parameter is required."""
    description: str


def summary(cls: type[BaseModel]) -> str:
    """The first paragraph of the class's own docstring."""
    return " ".join(inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0].split())


def direction_of_class(cls: type[Metric]) -> str:
    if cls.best_at_parameter:
        return f"best at its `{cls.best_at_parameter}`"
    return DIRECTIONS.get(cls.better, "better as its `better` says")


def describe(cls: type[BaseModel]) -> list[Parameter]:
    schema = cls.model_json_schema()
    parameters = []
    for key, field in cls.model_fields.items():
        name = field.alias or key
        default = None if field.is_required() else inline(plain(field.get_default(call_default_factory=True)))
        values = _values(schema["properties"][name], schema.get("$defs", {}))
        parameters.append(Parameter(name, values, default, field.description or ""))
    return parameters


def _values(schema: dict[str, Any], parts: dict[str, Any]) -> str:
    if "$ref" in schema:
        return _values(parts[schema["$ref"].rpartition("/")[2]], parts)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(_values(one, parts) for one in members if one.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return " or ".join(map(inline, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "object":
        return "{" + ", ".join(schema.get("properties", ["..."])) + "}"
    limits = " and ".join(f"{sign} {schema[key]:g}" for key, sign in _LIMITS.items() if key in schema)
    return f"{_KINDS.get(schema.get('type', ''), 'any value')} {limits}".rstrip()
