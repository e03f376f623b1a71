"""Which tasks, metrics, charts and specs exist, and which plugin each comes from."""

import hashlib
import logging
import os
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from .. import __version__
from ..charts.artifact import Artifact
from ..core.errors import DataError, PluginError
from ..core.metric import Metric
from ..result.model import BUILT_IN_PLUGIN, IS_BUILT_IN, Chart, MetricInfo, Result
from ..tasks.base import Task
from . import builtin
from .errors import PluginErrorContext
from .hookspecs import GROUP
from .validation import Offer, OfferKind, offer_of_class, offers_of_module

_Registered = TypeVar("_Registered")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin:
    name: str
    version: str | None = field(compare=False)
    origin: str
    """Where it was found, for messages."""
    loose_module: str | None = None
    """The module's name, when it came by `register` or `--plugin` and so may not be installed."""

    def __str__(self) -> str:
        return f"{self.name} ({self.origin})"


BUILT_IN = Plugin(BUILT_IN_PLUGIN, __version__, "built in")
_REPLACEABLE = ("metric", "artifact")
"""The kinds in which a plugin wins over a built-in of the same name, so that a new built-in breaks no plugin."""


@dataclass
class _Catalogue:
    claims: dict[tuple[OfferKind, str], dict[Plugin, Any]] = field(default_factory=dict)
    owners: dict[object, Plugin] = field(default_factory=dict)
    """Keeps replaced classes too, since a loaded spec may still hold one."""
    built_ins: dict[tuple[OfferKind, str], Any] = field(default_factory=dict)
    """Keeps those that a plugin has replaced, since a stored result may come from one."""
    broken: list[str] = field(default_factory=list)
    tasks: dict[str, type[Task]] = field(default_factory=dict)
    """Kept apart from `claims`, since every evaluation asks for them several times."""

    def add(self, plugin: Plugin, offers: Iterable[Offer]) -> None:
        for kind, name, item in offers:
            claims = self.claims.setdefault((kind, name), {})
            if item not in claims.values():
                if plugin == BUILT_IN:
                    self.built_ins[kind, name] = item
                elif kind in _REPLACEABLE:
                    claims.pop(BUILT_IN, None)
                claims[plugin] = item
                self.owners[item] = plugin
                if kind == "task":
                    self.tasks = {**self.tasks, name: item}


_state: _Catalogue | None = None
_lock = threading.RLock()


def tasks() -> dict[str, type[Task]]:
    return _loaded().tasks


def task_of(result: Result) -> type[Task]:
    return task_named(result.spec.task)


def task_named(name: str) -> type[Task]:
    if (task := find("task", name)) is None:
        raise DataError(f"The result is of the task {name!r}, which this release lacks. Upgrade mlflow-metricspec.")
    return task  # type: ignore[no-any-return]


def metrics() -> dict[str, type[Metric]]:
    return _uncontested("metric")


def artifacts() -> dict[str, type[Artifact]]:
    return _uncontested("artifact")


def specs() -> dict[str, Path]:
    return _uncontested("spec")


def find(kind: OfferKind, name: str) -> Any:
    """The class or path with this name, or None. A name that two plugins claim is an error."""
    claims = _loaded().claims.get((kind, name), {})
    if len(claims) > 1:
        raise PluginError(_clash(kind, name, claims))
    return next(iter(claims.values()), None)


def plugin_of(item: type[Metric] | type[Artifact] | Path) -> Plugin:
    return _loaded().owners.get(item) or _loose(item)


def replaces_built_in(item: type[Metric] | type[Artifact]) -> bool:
    """Whether this is a plugin's metric or chart that has a built-in one's name."""
    kind: OfferKind = "metric" if issubclass(item, Metric) else "artifact"
    return (kind, item.name) in _loaded().built_ins and plugin_of(item) != BUILT_IN


def class_of_metric(info: MetricInfo) -> type[Metric] | None:
    """Return the class that measured a result's metric, or None if its plugin is not installed."""
    return _class_of("metric", info.name, info.is_built_in)  # type: ignore[no-any-return]


def class_of_chart(result: Result, name: str) -> type[Artifact] | None:
    """Return the class that can draw one of a result's charts, or None if its plugin is not installed."""
    return _class_of("artifact", name, result.built_in_chart(name) is not None)  # type: ignore[no-any-return]


def _class_of(kind: OfferKind, name: str, is_built_in: bool) -> Any:
    built_in = _loaded().built_ins.get((kind, name))
    if is_built_in:
        return built_in
    installed = _uncontested(kind).get(name)
    return None if installed is built_in else installed


def error_context(item: type[Metric] | type[Artifact], what: str, failure: str = "failed") -> PluginErrorContext:
    """The context in which to run this class's code. `what` starts the message."""
    plugin = plugin_of(item)
    return PluginErrorContext(None if plugin == BUILT_IN else f"{what} of the plugin {plugin} {failure}")


def mark_origin(chart: Chart, maker: type[Artifact]) -> Chart:
    """Return the chart with a mark of whether it is the built-in one, if a built-in chart has its name.

    Other plugins may be installed where it is drawn.
    """
    if ("artifact", maker.name) not in _loaded().built_ins:
        return chart
    return chart.with_fields(details={**chart.details, IS_BUILT_IN: plugin_of(maker) == BUILT_IN})


def broken() -> list[str]:
    """A sentence on each installed plugin that could not be loaded."""
    return list(_loaded().broken)


def clashes() -> list[str]:
    """A sentence on each name that several plugins claim."""
    return [_clash(*key, claims) for key, claims in _loaded().claims.items() if len(claims) > 1]


def loose_modules() -> list[ModuleType]:
    """The modules that came by `--plugin` or `register`, which another process may be unable to import."""
    names = {plugin.loose_module for plugin in _loaded().owners.values()}
    ours = "mlflow_metricspec."
    return [sys.modules[n] for n in sorted(filter(None, names)) if n in sys.modules and not n.startswith(ours)]


def register(plugin: _Registered) -> _Registered:
    """Make a metric class, a chart class, or a module with hooks known to specs in this process.

    It returns its argument, and so also serves as a class decorator. Registering a class again after
    redefining it, as in a notebook, replaces the earlier one.
    """
    owner = _loose(plugin)
    with _lock:
        state = _loaded()
        with _loading(owner):
            is_module = isinstance(plugin, ModuleType)
            offers = _distinct(offers_of_module(plugin, tasks())) if is_module else [offer_of_class(plugin, tasks())]
        for kind, name, item in offers:
            claims = state.claims.get((kind, name), {})
            yielding = (owner, BUILT_IN) if kind in _REPLACEABLE else (owner,)
            rivals = [other for other in claims if other not in yielding and claims[other] != item]
            if rivals:
                raise PluginError(_clash(kind, name, [*rivals, owner]))
        for kind, name, _ in offers:
            state.claims.get((kind, name), {}).pop(owner, None)
        state.add(owner, offers)
    return plugin


def load_file(path: str | os.PathLike[str]) -> None:
    """Run a Python file and register its hooks, as `--plugin` does."""
    file = Path(path).resolve()
    # The file's own name could shadow an installed module, or another plugin file.
    name = f"_metricspec_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    loader = SourceFileLoader(name, str(file))
    module = sys.modules[name] = module_from_spec(spec_from_loader(name, loader))  # type: ignore[arg-type]
    module.__dict__["__plugin_name__"] = file.stem
    known = len(_loaded().owners)
    with _loading(_loose(module)):
        loader.exec_module(module)
        has_hooks = any(offers_of_module(module, tasks()))
    if not has_hooks and len(_loaded().owners) == known:
        raise PluginError(
            f"The plugin {path} offers nothing. Return its classes from a function `metricspec_metrics` "
            "marked with @ms.hookimpl, or pass them to ms.register."
        )
    register(module)


def _loaded() -> _Catalogue:
    global _state
    with _lock:
        if _state is None:
            # Set first, because a plugin may call `register` while it is imported.
            _state = _Catalogue()
            try:
                _discover(_state)
            except BaseException:
                _state = None
                raise
        return _state


def _discover(state: _Catalogue) -> None:
    state.add(BUILT_IN, _distinct(offers_of_module(builtin, ())))
    for point in entry_points(group=GROUP):
        name, version = (point.dist.name, point.dist.version) if point.dist else (point.name, None)
        plugin = Plugin(name, version, f"entry point {point.name} = {point.value}")
        try:
            with _loading(plugin):
                state.add(plugin, _distinct(offers_of_module(point.load(), tasks())))
        except PluginError as error:
            state.broken.append(str(error))
    for message in (*state.broken, *clashes()):
        _log.warning("%s", message)


def _loading(plugin: Plugin) -> PluginErrorContext:
    return PluginErrorContext(f"The plugin {plugin} cannot be loaded", everything=True)


def _distinct(offers: Iterable[Offer]) -> list[Offer]:
    by_name: dict[tuple[OfferKind, str], Offer] = {}
    for offer in offers:
        if (first := by_name.setdefault(offer[:2], offer)) != offer:
            raise PluginError(f"both {first.item} and {offer.item} have the name {offer.name!r}.")
    return list(by_name.values())


def _loose(item: Any) -> Plugin:
    module = item if isinstance(item, ModuleType) else sys.modules.get(getattr(item, "__module__", ""))
    about = vars(module) if module else {}
    module_name = about.get("__name__")
    name = about.get("__plugin_name__", module_name or "unnamed")
    version = about.get("__version__")
    if item is module:
        origin = about.get("__file__") or f"module {name}"
    else:
        origin = f"class {name}.{getattr(item, '__qualname__', type(item).__name__)}"
    return Plugin(name, None if version is None else str(version), origin, module_name)


def _uncontested(kind: OfferKind) -> dict[str, Any]:
    claims = _loaded().claims
    return {name: next(iter(found.values())) for (of, name), found in claims.items() if of == kind and len(found) == 1}


def _clash(kind: OfferKind, name: str, plugins: Iterable[Plugin]) -> str:
    return f"The {kind} name {name!r} is claimed by {' and by '.join(map(str, plugins))}. Rename or remove one."
