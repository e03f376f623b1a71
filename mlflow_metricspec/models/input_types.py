"""Gives a model's inputs the types on which it was trained, whatever the source made of them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..core.batch import AsText
from ..core.errors import DataError, quoted


@dataclass(frozen=True)
class InputType:
    """What a signature or a fitted estimator says of one input."""

    kind: Literal["text", "code", "number", "datetime", "category"]
    """A `code` may be text or an integer, since the model treats 7 and "7" alike."""
    dtype: Any = None
    categories: Sequence[Any] = ()
    nullable: bool = False
    """Whether it may have been missing in training. If not, `NA` and `None` in a file are text like any other."""

    @classmethod
    def of_dtype(cls, dtype: Any, nullable: bool = False) -> Self:
        if isinstance(dtype, pd.CategoricalDtype):
            return cls("category", dtype, list(dtype.categories))
        if dtype.kind == "M":
            return cls("datetime")
        return cls("number", dtype) if dtype.kind in "biuf" else cls("text", nullable=nullable)

    @classmethod
    def of_categories(cls, categories: Iterable[Any]) -> Self:
        """For an encoder, which takes plain values and knows these."""
        known = [value for value in categories if not pd.isna(value)]
        texts = [isinstance(value, str) for value in known] or [False]
        return cls("text" if all(texts) else "code" if any(texts) else "number", None, known)

    @property
    def texts(self) -> AsText | None:
        """None unless a file's cells must stay text."""
        known = [value for value in self.categories if isinstance(value, str)]
        if known or self.nullable or self.kind == "datetime":
            return known
        return "verbatim" if self.kind in ("text", "code") else None

    def conform(self, values: Any, name: str) -> Any:
        """`values` is a pandas Series. What cannot be converted without loss is left for the model to judge."""
        is_numeric = pd.api.types.is_numeric_dtype(values)
        if is_numeric and self.kind != "code" and self.texts is not None and values.notna().any():
            if self.kind == "datetime" or values.dtype.kind == "b":
                return values
            raise DataError(
                f"The model was trained on text in column {name!r}, and the data holds numbers there, such as "
                f"{values.dropna().iloc[0]}. A code such as '01' may have lost its zero. Read that column as text."
            )
        if self.kind == "datetime":
            return values if values.dtype.kind == "M" else _datetimes(values, name)
        if isinstance(values.dtype, pd.CategoricalDtype) or self.texts is not None:
            return _categorical(values, self.dtype) if self.kind == "category" else values
        with suppress(ValueError, TypeError):
            values = pd.to_numeric(values) if values.dtype.kind == "O" else values
            if self.kind == "category":
                return _categorical(values, self.dtype)
            if self.dtype is not None:
                with np.errstate(all="ignore"):
                    cast = values.astype(self.dtype)
                return cast if self.dtype.kind == "f" or (cast == values).all() else values
        return values


def _categorical(values: Any, dtype: Any) -> Any:
    """A value that the model never saw is missing to it. A column that is categorical already stays as it is."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    codes = dtype.categories.get_indexer(values)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), index=values.index)


def _datetimes(values: Any, name: str) -> Any:
    try:
        return pd.to_datetime(values, format="ISO8601")
    except (ValueError, TypeError):
        wrong = values[values.notna() & pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True).isna()]
        found = f"holds {quoted(wrong.iloc[0])}" if len(wrong) else "mixes time zones"
        raise DataError(
            f"The model takes a date or time in column {name!r}, which {found}. "
            "Write each as 2026-01-31 or 2026-01-31 14:30:00, which read only one way."
        ) from None
