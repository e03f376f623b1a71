"""Defaults for MLflow's environment variables, which hold for the length of one of our calls.

MLflow reads its settings from `os.environ` at each request, and all threads share that. So the first call that needs
a default sets the variable, and the last one to end removes it. A variable that the user has set is never touched.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_lock = threading.Lock()
_open_blocks: Counter[str] = Counter()
"""For each variable, how many `default_variables` blocks, in any thread, name it."""
_defaults_in_force: dict[str, str] = {}


@contextmanager
def default_variables(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set those of these environment variables that are not set, and remove them afterwards.

    Blocks may nest, and may overlap in several threads. They share the value that was set first, so give a variable
    the same default everywhere.
    """
    with _lock:
        for name, value in defaults.items():
            _open_blocks[name] += 1
            if name not in os.environ:
                os.environ[name] = value
                _defaults_in_force[name] = value
    try:
        yield
    finally:
        with _lock:
            for name in defaults:
                _open_blocks[name] -= 1
                if _open_blocks[name] == 0:
                    _remove_default(name)


def is_set_by_user(name: str) -> bool:
    """Return whether this environment variable holds a value other than a default of ours."""
    with _lock:
        return name in os.environ and os.environ[name] != _defaults_in_force.get(name)


def _remove_default(name: str) -> None:
    default = _defaults_in_force.pop(name, None)
    # The user may have set another value meanwhile, and that one stays.
    if default is not None and os.environ.get(name) == default:
        os.environ.pop(name, None)
