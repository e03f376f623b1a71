"""`metricspec log`: logs a saved result to MLflow, for example after a server could not be reached."""

from pathlib import Path

import click

from .options import experiment_option, plugin_option, run_name_option, tracking_uri_option
from .output import announce_run


@click.command("log")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@experiment_option
@run_name_option
@tracking_uri_option
@plugin_option
def command(folder: Path, experiment: str | None, run_name: str | None) -> None:
    """Log a saved result to MLflow, and print its run's id.

    DIR is an --output folder, one that was kept when logging failed, or a saved result. A half-logged run is
    finished, and repeating the command adds nothing.
    """
    from ..tracking.delivery import log_saved_result

    run = log_saved_result(folder, experiment, run_name)
    click.echo(run.info.run_id)
    announce_run(run)
