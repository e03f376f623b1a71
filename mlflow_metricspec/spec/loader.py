"""`load_spec`: read, merge, check."""

import os
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from ..core.errors import SpecError
from ..core.spec_nodes import Problems
from .draft import Draft
from .inheritance import merge, read_layers
from .locks import check_locks, has_locks
from .model import ImpliedIntervals, Spec


def load_spec(spec: Spec | str | os.PathLike[str] | Mapping[str, Any]) -> Spec:
    """Read and check a spec: a YAML file, a name such as `builtin:binary`, or a dict.

    Raises a SpecError that lists every problem with its place.
    """
    if isinstance(spec, Spec):
        return spec
    if not isinstance(spec, str | os.PathLike | Mapping):
        raise SpecError(f"A spec is the path of a YAML file or a dict, not a {type(spec).__name__}.")
    problems = Problems()
    layers, complete = read_layers(spec if isinstance(spec, Mapping) else os.fsdecode(spec), problems)
    if not layers:
        problems.raise_if_any()
    merged = list(accumulate(layers, merge))
    draft = after = Draft(merged[-1], problems)
    draft.check_whole(complete)
    for depth in range(len(layers) - 1, 0, -1):
        if not has_locks(merged[depth - 1]):
            break
        # An ancestor's own problems count only if they are still there after merging.
        before = Draft(merged[depth - 1], Problems(), draft.parts.get("task"))
        check_locks(before, layers[depth], after, problems)
        after = before
    problems.raise_if_any()
    draft.warn_of_one_sided_gates()
    if "intervals" not in draft.parts and draft.needs_intervals:
        draft.parts["intervals"] = ImpliedIntervals()
    return Spec(**draft.parts)
