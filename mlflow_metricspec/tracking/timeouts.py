"""How long we wait for a server: a rate limit is ridden out, and every other wait has a deadline."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import TypeVar

import requests

from .compat import HttpRequest

RATE_LIMIT_SECONDS = 130  # for one request; `Retry-After: 120` is common
_LONGEST_PAUSE = 15
_PIECE = 2**18  # bytes, each of which may take as long as an answer

logger = logging.getLogger("mlflow_metricspec")
last_status: ContextVar[int | None] = ContextVar("metricspec_last_status", default=None)
"""Of this thread's latest request. MLflow's exceptions leave it out."""
_given_up: ContextVar[list[OSError] | None] = ContextVar("metricspec_given_up", default=None)

Answer = TypeVar("Answer")


def within(seconds: float, work: Callable[[], Answer]) -> Answer:
    """A socket's own timeout starts anew with each byte, so it never ends a reply that trickles."""
    outcome: Future[Answer] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, name="metricspec-request", daemon=True)
    worker.start()
    worker.join(seconds)
    if not outcome.done():
        raise _noted(TimeoutError(f"timed out after {seconds:.0f} s"))
    return outcome.result()


def answered(request: HttpRequest) -> requests.Response:
    started, pause = time.monotonic(), 0.5
    while (response := _sent(request)).status_code == HTTPStatus.TOO_MANY_REQUESTS:
        left = RATE_LIMIT_SECONDS - (waited := time.monotonic() - started)
        pause, asked = min(2 * pause, _LONGEST_PAUSE), _retry_after(response)
        if not request.retries or asked >= left:
            more = f", and asks for a wait of {asked:.0f} s" if asked else ""
            raise _noted(ConnectionError(f"the server still limits the rate of requests after {waited:.0f} s{more}."))
        wait = min(max(asked, pause), left)
        logger.warning("The MLflow server limits the rate of requests (HTTP 429). Waiting %.0f s.", wait)
        time.sleep(wait)
    return response


@contextmanager
def blaming_the_wait() -> Iterator[None]:
    """If the work fails after we gave up on a request, that is the cause. MLflow hides it when it loads a model."""
    faults: list[OSError] = []
    token = _given_up.set(faults)
    try:
        yield
    except Exception:
        if faults:
            raise faults[0] from None
        raise
    finally:
        _given_up.reset(token)


def _noted(fault: OSError) -> OSError:
    if (faults := _given_up.get()) is not None:
        faults.append(fault)
    return fault


def _sent(request: HttpRequest) -> requests.Response:
    last_status.set(None)
    tries = (request.retries + 1) * request.timeout * (1 + request.upload_bytes // _PIECE)
    first = within(tries + request.pauses + 1, request.send)
    response = requests.Response()
    for name in ("status_code", "reason", "headers", "encoding", "url", "request"):
        setattr(response, name, getattr(first, name))
    response.raw = _Body(first.iter_content(_PIECE), request.timeout, first.close)
    if not (request.streamed and response.ok):
        _ = response.content
    last_status.set(response.status_code)
    return response


@dataclass(frozen=True)
class _Body:
    chunks: Iterator[bytes]
    seconds: float
    close: Callable[[], None]

    def read(self, _: int) -> bytes:
        return within(self.seconds, self._piece)

    def _piece(self) -> bytes:
        piece = bytearray()
        while len(piece) < _PIECE and (chunk := next(self.chunks, None)) is not None:
            piece += chunk
        return bytes(piece)


def _retry_after(response: requests.Response) -> float:
    """In seconds. The header may also hold a date."""
    if (text := response.headers.get("Retry-After", "").strip()).isdecimal():
        return float(text)
    with suppress(ValueError):
        return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    return 0
