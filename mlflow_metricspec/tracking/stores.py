"""Choosing the MLflow store, and creating a local one safely."""

import logging
import shutil
import tempfile
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock

from ..core.errors import ComparisonError
from . import compat
from .links import how_to_open_ui
from .timeouts import call_with_deadline

logger = logging.getLogger("mlflow_metricspec")

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_CONNECTION_SECONDS, _LOCK_SECONDS = 18, 120


class NoStoreError(ComparisonError):
    """There is nothing to read, and reading must not create a store."""


def use_store(uri: str) -> None:
    mlflow.set_tracking_uri(uri)


def is_remote() -> bool:
    """Whether the store is neither a database nor a folder, and so may name its runs as it likes."""
    uri = mlflow.get_tracking_uri()
    return not (uri.startswith(_DATABASES) or _local_path(uri))


def open_store(create: bool) -> Any:
    """A client for the user's store or, with nothing set up, for ./mlflow.db."""
    is_default = not mlflow.is_tracking_uri_set()
    uri = mlflow.get_tracking_uri()
    if is_default and uri.startswith("file:") and not _file_store_is_in_use():
        uri = f"sqlite:///{Path('mlflow.db').resolve().as_posix()}"
    path = _local_path(uri)
    has_own_registry = mlflow.get_registry_uri() != mlflow.get_tracking_uri()
    if path and not (create or has_own_registry or path.exists()):
        raise NoStoreError(f"There is no MLflow store at {path}. Name one with MLFLOW_TRACKING_URI or --tracking-uri.")
    if uri != mlflow.get_tracking_uri():
        mlflow.set_tracking_uri(uri)  # so that model URIs, and the user's next MLflow call, find this store
    if uri.startswith("sqlite:") and path and not _is_created(path):
        with local_lock():
            if not _is_created(path):
                _create_sqlite(path)
                if is_default:
                    logger.warning("No tracking store is set up, so %s was created. %s", path, how_to_open_ui())
    if uri.startswith(_DATABASES):
        _try_database(uri)
    with local_lock() if create and not uri.startswith("sqlite:") else nullcontext():
        return mlflow.MlflowClient()


def local_lock() -> AbstractContextManager[object]:
    """Makes processes take turns at a store on this disk. A server does that by itself."""

    path = _local_path(mlflow.get_tracking_uri())
    return FileLock(f"{path}.lock", _LOCK_SECONDS) if path else nullcontext()


def _local_path(uri: str) -> Path | None:

    if uri.startswith("sqlite:"):
        from sqlalchemy.engine import make_url

        database = make_url(uri).database
        is_file = database and not database.startswith((":memory:", "file:"))
        return Path(database).resolve() if is_file else None
    return compat.local_path(uri)


def _file_store_is_in_use() -> bool:
    """Whether ./mlruns, which MLflow falls back on, holds the user's work and this MLflow still opens it."""
    if not mlflow.active_run() and not any(Path("mlruns").glob("*/*/meta.yaml")):
        return False
    try:
        mlflow.MlflowClient()
    except mlflow.MlflowException:
        return False
    return True


def _is_created(database: Path) -> bool:
    return database.exists() and database.stat().st_size > 0


def _create_sqlite(database: Path) -> None:
    """Build it aside and move it into place, since a half-made store is of no use to anyone afterwards."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "mlflow.db")
        mlflow.MlflowClient(f"sqlite:///{draft.as_posix()}")
        Path(shutil.copy(draft, f"{database}.new")).replace(database)


@cache
def _try_database(uri: str) -> None:
    """MLflow would keep trying a database that does not open for 100 seconds, and wait for a silent one for ever."""
    from sqlalchemy import create_engine, pool

    call_with_deadline(lambda: create_engine(uri, poolclass=pool.NullPool).connect().close(), _CONNECTION_SECONDS)
