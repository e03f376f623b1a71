"""`metricspec rank`: evaluates several models on one table, logs a run for each, and prints their ranking.

Unlike that of `run` and `compare`, its exit status does not depend on any gate.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from ..analysis.leaderboard import Leaderboard
from ..api.model_selection import ModelSelection
from ..report.reports import make_markdown_board, make_ranking_page, print_board
from ..sources import DataFile
from ..spec import load_spec
from ..spec.model import choose_metric_key
from ..spec.overrides import Overrides
from .options import (
    baseline_option,
    by_option,
    data_options,
    experiment_option,
    format_option,
    history_options,
    labels_options,
    plugin_option,
    threshold_option,
    tracking_uri_option,
    tune_on_options,
)
from .output import print_comparison_links, write_page


@click.command("rank")
@click.argument("spec")
@click.argument("data")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@by_option
@baseline_option
@experiment_option
@tracking_uri_option
@click.option("--no-log", is_flag=True, help="Do not log to MLflow.")
@click.option(
    "--output",
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="Also write a page: to an .html file, or into a folder.",
)
@format_option
@plugin_option
@data_options
@labels_options
@history_options
@threshold_option
@tune_on_options
def command(
    spec: str,
    data: DataFile,
    models: tuple[str, ...],
    by: str | None,
    baseline: str | None,
    experiment: str | None,
    no_log: bool,
    output: Path | None,
    output_format: str,
    labels: DataFile | None,
    history: DataFile | None,
    threshold: float | None,
    tune_on: DataFile | None,
) -> None:
    """Evaluate each MODEL on DATA, log a run for each, and name the best and those that cannot be told from it.

    A MODEL is a column of predictions or scores, or a model's URI.
    """
    with redirect_stdout(sys.stderr):  # models and plugins may print, which must not end up in the output
        loaded_spec = load_spec(spec)
        metric = choose_metric_key(loaded_spec, by, "rank by")
        overrides = Overrides(threshold=threshold, tune_on=tune_on, history=history)
        selection = ModelSelection(loaded_spec, data, models, baseline, labels, overrides)
        selection.evaluate_models()
        Leaderboard.from_results(
            selection.results, metric
        )  # raises if the models cannot be ranked, before anything is logged
        mlflow_runs = [] if no_log else selection.log_results(experiment)
    board = Leaderboard.from_results(selection.results, metric)  # made anew, since the results now have their runs' ids

    if output_format == "json":
        click.echo(json.dumps(board.to_dict(), indent=1, allow_nan=False))
    elif output_format == "markdown":
        click.echo(make_markdown_board(board, selection.results), nl=False)
    else:
        print_board(board)
    if output:
        page_path = write_page(make_ranking_page(board, selection.results), output)
        click.echo(f"The page is {page_path}.", err=True)
    if mlflow_runs:
        print_comparison_links(mlflow_runs, output_format)
