"""The files of a watch, which its run holds as artifacts and `--output` writes to a folder.

No name can be that of an evaluation's file, since a chart's name there has no dot in it.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ...monitoring.records import WATCH_FILE, Watch
from ...result.disk import FileContents, write_all_or_none
from ..files import encode_text, is_embedded, render_csv
from .figures import ChartKey, draw_pictures
from .reports import make_chat_message, make_page

WATCH_PAGE_FILE = "metricspec-monitor.html"
_MESSAGE_FILE = "metricspec-monitor.md"
_PERIODS_FILE = "metricspec-monitor.periods.csv"
_PICTURE_PREFIX = "monitor"
_MAX_STEM_LENGTH = 50  # characters, of up to four bytes each, where most file systems allow 255 bytes


def render_watch_files(watch: Watch) -> dict[str, bytes]:
    """Return the contents of each of a watch's files, by name."""
    pictures = draw_pictures(watch)
    files = {
        WATCH_FILE: encode_text(watch.to_json()),
        WATCH_PAGE_FILE: encode_text(make_page(watch, pictures)),
        _MESSAGE_FILE: encode_text(make_chat_message(watch)),
        _PERIODS_FILE: render_csv(watch.to_columns()),
    }
    for key, picture in pictures.items():
        files[_name_picture_file(key, taken_names=files)] = picture.png
    return files


def replace_watch_files(folder: Path, files: FileContents) -> None:
    """Write a watch's files to a folder, and remove the pictures that only the folder's earlier watch had.

    Raises OSError if the files cannot be written, and then leaves the folder as it was.
    """
    stale_paths = []
    with suppress(OSError):  # there may be no earlier page
        earlier_page = (folder / WATCH_PAGE_FILE).read_bytes()
        paths = [path for path in folder.glob(f"{_PICTURE_PREFIX}.*.png") if path.name not in files]
        stale_paths = [path for path in paths if is_embedded(path.read_bytes(), earlier_page)]  # not the user's own
    write_all_or_none(folder, files)
    for path in stale_paths:
        with suppress(OSError):
            path.unlink()


def _name_picture_file(key: ChartKey, taken_names: Collection[str]) -> str:
    """Return a name such as monitor.column.income.png, with a number if a taken name differs at most in case."""
    safe_key = key._replace(subject=re.sub(r"[^\w-]", "_", key.subject)[:_MAX_STEM_LENGTH])
    folded_names = {name.casefold() for name in taken_names}
    name = f"{_PICTURE_PREFIX}.{safe_key.name}.png"
    number = 1
    while name.casefold() in folded_names:
        number += 1
        name = f"{_PICTURE_PREFIX}.{safe_key.name}.{number}.png"
    return name
