"""Keeps the tasks, metrics, charts ("artifacts") and named specs of this process, and the plugin of each.

On first use, the registry loads the built-ins and then every installed plugin, which it finds by entry points. More can
be added by `register` or `--plugin`. Those are called loose plugins, since they need not be installed.

A faulty plugin stops only the specs that need it: one that fails to load is skipped with a warning, and a name that two
plugins claim is an error only where it is used. A plugin's metric or chart replaces a built-in one of the same name, so
that a new built-in breaks no plugin.
"""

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
from ..core.errors import DataError, MetricSpecError, PluginError
from ..core.metric import Metric
from ..core.statistic import Undefined
from ..result.model import Result
from ..result.records import BUILT_IN_PLUGIN, IS_BUILT_IN_KEY, Chart, MetricInfo
from ..tasks.base import Task
from . import builtin
from .hookspecs import GROUP, Offer, OfferKind, collect_offers, make_class_offer

_Registered = TypeVar("_Registered")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin:
    """A source of metrics, charts or specs: an installed package, a module, a single class, or the built-ins."""

    name: str
    version: str | None = field(compare=False)
    origin: str
    """Where it was found, such as a file or an entry point, for messages."""
    loose_module: str | None = None
    """The name of its module, if it came by `register` or `--plugin` and so may not be installed."""

    def __str__(self) -> str:
        return f"{self.name} ({self.origin})"


BUILT_IN = Plugin(BUILT_IN_PLUGIN, __version__, "built in")
_REPLACEABLE_KINDS = ("metric", "artifact")
"""The kinds in which a plugin's item replaces a built-in one of the same name."""


# Looking things up


def get_tasks() -> dict[str, type[Task]]:
    """Return the task classes by name."""
    return _get_catalogue().tasks


def get_metrics() -> dict[str, type[Metric]]:
    """Return the metric classes by name, without any name that several plugins claim."""
    return _get_uncontested("metric")


def get_artifacts() -> dict[str, type[Artifact]]:
    """Return the chart classes by name, without any name that several plugins claim."""
    return _get_uncontested("artifact")


def get_specs() -> dict[str, Path]:
    """Return the spec files by a name such as `builtin:binary`, without any name that several plugins claim."""
    return _get_uncontested("spec")


def find(kind: OfferKind, name: str) -> Any:
    """Return the class, or a spec's path, that has this name, or None. Raises a PluginError if two plugins claim it."""
    item_by_plugin = _get_catalogue().claims.get((kind, name), {})
    if len(item_by_plugin) > 1:
        raise PluginError(_describe_clash(kind, name, item_by_plugin))
    return next(iter(item_by_plugin.values()), None)


def get_plugin(item: type[Metric] | type[Artifact] | Path) -> Plugin:
    """Return the plugin that provides a class or a spec. A class that was never registered is a plugin of its own."""
    return _get_catalogue().owners.get(item) or _identify_loose_plugin(item)


def replaces_built_in(item: type[Metric] | type[Artifact]) -> bool:
    """Return whether this is a plugin's metric or chart that has the name of a built-in one."""
    kind: OfferKind = "metric" if issubclass(item, Metric) else "artifact"
    return (kind, item.name) in _get_catalogue().built_ins and get_plugin(item) != BUILT_IN


def describe_broken_plugins() -> list[str]:
    """Return a sentence on each installed plugin that could not be loaded."""
    return list(_get_catalogue().broken)


def describe_clashes() -> list[str]:
    """Return a sentence on each name that several plugins claim."""
    return [
        _describe_clash(kind, name, item_by_plugin)
        for (kind, name), item_by_plugin in _get_catalogue().claims.items()
        if len(item_by_plugin) > 1
    ]


def get_loose_modules() -> list[ModuleType]:
    """Return the modules that came by `--plugin` or `register`, which a Spark executor may be unable to import."""
    names = {plugin.loose_module for plugin in _get_catalogue().owners.values() if plugin.loose_module}
    return [
        sys.modules[name] for name in sorted(names) if name in sys.modules and not name.startswith("mlflow_metricspec.")
    ]


def _get_uncontested(kind: OfferKind) -> dict[str, Any]:
    """Return the items of this kind whose name exactly one plugin claims."""
    return {
        name: next(iter(item_by_plugin.values()))
        for (claimed_kind, name), item_by_plugin in _get_catalogue().claims.items()
        if claimed_kind == kind and len(item_by_plugin) == 1
    }


def _describe_clash(kind: OfferKind, name: str, plugins: Iterable[Plugin]) -> str:
    return f"The {kind} name {name!r} is claimed by {' and by '.join(map(str, plugins))}. Rename or remove one."


# The classes behind a result, which may be opened where other plugins are installed than where it was made


def get_task_of_result(result: Result) -> type[Task]:
    """Return the class of a result's task. Raises a DataError if this release lacks it."""
    return get_task(result.spec.task)


def get_task(name: str) -> type[Task]:
    """Return the task class of this name. Raises a DataError if there is none, as for a later release's result."""
    task_class: type[Task] | None = find("task", name)
    if task_class is None:
        raise DataError(f"The result is of the task {name!r}, which this release lacks. Upgrade mlflow-metricspec.")
    return task_class


def find_metric_class(info: MetricInfo) -> type[Metric] | None:
    """Return the class that measured a result's metric, or None if its plugin is not installed."""
    return _find_class_by_origin("metric", info.name, info.is_built_in)  # type: ignore[no-any-return]


def find_chart_class(result: Result, name: str) -> type[Artifact] | None:
    """Return the class that can draw one of a result's charts, or None if its plugin is not installed."""
    is_built_in = result.get_built_in_chart(name) is not None
    return _find_class_by_origin("artifact", name, is_built_in)  # type: ignore[no-any-return]


def mark_chart_origin(chart: Chart, artifact_class: type[Artifact]) -> Chart:
    """Return the chart with a mark of whether `artifact_class`, which made it, is built in.

    The mark lets the right class draw the chart later. It is needed, and added, only if a built-in chart has this name.
    """
    if ("artifact", artifact_class.name) not in _get_catalogue().built_ins:
        return chart
    return chart.with_fields(details={**chart.details, IS_BUILT_IN_KEY: get_plugin(artifact_class) == BUILT_IN})


def _find_class_by_origin(kind: OfferKind, name: str, is_built_in: bool) -> Any:
    """Return the built-in class of this name or a plugin's, as asked, and never the one in place of the other."""
    built_in_class = _get_catalogue().built_ins.get((kind, name))
    if is_built_in:
        return built_in_class
    current_class = _get_uncontested(kind).get(name)
    return None if current_class is built_in_class else current_class


# Naming the plugin whose code failed


@dataclass(frozen=True)
class PluginErrorContext:
    """A context manager that turns a failure in a plugin's code into a PluginError that names the plugin."""

    message_prefix: str | None = None
    """The start of the error's message. None is for built-in code, in which a failure stays the crash that it is."""
    is_loading: bool = False
    """Whether the plugin is being loaded. Then this package's own errors and `sys.exit` count as its failures too."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if self.message_prefix and error is not None and self._is_plugin_failure(error):
            cause = error if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
            raise PluginError(f"{self.message_prefix}: {cause}") from error

    def _is_plugin_failure(self, error: BaseException) -> bool:
        if self.is_loading:
            return isinstance(error, Exception | SystemExit)
        return isinstance(error, Exception) and not isinstance(error, MetricSpecError | Undefined | MemoryError)


def error_context(item: type[Metric] | type[Artifact], subject: str, failure: str = "failed") -> PluginErrorContext:
    """Return the context in which to run the code of a metric or chart class.

    For a plugin's class, an error's message starts "{subject} of the plugin {plugin} {failure}", where `subject` is
    something like "The metric 'f2'". For a built-in class, the context does nothing.
    """
    plugin = get_plugin(item)
    return PluginErrorContext(None if plugin == BUILT_IN else f"{subject} of the plugin {plugin} {failure}")


def _loading_context(plugin: Plugin) -> PluginErrorContext:
    return PluginErrorContext(f"The plugin {plugin} cannot be loaded", is_loading=True)


# Adding loose plugins


def register(plugin: _Registered) -> _Registered:
    """Make a metric class, a chart class, or a module with hooks known to specs in this process.

    It returns its argument, and so also serves as a class decorator. Registering a class again after redefining it, as
    in a notebook, replaces the earlier one. Raises a PluginError if a class is faulty, or another plugin has its name.
    """
    owner = _identify_loose_plugin(plugin)
    with _lock:
        catalogue = _get_catalogue()
        with _loading_context(owner):
            if isinstance(plugin, ModuleType):
                offers = _deduplicate_offers(collect_offers(plugin, get_tasks()))
            else:
                offers = [make_class_offer(plugin, get_tasks())]
        # All names are checked before any is added, so that a refused plugin leaves nothing behind.
        for kind, name, item in offers:
            item_by_plugin = catalogue.claims.get((kind, name), {})
            replaceable = (owner, BUILT_IN) if kind in _REPLACEABLE_KINDS else (owner,)
            rivals = [other for other in item_by_plugin if other not in replaceable and item_by_plugin[other] != item]
            if rivals:
                raise PluginError(_describe_clash(kind, name, [*rivals, owner]))
        for kind, name, _ in offers:
            catalogue.claims.get((kind, name), {}).pop(owner, None)  # what it registered earlier under this name
        catalogue.add(owner, offers)
    return plugin


def load_file(path: str | os.PathLike[str]) -> None:
    """Run a Python file and register its hooks, as `--plugin` does.

    The file may also call `register` itself. Raises a PluginError if it fails, or offers nothing in either way.
    """
    file = Path(path).resolve()
    # The file's own name could shadow an installed module, or another plugin file.
    module_name = f"_metricspec_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    loader = SourceFileLoader(module_name, str(file))
    module = module_from_spec(spec_from_loader(module_name, loader))  # type: ignore[arg-type]
    sys.modules[module_name] = module
    module.__dict__["__plugin_name__"] = file.stem
    earlier_item_count = len(_get_catalogue().owners)
    with _loading_context(_identify_loose_plugin(module)):
        loader.exec_module(module)
        has_offers = any(collect_offers(module, get_tasks()))
    has_called_register = len(_get_catalogue().owners) != earlier_item_count
    if not has_offers and not has_called_register:
        raise PluginError(
            f"The plugin {path} offers nothing. Return its classes from a function `metricspec_metrics` "
            "marked with @ms.hookimpl, or pass them to ms.register."
        )
    register(module)


def _identify_loose_plugin(item: Any) -> Plugin:
    """Return the `Plugin` for a module or class that no entry point brought. Its module gives the name and version."""
    module = item if isinstance(item, ModuleType) else sys.modules.get(getattr(item, "__module__", ""))
    attributes = vars(module) if module else {}
    module_name = attributes.get("__name__")
    name = attributes.get("__plugin_name__", module_name or "unnamed")
    version = attributes.get("__version__")
    if item is module:
        origin = attributes.get("__file__") or f"module {name}"
    else:
        origin = f"class {name}.{getattr(item, '__qualname__', type(item).__name__)}"
    return Plugin(name, None if version is None else str(version), origin, module_name)


# The registry's state, and loading the installed plugins


@dataclass
class _Catalogue:
    """Everything that is registered. An item is the class of a task, metric or chart, or the path of a spec."""

    claims: dict[tuple[OfferKind, str], dict[Plugin, Any]] = field(default_factory=dict)
    """For each kind and name, the item of each plugin that offers one. More than one is a clash."""
    owners: dict[object, Plugin] = field(default_factory=dict)
    """The plugin of each item. Replaced classes stay here, since a loaded spec may still hold one."""
    built_ins: dict[tuple[OfferKind, str], Any] = field(default_factory=dict)
    """The built-in items. Those that a plugin has replaced stay here, since a stored result may come from one."""
    broken: list[str] = field(default_factory=list)
    """The error message of each installed plugin that could not be loaded."""
    tasks: dict[str, type[Task]] = field(default_factory=dict)
    """The task classes by name. They are in `claims` too, but every evaluation asks for them several times."""

    def add(self, plugin: Plugin, offers: Iterable[Offer]) -> None:
        """Enter a plugin's offers. An item that is already there under the same name keeps its first owner."""
        for kind, name, item in offers:
            item_by_plugin = self.claims.setdefault((kind, name), {})
            if item in item_by_plugin.values():
                continue
            if plugin == BUILT_IN:
                self.built_ins[kind, name] = item
            elif kind in _REPLACEABLE_KINDS:
                item_by_plugin.pop(BUILT_IN, None)
            item_by_plugin[plugin] = item
            self.owners[item] = plugin
            if kind == "task":
                self.tasks = {**self.tasks, name: item}  # a new dict, since callers may hold the old one


_state: _Catalogue | None = None
"""The catalogue of this process, or None until it is first used."""
_lock = threading.RLock()


def _get_catalogue() -> _Catalogue:
    """Return the catalogue, after filling it if this is its first use."""
    global _state
    with _lock:
        if _state is None:
            # Set first, because a plugin may call `register` while it is imported.
            _state = _Catalogue()
            try:
                _load_installed_plugins(_state)
            except BaseException:
                _state = None
                raise
        return _state


def _load_installed_plugins(catalogue: _Catalogue) -> None:
    catalogue.add(BUILT_IN, _deduplicate_offers(collect_offers(builtin, ())))
    for entry_point in entry_points(group=GROUP):
        distribution = entry_point.dist
        plugin = Plugin(
            name=distribution.name if distribution else entry_point.name,
            version=distribution.version if distribution else None,
            origin=f"entry point {entry_point.name} = {entry_point.value}",
        )
        try:
            with _loading_context(plugin):
                catalogue.add(plugin, _deduplicate_offers(collect_offers(entry_point.load(), get_tasks())))
        except PluginError as error:
            catalogue.broken.append(str(error))
    for message in (*catalogue.broken, *describe_clashes()):
        _log.warning("%s", message)


def _deduplicate_offers(offers: Iterable[Offer]) -> list[Offer]:
    """Return one plugin's offers without repeats. Raises a PluginError if two different ones share a name."""
    offer_by_name: dict[tuple[OfferKind, str], Offer] = {}
    for offer in offers:
        first = offer_by_name.setdefault((offer.kind, offer.name), offer)
        if first != offer:
            raise PluginError(f"both {first.item} and {offer.item} have the name {offer.name!r}.")
    return list(offer_by_name.values())
