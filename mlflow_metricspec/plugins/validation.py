"""What one plugin offers through its hooks, checked before any of it is used."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import pluggy
from pydantic import PydanticUserError

from ..charts.artifact import EVERY_TASK, Artifact
from ..core.errors import PluginError, listing, quoted
from ..core.metric import RESERVED_PARAMETERS, Better, Metric
from . import hookspecs

OfferKind = Literal["task", "metric", "artifact", "spec"]

_NAME = r"[A-Za-z][A-Za-z0-9_.-]*"
# Two letters before the colon keep a spec's name apart from a Windows path.
SPEC_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]+:[A-Za-z0-9_.-]+")


class Offer(NamedTuple):
    kind: OfferKind
    name: str
    item: Any
    """A class, or the path of a spec."""


def offers_of_module(module: object, tasks: Collection[str]) -> Iterator[Offer]:
    # With one manager for each plugin, every answer and every failure has a known owner.
    manager = pluggy.PluginManager(hookspecs.GROUP)
    manager.add_hookspecs(hookspecs)
    manager.register(module)
    manager.check_pending()
    own = {task.name: task for found in manager.hook.private_metricspec_tasks() for task in found}
    yield from (Offer("task", name, task) for name, task in own.items())
    for classes in (*manager.hook.metricspec_metrics(), *manager.hook.metricspec_artifacts()):
        if isinstance(classes, type):
            raise PluginError(f"its hook must return a list, such as [{classes.__name__}].")
        yield from (offer_of_class(cls, [*tasks, *own]) for cls in classes)
    for specs in manager.hook.metricspec_specs():
        if not isinstance(specs, Mapping):
            raise PluginError("metricspec_specs must return a mapping, such as {'acme:release': path}.")
        for name, path in specs.items():
            if not SPEC_NAME.fullmatch(name):
                raise PluginError(f"the spec name {quoted(name)} needs a prefix, as in 'acme:release'.")
            yield Offer("spec", name, Path(path))


def offer_of_class(cls: object, tasks: Collection[str]) -> Offer:
    if not (isinstance(cls, type) and issubclass(cls, Metric | Artifact)):
        raise PluginError(
            f"{quoted(cls)} is not a subclass of Metric or Artifact. Give the class itself, "
            "and wrap a plain function with from_function."
        )
    if faults := list(_faults(cls, tasks)):
        raise PluginError(f"the class {cls.__name__} {'; it '.join(faults)}.")
    return Offer("metric" if issubclass(cls, Metric) else "artifact", cls.name, cls)


def _faults(cls: type[Metric] | type[Artifact], known: Collection[str]) -> Iterator[str]:
    if inspect.isabstract(cls):
        yield f"must define {listing(sorted(cls.__abstractmethods__))}"
    name, tasks = getattr(cls, "name", None), getattr(cls, "tasks", None)
    if not (isinstance(name, str) and re.fullmatch(_NAME, name)):
        yield f"must set `name` to a word of letters, digits and underscores, not {quoted(name)}"
    if not (isinstance(tasks, tuple | list | set | frozenset) and tasks and set(tasks) <= {*known, *EVERY_TASK}):
        yield f"must set `tasks` to a tuple of some of {listing(known)}, not {quoted(tasks)}"
    if not cls.__module__.startswith("mlflow_metricspec."):  # ours are tested, and this would slow every start
        try:
            cls.model_json_schema()
        except PydanticUserError as error:
            yield f"has a parameter that a spec cannot state ({error.message.splitlines()[0]})"
    if getattr(cls, "by_default", False) and any(one.is_required() for one in cls.model_fields.values()):
        yield "is drawn by default, so each of its options needs a default"
    if issubclass(cls, Metric):
        if (better := getattr(cls, "better", None)) not in get_args(Better) and not isinstance(better, property):
            yield f"must set `better` to one of {listing(get_args(Better))}, not {quoted(better)}"
        parameters = {field.alias or name for name, field in cls.model_fields.items()}
        if reserved := parameters.intersection(RESERVED_PARAMETERS):
            yield f"has a parameter whose name is reserved: {listing(sorted(reserved))}"
