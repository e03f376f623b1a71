"""When two values are one label, and how a value reads as text."""

import math
import re
import unicodedata
from datetime import datetime, time
from decimal import Decimal

Label = bool | int | float | str

_NUMBER = re.compile(r"([+-]?)(0|[1-9][0-9]*)(?:\.([0-9]*?)0*)?")
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_ITEM = r"""(?:[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|'[^']*'|"[^"]*"|[Tt]rue|[Ff]alse)"""
_LIST = re.compile(rf"\[\s*(?:{_ITEM}(?:[,\s]+{_ITEM})*)?\s*\]")
_TIMESTAMP = re.compile(
    r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(?:\.(\d{0,9}?)0*)? ?(?:(Z|UTC)|([+-]\d\d):?(\d\d)?)?", re.ASCII
)
_MINUS_ZERO = re.compile(r"-0(\.0+)?")
MAY_BE_RESPELLED = r"^(\d{4}-\d\d-\d\d[T ]|-0(\.0+)?$)"
MISSING = r"(?i:[+-]?nan|n/?a|n\.a\.|#n/a|<na>|null|none|\\n)"
"""How a text file spells a missing number."""
_TRUTH = {"true": "1", "false": "0"}
RATING_WORDS = {**_TRUTH, "yes": "1", "no": "0", "pass": "1", "fail": "0"}


def spelling(value: object) -> str:
    """A value as text, without the outer spaces and Unicode normal form that never matter."""
    if type(value) is str:
        return _plain(value)
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return _plain(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFC", text.strip())
    return text.lower() if text.lower() in _TRUTH else text


def canonical(value: object) -> str:
    """The key by which labels compare: `1`, `1.0`, `"1"` and `true` share one, and `01` has its own."""
    text = spelling(value)
    if number := _NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups()
        digits = f"{whole}.{fraction}" if fraction else whole
        return f"-{digits}" if sign == "-" and digits != "0" else digits
    return _TRUTH.get(text, text)


def record_text(value: object) -> str:
    """A record or list that serves as an id. The order of its fields does not matter, nor do those that are null."""
    if isinstance(value, dict):
        return repr({name: record_text(value[name]) for name in sorted(value) if value[name] is not None})
    return repr(list(map(record_text, value))) if isinstance(value, list) else spelling(value)


def is_list(text: str) -> bool:
    """Whether the text is a list as JSON, Python or NumPy writes one."""
    return bool(_LIST.fullmatch(text.strip()))


def respelled(text: str) -> str:
    """An id or slice value as `spelling` writes it when it has a type: an ISO timestamp in one form, and 0 for -0."""
    if not (found := _TIMESTAMP.fullmatch(text)):
        return "0" if _MINUS_ZERO.fullmatch(text) else text
    day, minute, second, fraction, utc, hours, minutes = found.groups("")
    clock = minute + (second or ":00") + (fraction and "." + fraction.ljust(6 if len(fraction) <= 6 else 9, "0"))
    zone = "+00:00" if utc else hours and f"{hours}:{minutes or '00'}"
    is_date = not zone and clock[:15] in ("00:00:00", "00:00:00.000000")
    return day if is_date else f"{day} {clock}{zone}"


def slice_key(text: str) -> str:
    """The key by which slice values compare. `2.0` is `2`, but the versions `1.1` and `1.10` stay apart."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def natural_order(text: str) -> tuple[int, float, str]:
    """Sorts numbers by value, then other text."""
    return (0, float(text), text) if _NUMBER.fullmatch(text) else (1, 0.0, text)
