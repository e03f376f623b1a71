"""What a spec may not change in the one that it extends."""

from collections.abc import Iterator
from typing import Any

from ..core.spec_nodes import Keys, Node, Problems
from ..tasks.threshold_rule import metric_nodes
from .draft import Draft
from .model import NAMED, lockable_keys, meaning


def has_locks(root: Node) -> bool:
    return any(node.items for node in map(root.at, ("locked", "gates")) if node)


def check_locks(parent: Draft, child: Node, merged: Draft, problems: Problems) -> None:
    """Compare meanings, so that stating a locked value again, or its default, is no change."""
    before, after = _meaning(parent), _meaning(merged)
    for keys, reason in dict(reversed(list(locks_of(parent)))).items():
        stated = child.at(*keys)
        if stated is None or _failed(merged, keys):
            continue
        if _failed(parent, keys) or meaning_at(before, keys) != meaning_at(after, keys):
            origin = parent.root.at(*keys)
            value = f"is at {origin.place}" if origin else "is the default"
            problems.add(stated, f"cannot be changed: it is locked {reason}. The locked value {value}.")


def locks_of(draft: Draft) -> Iterator[tuple[Keys, str]]:
    root = draft.root

    def stated(*keys: Any) -> bool:
        return (node := root.at(*keys)) is not None and node.value is not None

    for lock in root.value["locked"].items if "locked" in root.value else ():
        key, reason = lock.value, f"by {lock.place}"
        if key in NAMED and stated(key):
            yield from (((key, name), reason) for name in root.value[key].entries)
        elif key == "columns":
            roles = [role for role in (root.at(key) or root.holding(None)).entries if stated(key, role)]
            yield from (((key, role), reason) for role in ("target", *roles))
        elif key in lockable_keys() and key not in ("metrics", "slices", "gates"):
            yield (key,), reason
        for name in metric_nodes(root) if key == "threshold" else ():
            yield ("metrics", name.value), f"along with the threshold that it decides, {reason}"
        if key == "metrics" and stated("task"):
            yield ("task",), f"along with the metrics, {reason}"
    of_task = draft.task.gate_locks if draft.task else ()
    for gate in root.value["gates"].items if "gates" in root.value else ():
        reason = f"because the gate at {gate.place} rests on it"
        for key, name in (("metrics", gate.at("metric")), ("slices", gate.at("each") or gate.at("across"))):
            if name and isinstance(name.value, str) and root.at(key, name.value):
                yield (key, name.value), reason
        yield from (((key,), reason) for key in ("intervals", "missing"))
        yield from (((key,), reason) for key in ("task", *of_task, "baseline", "paired") if stated(key))


def _meaning(draft: Draft) -> dict[str, Any]:
    implied: dict[str, Any] = {"intervals": {}} if draft.needs_intervals else {}
    return {**implied, **meaning(draft.parts), "baseline": draft.parts.get("baseline")}


def _failed(draft: Draft, keys: Keys) -> bool:
    return keys in draft.failed or keys[:1] in draft.failed


def meaning_at(whole: dict[str, Any], keys: Keys) -> Any:
    return whole.get(keys[0]) if len(keys) == 1 else whole.get(keys[0], {}).get(keys[1])
