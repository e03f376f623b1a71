"""Opens the MLflow store, and tells what its errors mean.

All our calls to MLflow run inside `connect` or `translate_errors`. In those blocks a dead server shows soon, a fault of
the store becomes a TrackingError, and no credentials are shown.
"""

import logging
import shutil
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from http import HTTPStatus
from http.client import responses
from pathlib import Path
from textwrap import shorten
from typing import NoReturn

import mlflow
from filelock import FileLock
from mlflow import MlflowClient, MlflowException

from ..core.errors import ComparisonError, MetricSpecError, TrackingError
from .compat import create_database_engine, find_http_status, to_local_path
from .credentials import Redactor, make_redactor, redact_logs, strip_credentials
from .links import DATABASE_SCHEMES, explain_how_to_open_ui
from .timeouts import (
    READ_DEFAULTS,
    SERVER_DOWN_STATUSES,
    WRITE_DEFAULTS,
    call_with_deadline,
    default_variables,
    is_http_server,
    require_live_server,
)

logger = logging.getLogger("mlflow_metricspec")

_DATABASE_CONNECTION_SECONDS = 18
_LOCK_WAIT_SECONDS = 120
_OVER_A_LIMIT_CODES = ("INVALID_PARAMETER_VALUE", "RESOURCE_LIMIT_EXCEEDED")
_OVER_A_LIMIT_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_NOT_NOW_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
_MAX_CAUSE_LENGTH = 600


class NoStoreError(ComparisonError):
    """A local store that was to be read does not exist. Reading must not create it."""


@contextmanager
def connect(purpose: str, *, create: bool = False, for_writing: bool = False) -> Iterator[MlflowClient]:
    """Yield a client for a store that is known to be up. The block has our timeouts, and is in `translate_errors`.

    Args:
        purpose: What completes the error message "Cannot …", such as "read the run 7".
        create: Whether to create a local store that does not exist, rather than raise NoStoreError.
        for_writing: Whether a server gets only the few retries of a write. Use it with `repeat_while_busy`.
    """
    with translate_errors(purpose):
        if not is_http_server():
            yield _open_store(create)
            return
        with default_variables(WRITE_DEFAULTS if for_writing else READ_DEFAULTS):
            client = _open_store(create)
            require_live_server(client)
            yield client


@contextmanager
def translate_errors(purpose: str) -> Iterator[None]:
    """Turn a store's error into the TrackingError "Cannot `purpose` …", and keep credentials out of errors and logs."""
    redact = _make_store_redactor()
    with redact_logs(redact), default_variables({"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": False}):
        try:
            yield
        except MetricSpecError as error:
            _raise_without_chain(type(error)(redact(str(error))))
        except Exception as error:  # each store and artifact repository has exceptions of its own
            if _is_our_bug(error):
                raise
            store = strip_credentials(mlflow.get_tracking_uri())
            _raise_without_chain(TrackingError(f"Cannot {purpose} at {store}: {describe_error(error)}"))


# The store


def use_store(uri: str) -> None:
    """Set MLflow's tracking URI for the rest of the process. Other packages of ours may not import MLflow to do so."""
    mlflow.set_tracking_uri(uri)


def is_remote_store() -> bool:
    """Return whether the store is neither a database nor a folder, and so may form its run ids as it likes."""
    uri = mlflow.get_tracking_uri()
    return not (uri.startswith(DATABASE_SCHEMES) or _find_store_path(uri))


def lock_local_store() -> AbstractContextManager[object]:
    """Return a lock that makes processes take turns at a store on this disk. For any other store it does nothing."""
    path = _find_store_path(mlflow.get_tracking_uri())
    return FileLock(f"{path}.lock", _LOCK_WAIT_SECONDS) if path else nullcontext()


def lock_runs_of_file_store() -> AbstractContextManager[object]:
    """Return a lock that makes processes take turns at the runs in a file store. For any other store it does nothing.

    That store has no transactions, so a reader of a run would meet files that another process has only begun to write.
    """
    return lock_runs_of_local_store() if to_local_path(mlflow.get_tracking_uri()) else nullcontext()


def lock_runs_of_local_store() -> AbstractContextManager[object]:
    """Return a lock that makes processes take turns at the runs in a store on this disk, be it a file or a folder."""
    path = _find_store_path(mlflow.get_tracking_uri())
    return FileLock(f"{path}.runs.lock", _LOCK_WAIT_SECONDS) if path else nullcontext()


def _open_store(create: bool) -> MlflowClient:
    """Return a client for the user's store or, if none is set up, for ./mlflow.db."""
    is_default = not mlflow.is_tracking_uri_set()
    uri = mlflow.get_tracking_uri()
    if is_default and uri.startswith("file:") and not _is_file_store_in_use():
        uri = f"sqlite:///{Path('mlflow.db').resolve().as_posix()}"
    path = _find_store_path(uri)
    has_separate_registry = mlflow.get_registry_uri() != mlflow.get_tracking_uri()
    if path and not (create or has_separate_registry or path.exists()):
        raise NoStoreError(f"There is no MLflow store at {path}. Name one with MLFLOW_TRACKING_URI or --tracking-uri.")
    if uri != mlflow.get_tracking_uri():
        mlflow.set_tracking_uri(uri)  # so that model URIs, and the user's next MLflow call, find this store

    is_sqlite = uri.startswith("sqlite:")
    if is_sqlite and path and not _is_created(path):
        with lock_local_store():
            if not _is_created(path):  # another process may have created it while we waited
                _create_sqlite_store(path)
                if is_default:
                    logger.warning("No tracking store is set up, so %s was created. %s", path, explain_how_to_open_ui())
    if uri.startswith(DATABASE_SCHEMES):
        _require_live_database(uri)
    # The first client of a file store creates its folders.
    with lock_local_store() if create and not is_sqlite else nullcontext():
        return MlflowClient()


def _find_store_path(uri: str) -> Path | None:
    """Return the file or folder of a store on this disk, or None for any other store."""
    if not uri.startswith("sqlite:"):
        return to_local_path(uri)
    from sqlalchemy.engine import make_url

    database = make_url(uri).database
    if not database or database.startswith((":memory:", "file:")):
        return None
    return Path(database).resolve()


def _is_file_store_in_use() -> bool:
    """Return whether ./mlruns, which MLflow falls back on, holds the user's work and this MLflow still opens it."""
    if not mlflow.active_run() and not any(Path("mlruns").glob("*/*/meta.yaml")):
        return False
    try:
        MlflowClient()
    except MlflowException:
        return False
    return True


def _is_created(database: Path) -> bool:
    return database.exists() and database.stat().st_size > 0


def _create_sqlite_store(database: Path) -> None:
    """Build the database elsewhere and move it into place, since a half-made store would stay unusable."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "mlflow.db")
        MlflowClient(f"sqlite:///{draft.as_posix()}")
        Path(shutil.copy(draft, f"{database}.new")).replace(database)


@cache
def _require_live_database(uri: str) -> None:
    """Raise soon if the database does not open. MLflow would retry for 100 s, and wait for a silent one for ever."""
    engine = create_database_engine(uri)

    def open_and_close() -> None:
        engine.connect().close()
        engine.dispose()

    call_with_deadline(open_and_close, _DATABASE_CONNECTION_SECONDS)


# The store's errors


def is_missing(error: Exception) -> bool:
    """Return whether the store answered that there is no such thing."""
    return getattr(error, "error_code", None) in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")


def is_refusal(error: Exception) -> bool:
    """Return whether the store answered, and said no for good.

    A fault that may pass is no refusal, so nothing may be left out because of it. Such are a rate limit, a server's
    error, a lost connection and a locked database.
    """
    if not isinstance(error, MlflowException):
        return False
    status = find_http_status(error) or error.get_http_status_code()  # without HTTP, the error's code tells the same
    if status in _NOT_NOW_STATUSES:
        return False
    return HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.NOT_IMPLEMENTED


def is_over_a_limit(error: Exception) -> bool:
    """Return whether the store may take a smaller request. Hosted stores say so in the words of any bad request."""
    status = find_http_status(error)
    if status is not None and not is_refusal(error):  # the fault may pass, whatever code it comes with
        return False
    return getattr(error, "error_code", None) in _OVER_A_LIMIT_CODES or status in _OVER_A_LIMIT_STATUSES


def describe_error(error: Exception) -> str:
    """Describe a store's error for the user: briefly, with its HTTP status, and without credentials."""
    status = find_http_status(error)
    redact = _make_store_redactor()
    cause = shorten(redact(_explain_cause(error, status)), _MAX_CAUSE_LENGTH)
    if status is None or status < HTTPStatus.BAD_REQUEST:
        return cause
    heading = f"HTTP {status} {responses.get(status, '')}".strip()
    return f"{heading}: {cause}"


def _explain_cause(error: Exception, status: int | None) -> str:
    """Return a plain sentence for a well-known fault, or else the error's own text on one line and without its SQL."""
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


def _make_store_redactor() -> Redactor:
    return make_redactor(mlflow.get_tracking_uri(), mlflow.get_registry_uri() or "")


def _is_our_bug(error: Exception) -> bool:
    """Return whether this package's own code raised the error. That is a crash, and no fault of the store."""
    *_, (innermost_frame, _) = traceback.walk_tb(error.__traceback__)
    module_name = str(innermost_frame.f_globals.get("__name__"))
    return module_name.startswith("mlflow_metricspec") and not isinstance(error, OSError)


def _raise_without_chain(error: MetricSpecError) -> NoReturn:
    """Raise the error with no cause or context, since those quote the URI with its credentials."""
    try:
        raise error from None
    finally:
        error.__context__ = None
