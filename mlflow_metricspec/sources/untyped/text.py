"""The text of a file, gzipped or not, with every kind of line end as a newline."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

import chardet

from ...core import limits
from ...core.errors import DataError, quoted
from ..options import option

CHUNK_CHARACTERS = 4_000_000
_SAMPLE_BYTES = 8_000_000
# What programs save tables in. Rarer encodings would only win wrongly on short files.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs", *(f"cp{page}" for page in range(1250, 1259))),
]
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')


@contextmanager
def reading(title: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {title}: {getattr(error, 'strerror', None) or error}.") from error


class TextFile:
    def __init__(self, path: Path, title: str, encoding: str | None) -> None:
        self.path, self.title = path, title
        self.encoding = encoding or self._detected_encoding()

    def _detected_encoding(self) -> str:
        with reading(self.title), self._bytes() as stream:
            sample = stream.read(_SAMPLE_BYTES)
        found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
        # The sample may end before the first accent.
        encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
        if not encoding.lower().startswith("utf") and found["confidence"] < 0.5:
            logging.getLogger(__name__).warning(
                "%s was read as %s. If its letters look wrong, name its encoding, such as %s.",
                *(self.title, encoding, option("encoding", "cp1252")),
            )
        return encoding

    def _bytes(self) -> io.BufferedReader | gzip.GzipFile:
        with self.path.open("rb") as stream:
            gzipped = stream.read(2) == b"\x1f\x8b"
        return gzip.open(self.path) if gzipped else self.path.open("rb")

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        with reading(self.title), self._bytes() as raw:
            try:
                stream = io.TextIOWrapper(raw, self.encoding)
            except (LookupError, ValueError):
                raise DataError(f"{quoted(self.encoding)} is not an encoding. Try utf-8 or cp1252.") from None
            try:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
            except UnicodeError as error:
                raise DataError(
                    f"{self.title} is not {self.encoding} text{self._undecodable_line(error)}. "
                    f"If it is a table, name its encoding, such as {option('encoding', 'cp1252')}."
                ) from None

    def _undecodable_line(self, error: UnicodeError) -> str:
        if not isinstance(error, UnicodeDecodeError) or "BOM" in error.reason:
            return ""
        with io.TextIOWrapper(self._bytes(), self.encoding, errors="replace") as stream:
            return next((f" at line {at}" for at, line in enumerate(self.lines(stream), 1) if "\ufffd" in line), "")

    def lines(self, stream: TextIO) -> Iterator[str]:
        while line := stream.readline(limits.LINE_CHARACTERS + 1):
            if len(line) > limits.LINE_CHARACTERS:
                raise DataError(f"{self.title} has a line of more than {limits.LINE_CHARACTERS:,} characters.")
            yield line

    def chunks(self, stream: TextIO) -> Iterator[str]:
        """Whole lines, a few megabytes at a time."""
        while chunk := stream.read(CHUNK_CHARACTERS):
            chunk += next(self.lines(stream), "")
            yield chunk if chunk.endswith("\n") else f"{chunk}\n"

    def json_layout(self) -> Literal["lines", "array"] | None:
        with self.open() as stream:
            found = _JSON_START.match(stream.read(1000))
        if found and found[1]:
            return "array"
        return "lines" if found or self.path.suffix.lower() in (".jsonl", ".ndjson") else None
