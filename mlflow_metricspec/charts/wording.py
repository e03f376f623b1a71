"""How numbers and users' text read, in charts and reports alike."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)*")
_NEGATIONS = {"no", "not", "non", "never", "without", "t"}  # the last as in "isn't"
_LONGEST = 300  # characters of a label that are looked at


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


def exactly(value: float) -> str:
    """With every digit that it takes to be read back as the same number."""
    return np.format_float_positional(value, trim="-") if not value or 1e-9 <= abs(value) < 1e15 else repr(value)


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


def shortened_apart(texts: Sequence[str], most: int) -> list[str]:
    """Short labels that all differ. Words that they all share go first, and a number is the last resort."""
    texts = [shorten(text, _LONGEST) for text in texts]
    short = _abridged(texts, most)
    for twins in _twins(short):
        for at, text in zip(twins, _abridged([texts[at] for at in twins], most), strict=True):
            short[at] = text
    while groups := _twins(short):
        for place, at in (pair for twins in groups for pair in enumerate(twins, 1)):
            short[at] += f" #{place}"
    return short


def _twins(texts: Sequence[str]) -> list[list[int]]:
    places: dict[str, list[int]] = {}
    for at, text in enumerate(texts):
        places.setdefault(text, []).append(at)
    return [some for some in places.values() if some[1:]]


def _abridged(texts: Sequence[str], most: int) -> list[str]:
    long = [text for text in texts if width(text) > most]
    shared = set.intersection(*(set(_WORD.findall(text)) for text in texts)) if texts[1:] and long else set()
    common = {word for word in shared if word.casefold() not in _NEGATIONS}
    fitted = {text: min(_shorter(text, common), key=lambda one: max(width(one), most)) for text in long}
    return [shorten(fitted.get(text, text), most) for text in texts]


def _shorter(text: str, common: set[str]) -> Iterator[str]:
    """Ever shorter forms: without its common words, from the last on, and then with the others' beginnings."""
    pieces = list(text)
    for word in reversed(list(_WORD.finditer(text))):
        if word[0] in common:
            pieces[slice(*word.span())] = "\0" * len(word[0])
            yield (text := re.sub(r"\s*\0([\W_]*\0)*\s*", "…", "".join(pieces)))
    for letters in range(9, 2, -1):
        yield re.sub(rf"([^\W\d_]{{{letters}}})[^\W\d_]{{2,}}…?", r"\1…", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
