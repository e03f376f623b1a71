"""The roles of a table's columns, as a spec's `columns` names them."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from ..core.spec_parts import SpecPart, Text
from .batch import find_column, require_column

OUTPUT_ROLES = ("prediction", "score", "quantiles")


class Columns(SpecPart):
    """The roles that all tasks share. A task may add its own."""

    target: Text = "target"
    prediction: Text | None = None
    score: Text | dict[str, Text] | None = None
    """One column, or a mapping from each class to its column."""
    weight: Text | None = None
    id: Text | None = None
    fold: Text | None = None
    """For out-of-fold predictions: the fold in which each row was held out."""
    repeat: Text | None = None

    def names(self) -> list[str]:
        return [name for _, role in self for name in names_in(role)]

    def declined(self) -> list[str]:
        """Return the roles that the spec sets to null, so that a column of the same name does not take them."""
        found_by_name = ["cutoff", *(["repeat"] if self.fold else [])]
        return [role for role in found_by_name if role in self.model_fields_set and getattr(self, role) is None]

    def named_or_implied(self, role: str, names: Sequence[str]) -> str | None:
        """Return the column among `names` that the spec gives this role, or else one that is called as the role."""
        if stated := getattr(self, role):
            return require_column(stated, names, f"the {role} (`columns.{role}`)")
        return None if role in self.declined() else find_column(role, names)

    def targets(self) -> list[str]:
        return names_in(self.target)

    def outputs(self) -> list[str]:
        """Those on the model's side."""
        return [name for role, named in self if role in OUTPUT_ROLES for name in names_in(named)]

    def with_targets(self, renamed: Mapping[str, str]) -> Self:
        target: Any = self.target
        if isinstance(target, dict):
            return self.model_copy(update={"target": {key: renamed.get(name, name) for key, name in target.items()}})
        return self.model_copy(update={"target": renamed.get(target, target)})

    @classmethod
    def output_roles(cls) -> list[str]:
        return [role for role in OUTPUT_ROLES if role in cls.model_fields]


def names_in(role: str | Mapping[str, str] | None) -> list[str]:
    return list(role.values()) if isinstance(role, Mapping) else [role] if role else []
