"""Hydra loads sweepers only from this namespace.

It imports the namespace for every Hydra program on the machine, so this file must stay light.
"""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class StudySweeper(Sweeper):
    def __init__(self, params: dict[str, Any] | None) -> None:
        """`params` arrive resolved, secrets and all, so the sweep reads them from the config."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.hydra_context = hydra_context
        self.task_function = task_function
        self.config = config

    def sweep(self, arguments: list[str]) -> None:
        self._begin().grid(arguments)

    def _begin(self) -> Any:
        from rlexp.runner.supervision import prepare_workers_if_likely

        assert self.hydra_context and self.config
        local = str(self.config.hydra.launcher._target_).endswith(".BasicLauncher")
        prepare_workers_if_likely(self.config, job_count=2 if local else 1, parallel=local)

        from rlexp.launch.sweep import Sweep
        from rlexp.train import BUILDERS

        return Sweep(self.config, self.hydra_context, self.task_function, BUILDERS)


class SearchSweeper(StudySweeper):
    def __init__(self, params: Any, n_trials: int, score: str, fresh_seeds: int) -> None:
        self.settings = (n_trials, score, fresh_seeds)

    def sweep(self, arguments: list[str]) -> None:
        from rlexp.launch.search import search

        search(self._begin(), arguments, *self.settings)
