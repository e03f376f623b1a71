"""What is doubted about an evaluation. Each doubt is an error, withholds a pass, or is a mere note.

A package lists its doubts in its own `notices.py`. docs/notices.md is generated from those lists.
"""

from dataclasses import dataclass
from typing import Any, Literal

from .errors import DataError
from .stored import Extended

Effect = Literal["withholds", "note"]


class Notice(Extended):
    """One doubt, as a result stores it. Its message gives counts and row numbers, and never an id or a query."""

    later = ("rules", "sliced_by", "from_judging")

    code: str
    effect: Effect
    message: str
    """The cause and, if it withholds a pass, the remedy."""
    metrics: list[str] = []
    """The metrics that it touches. A note may leave this empty."""
    slice: dict[str, str | None] = {}
    """The one slice that it touches. Empty if it touches all rows and every slice."""
    rules: list[str] = []
    """If stated, it touches only the gates with these rules."""
    sliced_by: str | None = None
    """If stated, it touches only the gates on slices of this column."""
    from_judging: bool = False
    """Whether it arose from the gates or the baseline, and so goes when the result is judged again."""

    @property
    def withholds(self) -> bool:
        return self.effect == "withholds"


@dataclass(frozen=True)
class NoticeKind:
    """A situation that is doubted, and its outcome. Making one enters it in `NOTICE_KINDS`."""

    code: str
    effect: Effect | Literal["error"]
    situation: str
    """For the manual's table."""
    advice: str
    """For that table too: the way through or, for a note, why it cannot hide a wrong result."""
    flatters: bool = False
    """Whether the value may be better than the model deserves, so that no search may choose a model by it."""
    baseline_code: str | None = None
    """That of the notice which it becomes where only the baseline has it. That one withholds relative gates."""

    def __post_init__(self) -> None:
        if NOTICE_KINDS.setdefault(self.code, self) != self:
            raise ValueError(f"Two kinds of notice have the code {self.code!r}.")

    def notice(self, message: str, **scope: Any) -> Notice:
        """Return a notice of this kind. `scope` holds further fields of `Notice`, such as `metrics`."""
        assert self.effect != "error", self.code
        return Notice(code=self.code, effect=self.effect, message=message, **scope)

    def error(self, message: str) -> DataError:
        """Return the error to raise, which carries this kind's `code`."""
        assert self.effect == "error", self.code
        error = DataError(message)
        error.code = self.code
        return error


NOTICE_KINDS: dict[str, NoticeKind] = {}
"""By code."""

EARLIER_WARNING = NoticeKind(
    "earlier_warning",
    "note",
    "A result was stored with a warning, by a release that had no notices.",
    "It is checked again before the result is judged or ranked, and becomes `earlier_doubt` if it bears on a verdict.",
)
