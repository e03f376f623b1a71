"""Keeping the credentials of a tracking URI out of everything that is shown or stored."""

import logging
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

_USER_INFO = re.compile(r"(?<=://)[^\s/]*@")
_SECRET_OPTION = re.compile(r"(?i)[?&;][\w.-]*(?:pass|pwd|secret|token|key|sig|odbc_connect)[\w.-]*=([^&;]+)")
_NETWORK_URI = re.compile(r"(?!sqlite|file)([\w+.-]+://)(?:(.*)@)?(.*)", re.DOTALL)
_lock = threading.Lock()


def public(uri: str) -> str:
    """The URI without its user, password and options."""
    found = _NETWORK_URI.fullmatch(uri)
    return found[1] + found[3].partition("?")[0] if found else uri


def redactor(*uris: str) -> Callable[[str], str]:
    """A function that takes these URIs' secrets, and any URI's user and password, out of a text."""
    secrets = sorted({secret for uri in uris for secret in _secrets(uri)}, key=len, reverse=True)

    def redact(text: str) -> str:
        for secret in secrets:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return _USER_INFO.sub("", text)

    return redact


class _RedactingFactory:
    """Makes log records while any thread is in `redacted_logs`. The last to leave puts the usual one back."""

    def __init__(self, usual: Callable[..., logging.LogRecord]) -> None:
        self.usual = usual
        self.redactors: list[Callable[[str], str]] = []

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self.usual(*args, **kwargs)
        if (record.name or "").startswith(("mlflow", "urllib3", "sqlalchemy")):
            trace = traceback.format_exception(*record.exc_info) if record.exc_info else []
            record.msg = "\n".join([record.getMessage(), *trace])
            record.args = record.exc_info = None
            for redact in tuple(self.redactors):
                record.msg = redact(record.msg)
        return record


@contextmanager
def redacted_logs(redact: Callable[[str], str]) -> Iterator[None]:
    """Redact what MLflow and the libraries under it log, whichever handlers they have."""
    with _lock:
        current = logging.getLogRecordFactory()
        factory = current if isinstance(current, _RedactingFactory) else _RedactingFactory(current)
        factory.redactors.append(redact)
        logging.setLogRecordFactory(factory)
    try:
        yield
    finally:
        with _lock:
            factory.redactors.remove(redact)
            if not factory.redactors:
                logging.setLogRecordFactory(factory.usual)


def _secrets(uri: str) -> set[str]:
    found = _NETWORK_URI.fullmatch(uri)
    if not found:
        return set()
    user, _, password = (found[2] or "").partition(":")
    # A user without a password is a token. A parser may quote only the piece before an unescaped sign.
    secrets = {password or user, *_SECRET_OPTION.findall(uri)}
    secrets |= {piece for piece in re.split(r"[/?#@]", password) if len(piece) > 2}
    return {form for secret in secrets if secret for form in (secret, unquote(secret), quote(secret))}
