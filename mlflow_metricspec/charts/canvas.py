"""Creates and renders matplotlib figures in this package's style.

The user's own matplotlib settings neither affect a figure nor are changed by it. This module imports matplotlib, which
is slow, so import it only where something is drawn.
"""

import io
import json
import re
import threading
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import Formatter, LogFormatter, LogFormatterMathtext, LogLocator, ScalarFormatter
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from .labels import get_label_record, is_right_to_left, record_labels
from .style import FONT, RC_PARAMS, estimate_label_width
from .wording import format_compact, spell_out_exponents

_REGULAR_WEIGHT = 400
_FULL_NAMES_KEYWORD = "Full names"
_TICK_LABEL_GAP = 0.1  # inches

# Earlier versions put one character after another from left to right, and neither join nor reorder them.
_SHAPES_TEXT = mpl.__version_info__ >= (3, 11)
# Besides those that run from right to left, the scripts of South and South-East Asia are wrong if drawn that way.
_NEEDS_SHAPING = re.compile("[\u0900-\u109f\u1700-\u1cff\ua800-\uabff\U00011000-\U00011fff]")

# matplotlib's settings are global to the process, so only one thread at a time may change them.
_settings_lock = threading.RLock()


@contextmanager
def use_style(fonts: Sequence[str]) -> Iterator[None]:
    """Replace matplotlib's settings with this package's style and these fonts, for the length of a `with` block.

    The labels that are made within the block count as those of one picture.
    """
    rc_params: Any = {**mpl.rcParamsDefault, **RC_PARAMS, "font.family": list(fonts)}
    # Setting the backend would import pyplot, and the other two belong to the user's session.
    for key in ("backend", "backend_fallback", "interactive"):
        del rc_params[key]
    can_draw = partial(_can_draw, fonts)
    with _settings_lock, mpl.rc_context(rc_params), warnings.catch_warnings(), record_labels(can_draw):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class StyledFigure(Figure):
    """A figure that applies this package's style whenever it is rendered, since matplotlib makes ticks only then."""

    fonts: Sequence[str] = (FONT,)
    """The font families to use, in order of preference."""
    remark: str = ""
    """A sentence about the whole evaluation, which `finish_figure` adds to the subtitle."""
    full_names: Mapping[str, str] = {}
    """The name behind each label that does not give it in full."""

    def draw(self, renderer: RendererBase) -> None:
        with use_style(self.fonts):
            for axes in self.axes:
                _use_plain_numbers(axes.xaxis)
                _use_plain_numbers(axes.yaxis)
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """Return the picture that a notebook shows."""
        return render_png(self)


def render_png(figure: Figure) -> bytes:
    """Render the figure, and return the bytes of a PNG file. The file's metadata holds the figure's `full_names`."""
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    full_colour = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    # With a palette the file is a third of the size, and quicker to compress.
    paletted = full_colour.quantize(method=Image.Quantize.FASTOCTREE)
    # The palette averages near colours, which would leave the background a shade off the page's white.
    palette = np.reshape(paletted.getpalette() or [], (-1, 3))
    background_index = np.asarray(paletted)[0, 0]
    palette[background_index] = full_colour.getpixel((0, 0))
    paletted.putpalette(palette.ravel().tolist())

    metadata = PngInfo()
    if isinstance(figure, StyledFigure) and figure.full_names:
        metadata.add_text(_FULL_NAMES_KEYWORD, json.dumps(figure.full_names))
    file = io.BytesIO()
    paletted.save(file, "png", pnginfo=metadata)
    return file.getvalue()


def read_full_names(png: bytes) -> dict[str, str]:
    """Return the `full_names` of the figure from which `render_png` made this file."""
    with Image.open(io.BytesIO(png)) as image:
        return dict(json.loads(image.info.get(_FULL_NAMES_KEYWORD, "{}")))


def choose_fonts(text: str) -> tuple[str, ...]:
    """Return the installed font families that are needed to draw the text.

    The package's own font comes first. The others are fallbacks for the scripts that it lacks.
    """
    characters = _find_drawn_characters(text)
    return _search_installed_fonts(characters) if characters else (FONT,)


def _find_drawn_characters(text: str) -> frozenset[str]:
    """Return the text's characters beyond ASCII that need a glyph, unlike controls, hidden marks and surrogates."""
    non_ascii = (char for char in set(text) if not char.isascii())
    return frozenset(char for char in non_ascii if unicodedata.category(char) not in ("Cc", "Cf", "Cs"))


def _can_draw(fonts: Sequence[str], text: str) -> bool:
    """Return whether matplotlib draws the text with these fonts as it is written, and without empty boxes."""
    if text.isascii():
        return True
    if not _SHAPES_TEXT and (is_right_to_left(text) or _NEEDS_SHAPING.search(text)):
        return False
    faces = [get_font(findfont(FontProperties(family=[font]))) for font in fonts]
    return all(any(face.get_char_index(ord(char)) for face in faces) for char in _find_drawn_characters(text))


def list_undrawable_texts(figure: StyledFigure) -> list[str]:
    """Return the names that a number stands in for, and any other text of the figure that is drawn wrongly.

    Call it within the `use_style` block in which the figure was drawn.
    """
    texts = (artist.get_text() for artist in figure.findobj(Text))
    return [*get_label_record().number_by_name, *(text for text in texts if not _can_draw(figure.fonts, text))]


@lru_cache(maxsize=8)
def _search_installed_fonts(characters: frozenset[str]) -> tuple[str, ...]:
    """Return the names of enough fonts to cover all the characters that any installed font has."""
    fonts = [font for font in fontManager.ttflist if font.style == "normal" and font.weight == _REGULAR_WEIGHT]
    # Try the package's own font first, then the Noto Sans family, then the rest.
    fonts.sort(key=lambda font: (font.name != FONT, "Noto Sans" not in font.name, font.name))
    missing = set(characters)
    chosen = [FONT]
    for font in fonts:
        if not missing:
            break
        if "Last Resort" in font.name:  # it has a placeholder for every character
            continue
        with suppress(OSError, RuntimeError):  # matplotlib's list outlives a font that was removed
            face = FT2Font(font.fname)
            covered = {char for char in missing if face.get_char_index(ord(char))}
            if covered:
                missing -= covered
                chosen.append(font.name)
    return tuple(dict.fromkeys(chosen))


def _use_plain_numbers(axis: Axis) -> None:
    """Replace matplotlib's default tick formatters with ones that write ordinary numbers without an exponent."""
    formatter = axis.get_major_formatter()
    if type(formatter) is ScalarFormatter:
        replacement = _PlainScalarFormatter()
        vars(replacement).update(vars(formatter))  # keeps the options that a chart has set
        axis.set_major_formatter(replacement)
    elif isinstance(formatter, LogFormatterMathtext):
        # This formatter writes powers of ten as math text, which the style switches off.
        axis.set_major_formatter(_format_log_tick)
        axis.set_minor_formatter(_PlainLogFormatter())
        if isinstance(axis, XAxis):
            _thin_out_log_ticks(axis)


class _PlainScalarFormatter(ScalarFormatter):
    """Writes the factor and the offset in the corner of a linear axis as "×0.00001+1,000", not as "1e−5+1e3".

    They stay in the corner, because the fixed layouts have no room for very long tick labels.
    """

    def get_offset(self) -> str:
        text = spell_out_exponents(super().get_offset())
        has_factor = text[:1].isdigit()  # an offset begins with its sign
        return f"×{text}" if has_factor else text


class _PlainLogFormatter(LogFormatter):
    """Labels the same minor ticks of a log axis as matplotlib does, but as "0.02", not as "2e−02"."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return spell_out_exponents(super().__call__(x, pos))


def _format_log_tick(value: float, position: float) -> str:
    return Formatter.fix_minus(format_compact(value))


def _thin_out_log_ticks(axis: XAxis) -> None:
    """Skip some powers of ten if labels such as 0.00000001 would run into each other."""
    locator = axis.get_major_locator()
    if not isinstance(locator, LogLocator):
        return
    low, high = sorted(axis.get_view_interval())
    tick_labels = [format_compact(tick) for tick in locator() if low <= tick <= high]
    axis_inches = axis.axes.bbox.width / axis.axes.figure.dpi
    max_ticks = max(2, int(axis_inches / (estimate_label_width(tick_labels) + _TICK_LABEL_GAP)))
    if len(tick_labels) > max_ticks:
        locator.set_params(numticks=max_ticks)
