"""Checks a node against a type with pydantic, and words each fault for whoever wrote the spec."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from ..core.errors import quoted, suggestion, unknown
from ..core.spec_nodes import Node, Problems, wrong_type
from .fingerprint import plain

INVALID: Any = object()

_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "float_type": "a number",
    "frozen_set_type": "a list",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "a mapping",
    "none_required": "empty",
    "set_type": "a list",
    "string_type": "text",
    "tuple_type": "a list",
}
_LIMITS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


class _Fault(NamedTuple):
    node: Node
    rest: tuple[Any, ...]
    """What is left of pydantic's location below `node`."""
    details: ErrorDetails


def validate(shape: Any, node: Node, problems: Problems, also_valid: Collection[str] = ()) -> Any:
    """The node as an instance of `shape`, or INVALID. `also_valid` are keys that the caller has taken out."""
    is_model = isinstance(shape, type) and issubclass(shape, BaseModel)
    check: Callable[..., Any] = shape.model_validate_json if is_model else _adapter(shape).validate_json
    try:
        # As JSON, because there strict mode takes a list for a tuple, yet never text for a number.
        return check(json.dumps(node.plain()), strict=True)
    except ValidationError as error:
        faults = [_Fault(node, details["loc"], details) for details in error.errors(include_url=False)]

    def keys_near(parent: Node) -> list[str]:
        if parent is node and is_model:
            return [*parameters(shape), *also_valid]
        parts = TypeAdapter(shape).json_schema().get("$defs", {}).values()
        return [key for part in parts for key in part.get("properties", ())]

    for place, message in _messages(faults, keys_near):
        problems.add(place, message)
    return INVALID


def parameters(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _messages(faults: Sequence[_Fault], keys_near: Callable[[Node], list[str]]) -> Iterator[tuple[Node, str]]:
    # Pydantic reports on each member of a union. Only the member that came closest is of interest.
    unions: dict[Node, dict[Any, list[_Fault]]] = {}
    for node, rest, details in map(_descend, faults):
        if details["type"] == "extra_forbidden" and len(rest) == 1:
            yield _child(node, rest[0]) or node, unknown("key", rest[0], keys_near(node))
        elif details["type"] == "missing" and len(rest) == 1:
            yield node, f"{quoted(rest[0])} is required."
        elif rest:
            unions.setdefault(node, {}).setdefault(rest[0], []).append(_Fault(node, rest[1:], details))
        else:
            yield node, _message(node, [details])
    for node, members in unions.items():
        close = [own for own in members.values() if own[0].rest or own[0].details["type"] not in _EXPECTED]
        if close:
            yield from _messages(min(close, key=_distance), keys_near)
        else:
            yield node, _message(node, [own[0].details for own in members.values()])


def _distance(faults: Sequence[_Fault]) -> tuple[int, int]:
    return sum(fault.details["type"] == "extra_forbidden" for fault in faults), len(faults)


def _descend(fault: _Fault) -> _Fault:
    node, rest, details = fault
    keep = details["type"] in ("extra_forbidden", "missing")
    while len(rest) > keep and (child := _child(node, rest[0])):
        node, rest = child, rest[1:]
    return _Fault(node, rest, details)


def _child(node: Node, step: Any) -> Node | None:
    if isinstance(step, int):
        return node.items[step] if step < len(node.items) else None
    return node.entries.get(step)


def _message(node: Node, errors: Sequence[ErrorDetails]) -> str:
    kind, context = errors[0]["type"], errors[0].get("ctx", {})
    if kind in _EXPECTED:
        return wrong_type(node, *(_EXPECTED[error["type"]] for error in errors))
    if kind in ("literal_error", "enum"):
        options = re.findall(r"'([^']*)'", context["expected"])
        return f"must be {context['expected']}, not {node.shown}.{suggestion(node.value, options)}"
    for name, words in _LIMITS.items():
        if name in context:
            return f"must be {words} {plain(context[name]):,}, not {node.shown}."
    if context.get("min_length") == 1:
        return "must not be empty."
    return errors[0]["msg"].removeprefix("Value error, ").replace("Input should", "must").rstrip(".") + "."
