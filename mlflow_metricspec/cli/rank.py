"""`metricspec rank`"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from ..analysis.leaderboard import Leaderboard
from ..api.model_selection import ModelSelection
from ..report.page import ranking_page
from ..report.summary import board_markdown
from ..report.terminal import print_board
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
from .several_runs import print_links, write_page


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
    style: str,
    labels: DataFile | None,
    history: DataFile | None,
    threshold: float | None,
    tune_on: DataFile | None,
) -> None:
    """Evaluate each MODEL on DATA, log a run for each, and name the best and those that cannot be told from it.

    A MODEL is a column of predictions or scores, or a model's URI.
    """

    with redirect_stdout(sys.stderr):  # models and plugins may print
        standard = load_spec(spec)
        metric = choose_metric_key(standard, by, "rank by")
        overrides = Overrides(threshold=threshold, tune_on=tune_on, history=history)
        contest = ModelSelection(standard, data, models, baseline, labels, overrides)
        contest.assess()
        Leaderboard.of(contest.results, metric)  # so that nothing is logged of models that cannot be ranked
        runs = [] if no_log else contest.log(experiment)
    board = Leaderboard.of(contest.results, metric)
    if style == "table":
        print_board(board)
    elif style == "json":
        click.echo(json.dumps(board.to_dict(), indent=1, allow_nan=False))
    else:
        click.echo(board_markdown(board, contest.results), nl=False)
    if output:
        click.echo(f"The page is {write_page(ranking_page(board, contest.results), output)}.", err=True)
    if runs:
        print_links(runs, style)
