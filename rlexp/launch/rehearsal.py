"""Builds one seed's parts and looks at the folders, so that bad input is refused at once."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import torch

from rlexp.core import UsageError
from rlexp.launch.code_changes import require_same_code
from rlexp.networks.build import dense_weights
from rlexp.runner import pool, supervision
from rlexp.runner.job import Job
from rlexp.runner.workers import Builders

ENV_PROCESS_BYTES = 2**26
"""An estimate for the process of one isolated environment instance."""


def rehearse(job: Job, builders: Builders) -> Job:
    """Gives the job with what its parts have shown of their size."""
    if job.config["device"] == "cuda" and not torch.cuda.is_available():
        raise UsageError(
            f"device=cuda, but PyTorch {torch.__version__} sees no GPU. Use device=auto, or "
            "install its CUDA build."
        )
    if in_worker := supervision.requires_worker(job.config):
        supervision.prepare_workers()  # The check's process comes from the same fork server.
    with _reject_bad_values(job):
        job = replace(job, env_report=builders.env_report(job.config))
    job = (_build_parts_in_worker if in_worker else _build_parts)(job, builders) or job
    for folder in map(job.run_folder, job.seeds):
        if folder.status() == "running":
            with folder.lock():
                pass
    return job


def _build_parts(job: Job, builders: Builders) -> Job | None:
    """Return None after an error that is no mistake in the config."""
    with (
        _reject_bad_values(job),
        closing(builders.parts(job.config, job.seeds[:1], job.env_report)) as parts,
    ):
        require_same_code(job, parts.code)
        process_count = parts.count_env_processes()
        size = 1 + sum(array.nbytes for array in parts.agent.state().values())
        return replace(
            job,
            seed_bytes=size + process_count * ENV_PROCESS_BYTES,
            dense_weights=dense_weights(parts.agent.policy.approximator),
            env_process_count=process_count,
        )
    return None


@contextmanager
def _reject_bad_values(job: Job) -> Iterator[None]:
    """Any other error is suppressed: training records it, for this job's runs alone."""
    try:
        yield
    except UsageError:
        raise
    except (TypeError, ValueError) as error:
        raise UsageError(f"{job.folder.name} cannot be built: {error}") from error
    except Exception, SystemExit:
        pass


def _build_parts_in_worker(job: Job, builders: Builders) -> Job | None:
    """Also return None if the worker dies."""
    worker, stall_shown = pool.start_task(partial(_build_parts, job, builders)), False
    try:
        while not (outcome := worker.poll()):
            if worker.stalled and not stall_shown:
                print(f"{job.folder.name}: {worker.describe_stall()}", file=sys.stderr, flush=True)
                stall_shown = True
            pool.wait_for_messages([worker])
    except BaseException:
        worker.close()
        raise
    if outcome.exit_cause:
        worker.close()
    else:
        worker.release(reusable=outcome.value is not None)
    if outcome.error:
        raise outcome.error
    measured_job: Job | None = outcome.value
    return measured_job
