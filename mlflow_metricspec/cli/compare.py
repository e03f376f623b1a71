"""`metricspec compare`"""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from ..analysis.leaderboard import Leaderboard
from ..api.evaluation import judged as judge
from ..core.errors import ComparisonError
from ..report.page import comparison_page
from ..report.summary import markdown
from ..report.tables import worst_verdict
from ..report.terminal import print_board, print_table
from ..result.model import Result, to_json
from ..spec.overrides import is_paired
from ..tracking import baselines
from . import exit_status
from .options import by_option, format_option, plugin_option, tracking_uri_option, unpaired_option
from .several_runs import PAGE, print_links, write_page

_log = logging.getLogger(__name__)


@click.command("compare")
@click.argument("candidate")
@click.argument("references", metavar="BASELINE...", nargs=-1, required=True)
@click.option(
    "--output",
    metavar="PATH",
    type=click.Path(path_type=Path),
    default=PAGE,
    show_default=True,
    help="Where the page goes: an .html file, or a folder.",
)
@format_option
@tracking_uri_option
@plugin_option
@by_option
@unpaired_option
def command(
    candidate: str, references: tuple[str, ...], output: Path, style: str, by: str | None, paired: bool | None
) -> None:
    """Judge CANDIDATE's gates against each BASELINE. The worst verdict gives the exit status.

    Each is a run id, RUN_ID/PREFIX, a saved result or an --output folder. A baseline may also be
    models:/NAME@ALIAS, if a run holds that model's evaluation on the same data. Three or more are also ranked.
    """

    judged, located = [], [ours := baselines.read(candidate)]
    for reference in references:
        baseline = baselines.locate(reference)
        try:
            result, found = judge(ours.result, baseline, None, is_paired(ours.result.spec, paired))
        except ComparisonError as error:
            raise ComparisonError(f"{candidate} against {reference}: {error}") from None
        judged.append(result)
        located.append(found)
    for warning in dict.fromkeys(warning for result in judged for warning in result.warnings):
        _log.warning("%s", warning)
    runs = baselines.by_title(located)
    title, *others = runs
    named = [_against(result, other) for result, other in zip(judged, others, strict=True)]
    runs = runs if len(runs) > 2 or by else {}
    unpaired = any(one.baseline and one.baseline.other_rows for one in judged)  # other rows rank no models
    board = _board(runs, by) if runs and (by or not unpaired) else None
    titled = [one.model_copy(update={"title": title}) for one in named] if runs else named
    page = write_page(comparison_page(titled, title, runs, board), output)
    if style == "table":
        if board:
            print_board(board)
            click.echo()
        print_table(*named, candidate=title if runs else "")
    else:
        click.echo(_json(judged) if style == "json" else markdown(*titled, runs=runs, board=board), nl=False)
    click.echo(f"The page is {page}.", err=True)
    if len(logged := [one.run for one in located if one.run]) > 1:
        print_links(logged, style)
    click.get_current_context().exit(exit_status(worst_verdict(judged)))


def _against(result: Result, title: str) -> Result:
    assert result.baseline
    return result.model_copy(update={"baseline": result.baseline.model_copy(update={"name": title})})


def _board(runs: Mapping[str, Result], by: str | None) -> Leaderboard | None:
    """Unless it is asked for by name, a board that cannot be made leaves the verdict standing."""
    # Their stored verdicts are against other baselines, and would seem to contradict this one.
    runs = {name: result.model_copy(update={"verdict": None}) for name, result in runs.items()}
    if by:
        return Leaderboard.of(runs, by)
    first, *others = runs.values()
    directed = (key for key, info in first.metric_info.items() if info.better != "neither")
    shared = (key for key in directed if all(key in other.metric_info for other in others))
    try:
        return Leaderboard.of(runs, next(shared, None))
    except ComparisonError as error:
        _log.warning("The runs are not ranked. %s", error)
        return None


def _json(judged: Sequence[Result]) -> str:
    if len(judged) == 1:
        return to_json(judged[0])
    return json.dumps([result.to_dict() for result in judged], allow_nan=False) + "\n"
