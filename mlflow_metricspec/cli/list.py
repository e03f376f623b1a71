"""`metricspec list`"""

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


@click.command("list")
@click.option("--task", type=click.Choice(list(registry.get_tasks())), help="Only what fits this task.")
@plugin_option
def command(task: str | None) -> None:
    """List the installed metrics and charts with their parameters and plugin, and the specs to extend."""

    for heading, classes in (("Metrics", registry.get_metrics()), ("Artifacts", registry.get_artifacts())):
        click.secho(heading, bold=True)
        for cls in classes.values():
            if task is None or registry.get_tasks()[task].accepts(cls):
                click.echo("\n".join(_entry(cls, registry.get_plugin(cls))))
        click.echo()
    click.secho("Specs", bold=True)
    for name, path in registry.get_specs().items():
        click.echo(f"  {name:<24} {_source(registry.get_plugin(path))}")
    if clashes := registry.describe_clashes():
        raise PluginError(" ".join(clashes))


def _entry(cls: type[Metric] | type[Artifact], plugin: Plugin) -> Iterator[str]:

    facts = [
        ", ".join(name for name, task in registry.get_tasks().items() if task.accepts(cls)),
        describe_metric_direction(cls) if issubclass(cls, Metric) else None,
        _source(plugin),
    ]
    yield f"  {click.style(f'{cls.name:<24}', bold=True)} {'; '.join(filter(None, facts))}"
    width = min(shutil.get_terminal_size().columns, 120)
    yield from textwrap.wrap(summarize_docstring(cls), width, initial_indent=" " * 6, subsequent_indent=" " * 6)
    for parameter in describe_parameters(cls):
        default = "required" if parameter.default is None else f"default {parameter.default}"
        text = f"{parameter.name}: {parameter.description} ({parameter.values}; {default})".replace(":  (", ": (")
        yield from textwrap.wrap(text, width, initial_indent="      - ", subsequent_indent=" " * 8)


def _source(plugin: Plugin) -> str:
    return "built in" if plugin.origin == "built in" else f"from {plugin.name} {plugin.version or ''}".rstrip()
