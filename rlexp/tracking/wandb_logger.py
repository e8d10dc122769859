"""Mirrors runs to Weights & Biases: one W&B run for each seed, grouped by configuration."""

import glob
import math
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rlexp import formats
from rlexp.core import RunInfo, Summary

if TYPE_CHECKING:
    import wandb

STEP = "step"
RUN, SUMMARY = "train", "summary"
"""The job types."""
DEFAULT_PROJECT = "rlexp"
TRIAL = ("WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH", "WANDB_RUN_ID")

# Only what rlexp logs leaves the machine: no code, command line, console, packages or hardware.
SETTINGS: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "silent": True,
    "symlink": False,
    "reinit": "create_new",
    "init_timeout": 15,
    "finish_timeout": 60,
    "finish_timeout_raises": True,
}


def in_trial() -> bool:
    """Whether a W&B Sweeps agent started this command."""
    return TRIAL[0] in os.environ


def get_wandb_root(study: Path) -> Path:
    """Return the directory in which W&B creates its `wandb` directory."""
    return Path(os.environ.get("WANDB_DIR") or study).expanduser()


@contextmanager
def outside_trial() -> Iterator[None]:
    """Under a W&B Sweeps agent every seed would become the trial's run, which the summary is."""
    trial = {name: os.environ.pop(name) for name in TRIAL if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(trial)


class WandbLogger:
    """`wandb` is imported on first use, since checking a config should not wait for it."""

    def __init__(
        self,
        directory: Path,
        project: str | None,
        entity: str | None,
        mode: Literal["auto", "online", "offline"],
        artifacts: bool,
    ) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self.directory, self.artifacts = directory, artifacts
        # These come from W&B's environment variables and settings files.
        self.user_settings = wandb.setup(wandb.Settings(silent=True)).settings
        self.root = get_wandb_root(directory)
        project = project or self.user_settings.project or DEFAULT_PROJECT
        self.place = {"dir": self.root, "project": project, "entity": entity}
        self.mode: Any = self.user_settings.mode
        if mode != "auto":
            self.mode = mode
        elif self.mode == "online" and not wandb.login(prompt=False, verify=False):
            self.mode = "offline"
        self.runs: dict[int, wandb.Run] = {}
        self.groups: dict[int, str] = {}
        self.known: dict[int, int] = {}
        """How many of the rows to come the server has from before a resume."""
        # Finishing waits for an upload, for which neither training nor other runs should wait.
        self.finishers = ThreadPoolExecutor(16)
        self.finishing: list[Future[None]] = []

    def open(self, run: RunInfo) -> None:
        self.runs[run.seed] = opened = self._start(
            run.id,
            self.user_settings.run_job_type or RUN,
            # In a filter, W&B takes `name` for the id.
            config={**run.config, "study": run.study, "configuration": run.group},
            name=f"{self.user_settings.run_name or run.group}/seed-{run.seed}",
            group=self.user_settings.run_group or f"{run.study[:50]}/{run.group}",
        )
        self.groups[run.seed] = run.group
        summary: Any = opened.summary
        self.known[run.seed] = summary.get("_step", -1) + 1
        # W&B's own step may never go back, so curves are drawn against ours.
        opened.define_metric("*", step_metric=STEP)

    def _start(self, id: str, job_type: str, **options: Any) -> wandb.Run:
        import wandb

        if self.mode == "offline":  # It cannot resume, so the new file takes the old one's place.
            for earlier in self.root.glob(f"wandb/offline-run-*-{glob.escape(id)}*"):
                shutil.rmtree(earlier)
        place: dict[str, Any] = self.place | {"id": id}
        place["resume"] = "allow" if self.mode == "online" else None
        if in_trial():  # The agent has chosen its project and id.
            place = {"dir": self.root}
        try:
            settings = wandb.Settings(**SETTINGS)
            return wandb.init(
                job_type=job_type, mode=self.mode, settings=settings, **place, **options
            )
        except wandb.Error as error:
            if self.mode == "offline":
                raise
            cause = str(error).partition("\n")[0]
            print(f"W&B is logging offline, because: {cause}", file=sys.stderr)
            self.mode = "offline"
            return self._start(f"{id}x", job_type, **options)  # The first id is in use.

    def log(self, seed: int, step: int, values: Mapping[str, float]) -> None:
        self.known[seed] -= 1
        if self.known[seed] < 0:
            self.runs[seed].log({STEP: step, **values})

    def finish(self, seed: int, result: Mapping[str, Any]) -> None:
        run = self.runs.pop(seed)
        run.summary.update(dict(result))
        exit_code = int(result["status"] != "finished")
        if self.artifacts and not exit_code:
            policy = self.directory / self.groups[seed] / f"seed-{seed}" / formats.POLICY
            run.log_artifact(policy, name=f"policy-{run.id}", type="model")
        self.finishing.append(self.finishers.submit(_finish, run, exit_code))

    def summarize(self, summary: Summary) -> None:
        import wandb

        name = f"{self.user_settings.run_name or summary.study[:50]}/summary"
        run = self._start(summary.id, SUMMARY, name=name, config={"study": summary.study})
        failed = summary.score is not None and not math.isfinite(summary.score)
        if summary.score is not None and not failed:
            run.log({"score": summary.score})  # First, since a sweep needs it whatever follows.
        tables = {f"tables/{name}": wandb.Table(dataframe=x) for name, x in summary.tables.items()}
        run.log(
            tables | {f"figures/{x}": wandb.Image(path) for x, path in summary.pictures.items()}
        )
        _finish(run, int(failed))

    def close(self) -> None:
        import wandb

        self.finishers.shutdown()
        wandb.teardown()
        for finishing in self.finishing:
            finishing.result()


def _finish(run: wandb.Run, exit_code: int) -> None:
    folder = shlex.quote(os.path.relpath(run.settings.sync_dir))
    try:
        run.finish(exit_code)
    except TimeoutError:
        command = f"wandb sync --include-online {folder}"  # Without the flag it skips this run.
        print(f"W&B stopped answering. To upload the rest: {command}", file=sys.stderr)
