"""What a command says and does around its training, be that one job or a sweep."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from hydra.utils import get_object

from rlexp.core import Logger, Summary, UsageError
from rlexp.formats import CHECKPOINTS
from rlexp.launch.progress import watch
from rlexp.runner.job import Job
from rlexp.runner.run_records import record_abandoned
from rlexp.tracking.loggers import Guarded
from rlexp.tracking.run_folder import RunFolder
from rlexp.tracking.wandb_logger import get_wandb_root, in_trial, outside_trial

MOST_FAILURES_SHOWN = 5


class RunsFailed(Exception):
    """The command ran to its end, but not all of its runs finished."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def make_folder(study: Path) -> None:
    try:
        study.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{study} cannot be made: {error.strerror}. Change output_dir.") from error


@contextmanager
def conduct(jobs: Sequence[Job], make_logger: Callable[[Job], Logger]) -> Iterator[None]:
    """Announce the jobs, show their progress while the body trains them, and report.

    The report is also written if the body is interrupted or raises, but not sent to the logger.
    """
    studies = list(dict.fromkeys(job.study for job in jobs))
    for study in studies:
        make_folder(study)
    runs = sum(len(job.seeds) for job in jobs)
    waiting = [job.run_folder(seed).path for job in jobs for seed in job.unfinished()]
    skipped = runs - len(waiting)
    resumed = sum(any(path.glob(f"{CHECKPOINTS}/*.safetensors")) for path in waiting)
    say(
        f"{counted(len(jobs), 'job')}, {counted(runs, 'run')}, in {', '.join(map(_short, studies))}"
        + f" ({skipped:,} already finished and skipped)" * bool(skipped)
        + f" ({resumed:,} going on from a checkpoint)" * bool(resumed)
    )
    try:
        try:
            with watch(jobs), outside_trial():
                yield
        finally:
            for job in jobs:
                record_abandoned(job)
    except KeyboardInterrupt, Exception:
        with suppress(UsageError, OSError):  # No run has started, or the disk is full.
            _report_studies(jobs, None)
        with suppress(UsageError):
            _list_failures([x for x in _get_unfinished(jobs) if x.result().get("error")])
        raise
    if any(job.run_folder(seed).result() for job in jobs for seed in job.seeds):
        _report_studies(jobs, make_logger)
    if unfinished := _get_unfinished(jobs):
        _list_failures(unfinished)
        all_failed = all(directory.status() == "failed" for directory in unfinished)
        outcome = "failed" if all_failed else "failed or were interrupted"
        raise RunsFailed(
            f"{len(unfinished):,} of {counted(runs, 'run')} {outcome}. See result.json in each."
            + " With the same name=, the command resumes them." * (not all_failed)
        )


def _report_studies(jobs: Sequence[Job], make_logger: Callable[[Job], Logger] | None) -> None:
    from rlexp.analysis.report import turn_to_write  # Late, so that no worker waits for pandas.

    for study in dict.fromkeys(job.study for job in jobs):
        with turn_to_write(study):
            _report([job for job in jobs if job.study == study], make_logger)
        if any(get_wandb_root(study).glob("wandb/offline-run-*")):
            folder = shlex.quote(_short(get_wandb_root(study) / "wandb"))
            say(f"W&B ran offline. To upload: wandb sync {folder}/offline-run-*")


def _report(jobs: Sequence[Job], make_logger: Callable[[Job], Logger] | None) -> None:
    from rlexp.analysis.export import as_frame
    from rlexp.analysis.report import report

    job = jobs[0]
    written = report([job.study], Path(_short(job.study)))
    if not make_logger:
        return
    runs = [x.run for panel in written.panels for entry in panel.entries for x in entry.traces]
    # A lone run is its own summary, unless a W&B Sweeps agent waits for its score.
    wanted = len(runs) > 1 or in_trial()
    if not (wanted and hasattr(get_object(job.config["logger"]["_target_"]), "summarize")):
        return
    summary = Summary(
        study=str(job.public_config["name"]),
        id=min((run["started"], run["id"]) for run in runs)[1] + "-summary",
        runs=len(runs),
        score=job.score() if len(jobs) == 1 else None,
        # The table of runs stays here, with its paths and errors.
        tables={name: as_frame(rows) for name, rows in written.tables.items() if name != "runs"},
        pictures=written.pictures,
    )
    with closing(Guarded(partial(make_logger, job))) as logger:
        logger.summarize(summary)


def _get_unfinished(jobs: Sequence[Job]) -> list[RunFolder]:
    return [job.run_folder(seed) for job in jobs for seed in job.unfinished()]


def _list_failures(directories: Sequence[RunFolder]) -> None:
    for directory in directories[:MOST_FAILURES_SHOWN]:
        result = directory.result()
        cause = result.get("error") or result.get("status", "It never began")
        say(f"{directory.path.parent.name}/{directory.path.name}: {' '.join(cause.split())}")


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
