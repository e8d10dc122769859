"""A checked config, with the seeds to train and the place for their runs."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import joblib

from rlexp.core import RunInfo
from rlexp.formats import EVALUATIONS
from rlexp.tracking.run_folder import RunFolder

if TYPE_CHECKING:
    from rlexp.envs.report import EnvReport

Config = dict[str, Any]


def count_workers(config: Config) -> int:
    """By default the cores at hand, or one for a GPU, on which processes would take turns."""
    return int(config["workers"] or (1 if config["device"] == "cuda" else joblib.cpu_count()))


@dataclass(frozen=True)
class Job:
    config: Config
    """Resolved, as plain values."""
    public_config: Config
    """The same without any value that came from an environment variable."""
    folder: Path
    seeds: tuple[int, ...]
    overrides: tuple[str, ...] = ()
    """Those that compose it, if it is part of a sweep."""
    seed_bytes: int = 1
    dense_weights: int = 0
    env_process_count: int = 0
    """These three are of one seed, and known once its parts have been built in a dry run."""
    env_report: EnvReport | None = None

    @property
    def study(self) -> Path:
        return self.folder.parent

    @property
    def workers(self) -> int:
        return count_workers(self.config)

    def run_folder(self, seed: int) -> RunFolder:
        return RunFolder(self.folder / f"seed-{seed}")

    def run_config(self, seed: int) -> Config:
        return self.config | {"seed": seed, "seeds": 1}

    def run_info(self, seed: int) -> RunInfo:
        config = self.public_config | {"seed": seed, "seeds": 1}
        return RunInfo(str(config["name"]), self.folder.name, seed, config)

    def unfinished(self) -> list[int]:
        return [seed for seed in self.seeds if self.run_folder(seed).status() != "finished"]

    def score(self, kind: str = "final") -> float:
        """The mean over seeds. One failure makes it the worst, so a search avoids instability.

        The `area` is the mean of all evaluations, and so also rewards learning early.
        """
        scores = [self._score(self.run_folder(seed), kind) for seed in self.seeds]
        return sum(scores) / len(scores)

    def _score(self, folder: RunFolder, kind: str) -> float:
        result = folder.result()
        if result.get("status") != "finished":
            return -math.inf
        if "value_error" in result["metrics"]:
            return -float(result["metrics"]["value_error"])
        if kind == "area" and self.config["eval"]["episodes"]:
            from rlexp.analysis.load import read_table  # Late, so that no worker waits for pandas.

            return fmean(read_table(folder.path / EVALUATIONS)["return"])
        score = result["eval_return" if self.config["eval"]["episodes"] else "train_return"]
        return -math.inf if score is None else float(score)
