"""Names the plugin whose code failed. A failure in built-in code stays the crash that it is."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from ..errors import MetricSpecError, PluginError
from ..statistics import Undefined


@dataclass(frozen=True)
class _Blame(AbstractContextManager[None]):
    owner: str

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, MetricSpecError | Undefined | MemoryError):
            raise PluginError(f"{self.owner} failed: {type(error).__name__}: {error}") from error


_NOBODY = nullcontext()


def blamed(owner: str | None) -> AbstractContextManager[None]:
    return _NOBODY if owner is None else _Blame(owner)
