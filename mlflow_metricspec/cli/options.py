"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..charts.wording import escape_control_characters
from ..core.errors import DataError, quote_values

Command = Callable[..., Any]


def _load_plugins(_context: click.Context, _option: click.Parameter, files: tuple[str, ...]) -> None:
    for file in files:
        from ..plugins import registry

        registry.load_file(file)


plugin_option = click.option(
    "--plugin",
    metavar="FILE",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    expose_value=False,
    callback=_load_plugins,
    help="A Python file with metrics or charts of your own. May be repeated.",
)

_READING: dict[str, dict[str, Any]] = {
    "encoding": {"metavar": "NAME", "help": "The data file's encoding, such as cp1252. Default: detected."},
    "separator": {"metavar": "CHAR", "help": "The character between cells, or 'tab'. Default: detected."},
    "decimal": {"metavar": "MARK", "help": "The decimal mark, '.' or ','. Default: detected."},
    "na": {"metavar": "TEXT", "multiple": True, "help": "A spelling of a missing value. May be repeated."},
    "sheet": {"metavar": "NAME", "help": "The sheet of an Excel workbook."},
    "skip_footer": {
        "metavar": "ROWS",
        "type": click.IntRange(0),
        "help": "How many rows at the end, such as totals, are not data.",
    },
}


def data_options(command: Command) -> Command:
    """Adds the options on how to read a file. The command's `data` arrives as a DataFile that holds them."""

    @functools.wraps(command)
    def with_data_file(data: str | None, **arguments: Any) -> Any:
        stated = {name: value for name in _READING if (value := arguments.pop(name)) not in (None, ())}
        if data is None:
            if stated:
                raise click.UsageError(f"{_flag(next(iter(stated)))} needs a data file.")
            return command(data=None, **arguments)
        from ..sources import DataFile

        return command(data=DataFile(data, **stated), **arguments)

    decorated: Command = with_data_file
    for name, settings in reversed(_READING.items()):
        decorated = click.option(_flag(name), **settings)(decorated)
    return decorated


def _second_table(name: str, meaning: str) -> Callable[[Command], Command]:
    """Adds an option for a further file, and one on how to read it. It arrives as a DataFile or None."""
    flag = _flag(name)

    def decorate(command: Command) -> Command:
        @click.option(flag, metavar="FILE", help=meaning)
        @click.option(
            f"{flag}-option",
            metavar="NAME=VALUE",
            multiple=True,
            help="How to read that file, such as decimal=, or sheet=truth. May be repeated.",
        )
        @functools.wraps(command)
        def with_file(**arguments: Any) -> Any:
            from ..sources import DataFile

            path, stated = arguments.pop(name), dict[str, Any]()
            for key, sign, value in (option.partition("=") for option in arguments.pop(f"{name}_option")):
                if (key := key.lstrip("-").replace("-", "_")) not in _READING or not sign or path is None:
                    known = quote_values(_READING)
                    raise click.UsageError(f"{flag}-option needs {flag}, and NAME=VALUE for one of {known}.")
                parsed = _READING[key].get("type", click.STRING)(value)
                stated[key] = (*stated.get(key, ()), parsed) if _READING[key].get("multiple") else parsed
            try:
                return command(**{name: None if path is None else DataFile(path, **stated)}, **arguments)
            except DataError as error:
                if path and Path(path).name in str(error) and "ms.DataFile" in str(error):
                    error.args = (f"{error}\nFor {flag}, write such an option as {flag}-option NAME=VALUE.",)
                raise

        return with_file

    return decorate


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


labels_options = _second_table("labels", "A second table with the targets, or with a ranking's judgements.")
history_options = _second_table("history", "The past of the series that are forecast: series, time and target.")
tune_on_options = _second_table("tune_on", "The table on which the spec's rule picks the threshold.")
threshold_option = click.option("--threshold", type=float, metavar="NUMBER", help="The operating threshold.")
baseline_option = click.option(
    "--baseline",
    metavar="REF",
    help="A run id, a saved result, models:/NAME@ALIAS, column:NAME, `constant` or `naive`. Default: the spec's.",
)
unpaired_option = click.option(
    "--unpaired",
    "paired",
    is_flag=True,
    callback=lambda _context, _option, given: False if given else None,
    help="The baseline may be on other rows, such as last month's.",
)
by_option = click.option("--by", metavar="METRIC", help="The metric to rank by. Default: the spec's first.")


def _use_store(_context: click.Context, _option: click.Parameter, uri: str | None) -> None:
    if uri:
        from ..tracking.stores import use_store

        use_store(uri)


tracking_uri_option = click.option(
    "--tracking-uri",
    metavar="URI",
    expose_value=False,
    callback=_use_store,
    help="The MLflow store or server. Default: MLFLOW_TRACKING_URI, else ./mlflow.db.",
)
format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json", "markdown"]),
    default="table",
    show_default=True,
    help="What to print to standard output.",
)
experiment_option = click.option("--experiment", metavar="NAME", help="The experiment, made if need be.")
run_name_option = click.option("--run-name", metavar="NAME", help="The name of the new run.")


def announce(run: Any) -> None:
    """Tell where the result went."""
    from ..tracking.links import how_to_open_ui, run_link

    name = escape_control_characters(run.info.run_name or "")
    lines = [f"Logged to the run {run.info.run_id} ({name}).", how_to_open_ui(), run_link(run)]
    click.echo("\n".join(filter(None, lines)), err=True)
