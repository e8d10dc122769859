"""All that one run reports, on its way to the run's folder and to the logger."""

import math
import secrets
import time
import traceback
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

from rlexp import formats
from rlexp.code_records import find_changes
from rlexp.core import Logger, RunInfo
from rlexp.tracking.checkpoints import Checkpoints
from rlexp.tracking.failures import is_transient
from rlexp.tracking.provenance import provenance
from rlexp.tracking.run_folder import HEADERS, RunFolder
from rlexp.tracking.variables import hash_concealed, list_concealed

# An error's text stays in the folder, because it may quote a secret from the config.
MIRRORED = ("status", "steps", "episodes", "updates", "eval_return", "train_return")

Episode = tuple[int, int, float, int]


class Run:
    """The folder gets every episode. The logger gets their mean since the last metrics."""

    def __init__(
        self,
        folder: RunFolder,
        config: Mapping[str, Any],
        info: RunInfo,
        logger: Logger,
        record: Mapping[str, Any] | None = None,
    ) -> None:
        """With a checkpoint's `record` it resumes, and the logger receives all rows again.

        `config` is resolved and may hold secrets, so only `info.config` is stored.
        """
        earlier = folder.result()
        same_run = "id" in earlier and (bool(record) or earlier["status"] != "failed")
        self.folder = folder
        self.logger = logger
        self.seed = info.seed
        self.public_config = info.config
        self.metrics: list[dict[str, float]] = []
        self.metrics_saved = 0
        self.mirrored: list[tuple[int, dict[str, float]]] = []
        self.sent = 0
        self.unlogged: list[Episode] = []
        self.unsaved: dict[str, list[Sequence[Any]]] = {}
        self.recent: deque[float] = deque(maxlen=formats.RECENT_EPISODES)
        self.began = self.timed = time.perf_counter()
        self.result: dict[str, Any] = {
            "status": "running",
            "id": earlier["id"] if same_run else secrets.token_hex(6),
            "seed": info.seed,
            "steps": 0,
            "episodes": 0,
            "updates": 0,
            "eval_return": None,
            "eval_capped": None,
            "train_return": None,
            "metrics": {},
            "error": None,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": 0.0,
            "own_seconds": 0.0,
            "resumed_at": [],
            "episodes_cut_at": [],
            "code_changed_at": [],
        } | provenance()
        if record:
            self._recall(record)
        concealed = dict(list_concealed(info.config))
        hashes = hash_concealed(config, concealed)
        self.result |= {"concealed": concealed, "concealed_hashes": hashes}
        folder.begin(info.config, record["sizes"] if record else {})
        self.save()
        logger.open(replace(info, id=self.result["id"]))
        self.mirror()

    def record(self) -> dict[str, Any]:
        """What a checkpoint needs of this run, once it has been saved."""
        kept = {name: getattr(self, name) for name in ("result", "metrics", "mirrored", "unlogged")}
        return kept | {"recent": list(self.recent), "sizes": self.folder.sizes()}

    def _recall(self, record: Mapping[str, Any]) -> None:
        self.result = record["result"]
        self.result["resumed_at"].append(self.result["steps"])
        self.metrics, self.mirrored = record["metrics"], record["mirrored"]
        self.unlogged = record["unlogged"]
        self.recent.extend(record["recent"])
        self.began -= self.result["seconds"]

    def begin(self, code: Mapping[str, str]) -> None:
        if find_changes(self.result.get("code", code), code):
            self.result["code_changed_at"].append(self.result["steps"])
        self.result["code"] = code
        self.timed = time.perf_counter()  # Building and compiling are no part of learning.

    @property
    def live(self) -> bool:
        return bool(self.result["status"] == "running")

    def add_episode(self, episode: Episode) -> None:
        self.unlogged.append(episode)
        self.unsaved.setdefault(formats.EPISODES, []).append(episode)
        self.recent.append(episode[2])
        self.result["episodes"] += 1

    def add_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        self._time(step)
        self.metrics.append({"step": step, **metrics})
        self.result["metrics"] |= {name: x for name, x in metrics.items() if math.isfinite(x)}
        values = dict(metrics)
        if self.unlogged:
            _, _, returns, lengths = zip(*self.unlogged, strict=True)
            values |= {"return": fmean(returns), "length": fmean(lengths)}
            self.unlogged.clear()
        self.mirrored.append((step, {f"train/{name}": values[name] for name in values}))

    def _time(self, step: int) -> None:
        """Runs that train together share the clock equally."""
        before, self.timed = self.timed, time.perf_counter()
        seconds = self.result["own_seconds"] + (self.timed - before) / self.result["population"]
        self.result["own_seconds"] = round(seconds, 6)
        self.unsaved.setdefault(formats.TIMINGS, []).append((step, self.result["own_seconds"]))

    def add_evaluation(self, step: int, scores: Mapping[str, float]) -> None:
        row = [step, *(scores.get(name, "") for name in HEADERS[formats.EVALUATIONS][1:])]
        self.unsaved.setdefault(formats.EVALUATIONS, []).append(row)
        self.result |= {"eval_return": scores["return"], "eval_capped": scores["capped"]}
        self.mirrored.append((step, {f"eval/{name}": scores[name] for name in scores}))

    def mirror(self) -> None:
        """Rows go to the logger in bursts, as W&B takes twice as long over one from cold caches."""
        for step, values in self.mirrored[self.sent :]:
            self.logger.log(self.seed, step, values)
        self.sent = len(self.mirrored)

    def save(self, **progress: Any) -> None:
        """The result goes last, so that it never claims what the tables lack."""
        while self.unsaved:
            self.folder.append(*self.unsaved.popitem())
        if len(self.metrics) > self.metrics_saved:
            self.folder.write_metrics(self.metrics)
            self.metrics_saved = len(self.metrics)
        self.result |= progress
        self.result["train_return"] = fmean(self.recent) if self.recent else None
        self.result["seconds"] = round(time.perf_counter() - self.began, 3)
        self.folder.write_result(self.result)

    def finish(self, policy: bytes) -> None:
        self.folder.replace(formats.POLICY, policy)
        self._end(status="finished")

    def fail(self, cause: str, error: BaseException | None = None, transient: bool = False) -> None:
        """The status is `interrupted` after a transient error. Checkpoints are kept either way."""
        transient = transient or is_transient(error)
        if error is not None:
            self.result["traceback"] = "".join(traceback.format_exception(error))
            cause = f"{cause}: {type(error).__name__}: {error}"
        self._end(status="interrupted" if transient else "failed", error=cause, eval_return=None)

    def interrupt(self) -> None:
        self._end(status="interrupted", eval_return=None)

    def _end(self, **outcome: Any) -> None:
        self.mirror()
        self.save(**outcome)
        if outcome["status"] == "finished":
            Checkpoints(self.folder).remove()
        self.logger.finish(self.seed, {name: self.result[name] for name in MIRRORED})
