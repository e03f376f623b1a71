"""Write your evaluation standard once, as YAML, and learn whether a new model is really better."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .exports import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """The public names load on first use, so that `metricspec --help` and MLflow's plugin scan stay quick."""
    if name == "__all__":
        return __dir__()
    # `from . import module` asks here before it imports the module.
    if not name.isidentifier() or name.startswith("_") or find_spec(f"{__name__}.{name}") or name not in __dir__():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(".exports", __name__), name))


def __dir__() -> list[str]:
    return [name for name in dir(import_module(".exports", __name__)) if not name.startswith("_")]
