"""Figures in our style, whatever the user's matplotlib settings are, and without changing them."""

import io
import threading
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogFormatterMathtext
from PIL import Image

from .style import FONT, SETTINGS

# matplotlib's settings are global to the process.
_lock = threading.RLock()


@contextmanager
def styled(fonts: Sequence[str]) -> Iterator[None]:
    ours: Any = {**mpl.rcParamsDefault, **SETTINGS, "font.family": list(fonts)}
    # Setting the backend would import pyplot, and the others belong to the user's session.
    for key in ("backend", "backend_fallback", "interactive"):
        del ours[key]
    with _lock, mpl.rc_context(ours), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class StyledFigure(Figure):
    """Keeps its style when it is drawn later, since matplotlib makes ticks only then."""

    fonts: Sequence[str] = (FONT,)

    def draw(self, renderer: RendererBase) -> None:
        with styled(self.fonts):
            for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
                # A log axis writes its ticks as math, which is off here.
                if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                    axis.set_major_formatter("{x:g}")
                    axis.set_minor_formatter(LogFormatter())
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Figure) -> bytes:
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    # With a palette the file is a third of the size, and quicker to compress.
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    reduced = picture.quantize(method=Image.Quantize.FASTOCTREE)
    # The palette averages near colours, which would leave the background a shade off the page's white.
    palette, background = np.reshape(reduced.getpalette() or [], (-1, 3)), np.asarray(reduced)[0, 0]
    palette[background] = picture.getpixel((0, 0))
    reduced.putpalette(palette.ravel().tolist())
    written = io.BytesIO()
    reduced.save(written, "png")
    return written.getvalue()


def fonts_for(text: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """Our font, then installed ones for the scripts that it lacks; and the characters that none of them has."""
    wanted = frozenset(char for char in set(text) if not char.isascii() and unicodedata.category(char)[0] != "C")
    return _covering(wanted) if wanted else ((FONT,), wanted)


def texts_with(figure: Figure, characters: frozenset[str]) -> list[str]:
    found = figure.findobj(Text) if characters else []
    texts = (one.get_text().replace("\N{LEFT-TO-RIGHT MARK}", "") for one in found)
    return [text for text in texts if characters.intersection(text)]


@lru_cache(maxsize=8)
def _covering(wanted: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    regular = [font for font in fontManager.ttflist if font.style == "normal" and font.weight == 400]
    missing, chosen = set(wanted), [FONT]
    for font in sorted(regular, key=lambda font: (font.name != FONT, "Noto Sans" not in font.name, font.name)):
        if not missing:
            break
        if "Last Resort" in font.name:  # it has a placeholder for every character
            continue
        with suppress(OSError, RuntimeError):  # matplotlib's list outlives a font that was removed
            face = FT2Font(font.fname)
            if found := {char for char in missing if face.get_char_index(ord(char))}:
                missing -= found
                chosen.append(font.name)
    return tuple(dict.fromkeys(chosen)), frozenset(missing)
