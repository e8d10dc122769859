"""Schedules jobs' seeds on processes, and narrows a failure down to the runs that cause it.

Results do not depend on batching. So when a batch raises or its worker dies, its runs resume from
their checkpoints in two halves, until a run fails alone. Only that run records the failure.
"""

import math
import sys
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch

from rlexp.core import UsageError
from rlexp.memory import total_memory
from rlexp.runner import pool, stopping, supervision
from rlexp.runner.batches import BatchFailure, Builders, divide, train_batches
from rlexp.runner.job import Job
from rlexp.runner.run_records import record_abandoned, record_interruption, write_stall

__all__ = ["Builders", "train_jobs"]

LARGEST_POPULATION = 64
MAX_ENV_PROCESSES = 128
"""For one batch. Each takes three of the 1,024 file descriptors that a process often has."""
WEIGHTS_IN_CACHE = 150_000
"""Networks of which only a few fit dwarf Python's overhead, and more would evict each other."""


def train_jobs(jobs: Sequence[Job], builders: Builders, processes: int) -> None:
    """Train the jobs' unfinished runs. How they are grouped changes no result.

    There are fewer processes and smaller populations where memory is short. An error that belongs
    to no run, such as a full disk, is raised after all other jobs have been tried.
    """
    waiting = [(job, seeds) for job in jobs if (seeds := job.unfinished())]
    largest = max((job.seed_bytes for job, _ in waiting), default=1)
    processes = max(1, min(processes, total_memory() * 4 // 5 // largest))
    # The fewest shares with which equal jobs keep every process busy to the end.
    count = processes // math.gcd(len(waiting), processes)
    shards = [replace(job, seeds=shard) for job, seeds in waiting for shard in divide(seeds, count)]
    scheduler = Scheduler(shards, builders)
    with stopping.deferring_signals():
        if min(processes, len(shards)) > 1 or any(
            supervision.requires_worker(job.config, len(shards)) for job in shards
        ):
            scheduler.run_in_workers(processes)
        else:
            scheduler.run_in_process()
        if scheduler.errors:
            raise scheduler.errors[0]


def _largest_population(job: Job) -> int:
    most, fitting = LARGEST_POPULATION, WEIGHTS_IN_CACHE // max(job.dense_weights, 1)
    if fitting < 3 and (job.config["device"] == "cpu" or not torch.cuda.is_available()):
        most = fitting
    most = min(most, MAX_ENV_PROCESSES // max(job.env_process_count, 1))
    return max(1, min(most, total_memory() // (2 * job.workers * job.seed_bytes)))


@dataclass
class Task:
    """Some of a job's seeds, for one process."""

    job: Job
    is_retry: bool = False
    stop_on_stall: bool = False
    """Set on the retries of a stalled task that the user has ended."""
    stall_shown: bool = False
    initial_results: dict[int, dict[str, Any]] = field(default_factory=dict)

    def get_new_results(self) -> dict[int, dict[str, Any]]:
        """By seed, for the runs that this task has started."""
        results = {seed: self.job.run_folder(seed).result() for seed in self.job.seeds}
        return {seed: x for seed, x in results.items() if x != self.initial_results[seed]}


class Scheduler:
    def __init__(self, shards: Sequence[Job], builders: Builders) -> None:
        self.queue = deque(map(Task, shards))
        self.builders = builders
        self.errors: list[Exception] = []

    def run_in_process(self) -> None:
        while self.queue and not stopping.requests:
            task = self.queue.popleft()
            try:
                if failure := self._prepare(task)():
                    self._handle_failure(task, failure)
            except (UsageError, OSError) as error:
                self.errors.append(error)

    def run_in_workers(self, process_count: int) -> None:
        supervision.prepare_workers()
        running: dict[pool.Worker, Task] = {}
        try:
            while running or (self.queue and not stopping.requests):
                while self.queue and len(running) < process_count and not stopping.requests:
                    task = self.queue.popleft()
                    running[pool.start_task(self._prepare(task))] = task
                pool.wait_for_messages(running)
                for worker, task in list(running.items()):
                    if stopping.requests or (task.stop_on_stall and worker.stalled):
                        worker.request_stop()
                    if outcome := worker.poll():
                        del running[worker]
                        self._handle_outcome(task, worker, outcome)
                    elif worker.stalled != task.stall_shown:
                        task.stall_shown = worker.stalled
                        write_stall(task.job, worker.describe_stall() if worker.stalled else None)
        finally:
            for worker, task in running.items():  # After a second Ctrl-C.
                worker.close()
                write_stall(task.job, None)

    def _prepare(self, task: Task) -> Callable[[], BatchFailure | None]:
        job = task.job
        write_stall(job, None)  # A killed command may have left one.
        task.initial_results = {seed: job.run_folder(seed).result() for seed in job.seeds}
        return partial(train_batches, job, self.builders, _largest_population(job))

    def _handle_outcome(self, task: Task, worker: pool.Worker, outcome: pool.Outcome) -> None:
        if task.stall_shown:
            write_stall(task.job, None)
        if outcome.exit_cause:
            worker.close()
            return self._handle_exit(task, outcome)
        worker.release(reusable=not (outcome.value or outcome.error))
        if outcome.error:
            self.errors.append(outcome.error)
        elif outcome.value:
            self._handle_failure(task, outcome.value)
        elif worker.stop_requested and not stopping.requests:
            results = task.get_new_results()
            for seed, result in results.items():
                if result["status"] == "interrupted" and not result["error"]:
                    reason = worker.stop_signal.name if worker.stop_signal else "a signal"
                    cause = f"Its worker was stopped by {reason} at step {result['steps']}"
                    record_interruption(task.job, seed, cause)
            self._enqueue(task, [seed for seed in task.job.seeds if seed not in results])

    def _handle_failure(self, task: Task, failure: BatchFailure) -> None:
        started = task.get_new_results()
        self._enqueue(task, [seed for seed in task.job.seeds if seed not in started])
        self._retry(task, failure.retry_seeds, failure.cause)

    def _handle_exit(self, task: Task, outcome: pool.Outcome) -> None:
        job, results = task.job, task.get_new_results()
        suspects = [seed for seed, result in results.items() if result["status"] == "running"]
        unstarted = [seed for seed in job.unfinished() if seed not in results]
        cause = f"The worker {outcome.exit_cause}"
        if "SIGKILL" in cause:
            cause += ", perhaps for lack of memory"
        if not suspects and not stopping.requests:  # It died between batches.
            suspects, unstarted = unstarted, []
        if len(job.seeds) == 1 or stopping.requests:
            for seed in suspects:
                record_interruption(job, seed, cause, outcome.traceback)
            return
        record_abandoned(job)
        self._enqueue(task, unstarted)
        self._retry(replace(task, stop_on_stall=outcome.stalled), suspects, cause)

    def _enqueue(self, task: Task, seeds: Sequence[int]) -> None:
        if seeds:
            job = replace(task.job, seeds=tuple(seeds))
            self.queue.appendleft(replace(task, job=job, stall_shown=False))

    def _retry(self, task: Task, seeds: Sequence[int], cause: str) -> None:
        if seeds and not (task.is_retry or stopping.requests):
            message = f"{task.job.folder.name}: {cause}. Retrying its runs in smaller batches."
            print(message, file=sys.stderr, flush=True)
        for half in reversed(divide(seeds, 2)):
            self._enqueue(replace(task, is_retry=True), half)
