"""`metricspec check`"""

import logging

import click

from ..charts.wording import format_count
from ..core.errors import MetricSpecError
from ..sources import DataFile
from ..spec import load_spec
from ..spec.model import build_task
from ..spec.overrides import Overrides
from . import BAD_INPUT
from .options import data_options, history_options, labels_options, plugin_option

_log = logging.getLogger(__name__)


@click.command("check")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@click.option("--data", metavar="FILE", help="Also check this data file against each spec.")
@plugin_option
@data_options
@labels_options
@history_options
def command(specs: tuple[str, ...], data: DataFile | None, labels: DataFile | None, history: DataFile | None) -> None:
    """Validate specs, listing every problem in each. Nothing is logged, and no gate is judged."""
    if (labels or history) and not data:
        raise click.UsageError(f"--{'labels' if labels else 'history'} needs --data.")
    faulty = False
    for path in specs:
        try:
            click.echo(f"{path}: {_checked(path, data, labels, history)}")
        except MetricSpecError as error:
            click.echo(f"Error: {error}" if path in str(error) else f"Error: {path}: {error}", err=True)
            faulty = True
    click.get_current_context().exit(BAD_INPUT if faulty else 0)


def _checked(path: str, data: DataFile | None, labels: DataFile | None, history: DataFile | None) -> str:

    spec = load_spec(path)
    counts = {"metric": len(spec.metrics), "slice": len(spec.slices), "gate": len(spec.gates)}
    contents = ", ".join(format_count(count, noun) for noun, count in counts.items() if count)
    summary = f"ok ({spec.task}, {contents}; fingerprint {spec.fingerprint})"
    if data is None:
        return summary

    from ..api.tables import opened
    from ..engine.measure import measure

    Overrides(history=history).check(spec)
    table, task = opened(spec, build_task(spec), data, labels, history)
    task = task.with_threshold(0.5) if task.threshold_rule else task  # any threshold reads the same cells
    result = measure(spec, table, task)
    for warning in result.warnings:
        _log.warning("%s", warning)
    return f"{summary}, and fits the {format_count(result.data.rows, 'row')} of {data.path}"
