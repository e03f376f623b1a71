"""Loads a spec: reads it and the specs that it extends, merges them, checks the outcome and returns a `Spec`.

A spec (the child) may name another (its parent) under `extends`, and that one a third. Each spec of this chain is read
into a tree of `SpecNode`s, which are values that remember their file and line. The trees are merged from the oldest
ancestor down, so every value of the merged tree still knows where it was written. Checks do not raise at the first
fault. They add it to a shared `SpecProblems`, so that one error lists them all.
"""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from ..core import limits
from ..core.errors import SpecError, describe_unknown_name, quote_value, suggest_name
from ..core.spec_nodes import KeyPath, SpecNode, SpecProblems, build_node_tree, describe_wrong_type
from ..plugins import registry
from ..plugins.hookspecs import SPEC_NAME_PATTERN
from .draft import SpecDraft
from .locks import check_locks, has_locks
from .model import NAMED_ENTRY_KEYS, SPEC_VERSION, SWITCH_KEYS, UNINHERITED_KEYS, ImpliedIntervals, Spec, get_spec_keys
from .yaml_format import read_spec_file

_NON_FILE_BASELINE = re.compile(r"constant|[A-Za-z][\w+.-]+:.*|[0-9a-fA-F-]{32,36}(/.*)?", re.DOTALL)
"""Matches `constant`, a reference with a scheme such as `models:/churn@champion`, and a run id."""
_BARE_NAME = re.compile(r"[A-Za-z0-9][\w-]*(/[\w/-]+)?")
"""Matches a baseline without an extension, which may be a path or one of Azure ML's run ids."""
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]+:/")
"""Matches the start of `s3://bucket` or `runs:/ID`, but not a Windows drive."""
_MAX_SHOWN_PATH_LENGTH = 300


def load_spec(spec: Spec | str | os.PathLike[str] | Mapping[str, Any]) -> Spec:
    """Read and check a spec: a YAML file, a name such as `builtin:binary`, or a dict. A `Spec` is returned as it is.

    Raises a SpecError that lists every problem with its place.
    """
    if isinstance(spec, Spec):
        return spec
    if not isinstance(spec, str | os.PathLike | Mapping):
        raise SpecError(f"A spec is the path of a YAML file or a dict, not a {type(spec).__name__}.")
    problems = SpecProblems()
    chain, is_complete = _read_chain(spec if isinstance(spec, Mapping) else os.fsdecode(spec), problems)
    if not chain:
        problems.raise_if_any()

    merged_chain = list(accumulate(chain, _merge_specs))
    draft = SpecDraft(merged_chain[-1], problems)
    draft.cross_check(is_complete)
    _check_inherited_locks(chain, merged_chain, draft, problems)
    problems.raise_if_any()

    draft.warn_of_one_sided_gates()
    if "intervals" not in draft.fields and draft.needs_intervals:
        draft.fields["intervals"] = ImpliedIntervals()
    return Spec(**draft.fields)


def _check_inherited_locks(
    chain: Sequence[SpecNode], merged_chain: Sequence[SpecNode], draft: SpecDraft, problems: SpecProblems
) -> None:
    """Check each spec of the chain against the locks of its ancestors, starting with the youngest.

    `merged_chain[i]` is `chain[i]` merged with all its ancestors, and `draft` is made from the last of those.
    """
    child_draft = draft
    for index in range(len(chain) - 1, 0, -1):
        parent_root = merged_chain[index - 1]
        if not has_locks(parent_root):  # locks are inherited, so no older spec has any
            break
        # An ancestor's own problems are discarded: they count only if they are still there after merging.
        parent_draft = SpecDraft(parent_root, SpecProblems(), draft.fields.get("task"))
        check_locks(parent_draft, chain[index], child_draft, problems)
        child_draft = parent_draft


# Reading the chain of `extends`


def _read_chain(spec: str | Mapping[str, Any], problems: SpecProblems) -> tuple[list[SpecNode], bool]:
    """Return the roots of the spec and its ancestors, the oldest first, and whether all of them could be read."""
    chain: list[SpecNode] = []
    if isinstance(spec, str):
        reference: SpecNode | None = SpecNode(spec)
    else:
        root = build_node_tree(spec, problems)
        _normalize_spec(root, problems)
        chain.append(root)
        reference = root.find("extends")

    folder = Path()
    root_by_real_path: dict[str, SpecNode] = {}
    while reference and reference.value is not None:
        if len(chain) == limits.EXTENDS_DEPTH:
            message = f"the chain of `extends` has more than {limits.EXTENDS_DEPTH} specs, which is the limit."
            problems.add_and_raise(reference, message)
        path_and_root = _read_referenced_spec(reference, folder, problems)
        if path_and_root is None:
            return chain[::-1], False
        path, root = path_and_root
        real_path = os.path.realpath(path)
        if real_path in root_by_real_path:
            cycle = chain[chain.index(root_by_real_path[real_path]) :]
            places = ", then ".join(member.value["extends"].location for member in cycle)
            problems.add_and_raise(reference, f"`extends` runs in a cycle: {places}, and back to {root.file}.")
        _normalize_spec(root, problems)
        _name_after_file(root, path)
        _resolve_baseline_path(root, path)
        root_by_real_path[real_path] = root
        chain.append(root)
        reference = root.find("extends")
        folder = path.parent
    return chain[::-1], True


def _read_referenced_spec(reference: SpecNode, folder: Path, problems: SpecProblems) -> tuple[Path, SpecNode] | None:
    """Return the path and the root of the spec that `reference` names, or None after adding a problem.

    The reference is a registered name such as `builtin:binary`, or else a path relative to `folder`.
    """
    name = reference.value
    if not isinstance(name, str):
        problems.add(reference, describe_wrong_type(reference, "the name of one spec"))
        return None
    registered_path = registry.find("spec", name)
    path = registered_path or _resolve_path(folder, name)
    try:
        return path, read_spec_file(path, name if registered_path else str(path), problems)
    except (OSError, ValueError) as error:  # ValueError is for a name that the file system cannot hold
        if SPEC_NAME_PATTERN.fullmatch(name) and not registered_path:
            message = " ".join(
                [describe_unknown_name("spec", name, registry.get_specs()), *registry.describe_broken_plugins()]
            )
        elif _ADDRESS.match(name):  # which is not quoted, since it may hold credentials
            message = "a spec must be a file on this machine, and this one is an address. Only tables may have one."
        else:
            shown_path = quote_value(str(path), _MAX_SHOWN_PATH_LENGTH)
            cause = getattr(error, "strerror", error)
            message = f"cannot read the spec {shown_path}: {cause}.{_suggest_intended_spec(name, path)}"
        problems.add(reference, message)
        return None


def _resolve_path(folder: Path, name: str) -> Path:
    if name.startswith("~/"):
        return Path.home() / name.removeprefix("~/")
    return folder / name


def _suggest_intended_spec(name: str, path: Path) -> str:
    """Return a sentence, with a leading space, on what an unreadable spec may have meant, or else ""."""
    if "\n" in name:  # the YAML text itself was passed
        return " Give a spec as the path of its file, or as a dict."
    if f"builtin:{name}" in registry.get_specs():
        return f" Did you mean 'builtin:{name}'?"
    try:
        return suggest_name(path.name, (file.name for file in path.parent.glob("*.y*ml")))
    except (OSError, ValueError):
        return ""


# Preparing one spec for merging


def _normalize_spec(root: SpecNode, problems: SpecProblems) -> None:
    """Check the top level of one spec, and change it in place to the form in which it merges.

    Unknown keys and values of the wrong shape are removed, and lists of named entries become mappings.
    """
    if not isinstance(root.value, dict):
        problems.add_and_raise(
            root, f"a spec is a mapping with keys such as `task: binary`, but this is {root.value_description}."
        )
    entries = root.value
    known_keys = get_spec_keys()
    if "version" in entries:
        _check_version(entries["version"], problems)
    for key, node in list(entries.items()):
        if key not in known_keys:
            problems.add(entries.pop(key), describe_unknown_name("key", key, known_keys))
        elif node.value is None:
            if key in SWITCH_KEYS and node.raw_text == "":  # a bare `intervals:` could mean on or off
                problems.add(node, f"write `{key}: {{}}` for the defaults, or `{key}: null` for none.")
        elif key in NAMED_ENTRY_KEYS:
            entries[key] = _normalize_named_entries(node, problems)
        elif key == "columns" and not isinstance(node.value, dict):
            problems.add(entries.pop(key), describe_wrong_type(node, "a mapping"))
        elif key in ("gates", "locked") and not isinstance(node.value, list):
            problems.add(entries.pop(key), describe_wrong_type(node, "a list"))


def _check_version(version: SpecNode, problems: SpecProblems) -> None:
    is_integer = type(version.value) is int  # `isinstance` would take `true` for 1
    if is_integer and version.value > SPEC_VERSION:
        problems.add_and_raise(
            version,
            f"this spec has version {version.value}, and this release reads up to version {SPEC_VERSION}. "
            "Upgrade mlflow-metricspec.",
        )
    if not is_integer or version.value != SPEC_VERSION:
        problems.add(version, describe_wrong_type(version, f"the number {SPEC_VERSION}"))


def _normalize_named_entries(node: SpecNode, problems: SpecProblems) -> SpecNode:
    """Return a mapping, or a list of names and one-key mappings, as a mapping whose keys are text."""
    if not isinstance(node.value, dict | list):
        problems.add(node, describe_wrong_type(node, "a list such as [a, b]", "a mapping"))
        return SpecNode({}, node.key_path, node.file, node.line, is_reported=True)

    names_and_entries = list(node.entries.items())  # empty for a list, as `node.items` is for a mapping
    for item in node.items:
        if isinstance(item.value, dict) and len(item.value) == 1:
            names_and_entries += item.value.items()
        elif isinstance(item.value, dict):
            problems.add(item, "a list item is one name with its settings under it. Indent them further.")
        elif isinstance(item.value, str):
            names_and_entries.append((item.value, item.with_value(None)))
        else:
            problems.add(item, describe_wrong_type(item, "text"))

    entry_by_name: dict[str, SpecNode] = {}
    for name, entry in names_and_entries:
        if not isinstance(name, str) or not name.strip():
            problems.add(entry, f"a name must be text, not {quote_value(name)}. Put a number in quotes.")
        elif name in entry_by_name:
            problems.add(entry, f"{quote_value(name)} is listed twice, first at {entry_by_name[name].location}.")
        else:
            entry_by_name[name] = entry
    mapping = node.with_value(entry_by_name)
    # If every entry was refused, the user need not also hear that the mapping is empty.
    mapping.is_reported = bool(node.value) and not entry_by_name
    return mapping


def _name_after_file(root: SpecNode, path: Path) -> None:
    """Give a spec that has no `name` that of its file."""
    name = root.find("name")
    if name is None or name.value is None:
        root.value["name"] = root.with_value(os.fsencode(path.stem).decode(errors="replace"))


def _resolve_baseline_path(root: SpecNode, spec_path: Path) -> None:
    """Make `baseline` an absolute path if it names a file, since that is relative to the spec which states it."""
    node = root.find("baseline")
    baseline = node.value if node else None
    if not (node and baseline and isinstance(baseline, str)) or _NON_FILE_BASELINE.fullmatch(baseline):
        return
    resolved = os.path.normpath(_resolve_path(spec_path.parent.absolute(), baseline))
    # Azure ML's run ids are bare names, so such a name counts as a path only if the path exists.
    if not _BARE_NAME.fullmatch(baseline) or any(map(os.path.exists, (resolved, baseline))):
        node.value = resolved


# Merging a child into its parent


def _merge_specs(parent: SpecNode, child: SpecNode) -> SpecNode:
    inherited = {key: node for key, node in parent.value.items() if key not in UNINHERITED_KEYS}
    return _merge_values(parent.with_value(inherited), child, ())


def _merge_values(parent: SpecNode, child: SpecNode, keys: KeyPath) -> SpecNode:
    """Merge the values that both specs have at the path `keys`, such as `("metrics", "huber")`.

    Mappings merge key by key, `gates` and `locked` are appended, and any other value is replaced by the child's.
    """
    if keys in (("gates",), ("locked",)):
        return child.with_value(parent.items + child.items)
    is_parameter = len(keys) > 2  # such as metrics.huber.delta, which is replaced whole even if it is a mapping
    if is_parameter or not isinstance(parent.value, dict):
        return child
    if child.value is None:
        return child if _is_reset_by_null(keys) else parent
    if not isinstance(child.value, dict) or _is_another_metric(parent, child, keys):
        return child
    entries = dict(parent.value)
    for key, node in child.value.items():
        entries[key] = _merge_values(entries[key], node, (*keys, key)) if key in entries else node
    return child.with_value(entries)


def _is_reset_by_null(keys: KeyPath) -> bool:
    """Return whether a child's null at this path discards the parent's mapping.

    Mostly it does not: an empty `huber:` says that the metric is wanted, not that its parameters are dropped.
    """
    if len(keys) == 1:
        return keys[0] in (*SWITCH_KEYS, "threshold", "monitor")
    return bool(keys[0] == "columns")


def _is_another_metric(parent: SpecNode, child: SpecNode, keys: KeyPath) -> bool:
    """Return whether these are entries of `metrics`, and the child's names another metric than the parent's."""
    if len(keys) != 2 or keys[0] != "metrics":
        return False
    child_metric = child.find("metric")
    if child_metric is None:
        return False
    parent_metric = parent.find("metric")
    parent_name = parent_metric.value if parent_metric else keys[1]
    return bool(child_metric.value != parent_name)
