"""The memory that this process may use, and a quick refusal for what cannot fit in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import psutil

from rlexp.core import UsageError

# In float32: the module, its working copy, a target, a gradient and two moments.
BYTES_PER_WEIGHT = 24

CGROUP_ROOT, CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SLURM_COUNT_VARIABLES = {
    "SLURM_MEM_PER_NODE": None,
    "SLURM_MEM_PER_CPU": "SLURM_CPUS_ON_NODE",
    "SLURM_MEM_PER_GPU": "SLURM_GPUS_ON_NODE",
}
"""SLURM's limits in MiB, each with the variable that it is multiplied by."""
_TASK_LIMIT_VARIABLE = "RLEXP_TASK_MEMORY_BYTES"


def total_memory() -> int:
    """In bytes: the lowest of the machine's memory, the cgroup limits and SLURM's allocation."""
    return _get_limit()[0]


def require_memory(size: int, what: str, remedy: str) -> None:
    """Pages are taken only once written, so without this a run would die late and not at once."""
    limit, source = _get_limit()
    if size > limit:
        raise UsageError(
            f"{what} needs {size / 1e9:,.1f} GB, but {source} {limit / 1e9:,.1f} GB. {remedy}"
        )


@contextmanager
def assume_task_memory(gibibytes: float | None) -> Iterator[None]:
    """Check against a cluster task's memory instead of the login node's, in workers too."""
    if gibibytes:
        os.environ[_TASK_LIMIT_VARIABLE] = str(int(gibibytes * 2**30))
    try:
        yield
    finally:
        os.environ.pop(_TASK_LIMIT_VARIABLE, None)


def _get_limit() -> tuple[int, str]:
    if task_limit := os.environ.get(_TASK_LIMIT_VARIABLE):
        return int(task_limit), "hydra.launcher.mem_gb allows"
    machine = (int(psutil.virtual_memory().total), "this machine has")
    return min([machine, *_read_cgroup_limits(), *_read_slurm_limits()])


def _read_cgroup_limits() -> Iterator[tuple[int, str]]:
    """Of this process's cgroup and its ancestors. A container mounts its own as the root."""
    try:
        lines = CGROUP_MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers:
            root, file_name = CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, file_name = CGROUP_ROOT / controllers, "memory.limit_in_bytes"
        else:
            continue
        cgroup = PurePosixPath(name.lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            with suppress(OSError, ValueError):  # "max" is no limit.
                yield int((root / ancestor / file_name).read_text()), "the cgroup limit is"


def _read_slurm_limits() -> Iterator[tuple[int, str]]:
    for variable, count_variable in SLURM_COUNT_VARIABLES.items():
        with suppress(KeyError, ValueError):
            count = int(os.environ[count_variable]) if count_variable else 1
            if mebibytes := int(os.environ[variable]) * count:  # 0 is the whole node.
                yield mebibytes * 2**20, f"{variable} allows"
