"""What `compare` and `rank` share: where their page goes, and the links to their runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ..core.errors import DataError
from ..report.files import PAGE_FILE
from ..result.disk import write_all_or_none
from ..result.model import RESULT_FILE

PAGE = "metricspec-comparison.html"


def print_links(runs: Sequence[Any], style: str) -> None:
    from ..tracking.links import comparison_links, how_to_open_ui

    links, local_ui = comparison_links(runs), how_to_open_ui()
    if local_ui:
        click.echo(local_ui, err=True)
    if style == "markdown" and links and not local_ui:  # a pull request's readers cannot reach a local UI
        click.echo("\n" + " · ".join(f"[{title}]({link})" for title, link in links.items()))
    else:
        for title, link in links.items():
            click.echo(f"{title}: {link}", err=style != "table")


def write_page(page: str, output: Path) -> Path:
    if output.is_dir() or output.suffix.lower() not in (".html", ".htm"):
        # In a run's --output folder, metricspec.html is that run's own.
        output /= PAGE if (output / RESULT_FILE).exists() else PAGE_FILE
    try:
        write_all_or_none(output.parent, {output.name: page.encode(errors="backslashreplace")})
    except OSError as error:
        raise DataError(f"Cannot write {output}: {error.strerror}. Name another place with --output.") from error
    return output
