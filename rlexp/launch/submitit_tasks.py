"""Launches jobs through Hydra's submitit launchers, and waits for all of their tasks.

The launchers themselves raise at the first dead task, and leave the tasks queued on Ctrl-C.
"""

import time
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import submitit
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher

from rlexp.runner import stopping
from rlexp.runner.job import Job
from rlexp.runner.run_records import record_interruption

POLL_SECONDS = 0.5
CANCEL_TIMEOUT_SECONDS = 40.0
"""By default SLURM kills a cancelled task after 30 s."""


def run_tasks(
    launcher: Launcher, jobs: Sequence[Job], overrides: Sequence[Sequence[str]]
) -> list[JobReturn]:
    """Return the outcomes of the tasks that returned. The others' runs record why they did not."""
    initial_results = [_read_results(job) for job in jobs]
    with stopping.deferring_signals():
        tasks = _submit(launcher, overrides)
        while not stopping.requests and not all(task.done() for task in tasks):
            time.sleep(POLL_SECONDS)
        if stopping.requests:
            _cancel(tasks, jobs)
    outcomes = []
    for task, job, initial in zip(tasks, jobs, initial_results, strict=True):
        if task.paths.result_pickle.exists() and not task.exception():
            outcomes.append(task.results()[0])
            continue
        cause = f"Task {task.job_id} ended early (state {task.state}). See {task.paths.stderr}"
        for seed, result in _read_results(job).items():
            if result == initial[seed] or not result.get("error"):
                record_interruption(job, seed, cause)
    return outcomes


def _read_results(job: Job) -> dict[int, dict[str, Any]]:
    return {seed: job.run_folder(seed).result() for seed in job.seeds}


def _submit(launcher: Launcher, overrides: Sequence[Sequence[str]]) -> list[Any]:
    """`launch` exposes no task, so they are taken from its executor, and it waits for none."""
    tasks: list[Any] = []
    map_array = submitit.AutoExecutor.map_array

    def collect_tasks(*args: Any) -> list[Any]:
        tasks.extend(map_array(*args))
        return []

    with patch.object(submitit.AutoExecutor, "map_array", collect_tasks):
        launcher.launch(overrides, initial_job_idx=0)
    return tasks


def _cancel(tasks: Sequence[Any], jobs: Sequence[Job]) -> None:
    """Cancel the queued tasks before any running one frees its node. Wait for the runs to save."""
    for task in reversed(tasks):
        if not task.done():
            task.cancel(check=False)
    deadline = time.monotonic() + CANCEL_TIMEOUT_SECONDS
    while time.monotonic() < deadline and any(
        not task.done() and any(job.run_folder(seed).status() == "running" for seed in job.seeds)
        for task, job in zip(tasks, jobs, strict=True)
    ):
        time.sleep(POLL_SECONDS)
