"""The pydantic base classes: one for the parts of a spec, and two for the records that a result stores."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, StringConstraints, model_serializer

# This does not use `Field(min_length=1)`, through which pydantic 2.10 leaks one field's default to the next.
NonEmptyText = Annotated[str, StringConstraints(min_length=1)]

HOLDS_ARRAYS = ConfigDict(arbitrary_types_allowed=True)
"""The config of a dataclass that has NumPy arrays, and that pydantic stores as part of a record."""


class SpecPart(BaseModel):
    """An immutable part of a spec. Its fields are the keys that a user may write, and any other key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class StoredRecord(BaseModel):
    """An immutable record that is saved as JSON. The names of its fields are the stored format, and cannot change."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def with_fields(self, **fields: Any) -> Self:
        """Return a copy in which these fields have other values."""
        return self.model_copy(update=fields)


class ExtensibleRecord(StoredRecord):
    """A stored record that can gain fields without changing the JSON of results that were saved before.

    A logged result is recognized by a hash of its JSON, so an old result must be written back exactly as it was read.
    """

    omitted_if_default: ClassVar[tuple[str, ...]] = ()
    """The fields that are written only if they differ from their defaults. List every newly added field here."""

    @model_serializer(mode="wrap")
    def _omit_defaults(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        omitted = {name for name in self.omitted_if_default if getattr(self, name) == fields[name].default}
        return {name: value for name, value in dump(self).items() if name not in omitted}
