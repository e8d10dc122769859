"""Checks all jobs of a sweep before any starts, and trains them locally or through a launcher."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from rlexp.launch.grid import compose_jobs, expand_grid, params
from rlexp.launch.plan import SHARE
from rlexp.launch.rehearsal import rehearse
from rlexp.launch.study import RunsFailed, conduct
from rlexp.memory import assume_task_memory
from rlexp.runner import pool
from rlexp.runner.job import Job
from rlexp.runner.workers import Builders, train_jobs


@dataclass
class Sweep:
    """What Hydra gives a sweeper, and the steps that a grid and a search share."""

    master: DictConfig
    context: HydraContext
    task: TaskFunction
    builders: Builders

    def __post_init__(self) -> None:
        # Resolved here, the time stamps are cached, and every job inherits the same ones.
        self.directory = Path(self.master.hydra.sweep.dir).expanduser()
        self.master.hydra.sweep.dir = str(self.directory).replace("${", r"\${")
        self.local = str(self.master.hydra.launcher._target_).endswith(".BasicLauncher")

    def grid(self, arguments: list[str]) -> None:
        jobs = self.plan(expand_grid(params(self.master) + arguments, self.context))
        with conduct(jobs, self.builders.logger):
            self.record()
            self.train(jobs)

    def plan(self, points: list[list[str]]) -> list[Job]:
        jobs = compose_jobs(points, self.master, self.context, self.builders.parts)
        if self.local:
            return [rehearse(job, self.builders) for job in jobs]
        # A login node may lack the jobs' GPU and memory.
        with assume_task_memory(self.master.hydra.launcher.get("mem_gb")):
            for job in jobs:
                rehearse(replace(job, config=job.config | {"device": "cpu"}), self.builders)
        return jobs

    def record(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        OmegaConf.save(self.master, self.directory / "multirun.yaml")

    def train(self, jobs: list[Job]) -> None:
        if self.local and jobs:
            return train_jobs(jobs, self.builders, jobs[0].workers)
        pool.close_idle_workers()
        jobs = [replace(job, seeds=tuple(seeds)) for job in jobs if (seeds := job.unfinished())]
        for outcome in self._launch(jobs) if jobs else ():
            _ = outcome.return_value  # Raises what the job raised.

    def _launch(self, jobs: list[Job]) -> Sequence[JobReturn]:
        overrides = [
            [*job.overrides, f"+{SHARE}={list(job.seeds)}".replace(" ", "")] for job in jobs
        ]
        launcher = Plugins.instance().instantiate_launcher(self.context, self.task, self.master)
        try:
            if "hydra_submitit_launcher" in type(launcher).__module__:
                from rlexp.launch.submitit_tasks import run_tasks  # submitit is optional.

                return run_tasks(launcher, jobs, overrides)
            return launcher.launch(overrides, initial_job_idx=0)
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise RunsFailed(f"The launcher failed: {cause}") from error
