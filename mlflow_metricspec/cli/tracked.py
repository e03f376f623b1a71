"""What the commands that read or write MLflow share."""

from typing import Any

import click


def _use_store(_context: click.Context, _option: click.Parameter, uri: str | None) -> None:
    if uri:
        from .. import tracking

        tracking.use_store(uri)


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
    from .. import report, tracking

    name = report.terminal_text(run.info.run_name or "")
    lines = [f"Logged to the run {run.info.run_id} ({name}).", tracking.how_to_open_ui(), tracking.run_link(run)]
    click.echo("\n".join(filter(None, lines)), err=True)
