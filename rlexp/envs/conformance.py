"""A short check, before training, of how an environment's instances may be run.

It plays a few rollouts with fixed seeds and actions in child processes, so that the environment
can neither crash this process nor leave state in it.
"""

import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from rlexp.core import UsageError
from rlexp.encoding import ObservationError
from rlexp.envs.conformance_stages import SEED, run_stages
from rlexp.envs.factory import EnvFactory
from rlexp.envs.global_generators import SHARED_CONSTRUCTION_SEED, seed_global_generators
from rlexp.envs.instance import EnvInstance
from rlexp.envs.report import EnvReport
from rlexp.envs.rollout import Rollout
from rlexp.envs.subprocess_instance import CLOSE_TIMEOUT
from rlexp.processes import ChildProcess, preload_modules

NOTICE_SECONDS, TIMEOUT_SECONDS = 10.0, 30.0


def check_env(env_factory: EnvFactory) -> EnvReport:
    """Raises `UsageError` for an environment that cannot be trained on. Results are cached."""
    if env_factory.is_preset:
        return EnvReport()
    return _check_pickled_env(cloudpickle.dumps(env_factory), env_factory.name, Path.cwd())


@cache
def _check_pickled_env(pickled_factory: bytes, name: str, working_directory: Path) -> EnvReport:
    report, first_rollout = EnvReport(), None
    try:
        for message in _iterate_messages(name, _send_reports, pickled_factory):
            if isinstance(message, UsageError):
                raise message
            report, first_rollout = message
    except ChildProcessError as error:
        report.isolation_reason = f"in the check, {error}"
    if report.isolation_reason:
        report.reproducible = False
        if first_rollout:
            with suppress(ChildProcessError):
                _compare_processes(name, pickled_factory, report, *first_rollout)
    if report.untracked_statistics and report.reproducible:
        raise UsageError(
            f"A wrapper of {name} transforms observations with state that rlexp cannot copy to "
            "evaluation or save. Keep that state in the wrapper's attributes, as numbers, arrays "
            "or tensors of up to 2 MB, or use NormalizeObservation."
        )
    return report


def _compare_processes(
    name: str, pickled_factory: bytes, report: EnvReport, step_count: int, digest: bytes
) -> None:
    """Find whether new processes replay the first rollout, or do so with a seeded constructor."""

    def replay(construction_seed: int | None) -> list[bytes]:
        arguments = (pickled_factory, report, step_count, construction_seed)
        return list(_iterate_messages(name, _send_digest, *arguments))

    if replay(None) == [digest]:
        report.reproducible = True
    elif replay(SHARED_CONSTRUCTION_SEED) == replay(SHARED_CONSTRUCTION_SEED):
        report.reproducible = True
        # A constructor that seeds a private generator must not give all runs the same noise.
        report.construction_seed = "per_run" if report.history_dependent else "shared"
    else:
        report.samples_own_task = not report.history_dependent


def _iterate_messages(name: str, target: Any, *args: Any) -> Iterator[Any]:
    """Yield what `target` sends from a new process, up to None. Raises `ChildProcessError`."""
    preload_modules(__name__)
    child = ChildProcess(target, args)
    try:
        while True:
            if not child.connection.poll(NOTICE_SECONDS):
                print(f"Waiting for the conformance check of {name}.", file=sys.stderr, flush=True)
                if not child.connection.poll(TIMEOUT_SECONDS - NOTICE_SECONDS):
                    raise ChildProcessError(f"it took over {TIMEOUT_SECONDS:.0f} s")
            if (message := child.connection.recv()) is None:
                child.process.join(CLOSE_TIMEOUT)
                return
            yield message
    except EOFError, ConnectionError:
        raise ChildProcessError(f"its process {child.describe_exit()}") from None
    finally:
        child.close()


def _send_reports(connection: Connection, pickled_factory: bytes) -> None:
    """Sends a `UsageError`, or pairs of the report and the first rollout's length and digest."""
    warnings.simplefilter("ignore")  # Training shows them.
    seed_global_generators(None)
    report, earlier_modules, first_rollout = EnvReport(), set(sys.modules), None
    try:
        env_factory = pickle.loads(pickled_factory)
        rollout = run_stages(env_factory, report, lambda: connection.send((report, None)))
        first_rollout = (rollout.step_count, rollout.compute_digest())
    except ObservationError as error:
        message = (
            f"{env_factory.name} returns observations that do not match observation_space: "
            f"{error}. Correct the space, also in each wrapper that changes observations."
        )
        return connection.send(UsageError(message))
    except UsageError as error:
        return connection.send(UsageError(str(error)))
    except (Exception, SystemExit) as error:
        # Training reports an error that recurs. Its text may quote a secret of the config.
        report.isolation_reason = f"in the check, it raised {type(error).__name__}"
    report.imports_torch = "torch" in str(report.isolation_reason) or any(
        map(_refers_to_torch, sys.modules.keys() - earlier_modules)
    )
    connection.send((report, first_rollout))
    connection.send(None)


def _send_digest(
    connection: Connection,
    pickled_factory: bytes,
    report: EnvReport,
    step_count: int,
    construction_seed: int | None,
) -> None:
    """After an error it sends nothing, and the parent sees the process exit."""
    warnings.simplefilter("ignore")
    with suppress(Exception, SystemExit):
        if report.imports_torch:
            import_module("torch")
        seed_global_generators(construction_seed)
        with closing(EnvInstance(pickle.loads(pickled_factory), report)) as instance:
            digest = Rollout(instance, SEED).play(step_count).compute_digest()
        connection.send(digest)
        connection.send(None)


def _refers_to_torch(module_name: str) -> bool:
    values = getattr(sys.modules[module_name], "__dict__", {}).values()
    return any(type(x) is ModuleType and x.__name__.partition(".")[0] == "torch" for x in values)
