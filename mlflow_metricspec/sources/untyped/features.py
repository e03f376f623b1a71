"""Cells as a model's input, in the types that pandas would give the whole file. A code such as `01` stays text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ...core.labels import MISSING
from ...table.batch import AsText
from .grid import Block, matches, without
from .numbers import Numbers, number_pattern

FeatureType = Literal["integer", "truth", "number", "text"]
_CODE = r"0[0-9]+(?:\.[0-9]+)?"
_PLAIN_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"


def feature_types(blocks: Iterable[Block], names: Sequence[str], plain: bool) -> dict[str, FeatureType]:
    """The narrowest type that holds every cell. Under `plain`, `1,5` and `1,234` are text."""
    number = _PLAIN_NUMBER if plain else f"{number_pattern('.')}|{number_pattern(',')}"
    patterns: dict[FeatureType, str] = {
        "integer": "-?[0-9]{1,18}",
        "number": f"{number}|{MISSING}",
        "truth": f"(?i:true|false)|{MISSING}",
        "text": "",
    }
    possible = {name: list(patterns) for name in names}

    def fits(text: pa.Array, kind: FeatureType) -> bool:
        if kind == "text" or (kind == "integer" and text.null_count):
            return kind == "text"
        if pc.any(matches(text, _CODE)).as_py():
            return False
        return bool(pc.all(matches(text, patterns[kind]), min_count=0).as_py())

    for block in blocks:
        for name in names:
            possible[name] = [kind for kind in possible[name] if fits(block.text[name], kind)]
    return {name: kinds[0] for name, kinds in possible.items()}


def feature_columns(
    block: Block, types: Mapping[str, FeatureType], numbers: Numbers, known: Mapping[str, AsText]
) -> dict[str, pa.Array]:
    columns = {}
    for name, kind in types.items():
        text = block.text[name]
        if kind == "number":
            columns[name] = numbers.read(block, name)
        elif kind == "integer":
            columns[name] = text.cast(pa.int64())
        elif known.get(name) == "verbatim":
            columns[name] = text
        else:
            is_known = pc.is_in(text, pa.array(known.get(name, ()), pa.string()))
            text = without(text, pc.and_not(matches(text, MISSING), is_known))
            columns[name] = matches(text, "(?i:true)") if kind == "truth" else text
    return columns
