"""Trains some of a job's seeds in this process, one batch after another."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import torch
from threadpoolctl import threadpool_limits

from rlexp.compiled.random import make_streams
from rlexp.core import Logger, UsageError
from rlexp.envs.report import EnvReport
from rlexp.runner import resume, stopping
from rlexp.runner.job import Config, Job
from rlexp.runner.loop import train
from rlexp.runner.population import Parts, Population
from rlexp.runner.run_records import open_run
from rlexp.tracking.checkpoints import Checkpoint, Checkpoints
from rlexp.tracking.loggers import Guarded
from rlexp.tracking.run import Run
from rlexp.tracking.run_folder import StorageError

LOGGER_TIMEOUT_SECONDS = 120.0
"""For opening runs and for the last upload, which wait for a server."""


@dataclass(frozen=True)
class Builders:
    env_report: Callable[[Config], EnvReport]
    parts: Callable[[Config, Sequence[int], EnvReport | None], Parts]
    logger: Callable[[Job], Logger]


class BatchFailure(NamedTuple):
    """An error that no single seed's environment raised."""

    cause: str
    retry_seeds: tuple[int, ...]
    """The runs that it interrupted. Empty if a run failed alone, and has recorded the error."""


def divide(seeds: Sequence[int], count: int) -> list[tuple[int, ...]]:
    """At most `count` shares, as even as can be, and none of them empty."""
    count = min(count, len(seeds))
    edges = [index * len(seeds) // count for index in range(1, count + 1)]
    return [tuple(seeds[start:end]) for start, end in zip([0, *edges], edges, strict=False)]


def train_batches(job: Job, builders: Builders, max_batch_size: int) -> BatchFailure | None:
    """Return at the first failure, which may have left the process in a bad state."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        logger = Guarded(partial(builders.logger, job))
        try:
            for seeds in divide(job.seeds, -(-len(job.seeds) // max_batch_size)):
                if failure := _train_seeds(replace(job, seeds=seeds), builders, logger):
                    return failure
        finally:
            with stopping.extend_timeout(LOGGER_TIMEOUT_SECONDS):
                logger.close()
    return None


def _train_seeds(job: Job, builders: Builders, logger: Logger) -> BatchFailure | None:
    """Runs that stopped at different points resume as different batches."""
    if stopping.is_requested():
        return None
    with ExitStack() as stack:
        for seed in job.seeds:
            stack.enter_context(job.run_folder(seed).lock())
        groups: dict[object, dict[int, Checkpoint | None]] = defaultdict(dict)
        # Another command may have finished some while this one was busy with others.
        for seed in job.unfinished():
            checkpoint = Checkpoints(job.run_folder(seed)).latest()
            groups[resume.point_of(checkpoint)][seed] = checkpoint
        for group in groups.values():
            if stopping.is_requested():
                break
            checkpoints = [checkpoint for checkpoint in group.values() if checkpoint]
            batch_job = replace(job, seeds=tuple(group))
            if failure := _train_batch(batch_job, checkpoints, builders, logger):
                return failure
    return None


def _train_batch(
    job: Job, checkpoints: list[Checkpoint], builders: Builders, logger: Logger
) -> BatchFailure | None:
    config = job.config
    if checkpoints:  # Executors lay out their weights differently, so the device must stay.
        config = config | {"device": resume.point_of(checkpoints[0])[2]}
    runs: list[Run] = []
    parts, resuming = None, bool(checkpoints)
    try:
        with stopping.extend_timeout(LOGGER_TIMEOUT_SECONDS):
            for index, seed in enumerate(job.seeds):
                record = checkpoints[index].record if checkpoints else None
                runs.append(open_run(job, seed, logger, record))
        parts = builders.parts(config, job.seeds, job.env_report)
        population = Population(parts, runs, config)
        if checkpoints:
            resume.restore(population, checkpoints)
            resuming = False
        else:
            population.begin(make_streams(job.seeds, "environment"))
        periods = (config["eval"]["period"], config["checkpoint_seconds"])
        train(population, config["total_steps"], *periods)
        return None
    except (Exception, SystemExit) as error:
        rejected = isinstance(error, UsageError) and checkpoints
        if len(runs) < len(job.seeds) or isinstance(error, StorageError) or rejected:
            raise
        if len(runs) == 1 and (run := runs[0]).live:
            transient = resuming or isinstance(error, torch.OutOfMemoryError)
            phase = "Resuming" if resuming else "Training"
            run.fail(f"{phase} raised at step {run.result['steps']}", error, transient)
        retry_seeds = tuple(run.seed for run in runs if run.live)
        return BatchFailure(f"Training raised {type(error).__name__}", retry_seeds)
    finally:
        for run in runs:
            if run.live:
                with suppress(StorageError):
                    run.interrupt()
        if parts:
            with suppress(Exception, SystemExit):  # Every run has recorded its outcome.
                parts.close()
