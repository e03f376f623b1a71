"""Keeps the credentials in a tracking URI out of everything that is shown or stored.

A URI may hold them as `user:password@host`, as a token in the place of the user, or in an option such as `?token=`.
"""

import logging
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

Redactor = Callable[[str], str]
"""A function that returns a text without the secrets in it."""

# The `user:password@` of any URI in a text.
_USER_INFO = re.compile(r"(?<=://)[^\s/]*@")
# Captures the value of an option whose name suggests a secret, as in `?access_token=VALUE`.
_SECRET_OPTION = re.compile(r"(?i)[?&;][\w.-]*(?:pass|pwd|secret|token|key|sig|odbc_connect)[\w.-]*=([^&;]+)")
# The URI of any store but a local one. The user info runs to the last `@`, since a password may hold one.
_NETWORK_URI = re.compile(r"(?!sqlite|file)(?P<scheme>[\w+.-]+://)(?:(?P<user_info>.*)@)?(?P<address>.*)", re.DOTALL)
_MIN_PIECE_LENGTH = 3  # for a piece of a password to count as a secret
_REDACTED_LOGGERS = ("mlflow", "urllib3", "sqlalchemy")

_factory_lock = threading.Lock()


def strip_credentials(uri: str) -> str:
    """Return the URI without its user, password and options. The URI of a local store is returned as it is."""
    match = _NETWORK_URI.fullmatch(uri)
    if not match:
        return uri
    return match["scheme"] + match["address"].partition("?")[0]


def make_redactor(*uris: str) -> Redactor:
    """Return a function that takes these URIs' secrets, and any other URI's user and password, out of a text."""
    secrets = {secret for uri in uris for secret in _find_secrets(uri)}
    longest_first = sorted(secrets, key=len, reverse=True)  # so that a password goes before its own pieces

    def redact(text: str) -> str:
        for secret in longest_first:
            # `[^\W_]` is a letter or digit. None may adjoin the secret, so a short one leaves longer words whole.
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return _USER_INFO.sub("", text)

    return redact


@contextmanager
def redact_logs(redact: Redactor) -> Iterator[None]:
    """Redact what MLflow and the libraries under it log during the block, whichever handlers they have.

    Blocks may overlap in several threads. The last one to end puts the original factory of log records back.
    """
    with _factory_lock:
        factory = logging.getLogRecordFactory()
        if not isinstance(factory, _RedactingRecordFactory):
            factory = _RedactingRecordFactory(factory)
        factory.redactors.append(redact)
        logging.setLogRecordFactory(factory)
    try:
        yield
    finally:
        with _factory_lock:
            factory.redactors.remove(redact)
            if not factory.redactors:
                logging.setLogRecordFactory(factory.original)


class _RedactingRecordFactory:
    """Makes the log records of the whole process while any thread is in `redact_logs`."""

    def __init__(self, original: Callable[..., logging.LogRecord]) -> None:
        self.original = original
        self.redactors: list[Redactor] = []

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self.original(*args, **kwargs)
        if (record.name or "").startswith(_REDACTED_LOGGERS):
            # The arguments and the traceback may hold secrets too, so they become part of the message.
            traceback_lines = traceback.format_exception(*record.exc_info) if record.exc_info else []
            record.msg = "\n".join([record.getMessage(), *traceback_lines])
            record.args = None
            record.exc_info = None
            for redact in tuple(self.redactors):
                record.msg = redact(record.msg)
        return record


def _find_secrets(uri: str) -> set[str]:
    """Return the URI's password or token and its secret options, each with and without percent-encoding."""
    match = _NETWORK_URI.fullmatch(uri)
    if not match:
        return set()
    user, _, password = (match["user_info"] or "").partition(":")
    # A user without a password is a token.
    secrets = {password or user, *_SECRET_OPTION.findall(uri)}
    # A parser's error may quote only the piece of a password before an unescaped character.
    secrets |= {piece for piece in re.split(r"[/?#@]", password) if len(piece) >= _MIN_PIECE_LENGTH}
    return {form for secret in secrets if secret for form in (secret, unquote(secret), quote(secret))}
