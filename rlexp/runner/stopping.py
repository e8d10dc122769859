"""Turns a signal into a request, which training grants once it has saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, Protocol

from rlexp.processes import STOP_SIGNALS, WARNING_SIGNALS

DEBOUNCE_SECONDS = 2.0
"""A signal repeated sooner is the same request: W&B sends one SIGINT for each stopped run."""


class Supervisor(Protocol):
    def report_progress(self) -> None: ...

    def report_timeout(self, seconds: float) -> None: ...


requests: list[int] = []
"""The signals that have come. Any one means: save and stop."""
supervisor: Supervisor | None = None
"""In a worker process, the connection to the command."""


class Stopped(Exception):
    """Training has left off on request, at a point from which it can go on."""


def is_requested() -> bool:
    """Also the heartbeat: a worker that stops calling this has stalled."""
    if supervisor:
        supervisor.report_progress()
    return bool(requests)


def stop_if_requested() -> None:
    if is_requested():
        raise Stopped


@contextmanager
def extend_timeout(seconds: float) -> Iterator[None]:
    """The body may take `seconds` without a heartbeat before it counts as stalled."""
    if supervisor:
        supervisor.report_timeout(seconds)
    try:
        yield
    finally:
        if supervisor:
            supervisor.report_timeout(0)


def _install_handlers() -> dict[int, Any]:
    """Return the previous handlers. A repeated SIGINT or SIGTERM raises KeyboardInterrupt."""
    first_times: dict[int, float] = {}

    def handle_signal(number: int, _: Any) -> None:
        elapsed = monotonic() - first_times.setdefault(number, monotonic())
        if elapsed > DEBOUNCE_SECONDS and number not in WARNING_SIGNALS:
            raise KeyboardInterrupt
        requests.append(number)

    if threading.current_thread() is not threading.main_thread():
        return {}
    return {number: signal.signal(number, handle_signal) for number in STOP_SIGNALS}


@contextmanager
def deferring_signals() -> Iterator[None]:
    """Afterwards a signal goes on to its former handler, which is how submitit requeues a job."""
    handlers = _install_handlers()
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        received, requests[:] = requests[:], []
    for number in dict.fromkeys(received):
        if callable(handlers[number]):
            handlers[number](number, None)
    if received:
        raise KeyboardInterrupt
