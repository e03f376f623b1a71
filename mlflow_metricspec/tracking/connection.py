"""The blocks in which all our calls to MLflow run, and what the errors of a store mean.

Inside these blocks a dead server shows soon, a fault becomes a TrackingError, and no credentials are shown.
"""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import responses
from textwrap import shorten
from typing import Any, NoReturn

import mlflow

from ..core.errors import MetricSpecError, TrackingError
from .compat import find_http_status
from .environment import default_variables
from .secrets import public, redacted_logs, redactor
from .stores import open_store
from .timeouts import READ_DEFAULTS, SERVER_DOWN_STATUSES, WRITE_DEFAULTS, is_http_server, require_live_server

_OVER_A_LIMIT_CODES = ("INVALID_PARAMETER_VALUE", "RESOURCE_LIMIT_EXCEEDED")
_OVER_A_LIMIT_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_MAX_CAUSE_LENGTH = 600


@contextmanager
def connect(purpose: str, *, create: bool = False, for_writing: bool = False) -> Iterator[Any]:
    """Yield an MlflowClient for a store that is known to be up, inside a `guarded` block and with our timeouts.

    `purpose` completes the error message 'Cannot …'. `create` allows a local store to be made.
    """
    defaults = WRITE_DEFAULTS if for_writing else READ_DEFAULTS
    with guarded(purpose), default_variables(defaults if is_http_server() else {}):
        client = open_store(create)
        if is_http_server():
            require_live_server(client)
        yield client


@contextmanager
def guarded(purpose: str) -> Iterator[None]:
    """Turn a store's error into the TrackingError 'Cannot `purpose` …', and keep credentials out of errors and logs."""
    redact = _redactor()
    with redacted_logs(redact), default_variables({"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": False}):
        try:
            yield
        except MetricSpecError as error:
            _raise_alone(type(error)(redact(str(error))))
        except Exception as error:  # each store and artifact repository has exceptions of its own
            if _is_our_own(error):
                raise
            store = public(mlflow.get_tracking_uri())
            _raise_alone(TrackingError(f"Cannot {purpose} at {store}: {cause_of(error)}"))


def is_missing(error: Exception) -> bool:
    """Return whether the store answered that there is no such thing."""
    return getattr(error, "error_code", None) in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")


def is_refusal(error: Exception) -> bool:
    """Return whether the store answered, and said no. A rate limit says only 'not now', so it is no refusal."""
    if not isinstance(error, mlflow.MlflowException):
        return False
    status = find_http_status(error)
    if status is None:
        return not isinstance(error.__context__, OSError)
    return status != HTTPStatus.TOO_MANY_REQUESTS


def is_over_a_limit(error: Exception) -> bool:
    """Return whether the store may take a smaller request. Hosted stores say so in the words of any bad request."""
    code = getattr(error, "error_code", None)
    return code in _OVER_A_LIMIT_CODES or find_http_status(error) in _OVER_A_LIMIT_STATUSES


def cause_of(error: Exception) -> str:
    """Describe a store's error for the user: briefly, with its HTTP status, and without credentials."""
    status = find_http_status(error)
    cause = shorten(_redactor()(_cause(error, status)), _MAX_CAUSE_LENGTH)
    if status is None or status < HTTPStatus.BAD_REQUEST:
        return cause
    heading = f"HTTP {status} {responses.get(status, '')}".strip()
    return f"{heading}: {cause}"


def _redactor() -> Callable[[str], str]:
    return redactor(mlflow.get_tracking_uri(), mlflow.get_registry_uri() or "")


def _is_our_own(error: Exception) -> bool:
    """Whether this package raised it. Our bug is a crash, and is not reported as a fault of the store."""
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    return str(innermost.f_globals.get("__name__")).startswith("mlflow_metricspec") and not isinstance(error, OSError)


def _cause(error: Exception, status: int | None) -> str:
    text = " ".join(str(error).partition("[SQL:")[0].split()) or type(error).__name__
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return "the server still limits the rate of requests (MLFLOW_HTTP_REQUEST_MAX_RETRIES sets how often to retry)."
    if status in SERVER_DOWN_STATUSES and "Max retries exceeded" in text:
        return "the server is down or overloaded."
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
