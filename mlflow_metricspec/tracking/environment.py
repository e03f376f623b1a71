"""Defaults for MLflow's environment variables, which hold for the length of one of our calls.

MLflow reads its settings from `os.environ` at each request, and all threads share that. So the first call that needs
a default sets the variable, and the last one to end removes it. A variable that the user has set is never touched.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_lock = threading.Lock()
_requested_defaults: defaultdict[str, list[int]] = defaultdict(list)
"""For each variable, the value that each open `default_variables` block asks for, in any thread."""
_defaults_in_force: dict[str, str] = {}


@contextmanager
def default_variables(defaults: Mapping[str, int]) -> Iterator[None]:
    """Set those of these environment variables that the user has not set, and remove them afterwards.

    Blocks may nest, and may overlap in several threads. If they ask for different values, the largest holds, so that
    no call gets fewer retries than it counts on.
    """
    with _lock:
        for name, value in defaults.items():
            _requested_defaults[name].append(value)
            _update_variable(name)
    try:
        yield
    finally:
        with _lock:
            for name, value in defaults.items():
                _requested_defaults[name].remove(value)
                _update_variable(name)


def is_set_by_user(name: str) -> bool:
    """Return whether this environment variable holds a value other than a default of ours."""
    with _lock:
        return name in os.environ and os.environ[name] != _defaults_in_force.get(name)


def _update_variable(name: str) -> None:
    previous_default = _defaults_in_force.pop(name, None)
    if name in os.environ and os.environ[name] != previous_default:
        return  # the user has set it, before our call or during it
    if _requested_defaults[name]:
        default = str(max(_requested_defaults[name])).lower()
        os.environ[name] = default
        _defaults_in_force[name] = default
    else:
        os.environ.pop(name, None)
