"""The command's side of the worker processes: starts, reuses, watches and ends them.

An executor or a joblib pool ends all workers when one dies or the command is stopped, before they
can save, and cannot tell a stalled worker from a slow one.
"""

import atexit
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import connection
from pathlib import Path
from time import monotonic
from typing import Any

import psutil

from rlexp.processes import STOP_SIGNALS, ChildProcess
from rlexp.runner.worker_main import serve_tasks, stop_orphaned_task

STALL_SECONDS = 30.0
"""Without a heartbeat for this long, a worker is shown as stalled."""
STOP_TIMEOUT_SECONDS, BUSY_STOP_TIMEOUT_SECONDS = 5.0, 25.0
"""The same for killing one that was asked to stop. The second applies while it uses the CPU."""
BUSY_CPU_FRACTION = 0.05
INTERVAL_FACTOR = 3
"""Each timeout grows by this multiple of the task's longest interval between heartbeats."""
POLL_SECONDS = 0.2
EXIT_TIMEOUT_SECONDS = 5.0


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: Exception | None = None
    exit_cause: str | None = None
    """If the task did not return: what happened to the worker, as in "was killed by SIGSEGV"."""
    traceback: str | None = None
    stalled: bool = False


class Worker:
    def __init__(self) -> None:
        self.context = _get_context()
        descriptor, path = tempfile.mkstemp(prefix="rlexp-worker-")
        self.traceback_path, self.traceback_file = Path(path), os.fdopen(descriptor)
        self.signal_socket, child_socket = socket.socketpair()
        self.signal_socket.setblocking(False)
        with child_socket:
            try:
                args = (child_socket, self.traceback_path)
                self.child = ChildProcess(serve_tasks, args, stop_orphaned_task)
            except BaseException:
                self._remove_traceback_file()
                raise
        self.pid: int = self.child.process.pid
        self.stop_signal: signal.Signals | None = None
        """One that was sent to this worker, as opposed to the command."""
        self.stop_requested = False

    def submit(self, task: Callable[[], Any]) -> None:
        self.silent_seconds = self.longest_interval = self.extra_timeout = 0.0
        self.training = False
        """Whether the last message was a heartbeat."""
        self.poll_time = monotonic()
        self._send("run", task)

    def request_stop(self) -> None:
        if not self.stop_requested:
            self.stop_requested = True
            self.stop_seconds, self.stop_cpu_seconds = 0.0, self._get_cpu_seconds()
            self._send("stop")

    @property
    def stalled(self) -> bool:
        return self.silent_seconds > self._extend(STALL_SECONDS)

    def describe_stall(self) -> str:
        return (
            f"stalled for over {self.silent_seconds:.0f} s. To end this worker alone, on "
            f"{socket.gethostname()}: kill {self.pid}"
        )

    def poll(self) -> Outcome | None:
        """Process the worker's messages. Return the task's outcome once there is one."""
        # A long gap between polls means that the command was suspended.
        elapsed, self.poll_time = min(monotonic() - self.poll_time, 1.0), monotonic()
        self.silent_seconds += elapsed
        alive = self.child.process.is_alive()
        self._read_signals()
        try:
            while self.child.connection.poll():
                kind, payload = self.child.connection.recv()
                if kind == "result":
                    value, error, stop_requests = payload
                    self._read_signals()
                    self.stop_requested |= bool(stop_requests)
                    return Outcome(value, error)
                if kind == "heartbeat":
                    self._send("ack")
                    if self.training:
                        self.longest_interval = max(self.longest_interval, self.silent_seconds)
                self.training, self.extra_timeout = kind == "heartbeat", payload or 0.0
                self.silent_seconds = 0.0
        except EOFError, OSError:
            alive = False
        if not alive:
            cause, traceback = self.child.describe_exit(), self.traceback_file.read() or None
            return Outcome(exit_cause=cause, traceback=traceback, stalled=self.stalled)
        if self.stop_requested:
            self.stop_seconds += elapsed
            if min(self.stop_seconds, self.silent_seconds) > self._get_stop_timeout():
                cause = f"made no progress for {self.silent_seconds:.0f} s and was killed"
                return Outcome(exit_cause=cause, stalled=True)
        return None

    def release(self, reusable: bool) -> None:
        """After a task has returned: keep the worker for another one, or let it exit."""
        if reusable and not self.stop_requested:
            _idle_workers.append(self)
        else:
            self.close(EXIT_TIMEOUT_SECONDS)

    def close(self, timeout: float = 0) -> None:
        self.child.close(timeout)
        self.signal_socket.close()
        self._remove_traceback_file()

    def _remove_traceback_file(self) -> None:
        self.traceback_file.close()
        self.traceback_path.unlink(missing_ok=True)

    def _send(self, kind: str, payload: Any = None) -> None:
        with suppress(OSError):  # The next poll finds the worker dead.
            self.child.connection.send((kind, payload))

    def _read_signals(self) -> None:
        with suppress(OSError):
            for number in {*self.signal_socket.recv(4096)} & {*STOP_SIGNALS}:
                self.stop_signal = signal.Signals(number)
                self.request_stop()

    def _get_cpu_seconds(self) -> float:
        try:
            return float(sum(psutil.Process(self.pid).cpu_times()[:2]))
        except psutil.Error:
            return 0.0

    def _get_stop_timeout(self) -> float:
        cpu_seconds = self._get_cpu_seconds() - self.stop_cpu_seconds
        busy = cpu_seconds > BUSY_CPU_FRACTION * self.stop_seconds
        return self._extend(BUSY_STOP_TIMEOUT_SECONDS if busy else STOP_TIMEOUT_SECONDS)

    def _extend(self, timeout: float) -> float:
        return timeout + INTERVAL_FACTOR * self.longest_interval + self.extra_timeout


_idle_workers: list[Worker] = []
"""Kept between tasks, so that a user's modules are imported once for each worker."""


def _get_context() -> tuple[Any, ...]:
    """What a worker inherits at its start."""
    return Path.cwd(), list(sys.path), dict(os.environ)


def start_task(task: Callable[[], Any]) -> Worker:
    """Submit `task` to an idle worker, or else to a new one."""
    while _idle_workers:
        worker = _idle_workers.pop()
        with suppress(OSError):
            worker.signal_socket.recv(4096)  # Signals that arrived after its last task.
        if worker.child.process.is_alive() and worker.context == _get_context():
            break
        worker.close(EXIT_TIMEOUT_SECONDS)
    else:
        worker = Worker()
    worker.submit(task)
    return worker


def wait_for_messages(workers: Collection[Worker]) -> None:
    """Return when one of `workers` has sent something, or after `POLL_SECONDS`."""
    connection.wait([worker.child.connection for worker in workers], POLL_SECONDS)


@atexit.register
def close_idle_workers() -> None:
    for worker in _idle_workers:
        worker.child.connection.close()  # They exit in parallel.
    while _idle_workers:
        _idle_workers.pop().close(EXIT_TIMEOUT_SECONDS)
