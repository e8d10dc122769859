"""Lines up the configurations of each task: their curves, seed by seed, and their scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlexp.analysis.code_versions import assign_code_versions, group_runs
from rlexp.analysis.labels import label
from rlexp.analysis.load import as_records
from rlexp.analysis.measure import Measure
from rlexp.analysis.redaction import is_unresolved
from rlexp.analysis.settings import number_unresolved_values
from rlexp.analysis.statistics import NO_SCORE, Estimate, Numbers, area, estimate
from rlexp.analysis.traces import Curve, Trace
from rlexp.analysis.verdicts import Verdicts

MOST_POINTS = 501
MOST_COMPARED = 21
MOST_BY_NAME = 12
"""In a longer list, as from a search, a reader could not find the highest scores."""
ENDED = ("finished", "failed")

Runs = list[dict[str, Any]]


@dataclass(frozen=True)
class Entry:
    """One configuration. Failed runs are among its `seeds`, and unfinished ones are not."""

    label: str
    traces: list[Trace]
    scores: dict[str, Numbers]
    """The `final` value and the `area` of each of its seeds, unless it has none."""
    _estimates: dict[tuple[str, str], Estimate] = field(default_factory=dict)

    def estimate(self, score: str, statistic: str) -> Estimate:
        """Made once, as the terminal, the tables, the figures and the page all ask for it."""
        if self.scores and (score, statistic) not in self._estimates:
            self._estimates[score, statistic] = estimate(self.scores[score], statistic)
        return self._estimates.get((score, statistic), NO_SCORE)

    @property
    def settings(self) -> Any:
        return self.traces[0].run

    @property
    def finished(self) -> list[Trace]:
        return [trace for trace in self.traces if trace.status == "finished"]

    @property
    def failed(self) -> int:
        return sum(trace.status == "failed" for trace in self.traces)

    @property
    def seeds(self) -> int:
        return len(self.finished) + self.failed

    @property
    def unfinished(self) -> int:
        return len(self.traces) - self.seeds


@dataclass(frozen=True)
class Panel:
    """Scores compare only within one task and one measure."""

    task: str
    measure: Measure
    entries: list[Entry]
    extremes: tuple[float, float]
    """The worst and the best point on any ended run's curve. A failed run is at the worst."""
    horizon: int
    """The smallest budget of a finished run, up to which areas are taken."""

    @property
    def budget(self) -> str:
        return f"{self.horizon:,} {self.measure.axis}"

    @cached_property
    def best(self) -> list[Entry]:
        """Those with scores, from the best final score down."""
        scored = [entry for entry in self.entries if entry.scores]
        return sorted(scored, key=lambda entry: -self.measure.sign * self.estimate(entry).middle)

    @cached_property
    def verdicts(self) -> Verdicts:
        sign = self.measure.sign
        samples = {x.label: {key: [sign * x.scores[key]] for key in x.scores} for x in self.best}
        return Verdicts.of(samples, MOST_COMPARED)

    @cached_property
    def ranked(self) -> list[Entry]:
        """Within a tie by name, since a position would claim what the seeds do not show."""
        ranks = self.verdicts.places()
        order = self.entries if len(ranks) <= MOST_BY_NAME else self.best
        ranked = sorted((x for x in order if x.label in ranks), key=lambda x: ranks[x.label])
        rest = [entry for entry in self.best if entry.label not in ranks]
        return [*ranked, *rest, *(entry for entry in self.entries if not entry.scores)]

    @cached_property
    def identical(self) -> list[list[Entry]]:
        """Groups of entries whose finished runs recorded the same results on all common seeds."""
        groups: list[tuple[dict[int, str], list[Entry]]] = []
        for entry in [entry for entry in self.entries if entry.finished]:
            digests = {trace.run["seed"]: trace.digest for trace in entry.finished}
            for expected, group in groups:
                seeds = digests.keys() & expected.keys()
                if seeds and all(digests[seed] == expected[seed] for seed in seeds):
                    group.append(entry)
                    break
            else:
                groups.append((digests, [entry]))
        return [group for _, group in groups if len(group) > 1]

    def estimate(self, entry: Entry, score: str = "final") -> Estimate:
        return entry.estimate(score, self.measure.statistic)

    def band(self, entry: Entry, axis: str, most: int = MOST_POINTS) -> tuple[Numbers, Estimate]:
        """A failed run is at the worst throughout."""
        curves = [trace.curve(axis) for trace in entry.finished]
        ends = [trace.places[axis].max(initial=0) for trace in entry.traces]
        places = [places for places, _ in curves] or [np.array([0, max(ends)])]
        worst = (places[0], np.full(len(places[0]), self.extremes[0]))
        return band([*curves, *[worst] * entry.failed], self.measure.statistic, most)


def band(curves: Sequence[Curve], statistic: str, most: int) -> tuple[Numbers, Estimate]:
    """The statistic over curves at up to `most` common places. One that ends early stays level."""
    places = np.unique(np.concatenate([places for places, _ in curves]))
    if len(places) > most:
        places = np.linspace(places[0], places[-1], most)
    return places, estimate(np.stack([np.interp(places, *curve) for curve in curves]), statistic)


def compare(runs: pd.DataFrame, accept_changed_code: bool = False) -> list[Panel]:
    """A seed that several studies repeat counts once, by its run that got furthest.

    With `accept_changed_code`, runs from different environment code or data share a task.
    """
    records = as_records(runs)
    for run in records:
        run["config_hash"] = run["config"].rpartition("-")[2]
    assign_code_versions(records, accept_changed_code)
    for config_runs in group_runs(records, "config_hash"):
        episodes = config_runs[0]["eval.episodes"]
        has_evaluation = any("eval_capped" in run for run in config_runs)
        for run in config_runs:
            run["is_evaluated"] = has_evaluation if is_unresolved(episodes) else bool(episodes)
            run["pool"] = (run["task"], Path(run["path"]).parent)
    # Studies pool only if the same code trained them, and never with the search that chose them.
    for pool in group_runs(records, "pool"):
        finished = [run for run in pool if run["status"] == "finished"]
        origins = frozenset((run["searched"], *sorted(run["code"].items())) for run in finished)
        for run in pool:
            run["pool"] = (run["task"], run["config_hash"], origins)

    progress = {status: index for index, status in enumerate(ENDED)}
    records.sort(key=lambda run: (progress.get(run["status"], len(ENDED)), run["seed"]))
    panels = defaultdict(list)
    for pool in group_runs(records, "pool"):
        group = [seed_runs[0] for seed_runs in group_runs(pool, "seed")]
        panels[group[0]["task"], Measure.of(group[0]).kind].append(group)
    return [_panel(task, panels[task, kind]) for task, kind in sorted(panels)]


def _panel(task: str, groups: list[Runs]) -> Panel:
    """Where the runs ask for different looks, the latest has its way."""
    measure = Measure.of(max((x for group in groups for x in group), key=lambda x: x["started"]))
    number_unresolved_values([group[0] for group in groups])
    traces = [[Trace.read(run, measure) for run in group] for group in groups]
    finished = [[run for run in group if run["status"] == "finished"] for group in groups]
    horizon = min((_budget(runs, measure.axis) for runs in finished if runs), default=0)
    seen = [measure.sign * x.values for own in traces for x in own if x.status in ENDED]
    points = np.concatenate([[], *seen] if horizon else [[]])
    worst, best = (points.min(), points.max()) if len(points) else (np.nan, np.nan)
    worst, best = measure.sign * worst, measure.sign * best
    entries = [
        Entry(name, own, _scores(own, measure.axis, horizon, worst) if len(points) else {})
        for name, own in zip(label([group[0] for group in groups]), traces, strict=True)
    ]
    return Panel(task, measure, sorted(entries, key=lambda x: x.label), (worst, best), horizon)


def _budget(runs: Runs, axis: str) -> int:
    budget = runs[0].get(f"total_{axis}")
    if budget is None or is_unresolved(budget):
        budget = max(1, *(run[axis] for run in runs))
    return int(budget)


def _scores(traces: list[Trace], axis: str, horizon: int, worst: float) -> dict[str, Numbers]:
    finished = [trace for trace in traces if trace.status == "finished"]
    curves = [trace.curve(axis) for trace in finished]
    failures = [worst] * sum(trace.status == "failed" for trace in traces)
    if not (curves or failures) or not all(len(values) for _, values in curves):
        return {}
    return {
        "final": np.array([trace.final for trace in finished] + failures),
        "area": np.array([area(*curve, horizon) for curve in curves] + failures),
    }
