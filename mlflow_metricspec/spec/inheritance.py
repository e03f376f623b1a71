"""The chain of specs that one extends, and how each merges into the next."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core import limits
from ..core.errors import quoted, suggestion, unknown
from ..core.spec_nodes import Keys, Node, Problems, from_python, wrong_type
from ..plugins import registry
from ..plugins.validation import SPEC_NAME
from .model import NAMED, NOT_INHERITED, VERSION, spec_keys
from .reading import read_file

_NOT_A_FILE = re.compile(r"constant|[A-Za-z][\w+.-]+:.*|[0-9a-fA-F-]{32,36}(/.*)?", re.DOTALL)
_SWITCHES = ("intervals", "discover")  # on with {}, and off with null
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][\w-]*(/[\w/-]+)?")


def read_layers(spec: str | Mapping[str, Any], problems: Problems) -> tuple[list[Node], bool]:
    """The spec and its ancestors, the oldest first, and whether all of them could be read."""
    if isinstance(spec, str):
        layers: list[Node] = []
        link: Node | None = Node(spec)
    else:
        layers = [_tidy(from_python(spec, problems), None, problems)]
        link = layers[0].at("extends")
    folder, seen = Path(), dict[str, Node]()
    while link and link.value is not None:
        if len(layers) > limits.EXTENDS_DEPTH:
            problems.stop(link, f"`extends` goes more than {limits.EXTENDS_DEPTH} specs deep.")
        if not (found := _open(link, folder, problems)):
            return layers[::-1], False
        path, root = found
        if (real := os.path.realpath(path)) in seen:
            cycle = layers[layers.index(seen[real]) :]
            places = ", then ".join(layer.value["extends"].place for layer in cycle)
            problems.stop(link, f"`extends` runs in a cycle: {places}, and back to {root.file}.")
        layers.append(seen.setdefault(real, _tidy(root, path, problems)))
        link, folder = root.at("extends"), path.parent
    return layers[::-1], True


def _open(link: Node, folder: Path, problems: Problems) -> tuple[Path, Node] | None:
    reference = link.value
    if not isinstance(reference, str):
        problems.add(link, wrong_type(link, "the name of one spec"))
        return None
    shipped = registry.find("spec", reference)
    path = shipped or _relative_to(folder, reference)
    try:
        return path, read_file(path, reference if shipped else str(path), problems)
    except (OSError, ValueError) as error:  # the second for a name that the file system cannot hold
        cause = getattr(error, "strerror", error)
        if SPEC_NAME.fullmatch(reference) and not shipped:
            message = " ".join([unknown("spec", reference, registry.specs()), *registry.broken()])
        else:
            message = f"cannot read the spec {quoted(str(path), 300)}: {cause}.{_advice(reference, path)}"
        problems.add(link, message)
        return None


def _relative_to(folder: Path, name: str) -> Path:
    return Path.home() / name[2:] if name.startswith("~/") else folder / name


def _advice(reference: str, path: Path) -> str:
    if "\n" in reference:
        return " Give a spec as the path of its file, or as a dict."
    if f"builtin:{reference}" in registry.specs():
        return f" Did you mean 'builtin:{reference}'?"
    try:
        return suggestion(path.name, (file.name for file in path.parent.glob("*.y*ml")))
    except (OSError, ValueError):
        return ""


def _tidy(root: Node, path: Path | None, problems: Problems) -> Node:
    """Check one file's outline, and bring it to the form in which it merges."""
    if not isinstance(root.value, dict):
        problems.stop(root, f"a spec is a mapping with keys such as `task: binary`, but this is {root.shown}.")
    entries, known = root.value, spec_keys()
    if (version := entries.get("version")) and (type(version.value) is not int or version.value != VERSION):
        if type(version.value) is int and version.value > VERSION:
            problems.stop(
                version,
                f"this spec has version {version.value}, and this release reads up to version {VERSION}. "
                "Upgrade mlflow-metricspec.",
            )
        problems.add(version, wrong_type(version, f"the number {VERSION}"))
    for key, node in list(entries.items()):
        if key not in known:
            problems.add(entries.pop(key), unknown("key", key, known))
        elif node.value is None:
            if key in _SWITCHES and node.typed == "":
                problems.add(node, f"write `{key}: {{}}` for the defaults, or `{key}: null` for none.")
        elif key in NAMED:
            entries[key] = _by_name(node, problems)
        elif key in ("gates", "locked", "columns") and type(node.value) is not _shape(key):
            problems.add(entries.pop(key), wrong_type(node, "a mapping" if key == "columns" else "a list"))
    if path:
        if not (name := entries.get("name")) or name.value is None:
            entries["name"] = root.holding(os.fsencode(path.stem).decode(errors="replace"))
        baseline = entries.get("baseline", root).value
        if baseline and isinstance(baseline, str) and not _NOT_A_FILE.fullmatch(baseline):
            file = os.path.normpath(_relative_to(path.parent.absolute(), baseline))
            # Azure ML's run ids are plain names.
            if not _PLAIN_NAME.fullmatch(baseline) or any(map(os.path.exists, (file, baseline))):
                entries["baseline"].value = file
    return root


def _shape(key: str) -> type:
    return dict if key == "columns" else list


def _by_name(node: Node, problems: Problems) -> Node:
    """A mapping, or a list of names and one-key mappings, as a mapping whose keys are text."""
    if not isinstance(node.value, dict | list):
        problems.add(node, wrong_type(node, "a list such as [a, b]", "a mapping"))
        return Node({}, node.keys, node.file, node.line, reported=True)
    pairs = list(node.entries.items())
    for item in node.items:
        if isinstance(item.value, dict) and len(item.value) == 1:
            pairs += item.value.items()
        elif isinstance(item.value, dict):
            problems.add(item, "a list item is one name with its settings under it. Indent them further.")
        elif isinstance(item.value, str):
            pairs.append((item.value, item.holding(None)))
        else:
            problems.add(item, wrong_type(item, "text"))
    named: dict[str, Node] = {}
    for name, item in pairs:
        if not isinstance(name, str) or not name.strip():
            problems.add(item, f"a name must be text, not {quoted(name)}. Put a number in quotes.")
        elif name in named:
            problems.add(item, f"{quoted(name)} is listed twice, first at {named[name].place}.")
        else:
            named[name] = item
    tidy = node.holding(named)
    tidy.reported = bool(node.value) and not named
    return tidy


def merge(parent: Node, child: Node) -> Node:
    inherited = {key: node for key, node in parent.value.items() if key not in NOT_INHERITED}
    return _merge(parent.holding(inherited), child, ())


def _merge(parent: Node, child: Node, keys: Keys) -> Node:
    if keys in (("gates",), ("locked",)):
        return child.holding(parent.items + child.items)
    if not isinstance(parent.value, dict) or len(keys) > 2:  # a parameter's value is replaced whole
        return child
    if child.value is None:
        # `huber:` says that the metric is wanted, not that its parameters are dropped.
        is_reset = keys[0] in (*_SWITCHES, "threshold") if len(keys) == 1 else keys[0] == "columns"
        return child if is_reset else parent
    if not isinstance(child.value, dict) or _names_another_metric(parent, child, keys):
        return child
    entries = dict(parent.value)
    for key, node in child.value.items():
        entries[key] = _merge(entries[key], node, (*keys, key)) if key in entries else node
    return child.holding(entries)


def _names_another_metric(parent: Node, child: Node, keys: Keys) -> bool:
    if len(keys) != 2 or keys[0] != "metrics" or not (stated := child.at("metric")):
        return False
    inherited = parent.at("metric")
    return bool(stated.value != (inherited.value if inherited else keys[1]))
