"""Whether a stored spec could extend a standard, judged from the two merged specs alone."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..core.errors import listing
from ..core.spec_nodes import Problems, from_python
from .draft import Draft
from .fingerprint import plain
from .locks import locks_of, meaning_at
from .model import Spec, meaning, spec_keys
from .writing import inline


def departures(standard: Spec, stored: Mapping[str, Any]) -> list[str]:
    """What the stored spec does that no child of the standard can."""
    if stored.get("task") != standard.task:
        return [f"its task is {stored.get('task')}"]
    # What it adds may need a plugin that is not installed here, so its problems are passed over.
    ours, theirs = (_draft(one) for one in (standard.definition, stored))
    return [*_dropped(ours, theirs, stored), *_changed(ours, theirs)]


def _draft(definition: Mapping[str, Any]) -> Draft:
    known = {key: value for key, value in definition.items() if key in spec_keys()}
    return Draft(from_python(known, Problems()), Problems())


def _dropped(ours: Draft, theirs: Draft, stored: Mapping[str, Any]) -> Iterator[str]:
    for key in ("metrics", "slices", "locked"):
        if lacking := [name for name in ours.parts.get(key, ()) if name not in stored.get(key, ())]:
            yield f"it lacks {listing(lacking)} under `{key}`"
    held = set(meaning(theirs.parts).get("gates", ()))
    for gate in ours.parts["gates"]:
        if not held.issuperset(meaning({"gates": [gate]})["gates"]):
            yield f"it lacks the gate {inline(plain(gate.model_dump(exclude_defaults=True)))}"


def _changed(ours: Draft, theirs: Draft) -> Iterator[str]:
    before, after = meaning(ours.parts), meaning(theirs.parts)
    # A call may name any baseline, and a file's path differs between machines.
    for keys in dict.fromkeys(keys for keys, _ in locks_of(ours) if keys != ("baseline",)):
        stated = theirs.root.at(*keys)
        is_dropped = stated is None and keys[0] in ("metrics", "slices")
        if not is_dropped and meaning_at(before, keys) != meaning_at(after, keys):
            now, locked = (inline(node.plain()) if node else "not stated" for node in (stated, ours.root.at(*keys)))
            yield f"its `{'.'.join(keys)}` is {now}, where the standard locks it as {locked}"
