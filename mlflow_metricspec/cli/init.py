"""`metricspec init`"""

import logging
import tempfile
from pathlib import Path
from typing import Any

import click

from ..core.errors import MetricSpecError
from ..engine.measure import measure
from ..plugins import registry
from ..sources import DataFile, open_source
from ..spec import load_spec
from ..table.batch import Source
from ..tasks.sample import TableSample
from .options import data_options
from .starter.guesses import guess
from .starter.text import starter

_log = logging.getLogger(__name__)


@click.command("init")
@click.argument("data")
@click.option("--task", type=click.Choice(list(registry.get_tasks())), help="Default: guessed.")
@click.option("--target", metavar="COLUMN", help="The true values. Default: guessed.")
@click.option("--prediction", metavar="COLUMN", help="The predicted values or labels. Default: guessed.")
@click.option(
    "--score", metavar="COLUMN", help="The score of the positive class, or lists of scores. Default: guessed."
)
@data_options
def command(data: DataFile, **stated: Any) -> None:
    """Print a commented starter spec for a data file. The comments say what was guessed, and why.

    Where the columns can be read in more than one way, it names them and the option to pass.

    \b
    metricspec init predictions.csv > spec.yaml
    """

    source = open_source(data, [stated[role] for role in ("target", "prediction", "score") if stated[role]])
    sample = TableSample(source)
    guesses = guess(sample, **stated)
    text = starter(guesses, sample, Path(data.path).name)
    click.echo(text)
    if not guesses.has_outputs:
        _log.warning("No column looks like a prediction. Name it with --prediction or --score, or run with --model.")
    elif sample.is_whole_table:
        _try(text, source)


def _try(text: str, source: Source) -> None:

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "starter.yaml")
        file.write_text(text, "utf-8")
        try:
            measure(load_spec(file).model_copy(update={"intervals": None, "artifacts": {}}), source)
        except MetricSpecError as error:
            _log.warning("The starter does not run on this file yet. %s", error)
