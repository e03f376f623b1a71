"""Names the plugin whose code failed. A failure in built-in code stays the crash that it is."""

from dataclasses import dataclass

from ..core.errors import MetricSpecError, PluginError
from ..core.statistic import Undefined


@dataclass(frozen=True)
class PluginErrorContext:
    """A context in which a failure becomes a PluginError that starts with `what`. None blames nobody."""

    what: str | None = None
    everything: bool = False
    """Whether our own errors and `sys.exit` count as its failures too, as they do while it loads."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        caught = (Exception, SystemExit) if self.everything else Exception
        passed_on = () if self.everything else (MetricSpecError, Undefined, MemoryError)
        if self.what and isinstance(error, caught) and not isinstance(error, passed_on):
            cause = error if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
            raise PluginError(f"{self.what}: {cause}") from error
