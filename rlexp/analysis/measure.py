"""What a report shows of each run: one metric, along steps or episodes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import gymnasium

from rlexp.analysis.redaction import is_unresolved
from rlexp.code_records import OBJECTIVE

TITLES = {
    "eval/discounted_return": "realised discounted return",
    "eval/length": "steps in an evaluation episode",
    "eval/predicted_return": "predicted discounted return",
    "eval/return": "return",
    "train/exact_objective": "exact objective",
    "train/length": "steps in an episode",
    "train/return": "training return",
    "train/value_error": "RMS value error",
    "train/wrapped_return": "training return after wrappers",
}
LOWER_IS_BETTER = ("error", "length", "loss", "overestimation", "residual")
DEFAULTS: dict[str, Any] = {
    "report.axis": "steps",
    "report.statistic": "iqm",
    "report.offset": 0.0,
    "report.log": False,
}


def find_ignored_keys(run: Mapping[str, Any]) -> list[str]:
    """The `report` keys that are unresolved, so their defaults apply. A title is shown as it is."""
    keys = [key for key in run if key.startswith("report.") and key != "report.title"]
    return [key for key in keys if is_unresolved(run[key])]


@dataclass(frozen=True, eq=False)
class Measure:
    kind: str
    """What the numbers mean. Runs compare if this is equal, however they would be shown."""
    metric: str
    axis: str
    statistic: str
    title: str
    offset: float
    floor: float
    log: bool
    threshold: float
    """The value at which a run has solved its task, or infinity if there is none."""

    @classmethod
    def of(cls, run: Mapping[str, Any]) -> Self:
        """As the run's `report` keys say. A prediction is judged by its values, where it can be."""
        ignored_keys = find_ignored_keys(run)
        run = DEFAULTS | {key: value for key, value in run.items() if key not in ignored_keys}
        usual = "eval/return" if run["is_evaluated"] else "train/return"
        if "algorithm.error_weighting" in run:
            judged = "metrics.value_error" in run or run["task"].startswith("rlexp/")
            usual = "train/value_error" if judged else "train/return"
        metric = run.get("report.metric", usual)
        title = TITLES.get(metric, metric)
        if run["objective"] == "average_reward":
            title = title.replace("return", "reward per step")
        elif run["objective"] == "average_value":  # It compares only at one γ.
            title = title.replace("return", f"average value at gamma = {run['algorithm.gamma']}")
        kind, title = f"{title} {run['report.offset']:+}", run.get("report.title", title)
        if is_unresolved(run["objective"]) or is_unresolved(kind):
            kind += f" {run['objective']} {run['code'].get(OBJECTIVE, run['config_hash'])}"
        axis, statistic = run["report.axis"], run["report.statistic"]
        floor = run.get("report.floor", -math.inf)
        offset, threshold = run["report.offset"], math.inf
        # Gymnasium's threshold is for the task as registered, with no keywords or wrappers.
        spec = gymnasium.registry.get(run["task"])
        if spec and metric.endswith("/return") and run["objective"] == "start_value":
            threshold = (
                math.inf if spec.reward_threshold is None else spec.reward_threshold + offset
            )
        threshold = run.get("report.threshold", threshold)
        return cls(
            kind, metric, axis, statistic, title, offset, floor, run["report.log"], threshold
        )

    @property
    def sign(self) -> int:
        return -1 if self.metric.endswith(LOWER_IS_BETTER) else 1
