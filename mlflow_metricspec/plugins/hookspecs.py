"""Defines the pluggy hooks that a plugin may implement, and checks what a plugin returns from them.

A plugin is a module with functions that are named after these hooks and marked with `@ms.hookimpl`. Each task, metric,
chart or spec that they return is an `Offer`. A plugin's offers are all checked before the registry takes any of them.
The built-in metrics, charts and specs arrive through the same hooks. A chart is called an *artifact* in a spec, and so
in the names here.
"""

import inspect
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import pluggy
from pydantic import PydanticUserError

from ..charts.artifact import EVERY_TASK, Artifact
from ..core.errors import PluginError, quote_value, quote_values
from ..core.metric import RESERVED_PARAMETERS, BetterDirection, Metric
from ..tasks.base import Task

GROUP = "mlflow_metricspec"
"""The group of the entry points that name installed plugins. It is also the project name that pluggy uses."""
SPEC_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_.-]+:[A-Za-z0-9_.-]+")
"""Matches a spec's name, such as `acme:release`. Two characters before the colon keep it apart from a Windows path."""
_ITEM_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
"""Matches the `name` of a metric or chart."""

hookimpl = pluggy.HookimplMarker(GROUP)
"""The decorator that marks a plugin's function as a hook."""
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def metricspec_metrics() -> Iterable[type[Metric]] | None:
    """Return the plugin's metric classes."""


@_hookspec
def metricspec_artifacts() -> Iterable[type[Artifact]] | None:
    """Return the plugin's chart classes."""


@_hookspec
def metricspec_specs() -> Mapping[str, str | PathLike[str]] | None:
    """Return the plugin's spec files, by the name that `extends` uses: `{"acme:release": path}`."""


@_hookspec
def private_metricspec_tasks() -> Iterable[type[Task]] | None:
    """Return task classes. The hook is for the built-in tasks, since the `Task` interface may change in any release."""


OfferKind = Literal["task", "metric", "artifact", "spec"]


class Offer(NamedTuple):
    """One thing that a plugin provides, under the name by which a spec refers to it."""

    kind: OfferKind
    name: str
    item: Any
    """The class of a task, metric or chart, or the path of a spec."""


def collect_offers(module: object, task_names: Collection[str]) -> Iterator[Offer]:
    """Call the hooks of a plugin's module, and yield what they offer.

    `task_names` are the registered tasks, which the plugin's classes may list as their `tasks`. Raises a PluginError
    for a faulty offer, and passes on whatever the hooks or pluggy raise.
    """
    # With one manager for each plugin, every answer and every failure has a known owner.
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(sys.modules[__name__])
    manager.register(module)
    manager.check_pending()  # refuses a hook with a misspelled name

    # Calling a hook gives a list with the answer of each implementation.
    offered_tasks = {task.name: task for answer in manager.hook.private_metricspec_tasks() for task in answer}
    for name, task in offered_tasks.items():
        yield Offer("task", name, task)
    for classes in (*manager.hook.metricspec_metrics(), *manager.hook.metricspec_artifacts()):
        if isinstance(classes, type):
            raise PluginError(f"its hook must return a list, such as [{classes.__name__}].")
        for offered_class in classes:
            yield make_class_offer(offered_class, [*task_names, *offered_tasks])
    for specs in manager.hook.metricspec_specs():
        if not isinstance(specs, Mapping):
            raise PluginError("metricspec_specs must return a mapping, such as {'acme:release': path}.")
        for name, path in specs.items():
            if not SPEC_NAME_PATTERN.fullmatch(name):
                raise PluginError(f"the spec name {quote_value(name)} needs a prefix, as in 'acme:release'.")
            yield Offer("spec", name, Path(path))


def make_class_offer(offered_class: object, task_names: Collection[str]) -> Offer:
    """Return the offer of a metric or chart class, or raise a PluginError that lists what is wrong with the class."""
    if not (isinstance(offered_class, type) and issubclass(offered_class, Metric | Artifact)):
        raise PluginError(
            f"{quote_value(offered_class)} is not a subclass of Metric or Artifact. Give the class itself, "
            "and wrap a plain function with from_function."
        )
    faults = list(_describe_class_faults(offered_class, task_names))
    if faults:
        all_faults = "; it ".join(faults)  # "the class X must ...; it must ..."
        raise PluginError(f"the class {offered_class.__name__} {all_faults}.")
    return Offer("metric" if issubclass(offered_class, Metric) else "artifact", offered_class.name, offered_class)


def _describe_class_faults(offered_class: type[Metric] | type[Artifact], task_names: Collection[str]) -> Iterator[str]:
    """Yield each fault, in words that complete "the class X ..."."""
    if inspect.isabstract(offered_class):
        yield f"must define {quote_values(sorted(offered_class.__abstractmethods__))}"

    name = getattr(offered_class, "name", None)
    if not (isinstance(name, str) and _ITEM_NAME_PATTERN.fullmatch(name)):
        yield f"must set `name` to a word of letters, digits and underscores, not {quote_value(name)}"

    tasks = getattr(offered_class, "tasks", None)
    allowed_tasks = {*task_names, *EVERY_TASK}  # `EVERY_TASK` is a tuple of one marker, not a list of the tasks
    if not (isinstance(tasks, tuple | list | set | frozenset) and tasks and set(tasks) <= allowed_tasks):
        yield f"must set `tasks` to a tuple of some of {quote_values(task_names)}, not {quote_value(tasks)}"

    # The built-in classes are tested, and checking them here would slow every start.
    if not offered_class.__module__.startswith("mlflow_metricspec."):
        try:
            offered_class.model_json_schema()
        except PydanticUserError as error:
            yield f"has a parameter that a spec cannot state ({error.message.splitlines()[0]})"

    fields = offered_class.model_fields
    if getattr(offered_class, "by_default", False) and any(field.is_required() for field in fields.values()):
        yield "is drawn by default, so each of its options needs a default"

    if issubclass(offered_class, Metric):
        better = getattr(offered_class, "better", None)
        if better not in get_args(BetterDirection) and not isinstance(better, property):
            yield f"must set `better` to one of {quote_values(get_args(BetterDirection))}, not {quote_value(better)}"
        parameter_names = {field.alias or field_name for field_name, field in fields.items()}
        reserved_names = parameter_names.intersection(RESERVED_PARAMETERS)
        if reserved_names:
            yield f"has a parameter whose name is reserved: {quote_values(sorted(reserved_names))}"
