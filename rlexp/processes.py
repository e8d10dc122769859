"""Child processes that have their own process group and do not outlive their parent.

The start method is the platform's default: a fork server on Linux, and `spawn` elsewhere.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import psutil

from rlexp.standard_streams import ignore_broken_pipes

# SLURM warns of a time limit or pre-emption with a user signal: submitit requests SIGUSR2.
WARNING_SIGNALS = [
    getattr(signal, name) for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name)
]
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, *WARNING_SIGNALS]

_CONTEXT: Any = multiprocessing.get_context(multiprocessing.get_all_start_methods()[0])
_START_LOCK = threading.Lock()
_preloaded_modules: set[str] = set()


def preload_modules(*names: str) -> None:
    """Import `names` once for all children. It has no effect after the first child has started."""
    _preloaded_modules.update(names)


def start_fork_server() -> None:
    """Start the platform's fork server, if any. It preloads its modules in the background.

    It keeps `STOP_SIGNALS` blocked, because a scheduler sends them to every process of a job.
    """
    if _CONTEXT.get_start_method() != "forkserver":
        return
    from multiprocessing import forkserver

    _CONTEXT.set_forkserver_preload(["rlexp.fork_server_setup", *sorted(_preloaded_modules)])
    if not hasattr(signal, "pthread_sigmask"):
        return forkserver.ensure_running()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


class ChildProcess:
    """Runs `target(connection, *args)`. The parent's end of that duplex pipe is `connection`.

    A terminal's Ctrl-C reaches neither the child nor its descendants, and the child ignores
    `WARNING_SIGNALS`. If the parent dies, the child calls `on_parent_exit` in a thread, and then
    kills its process group.
    """

    def __init__(
        self,
        target: Callable[..., None],
        args: Sequence[Any] = (),
        on_parent_exit: Callable[[], None] | None = None,
    ) -> None:
        self.connection, child_connection = _CONTEXT.Pipe()
        arguments = (child_connection, dict(os.environ), on_parent_exit, target, args)
        self.process = _CONTEXT.Process(target=_run_child, args=arguments, daemon=True)
        with _START_LOCK, child_connection:
            # The child needs neither `__main__`, which may be slow to import or have no guard, nor
            # a start method that only this process knows, such as joblib's "loky".
            main_module = sys.modules["__main__"]
            start_method = multiprocessing.get_start_method(allow_none=True)
            sys.modules["__main__"] = ModuleType("__main__")
            multiprocessing.set_start_method(None, force=True)
            try:
                start_fork_server()
                self.process.start()
            finally:
                sys.modules["__main__"] = main_module
                multiprocessing.set_start_method(start_method, force=True)

    def describe_exit(self) -> str:
        """For example "was killed by SIGSEGV". Call it once the connection has closed."""
        self.process.join(5)
        code = self.process.exitcode
        if code is not None and -code in signal.Signals:
            return f"was killed by {signal.Signals(-code).name}"
        return f"exited with code {code}"

    def close(self, timeout: float = 0) -> None:
        """Close the pipe, wait `timeout` seconds for the child to exit, and kill its group."""
        self.connection.close()
        self.process.join(timeout)
        self.kill()
        self.process.join()

    def kill(self) -> None:
        """Kill the child, its process group, and its descendants in other groups."""
        descendants = []
        if self.process.is_alive():
            with suppress(psutil.Error):
                descendants = psutil.Process(self.process.pid).children(recursive=True)
        _kill_process_group(self.process.pid)
        self.process.kill()
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()


def _kill_process_group(pid: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _run_child(
    connection: Connection,
    environment: dict[str, str],
    on_parent_exit: Callable[[], None] | None,
    target: Callable[..., None],
    args: Sequence[Any],
) -> None:
    def exit_with_parent() -> None:
        parent.join()
        if on_parent_exit:
            on_parent_exit()
        _kill_process_group(os.getpid())
        os._exit(1)

    if sys.platform != "win32":
        os.setsid()
    for number in WARNING_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would be inherited by other programs.
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    ignore_broken_pipes()
    os.environ.clear()  # A fork server has the variables of the time at which it started.
    os.environ.update(environment)
    multiprocessing.current_process().daemon = False  # Allows it to have children.
    parent: Any = multiprocessing.parent_process()
    threading.Thread(target=exit_with_parent, daemon=True).start()
    target(connection, *args)
