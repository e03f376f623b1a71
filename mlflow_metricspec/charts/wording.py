"""How numbers and users' text read, in charts and reports alike."""

import math
import re
import unicodedata

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def number(value: float | None, sign: str = "") -> str:
    """Four significant digits, or three for a difference (`sign`), and more where rounding would show a perfect 1."""
    if value is None:
        return "undefined"
    size = abs(value)
    if size == 0:
        return "0"
    after_first = 2 if sign else 3
    if not 1e-4 <= size < 1e12:
        return f"{value:{sign}.{after_first}e}"
    if size >= 1000 or size % 1 == 0:
        return f"{value:{sign},.0f}"
    decimals = after_first - math.floor(math.log10(size))
    while size < 1 and round(size, decimals) == 1 and decimals < 9:
        decimals += 1
    return f"{value:{sign},.{decimals}f}"


def percent(share: float) -> str:
    """One decimal, without rounding a few rows to none or to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def visible(text: str) -> str:
    """On one line, with the characters that would steer a display spelled out."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width(text: str) -> int:
    """In Latin letters: a Chinese character takes two, and a combining accent or a hidden mark none."""
    seen = (char for char in text if unicodedata.category(char) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in seen)


def shorten(text: str, most: int) -> str:
    """Cut in the middle, since long labels tend to share their beginning or their end."""
    text = visible(text)
    keep = min(len(text), most)
    short = text
    while width(short) > most:
        keep -= 1
        short = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
    return short


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
