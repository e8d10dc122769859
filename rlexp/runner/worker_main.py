"""The worker's side of the pool: runs one task at a time, and sends heartbeats meanwhile.

The command sends `("run", task)`, `("stop", None)` and, for each heartbeat, `("ack", None)`. The
worker sends `("heartbeat", None)`, `("timeout", seconds)`, and `("result", payload)`, whose
payload is the value, the error and the stop requests.
"""

import faulthandler
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from socket import socket
from time import monotonic
from typing import Any

import numpy as np

from rlexp.processes import STOP_SIGNALS
from rlexp.runner import stopping

HEARTBEAT_SECONDS = 0.25
ORPHAN_TIMEOUT_SECONDS = 30.0

_task_lock = threading.Lock()


class _Channel:
    """A `stopping.Supervisor`. A closed connection is a request to stop."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.pending_acks = 0
        self.next_heartbeat = self.timeout = 0.0

    def send(self, kind: str, payload: Any = None) -> None:
        with suppress(OSError):
            self.connection.send((kind, payload))

    def receive(self) -> tuple[str, Any]:
        try:
            kind, payload = self.connection.recv()
        except EOFError, OSError:
            kind, payload = "closed", None
        self.pending_acks -= kind == "ack"
        return kind, payload

    def report_progress(self) -> None:
        if monotonic() < self.next_heartbeat:
            return
        self.next_heartbeat = monotonic() + HEARTBEAT_SECONDS
        self.send("heartbeat")
        self.pending_acks += 1
        # Blocking on the previous heartbeat's ack suspends the worker with the command (Ctrl-Z).
        while not stopping.requests and (self.pending_acks > 1 or self.connection.poll()):
            if self.receive()[0] != "ack":
                stopping.requests.append(signal.SIGTERM)

    def report_timeout(self, seconds: float) -> None:
        self.timeout = seconds
        self.send("timeout", seconds)


def serve_tasks(connection: Connection, signal_socket: socket, traceback_path: Path) -> None:
    """Signal numbers go to `signal_socket` also while native code blocks the interpreter."""
    np.random.seed()  # Forked workers would otherwise share the global generator's state.
    faulthandler.enable(traceback_path.open("w"), all_threads=False)
    with suppress(OSError):  # The command has it open, and may be killed before it can remove it.
        traceback_path.unlink()
    signal_socket.setblocking(False)
    signal.set_wakeup_fd(signal_socket.fileno(), warn_on_full_buffer=False)
    stopping.supervisor = channel = _Channel(connection)
    while (message := channel.receive())[0] != "closed":
        if message[0] == "run":
            with _task_lock:
                _set_handlers(lambda number, _: stopping.requests.append(number))
                outcome = _run_task(message[1])
                _set_handlers(lambda *_: None)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
            channel.send("result", (*outcome, stopping.requests))


def stop_orphaned_task() -> None:
    """After the command has died, wait for the current task to save, unless it has stalled."""
    stopping.requests.append(signal.SIGTERM)
    while not _task_lock.acquire(timeout=ORPHAN_TIMEOUT_SECONDS):
        if not getattr(stopping.supervisor, "timeout", 0):
            return


def _set_handlers(handler: Callable[[int, Any], None]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, handler)


def _run_task(task: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        return task(), None
    except Exception as error:
        error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        try:
            return None, pickle.loads(pickle.dumps(error))
        except Exception:
            return None, RuntimeError(error.__notes__[-1])
    finally:
        sys.stdout.flush()
