"""Every call to MLflow runs in here, so that it fails soon, with a TrackingError, and shows no credentials."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import responses
from textwrap import shorten
from typing import Any, NoReturn

import mlflow

from ..core.errors import MetricSpecError, TrackingError
from . import compat
from .secrets import public, redacted_logs, redactor
from .stores import open_store
from .timeouts import answered, last_status

# Seconds for each try, and retries. Left to itself, MLflow gives a dead server 247 seconds.
_FIRST_CALL = (9, 1)  # 18 s of the 30 that are promised, which leaves time to start up and to draw
_ONCE_ALIVE = (20, 2)
LAST_TRY = (2, 0)


@contextmanager
def connect(purpose: str, *, create: bool = False) -> Iterator[Any]:
    """An MlflowClient. `purpose` completes 'Cannot …'; `create` allows a local store to be made."""
    with guarded(purpose):
        with timeouts(*_FIRST_CALL):
            client = open_store(create)
            if _is_server():
                _require_an_answer(client)
        with timeouts(*_ONCE_ALIVE):
            yield client


@contextmanager
def guarded(purpose: str) -> Iterator[None]:
    """Whatever goes wrong inside comes out as an expected error, without credentials."""
    redact = _redactor()
    last_status.set(None)
    with (
        redacted_logs(redact),
        compat.settings(MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR=False),
        compat.requests_handled_by(answered),
    ):
        try:
            yield
        except MetricSpecError as error:
            _raise_alone(type(error)(redact(str(error))))
        except Exception as error:  # each store and artifact repository has exceptions of its own
            if _is_our_own(error):
                raise
            store = public(mlflow.get_tracking_uri())
            _raise_alone(TrackingError(f"Cannot {purpose} at {store}: {cause_of(error)}"))


@contextmanager
def timeouts(seconds: int, retries: int) -> Iterator[None]:
    """How long to wait for a server. The user's own settings stand."""
    settings = {
        "MLFLOW_HTTP_REQUEST_TIMEOUT": seconds,
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": retries,
        "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": 1,
    }
    with compat.settings(**settings if _is_server() else {}):
        yield


def is_missing(error: Exception) -> bool:
    """Whether the store answered that there is no such thing."""
    return getattr(error, "error_code", None) in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")


def is_refusal(error: Exception) -> bool:
    """Whether the store answered, and said no."""
    return isinstance(error, mlflow.MlflowException) and not isinstance(error.__context__, OSError)


def is_over_a_limit(error: Exception) -> bool:
    """Whether the store may take less. Hosted backends say so in the words of any bad request."""
    code = getattr(error, "error_code", None)
    return code in ("INVALID_PARAMETER_VALUE", "RESOURCE_LIMIT_EXCEEDED") or last_status.get() in (400, 413, 422)


def cause_of(error: Exception) -> str:
    """For a reader: short, with the HTTP status, and without credentials."""
    status = last_status.get() or 0
    named = f"HTTP {status} {responses.get(status, '')}".strip() + ": " if status >= 400 else ""
    return named + shorten(_redactor()(_cause(error)), 600)


def _redactor() -> Callable[[str], str]:
    return redactor(mlflow.get_tracking_uri(), mlflow.get_registry_uri() or "")


def _is_server() -> bool:
    return bool(mlflow.get_tracking_uri().startswith(("http:", "https:")))


def _require_an_answer(client: Any) -> None:
    """Any answer shows that the server lives, a refusal too."""
    try:
        client.get_experiment("0")
    except mlflow.MlflowException as error:
        if not is_refusal(error):
            raise


def _is_our_own(error: Exception) -> bool:
    """Whether this package raised it. Our bug is a crash, and is not reported as a fault of the store."""
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    return str(innermost.f_globals.get("__name__")).startswith("mlflow_metricspec") and not isinstance(error, OSError)


def _cause(error: Exception) -> str:
    text = " ".join(str(error).partition("[SQL:")[0].split()) or type(error).__name__
    if last_status.get() == HTTPStatus.TOO_MANY_REQUESTS:
        return text.rpartition("failed with exception ")[2]
    if isinstance(error, ModuleNotFoundError) and error.name in ("sqlalchemy", "alembic"):
        return (
            f"a database takes the package {error.name}, which mlflow-skinny lacks. Install mlflow, or name a "
            "server with MLFLOW_TRACKING_URI."
        )
    if isinstance(error, ImportError) and "sqlalchemy" in text:
        return "this MLflow does not work with this SQLAlchemy. Upgrade MLflow, or install 'sqlalchemy<2.1'."
    if "timed out" in text:
        return "the server did not answer in time (MLFLOW_HTTP_REQUEST_TIMEOUT sets the seconds to wait)."
    if "refused" in text and "connection" in text.lower():
        return "the connection was refused. Is the server running?"
    return text


def _raise_alone(error: MetricSpecError) -> NoReturn:
    """Raise with no chain, since the causes quote the URI in full."""
    try:
        raise error from None
    finally:
        error.__context__ = None
