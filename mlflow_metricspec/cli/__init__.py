"""The `metricspec` command: finds a subcommand, runs it, and turns its outcome into an exit status."""

import sys
import traceback
from importlib import import_module
from typing import Any, NoReturn

import click

from .. import __version__
from ..core.errors import GateError, MetricSpecError, TrackingError
from .streams import terminal

BAD_INPUT, TRACKING_FAILED, CRASH, INTERRUPTED = 2, 4, 5, 130
_VERDICT_STATUS = {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}

# Each is `command` in the module of its name. The summaries stand here so that --help imports none of them.
_COMMANDS = {
    "run": "Evaluate data under a spec, and log the result to MLflow.",
    "compare": "Compare finished evaluations.",
    "rank": "Evaluate several models on one table, and name the best.",
    "audit": "Rank an experiment's runs under a spec.",
    "log": "Log a saved --output folder to MLflow.",
    "init": "Print a starter spec for a data file.",
    "check": "Validate specs, and optionally a data file against them.",
    "list": "List the metrics, charts and specs that are installed.",
    "schema": "Print the JSON Schema of a spec, for editors.",
}


def exit_status(verdict: str | None) -> int:
    return _VERDICT_STATUS[verdict]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS]  # once its command is imported, `list` is that module here

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f".{cmd_name}", __name__).command if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(tuple(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError as error:  # not our own output, which forgives; click would exit with 1
            return _report(error)

    def main(self, *args: Any, **options: Any) -> NoReturn:
        # Left to itself, click exits with 1 for many faults, and 1 is the status of a failed gate.
        with terminal():
            try:
                status = super().main(*args, **{**options, "standalone_mode": False})
                sys.stdout.flush()
            except (Exception, KeyboardInterrupt) as error:
                status = _report(error)
        sys.exit(status or 0)


def _report(error: BaseException) -> int:
    if isinstance(error, click.Abort) and error.__cause__:
        error = error.__cause__
    if isinstance(error, KeyboardInterrupt | click.Abort):
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    if isinstance(error, click.ClickException):
        error.show()
        return BAD_INPUT
    if isinstance(error, MetricSpecError):
        click.echo(f"Error: {error}", err=True)
        if isinstance(error, GateError):
            return exit_status(error.result.verdict if error.result else "fail")
        return TRACKING_FAILED if isinstance(error, TrackingError) else BAD_INPUT
    traceback.print_exception(error)
    click.echo("metricspec crashed. This is a fault in metricspec or in a plugin, not a verdict.", err=True)
    return CRASH


@click.group(
    "metricspec",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done, 1 a gate failed, 2 bad spec, data or usage, 3 inconclusive, "
    "4 tracking failed, 5 a crash.",
)
@click.version_option(__version__, prog_name="metricspec")
def main() -> None:
    """Write your evaluation standard once, as YAML, and learn whether a new model is really better."""
