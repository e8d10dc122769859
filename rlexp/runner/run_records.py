"""Opens a job's runs, and records what a dead or stalled process cannot record itself."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rlexp.core import Logger, UsageError
from rlexp.formats import CHECKPOINTS
from rlexp.runner.job import Job
from rlexp.tracking.loggers import NoLogger
from rlexp.tracking.run import Run
from rlexp.tracking.run_folder import RunFolder

STALL_FILE = ".stalled"


def open_run(job: Job, seed: int, logger: Logger, record: Mapping[str, Any] | None = None) -> Run:
    return Run(job.run_folder(seed), job.run_config(seed), job.run_info(seed), logger, record)


def record_interruption(job: Job, seed: int, cause: str, traceback: str | None = None) -> None:
    """Set the status to `interrupted` and the error to `cause`. Tables and checkpoints are kept.

    A run that has finished or failed, or that another process has locked, is left unchanged.
    """
    directory = job.run_folder(seed)
    with suppress(UsageError, OSError), directory.lock():
        if not directory.result() and not (directory.path / CHECKPOINTS).exists():
            open_run(job, seed, NoLogger())
        result = directory.result()
        if result.get("status") in ("running", "interrupted"):
            outcome = {"status": "interrupted", "error": cause, "traceback": traceback}
            directory.write_result(result | outcome | {"eval_return": None})


def record_abandoned(job: Job) -> None:
    """Set the status of each run that is `running` in no process to `interrupted`."""
    for directory in map(job.run_folder, job.seeds):
        if directory.status() == "running":
            with suppress(UsageError, OSError), directory.lock():
                if (result := directory.result())["status"] == "running":
                    directory.write_result(result | {"status": "interrupted", "eval_return": None})


def write_stall(job: Job, message: str | None) -> None:
    """Leave `message` for the progress display, which may be on another machine, or remove it."""
    for directory in map(job.run_folder, job.seeds):
        with suppress(OSError):
            if message:
                directory.replace(STALL_FILE, message.encode())
            else:
                (directory.path / STALL_FILE).unlink(missing_ok=True)


def read_stall(directory: RunFolder) -> str | None:
    try:
        return (directory.path / STALL_FILE).read_text("utf-8")
    except OSError:
        return None
