"""Tables in memory and in files, each opened as a `Source`."""

from collections.abc import Sequence
from os import PathLike

from ..core.batch import Source
from .options import DataFile

__all__ = ["DataFile", "open_source"]


def open_source(data: object, expected: Sequence[str]) -> Source:
    """`expected` names the columns that the caller will look for. They point to a file's header and sheet."""
    if isinstance(data, str | PathLike):
        data = DataFile(data)
    if isinstance(data, DataFile):
        from .files import open_file

        return open_file(data, expected)
    from .tables import open_table

    return open_table(data, expected)
