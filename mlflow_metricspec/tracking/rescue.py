"""Keeps a result on disk when it cannot go where it should."""

import time
from contextlib import suppress
from pathlib import Path

from ..core.errors import DataError, MetricSpecError
from ..report.files import rendered, replace_report
from ..result.disk import FileContents, write_all_or_none, write_to_new_folder
from ..result.model import RESULT_FILE, Result, to_json
from .destination import NOTE_FILE, Destination

UNLOGGED = "metricspec-unlogged"


def keep(result: Result, files: FileContents, to: Destination, output: Path | None = None) -> Path | None:
    """The folder in which the result now waits for `metricspec log`: `output`, which holds the files, or a new one."""
    note = {NOTE_FILE: to.note(result)}
    if output:
        with suppress(OSError):
            write_all_or_none(output, note)
            return output
    # The pictures and the page can be drawn again from the result.
    for kept in (files, {RESULT_FILE: files[RESULT_FILE]}):
        with suppress(OSError):
            return write_to_new_folder({**kept, **note}, time.strftime("%Y%m%d-%H%M%S-"), Path(UNLOGGED))
    return None


def whereabouts(result: Result, folder: Path | None) -> str:
    return f"The result is kept in {folder}." if folder else f"No disk has room for the result, which was {result!r}."


def write_output(result: Result, files: FileContents, output: Path, to: Destination) -> None:
    try:
        replace_report(output, files)
    except OSError as error:
        kept = whereabouts(result, keep(result, files, to))
        raise DataError(f"Cannot write to {output}: {error.strerror}. What it held is unchanged.\n{kept}") from error


def drawn_or_kept(result: Result, to: Destination, run: str | None = None) -> dict[str, bytes]:
    """The result's files. It outlives a chart that cannot be drawn."""
    try:
        return rendered(result, run)
    except MetricSpecError as error:
        kept = keep(result, {RESULT_FILE: to_json(result).encode()}, to)
        raise type(error)(f"{error}\n{whereabouts(result, kept)}") from error
