"""`metricspec run`"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..api.evaluation import assess, assess_and_log
from ..report.summary import markdown
from ..report.terminal import print_table
from ..result.model import to_json
from ..sources import DataFile
from ..spec.overrides import Overrides
from ..tracking.destination import Destination
from ..tracking.rescue import drawn_or_kept, write_output
from . import exit_status
from .options import (
    announce,
    baseline_option,
    data_options,
    experiment_option,
    format_option,
    history_options,
    labels_options,
    plugin_option,
    run_name_option,
    threshold_option,
    tracking_uri_option,
    tune_on_options,
    unpaired_option,
)


def _columns(_context: click.Context, _option: click.Parameter, stated: tuple[str, ...]) -> dict[str, Any] | None:
    columns: dict[str, Any] = {}
    for key, sign, column in (one.partition("=") for one in stated):
        role, dot, label = key.strip().partition(".")
        within, key = (columns.setdefault(role, {}), label) if dot else (columns, role)
        if not sign or not isinstance(within, dict) or key in within:
            raise click.BadParameter("write each role once, as ROLE=COLUMN, such as score=xgb.")
        within[key] = column
    return columns or None


@click.command("run")
@click.argument("spec")
@click.argument("data")
@click.option("--model", metavar="URI", help="A model to make the predictions, such as models:/churn/3.")
@baseline_option
@unpaired_option
@experiment_option
@run_name_option
@click.option("--prefix", metavar="TEXT", help="Sets this evaluation apart in the run that MLFLOW_RUN_ID names.")
@tracking_uri_option
@click.option("--no-log", is_flag=True, help="Do not log to MLflow.")
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the result, the report and the charts to this folder.",
)
@format_option
@plugin_option
@data_options
@labels_options
@history_options
@click.option(
    "--column",
    "columns",
    metavar="ROLE=COLUMN",
    multiple=True,
    callback=_columns,
    help="The model's `prediction`, `score` or `quantiles`, such as score=xgb or score.cat=p_cat. May be repeated.",
)
@threshold_option
@tune_on_options
@click.option("--step", type=int, help="Log only the metrics over all rows, at this step of the run in MLFLOW_RUN_ID.")
def command(
    spec: str,
    data: DataFile,
    labels: DataFile | None,
    history: DataFile | None,
    model: str | None,
    baseline: str | None,
    paired: bool | None,
    columns: dict[str, Any] | None,
    threshold: float | None,
    tune_on: DataFile | None,
    step: int | None,
    no_log: bool,
    output: Path | None,
    style: str,
    **destination: str | None,
) -> None:
    """Evaluate DATA under SPEC, judge its gates, and log the result to MLflow.

    DATA is a CSV, Parquet, JSON or Excel file, or - for standard input.
    """

    if step is not None and (no_log or output):
        raise click.UsageError("--step logs a point of a curve and nothing else, so it takes no --no-log or --output.")
    call: dict[str, Any] = {"model": model, "baseline": baseline, "labels": labels}
    overrides, run = Overrides(columns, threshold, tune_on, step, paired, history), None
    with redirect_stdout(sys.stderr):  # models and plugins may print
        if no_log:
            result = assess(spec, data, overrides=overrides, **call)
            if output:
                write_output(result, drawn_or_kept(result, Destination()), output, Destination())
        else:
            result, run = assess_and_log(spec, data, overrides=overrides, output=output, **call, **destination)
    if style == "table":
        print_table(result)
    else:
        click.echo(to_json(result) if style == "json" else markdown(result), nl=False)
    if output:
        click.echo(f"The report is {output / 'metricspec.html'}.", err=True)
    if run:
        announce(run)
    click.get_current_context().exit(exit_status(result.verdict))
