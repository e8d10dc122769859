"""An `EnvInstance` in a process of its own, behind the same methods."""

import pickle
import signal
import time
import traceback
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from rlexp.arrays import Floats1
from rlexp.envs.factory import EnvFactory
from rlexp.envs.global_generators import seed_global_generators
from rlexp.envs.instance import EnvDescription, EnvInstance, StepResult
from rlexp.envs.report import EnvReport
from rlexp.envs.wrapper_state import WrapperState
from rlexp.processes import STOP_SIGNALS, ChildProcess, preload_modules

CLOSE_TIMEOUT = 5.0
"""The seconds that `env.close()` may take before its process group is killed."""


class RemoteError(NamedTuple):
    """An error with its cause, which pickling drops and which may make it transient."""

    error: BaseException
    cause: RemoteError | None

    def rebuild(self) -> BaseException:
        self.error.__cause__ = self.cause.rebuild() if self.cause else None
        return self.error


class SubprocessInstance:
    """The constructor returns at once, so that several processes start in parallel.

    A method raises what the environment raised, or `ChildProcessError` if its process has died.
    The global generators are seeded with `construction_seed` before the environment is made.
    """

    def __init__(
        self, env_factory: EnvFactory, report: EnvReport, construction_seed: int | None
    ) -> None:
        preload_modules(__name__, *(["torch"] if report.imports_torch else []))
        arguments = (cloudpickle.dumps(env_factory), report, construction_seed)
        self.child = ChildProcess(_serve_requests, arguments, partial(time.sleep, CLOSE_TIMEOUT))
        self.connection = self.child.connection
        self.step_pending = False

    def reset(self, seed: int | None, out: Floats1) -> None:
        out[...] = np.frombuffer(*self._call("reset", seed)[1:])

    def step_async(self, action: Any) -> None:
        """Start the step whose result the next call of `step` returns."""
        self._send("step", action)
        self.step_pending = True

    def step(self, action: Any, out: Floats1) -> StepResult:
        if not self.step_pending:
            self._send("step", action)
        self.step_pending = False
        response: tuple[StepResult, bytes, str] = self._receive()
        out[...] = np.frombuffer(*response[1:])
        return response[0]

    def get_description(self) -> EnvDescription:
        description: EnvDescription = self._call("get_description")
        return description

    def get_wrapper_state(self) -> WrapperState:
        state: WrapperState = self._call("get_wrapper_state")
        return state

    def get_policy_wrapper_state(self) -> WrapperState:
        state: WrapperState = self._call("get_policy_wrapper_state")
        return state

    def set_wrapper_state(self, state: WrapperState, frozen: bool = False) -> None:
        self._call("set_wrapper_state", state, frozen)

    def export_wrappers(self) -> dict[str, Any]:
        record: dict[str, Any] = self._call("export_wrappers")
        return record

    def close(self) -> None:
        self.child.close(CLOSE_TIMEOUT)

    def _call(self, method: str, *args: Any) -> Any:
        self._send(method, *args)
        return self._receive()

    def _send(self, *request: Any) -> None:
        try:
            self.connection.send_bytes(pickle.dumps(request))
        except ConnectionError:
            return  # The process has ended, and `_receive` reports why.

    def _receive(self) -> Any:
        try:
            response = pickle.loads(self.connection.recv_bytes())
        except EOFError, ConnectionError:
            raise ChildProcessError(f"its process {self.child.describe_exit()}") from None
        if type(response) is RemoteError:
            raise response.rebuild()
        return response


def _make_picklable(error: BaseException) -> RemoteError:
    """Keep the traceback as a note, and replace an error that does not survive pickling."""
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        base_class = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
        copy = base_class(f"{type(error).__name__}: {error}")
    lines = traceback.format_exception(error, chain=False)
    copy.add_note("".join(["In the environment's process:\n", *lines]))
    return RemoteError(copy, _make_picklable(error.__cause__) if error.__cause__ else None)


def _serve_requests(
    connection: Connection, pickled_factory: bytes, report: EnvReport, construction_seed: int | None
) -> None:
    # SLURM signals every process of a job, and training needs this one until it has saved. Unlike
    # SIG_IGN, a handler is not inherited by a simulator that the environment starts.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    with suppress(EOFError, ConnectionError):  # The parent has closed the connection.
        try:
            if report.imports_torch:
                import_module("torch")
            seed_global_generators(construction_seed)
            instance = EnvInstance(pickle.loads(pickled_factory), report, owns_process=True)
        except (Exception, SystemExit) as error:
            while connection.recv_bytes():
                connection.send(_make_picklable(error))
            return
        observation = np.zeros(instance.spec.encoding.size, np.float32)
        dtype = "uint8" if instance.spec.encoding.in_bytes else "float32"
        with closing(instance):
            while True:
                method, *args = pickle.loads(connection.recv_bytes())
                try:
                    if method in ("reset", "step"):
                        result = getattr(instance, method)(*args, observation)
                        response: Any = (result, observation.astype(dtype).tobytes(), dtype)
                    else:
                        response = getattr(instance, method)(*args)
                except (Exception, SystemExit) as error:
                    response = _make_picklable(error)
                connection.send_bytes(pickle.dumps(response))
