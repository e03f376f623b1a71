"""Write your evaluation standard once, as YAML, and learn whether a new model is really better.

The public names are listed in `exports.py`. They are imported on first use, so that `metricspec --help` and MLflow's
search for plugins stay quick.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .exports import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import a public name on its first use, and keep it as an ordinary attribute of the package."""
    if name == "__all__":
        return __dir__()
    # `from . import submodule` also asks here, before it imports the submodule. That must not load all the exports.
    may_be_exported = name.isidentifier() and not name.startswith("_") and not find_spec(f"{__name__}.{name}")
    if not may_be_exported or name not in __dir__():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    exports = import_module(".exports", __name__)
    return globals().setdefault(name, getattr(exports, name))


def __dir__() -> list[str]:
    """Return the public names."""
    exports = import_module(".exports", __name__)
    return [name for name in dir(exports) if not name.startswith("_")]
