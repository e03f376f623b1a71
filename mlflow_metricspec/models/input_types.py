"""Gives a model's inputs the types on which it was trained, whatever the source made of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..core.errors import DataError, listing
from ..core.labels import respelled, slice_key, spelling
from ..table.batch import AsText, Batch
from ..table.times import parse_iso_times
from .notices import UNKNOWN_CATEGORIES

_KINDS = {"string": "text", "integer": "number", "floating": "number", "datetime64": "datetime"}
_TRUTH = {spell(str(value)): value for value in (True, False) for spell in (str, str.lower, str.upper)}


@dataclass(frozen=True)
class InputType:
    """What a signature or a fitted estimator says of one input."""

    kind: Literal["text", "code", "number", "datetime", "named"]
    """A `code` may be text or an integer, since the model treats 7 and "7" alike. A `named` value, such as True or
    an interval, is found among the categories by its text."""
    dtype: Any = None
    categories: Sequence[Any] = ()
    nullable: bool = False
    """Whether it may have been missing in training. If not, `NA` and `None` in a file are text like any other."""

    @classmethod
    def of_dtype(cls, dtype: Any, nullable: bool = False) -> Self:
        if isinstance(dtype, pd.CategoricalDtype):
            return replace(cls.of_categories(dtype.categories), dtype=dtype)
        if dtype.kind == "M":
            return cls("datetime")
        return cls("number", dtype) if dtype.kind in "biuf" else cls("text", nullable=nullable)

    @classmethod
    def of_categories(cls, categories: Any) -> Self:
        """`categories` is an array or an index, and may hold a missing value."""
        known = list(categories)
        kind: Any = _KINDS.get(pd.api.types.infer_dtype(categories[~pd.isna(categories)]), "named")
        return cls(kind, categories.dtype if categories.dtype.kind == "f" else None, known)

    @property
    def texts(self) -> AsText | None:
        """None unless a file's cells must stay text."""
        if self.kind == "number":
            return None
        is_verbatim = self.kind in ("text", "code") and not (self.categories or self.nullable)
        return "verbatim" if is_verbatim else [value.strip() for value in self.categories if isinstance(value, str)]

    def conform(self, values: Any, name: str, untyped: bool) -> Any:
        """`values` is a pandas Series. What cannot be converted without loss is left for the model to judge."""
        held = pd.api.types.infer_dtype(values)
        if self.kind == "text" and held in ("integer", "floating") and values.notna().any():
            raise DataError(
                f"The model was trained on text in column {name!r}, and the data holds numbers there, such as "
                f"{values.dropna().iloc[0]}. A code such as '01' may have lost its zero. Read that column as text."
            )
        if held == "categorical":
            return values
        if self.kind == "number":
            values = self._numbers(values, held)
        elif self.kind == "datetime" and held in ("string", "empty"):
            values = parse_iso_times(values, name)
        elif untyped and held in ("string", "empty") and self.categories:
            values = self._named(values)
        elif untyped and held == "string" and self.kind == "code" and values.isin(_TRUTH).all():
            values = values.map(_TRUTH).astype(bool)
        if not isinstance(self.dtype, pd.CategoricalDtype):
            return values
        codes = self.dtype.categories.get_indexer(values)  # a value that the model never saw is missing to it
        return pd.Series(pd.Categorical.from_codes(codes, dtype=self.dtype), index=values.index)

    def _numbers(self, values: Any, held: str) -> Any:
        dtype = self.dtype.categories.dtype if isinstance(self.dtype, pd.CategoricalDtype) else self.dtype
        with suppress(ValueError, TypeError), np.errstate(all="ignore"):
            values = pd.to_numeric(values) if held == "string" else values
            if dtype is not None and ((cast := values.astype(dtype)).dtype.kind == "f" or (cast == values).all()):
                return cast
        return values

    def _named(self, texts: Any) -> Any:
        """A file has lost a value's type and its outer spaces, so each cell becomes the category of its text."""
        known = [value for value in self.categories if not pd.isna(value)]
        by_text = {_key(value): value for value in known}
        exact = {value: value for value in known if isinstance(value, str)}
        missing = next((value for value in self.categories if pd.isna(value)), exact.get("", np.nan))
        codes, distinct = pd.factorize(texts)
        found = [exact.get(text, by_text.get(_key(text), text)) for text in distinct]
        return pd.Series([*found, missing], dtype=object).take(codes).set_axis(texts.index)


@dataclass
class CategoryCheck:
    """Counts, over all batches, how many of each input's values are among the model's categories."""

    types: Mapping[str, InputType]
    _given: Counter[str] = field(default_factory=Counter)
    _known: Counter[str] = field(default_factory=Counter)

    def count(self, given: Any, conformed: Any) -> None:
        """Add one batch: its DataFrame as the data gave it, and as the model gets it."""
        for place, name in enumerate(map(str, conformed.columns)):
            if name in self.types and (categories := self.types[name].categories):
                self._given[name] += int(given.iloc[:, place].count())
                self._known[name] += int(conformed.iloc[:, place].isin(categories).sum())

    def refuse_unknown(self) -> None:
        for name, given in self._given.items():
            if self._known[name] < given / 2:
                raise UNKNOWN_CATEGORIES.error(
                    f"Most values in column {name!r} ({given - self._known[name]:,} of {given:,}) are none of the "
                    f"model's categories: {listing(self.types[name].categories, 5)}. Spell them as in training."
                )


def doubt(kind: InputType | None, values: Any, batch: Batch) -> str | None:
    """Return why a file's column, as the model gets it, may not be what it was trained on; None if nothing shows."""
    name, held = str(values.name), pd.api.types.infer_dtype(values)
    known = kind.categories if kind else ()
    if not batch.untyped:
        return None
    remedy = "It may have been trained on {}, so pass a Parquet file or a table."
    is_ambiguous = len({*map(_key, known)}) < len(known) if known else held == "string"
    if name in batch.trimmed and is_ambiguous:
        return f"The model gets column {name!r} without the spaces around its cells. {remedy.format('those')}"
    if kind and kind.kind == "code" and held == "boolean":
        return f"The model gets column {name!r} as true and false. {remedy.format('their text')}"
    texts: Any = values.dropna().drop_duplicates() if kind is None and held == "string" else ()
    if len(texts) and texts.str.fullmatch("[0-9]+").all() and texts.str.match("0[0-9]").any():
        return (
            f"Column {name!r} holds codes with a leading zero, which the model gets as text. {remedy.format('numbers')}"
        )
    return None


def _key(value: object) -> str:
    return slice_key(respelled(spelling(value)))
