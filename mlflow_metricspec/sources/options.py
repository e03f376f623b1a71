"""A file of data, with the options that settle what its contents leave open."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike

from ..core.errors import DataError, quoted


@dataclass(frozen=True)
class DataFile:
    """A file or Parquet folder, and how to read it. A plain path does as well when no option is needed."""

    path: str | PathLike[str]
    """`-` is standard input."""
    _: KW_ONLY
    encoding: str | None = None
    """Such as `cp1252`. Detected when absent."""
    separator: str | None = None
    """The character between cells, or `tab`. Found from the header when absent."""
    decimal: str | None = None
    """`.` or `,`. Found from the numbers when absent."""
    na: Sequence[str] = ()
    """More spellings of a missing value."""
    sheet: str | None = None
    """The name of a workbook's sheet."""
    skip_footer: int | None = None
    """How many rows at the end, not counting empty ones, are not data. 0 vouches for a row like a total."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "na", (self.na,) if isinstance(self.na, str) else tuple(map(str, self.na)))
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if (separator := self.separator) is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'
        ):
            raise DataError(f"The separator is one character, such as ';', or 'tab'; not {quoted(separator)}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark is '.' or ',', not {quoted(self.decimal)}.")
        if self.skip_footer is not None and not (isinstance(self.skip_footer, int) and self.skip_footer >= 0):
            raise DataError(f"The footer to skip is a number of rows, not {quoted(self.skip_footer)}.")


def option(name: str, value: object) -> str:
    """An option as it is typed in both places, for a message."""
    return f"--{name.replace('_', '-')} {value!r} (in Python, ms.DataFile(path, {name}={value!r}))"


def refuse_options(file: DataFile, title: str, kind: str, *names: str) -> None:
    """An option that does not apply to the format is an error, and is not ignored."""
    for name in names:
        if (value := getattr(file, name)) not in (None, ()):
            raise DataError(f"{title} is {kind}, to which {option(name, value)} does not apply.")
