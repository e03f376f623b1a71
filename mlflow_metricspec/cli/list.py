"""`metricspec list`"""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ..errors import PluginError
from .options import plugin_option

if TYPE_CHECKING:
    from ..artifact import Artifact
    from ..metric import Metric
    from ..registry import Plugin

_BETTER = {"higher": "higher is better", "lower": "lower is better", "zero": "best at 0"}


@click.command("list")
@click.option("--task", type=click.Choice(["regression", "binary", "multiclass"]), help="Only what fits this task.")
@plugin_option
def command(task: str | None) -> None:
    """List the installed metrics and charts with their parameters and plugin, and the specs to extend."""
    from .. import registry

    for heading, classes in (("Metrics", registry.metrics()), ("Artifacts", registry.artifacts())):
        click.secho(heading, bold=True)
        for cls in classes.values():
            if task is None or task in cls.tasks:
                click.echo("\n".join(_entry(cls, registry.plugin_of(cls))))
        click.echo()
    click.secho("Specs", bold=True)
    for name, path in registry.specs().items():
        click.echo(f"  {name:<24} {_source(registry.plugin_of(path))}")
    if clashes := registry.clashes():
        raise PluginError(" ".join(clashes))


def _entry(cls: type[Metric] | type[Artifact], plugin: Plugin) -> Iterator[str]:
    from ..spec.parameters import describe, summary

    facts = [", ".join(cls.tasks), _BETTER.get(getattr(cls, "better", "")), _source(plugin)]
    yield f"  {click.style(f'{cls.name:<24}', bold=True)} {'; '.join(filter(None, facts))}"
    width = min(shutil.get_terminal_size().columns, 120)
    yield from textwrap.wrap(summary(cls), width, initial_indent=" " * 6, subsequent_indent=" " * 6)
    for parameter in describe(cls):
        default = "required" if parameter.default is None else f"default {parameter.default}"
        text = f"{parameter.name}: {parameter.description} ({parameter.values}; {default})".replace(":  (", ": (")
        yield from textwrap.wrap(text, width, initial_indent="      - ", subsequent_indent=" " * 8)


def _source(plugin: Plugin) -> str:
    return "built in" if plugin.origin == "built in" else f"from {plugin.name} {plugin.version or ''}".rstrip()
