"""`metricspec list`: prints the metrics, charts and specs that are installed, built in or from plugins."""

import shutil
import textwrap
from collections.abc import Iterator

import click

from ..charts.artifact import Artifact
from ..core.errors import PluginError
from ..core.metric import Metric
from ..plugins import registry
from ..plugins.registry import Plugin
from ..spec.schema import describe_metric_direction, describe_parameters, summarize_docstring
from .options import plugin_option

_NAME_WIDTH = 24
_MAX_LINE_WIDTH = 120
_INDENT = " " * 6


@click.command("list")
@click.option("--task", type=click.Choice(list(registry.get_tasks())), help="Only what fits this task.")
@plugin_option
def command(task: str | None) -> None:
    """List the installed metrics and charts with their parameters and plugin, and the specs to extend."""
    for heading, classes in (("Metrics", registry.get_metrics()), ("Artifacts", registry.get_artifacts())):
        click.secho(heading, bold=True)
        for cls in classes.values():
            if task is None or registry.get_tasks()[task].accepts(cls):
                click.echo("\n".join(_describe_class(cls)))
        click.echo()

    click.secho("Specs", bold=True)
    for name, path in registry.get_specs().items():
        click.echo(f"  {name:<{_NAME_WIDTH}} {_describe_origin(registry.get_plugin(path))}")

    name_clashes = registry.describe_clashes()
    if name_clashes:
        raise PluginError(" ".join(name_clashes))


def _describe_class(cls: type[Metric] | type[Artifact]) -> Iterator[str]:
    """Yield the lines about a metric or chart: its name, tasks, direction and plugin; its summary; its parameters."""
    task_names = [name for name, task in registry.get_tasks().items() if task.accepts(cls)]
    direction = describe_metric_direction(cls) if issubclass(cls, Metric) else None
    facts = [", ".join(task_names), direction, _describe_origin(registry.get_plugin(cls))]
    name = click.style(cls.name.ljust(_NAME_WIDTH), bold=True)
    yield f"  {name} {'; '.join(fact for fact in facts if fact)}"

    width = min(shutil.get_terminal_size().columns, _MAX_LINE_WIDTH)
    yield from textwrap.wrap(summarize_docstring(cls), width, initial_indent=_INDENT, subsequent_indent=_INDENT)
    for parameter in describe_parameters(cls):
        default = "required" if parameter.default is None else f"default {parameter.default}"
        description = f" {parameter.description}" if parameter.description else ""
        text = f"{parameter.name}:{description} ({parameter.values}; {default})"
        yield from textwrap.wrap(text, width, initial_indent=f"{_INDENT}- ", subsequent_indent=f"{_INDENT}  ")


def _describe_origin(plugin: Plugin) -> str:
    if plugin.origin == "built in":
        return "built in"
    return f"from {plugin.name} {plugin.version}" if plugin.version else f"from {plugin.name}"
