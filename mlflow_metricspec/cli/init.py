"""`metricspec init`"""

from __future__ import annotations

import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import MetricSpecError
from .options import data_options

if TYPE_CHECKING:
    from ..batch import Source
    from ..sources import DataFile

_log = logging.getLogger(__name__)


@click.command("init")
@click.argument("data")
@click.option("--task", type=click.Choice(["regression", "binary", "multiclass"]), help="Default: guessed.")
@click.option("--target", metavar="COLUMN", help="The true values. Default: guessed.")
@click.option("--prediction", metavar="COLUMN", help="The predicted values or labels. Default: guessed.")
@click.option("--score", metavar="COLUMN", help="The score of the positive class. Default: guessed.")
@data_options
def command(data: DataFile, **stated: Any) -> None:
    """Print a commented starter spec for a data file. The comments say what was guessed, and why.

    \b
    metricspec init predictions.csv > spec.yaml
    """
    from ..sources import open_source
    from .starter.guesses import guess
    from .starter.sample import Sample
    from .starter.text import starter

    source = open_source(data, [stated[role] for role in ("target", "prediction", "score") if stated[role]])
    sample = Sample(source)
    guesses = guess(sample, **stated)
    text = starter(guesses, sample, Path(data.path).name)
    click.echo(text)
    if not guesses.has_outputs:
        _log.warning("No column looks like a prediction. Name it with --prediction or --score, or run with --model.")
    elif sample.is_whole:
        _try(text, source)


def _try(text: str, source: Source) -> None:
    from ..engine import measure
    from ..spec import load_spec

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "starter.yaml")
        file.write_text(text, "utf-8")
        try:
            measure(load_spec(file).model_copy(update={"intervals": None, "artifacts": {}}), source)
        except MetricSpecError as error:
            _log.warning("The starter does not run on this file yet. %s", error)
