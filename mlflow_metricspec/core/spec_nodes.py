"""A spec as it was written: plain data in which every value knows its place."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any, NoReturn

from . import limits
from .errors import SpecError, quoted
from .notices import NoticeKind

Keys = tuple[Any, ...]

_MOST_PROBLEMS = 200


@dataclass(slots=True, eq=False)
class Node:
    value: Any
    """A scalar, a list of nodes, or a dict of nodes."""
    keys: Keys = ()
    """The path from the root. A position in a list is a one-item list."""
    file: str | None = None
    line: int | None = None
    typed: str | None = None
    """An unquoted scalar's own spelling."""
    typed_key: str | None = None
    """The same of the key that leads here."""
    reported: bool = False
    """The reader has said what is wrong with it, so later checks need not."""

    @property
    def entries(self) -> dict[Any, Node]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list[Node]:
        return self.value if isinstance(self.value, list) else []

    def at(self, *keys: Any) -> Node | None:
        node = self
        for key in keys:
            if key not in node.entries:
                return None
            node = node.value[key]
        return node

    def holding(self, value: Any) -> Node:
        """Another value in the same place."""
        return Node(value, self.keys, self.file, self.line, None, self.typed_key, self.reported)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    @property
    def shown(self) -> str:
        """The value, for a message."""
        if isinstance(self.value, dict | list):
            return "a mapping" if isinstance(self.value, dict) else "a list"
        if isinstance(self.value, str):
            return f"the text {quoted(self.value)}"
        return "empty" if self.value is None else (self.typed or repr(self.value))[:60]

    @property
    def place(self) -> str:
        """'churn.yaml, line 3, metrics.huber.delta'; only the last of these for a dict."""
        path = "".join(map(_step, self.keys)).removeprefix(".")
        line = f"line {self.line}" if self.line else None
        return ", ".join(filter(None, (self.file, line, path)))


def _step(key: object) -> str:
    if isinstance(key, list):
        return str(key)
    return f".{key}" if str(key).isprintable() and 0 < len(str(key)) < 60 else f".{quoted(key)}"


class Problems:
    """Gathers what is wrong, so that one error lists it all."""

    def __init__(self) -> None:
        self.count = 0
        self._found: dict[str, tuple[str, int]] = {}
        self._nodes = 0
        self._code: str | None = None

    def add(self, node: Node, message: str) -> None:
        self.count += 1
        if not node.reported:
            text = f"{place}: {message}" if (place := node.place) else message[0].upper() + message[1:]
            self._found[text] = (node.file or "", node.line or 0)
        if len(self._found) >= _MOST_PROBLEMS:
            raise SpecError(f"{self._message()}\nStopped after the first {_MOST_PROBLEMS}.")

    def reject(self, node: Node, message: str) -> Node:
        """Add a problem, and report no further one for this value."""
        self.add(node, message)
        node.reported = True
        return node

    def stop(self, node: Node, message: str) -> NoReturn:
        """A problem after which reading on is pointless."""
        self.add(node, message)
        raise SpecError(self._message()) from None

    def raise_if_any(self) -> None:
        if self._found:
            error = SpecError(self._message())
            error.code = self._code
            raise error

    def refuse(self, node: Node, kind: NoticeKind, message: str) -> None:
        """Add a problem that has a code. The error carries the first such code."""
        self.add(node, message)
        self._code = self._code or kind.code

    def admit(self, node: Node) -> Node:
        """Hold a value that has just been read to the limits, and to what JSON can store."""
        self._nodes += 1
        if self._nodes > limits.SPEC_NODES:
            self.stop(node, f"the spec has more than {limits.SPEC_NODES:,} values, with aliases expanded.")
        if len(node.keys) > limits.SPEC_NESTING:
            self.stop(node, f"the spec is nested more than {limits.SPEC_NESTING} levels deep.")
        value = node.value
        if isinstance(value, float):
            if not math.isfinite(value):
                shown, node.value = node.shown, None
                return self.reject(node, f"a number must be finite, not {shown}.")
            if value.is_integer() and abs(value) < 2**53:
                node.value = int(value)  # so that 1e3 serves as a count
        elif isinstance(value, int) and value.bit_length() > 1000:
            node.value = None
            return self.reject(node, "the number is too large.")
        elif isinstance(value, str) and any("\ud800" <= c <= "\udfff" for c in value if not value.isascii()):
            node.value = value.encode(errors="replace").decode()
            return self.reject(node, f"{quoted(value)} is not valid Unicode.")
        return node

    def _message(self) -> str:
        lines = sorted(self._found, key=self._found.__getitem__)
        if len(lines) == 1:
            return lines[0]
        return "\n  ".join([f"The spec has {len(lines)} problems:", *lines])


def from_python(value: Any, problems: Problems, keys: Keys = ()) -> Node:
    """A spec given as a dict. NumPy values and paths count as the plain data they stand for."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, PathLike):
        value = fspath(value)
    node = problems.admit(Node(value, keys))
    if value is None or isinstance(value, str | int | float):
        return node
    if isinstance(value, Mapping):
        node.value = {}
        for written, item in value.items():
            key = from_python(written, problems, keys)
            if isinstance(key.value, dict | list):
                problems.add(key, f"a key must be a name, not {key.shown}.")
            elif not key.reported:
                node.value[key.value] = from_python(item, problems, (*keys, key.value))
    elif isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        node.value = [from_python(item, problems, (*keys, [index])) for index, item in enumerate(value)]
    else:
        node.value = None
        advice = " Pass a class to ms.register, and use its name here." if isinstance(value, type) else ""
        problems.reject(node, f"a spec holds plain data only, not a {type(value).__name__}.{advice}")
    return node


def wrong_type(node: Node, *expected: str) -> str:
    kinds = [kind for kind in dict.fromkeys(expected) if kind != "a whole number" or "a number" not in expected]
    hint = ""
    if "text" in kinds and isinstance(node.value, int | float):
        hint = " Put it in quotes."
    elif "a number" in kinds and isinstance(node.value, str):
        hint = " Write a number without quotes, a unit or a percent sign, and with a point for decimals."
    return f"must be {' or '.join(kinds)}, not {node.shown}.{hint}"
