"""The JSON Schema of a spec, with the plugins' parameters. It guides editors; `load_spec` decides."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from ..core.metric import RESERVED_PARAMETERS, Metric
from ..core.rules import RULES, Gate, Slice, ThresholdRule
from ..plugins import registry
from .gates import PERCENTAGE
from .model import VERSION, Intervals, key_types, spec_keys

Schema = dict[str, Any]

_NULL, _TEXT = {"type": "null"}, {"type": "string"}


def json_schema() -> Schema:
    metrics, artifacts = registry.metrics(), registry.artifacts()
    columns = key_types()["columns"]
    models: list[type[BaseModel]] = [columns, Gate, Intervals, Slice, *metrics.values(), *artifacts.values()]
    found, shared = models_json_schema([(model, "validation") for model in models])
    parts, refer = shared["$defs"], {model: reference for (model, _), reference in found.items()}

    def part(model: type[BaseModel]) -> Schema:
        schema: Schema = parts[refer[model]["$ref"].removeprefix("#/$defs/")]
        return schema

    for model in (columns, Gate, Intervals, Slice):
        part(model).pop("description", None)
    for merged in set(models) - {Gate}:
        part(merged).pop("required", None)  # the spec that this one extends may state it
    for cls in metrics.values():
        part(cls).setdefault("properties", {}).update(_reserved(cls))
    part(Slice)["properties"]["columns"] = {"anyOf": [part(Slice)["properties"]["columns"], _TEXT]}
    _refine_gate(part(Gate))
    parts["any-metric"] = {
        "type": "object",
        "properties": {"metric": {"enum": list(metrics)}},
        "allOf": [
            {"if": {"required": ["metric"], "properties": {"metric": {"const": name}}}, "then": refer[cls]}
            for name, cls in metrics.items()
        ],
    }
    renamed = {"$ref": "#/$defs/any-metric"}
    by_key = {
        name: {
            "description": part(cls).get("description", ""),
            **_or_null({"if": {"required": ["metric"]}, "then": renamed, "else": refer[cls]}),
        }
        for name, cls in metrics.items()
    }
    charts = {name: _or_null(refer[cls]) for name, cls in artifacts.items()}
    shapes: dict[str, Schema] = {
        **{key: TypeAdapter(shape).json_schema() for key, shape in key_types().items()},
        "version": {"const": VERSION},
        "extends": {**_TEXT, "examples": list(registry.specs())},
        "columns": refer[columns],
        "metrics": _named(by_key, _or_null(renamed), {**_TEXT, "examples": list(metrics)}),
        "slices": _named({}, _or_null(refer[Slice]), _TEXT),
        "intervals": refer[Intervals],
        "gates": {"type": "array", "items": refer[Gate]},
        "artifacts": _named(charts, False, {"enum": list(artifacts)}),
    }
    for shape in shapes.values():
        parts |= shape.pop("$defs", {})
    parts[ThresholdRule.__name__].pop("required")
    names_a_metric = {"type": "object", "required": ["metric"]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "metricspec spec",
        "type": "object",
        "properties": {
            key: {"description": one.description, **_or_null(shapes[key])} for key, one in spec_keys().items()
        },
        "additionalProperties": False,
        "if": {"not": {"required": ["extends"]}},
        "then": {
            "required": ["task", "metrics"],
            "properties": {"metrics": _named(dict.fromkeys(metrics, True), names_a_metric, {"enum": list(metrics)})},
        },
        "$defs": parts,
    }


def _reserved(metric: type[Metric]) -> Schema:
    keys = {"metric", *(key for task in registry.tasks().values() if task.accepts(metric) for key in task.entry_keys)}
    return {name: TypeAdapter(kind | None).json_schema() for name, kind in RESERVED_PARAMETERS.items() if name in keys}


def _refine_gate(gate: Schema) -> None:
    margin = [{"type": "number", "minimum": 0}, {**_TEXT, "pattern": f"^{PERCENTAGE.pattern}$"}, _NULL]
    gate["properties"].update(better_by={"anyOf": margin}, no_worse_than={"anyOf": margin})
    scalar = {"type": ["string", "number", "boolean", "null"]}
    value = {"anyOf": [scalar, {"type": "object", "additionalProperties": scalar}]}
    gate["properties"]["values"] = _or_null({"type": "array", "minItems": 1, "items": value})
    gate["properties"]["reference"] = value
    gate["anyOf"] = [{"required": [rule]} for rule in RULES]


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, _NULL]}


def _named(known: Mapping[str, Any], other: Any, name: Schema) -> Schema:
    """A mapping, or a list of names and one-key mappings."""
    mapping = {"type": "object", "properties": known, "additionalProperties": other}
    item = {"anyOf": [name, {**mapping, "minProperties": 1, "maxProperties": 1}]}
    return {"anyOf": [mapping, {"type": "array", "items": item}]}
