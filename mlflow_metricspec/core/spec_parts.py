"""The base of all that a spec states."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

# Not `Field`, through which pydantic 2.10 leaks one field's default to the next.
Text = Annotated[str, StringConstraints(min_length=1)]


class SpecPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
