"""`metricspec schema`: prints the JSON Schema with which an editor can complete and check a spec."""

import json

import click

from ..spec.schema import build_json_schema
from .options import plugin_option


@click.command("schema")
@plugin_option
def command() -> None:
    """Print the JSON Schema of a spec, with the parameters of the installed plugins.

    \b
    Save it, and start a spec with this line to get completion in an editor:
    # yaml-language-server: $schema=metricspec.schema.json
    """
    click.echo(json.dumps(build_json_schema(), indent=2))
