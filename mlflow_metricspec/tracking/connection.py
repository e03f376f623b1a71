"""The one way to MLflow: it fails soon, with a TrackingError, and shows no credentials."""

import os
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from textwrap import shorten
from typing import Any, NoReturn

from ..errors import MetricSpecError, TrackingError
from .secrets import public, redacted_logs, redactor
from .stores import open_store

# Seconds for each try, and retries. Left to itself, MLflow gives a dead server 247 seconds.
_FIRST_CALL = (9, 1)  # 18 s of the 30 that are promised, which leaves time to start up and to draw
_ONCE_ALIVE = (20, 2)
LAST_TRY = (2, 0)


@contextmanager
def connect(purpose: str, *, create: bool = False) -> Iterator[Any]:
    """An MlflowClient. `purpose` completes 'Cannot …'; `create` allows a local store to be made."""
    with guarded(purpose):
        with patience(*_FIRST_CALL):
            client = open_store(create)
            if _is_server():
                _require_an_answer(client)
        with patience(*_ONCE_ALIVE):
            yield client


@contextmanager
def guarded(purpose: str) -> Iterator[None]:
    """Whatever goes wrong inside comes out as an expected error, without credentials."""
    import mlflow

    redact = redactor(mlflow.get_tracking_uri(), mlflow.get_registry_uri() or "")
    with redacted_logs(redact), _defaults({"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}):
        try:
            yield
        except MetricSpecError as error:
            _raise_alone(type(error)(redact(str(error))))
        except Exception as error:  # each store and artifact repository has exceptions of its own
            if _is_our_own(error):
                raise
            store = public(mlflow.get_tracking_uri())
            _raise_alone(TrackingError(f"Cannot {purpose} at {store}: {shorten(redact(_cause(error)), 600)}"))


@contextmanager
def patience(seconds: int, retries: int) -> Iterator[None]:
    """How long to wait for a server. The user's own settings stand."""
    settings = {
        "MLFLOW_HTTP_REQUEST_TIMEOUT": str(seconds),
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": str(retries),
        "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    }
    with _defaults(settings if _is_server() else {}):
        yield


def is_missing(error: Exception) -> bool:
    """Whether the store answered that there is no such thing."""
    return getattr(error, "error_code", None) in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")


def backend(client: Any) -> Any:
    """The client's store. The client itself attaches every metric to the active model, and prints the
    tracking URI, credentials included, to standard output when a run ends."""
    return client._tracking_client.store


def _is_server() -> bool:
    import mlflow

    return bool(mlflow.get_tracking_uri().startswith(("http:", "https:")))


def _require_an_answer(client: Any) -> None:
    """Any answer shows that the server lives, a refusal too."""
    import mlflow

    try:
        client.get_experiment("0")
    except mlflow.MlflowException as error:
        if isinstance(error.__context__, OSError):
            raise


@contextmanager
def _defaults(settings: Mapping[str, str]) -> Iterator[None]:
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _is_our_own(error: Exception) -> bool:
    """A slip in this package is a crash, and must not pass for a fault of the store."""
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    return str(innermost.f_globals.get("__name__")).startswith("mlflow_metricspec") and not isinstance(error, OSError)


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split()) or type(error).__name__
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
