"""Methods over several tasks at once: normalised scores, resampled task by task."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlexp.analysis.compare import MOST_COMPARED, Entry, Panel
from rlexp.analysis.labels import is_also_called
from rlexp.analysis.settings import find_differing_keys, get_settings
from rlexp.analysis.statistics import STATISTICS, Estimate, Numbers, draws, trimmed
from rlexp.analysis.verdicts import Samples, Verdicts

Ranges = Mapping[str, tuple[float, float]]
"""For a task, the scores that count as 0 and as 1."""

LEVELS = 101


def _weights(tasks: Sequence[Numbers]) -> list[Numbers]:
    """Each task's `[resample, seed]`, summing to one. The first row is the seeds themselves."""
    counts = [len(scores) for scores in tasks]
    return [np.vstack([np.ones(n), draws(n, task)]) / n for task, n in enumerate(counts)]


def _estimate(values: Numbers, tasks: Sequence[Numbers]) -> Estimate:
    rounded = values.round(12)  # So that equal seeds give an interval of exactly no width.
    return Estimate.of(rounded[0], rounded[1:], min(map(len, tasks)))


def aggregate(tasks: Sequence[Numbers], statistic: str) -> Estimate:
    """The `iqm` of all runs, or the `mean` or `median` of the tasks' means (Agarwal et al., 2021).

    Each task weighs the same, however many seeds it has.
    """
    weights = _weights(tasks)
    if statistic == "iqm":
        scores = np.concatenate(tasks)
        order, cut = np.argsort(scores), len(scores) // 4 / len(scores) * len(tasks)
        return _estimate(trimmed(np.hstack(weights)[:, order], cut) @ scores[order], tasks)
    means = np.array([own @ scores for own, scores in zip(weights, tasks, strict=True)])
    return _estimate(means.mean(axis=0) if statistic == "mean" else np.median(means, axis=0), tasks)


def profile(tasks: Sequence[Numbers], levels: Numbers) -> Estimate:
    """The share of runs that score above each level, averaged over tasks."""
    pairs = zip(_weights(tasks), tasks, strict=True)
    shares = [own @ (scores[:, None] > levels) for own, scores in pairs]
    return _estimate(np.mean(shares, axis=0), tasks)


@dataclass(frozen=True)
class Across:
    methods: dict[str, Samples]
    """Those that have scores on every task, from the best down."""
    notes: list[str]

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts.of(self.methods, MOST_COMPARED)

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """Each method's, under the headings of the table."""
        return {
            name: {f"final {x}": aggregate(own["final"], x) for x in STATISTICS}
            | {"area": aggregate(own["area"], "iqm")}
            for name, own in self.methods.items()
        }

    @cached_property
    def levels(self) -> Numbers:
        scores = np.concatenate([x for own in self.methods.values() for x in own["final"]])
        return np.asarray(np.linspace(min(0, scores.min()), max(1, scores.max()), LEVELS), float)

    @cached_property
    def profiles(self) -> dict[str, Estimate]:
        names = self.verdicts.seeds
        return {name: profile(self.methods[name]["final"], self.levels) for name in names}


def across(panels: Sequence[Panel], ranges: Ranges) -> Across | None:
    """None for fewer than two tasks. A method is a label, as its settings may suit each task."""
    scored = [panel for panel in panels if panel.best]
    metrics = Counter(panel.measure.metric for panel in scored)
    usual = [x for x in scored if x.measure.metric == metrics.most_common(1)[0][0]]
    tasks = {panel.task: panel for panel in usual}
    if len(tasks) < 2:
        return None
    scales = {task: ranges.get(task, panel.extremes) for task, panel in tasks.items()}
    names = sorted({entry.label for panel in tasks.values() for entry in panel.best})
    entries = {task: _by_name(panel, names) for task, panel in tasks.items()}
    whole = [name for name in names if all(name in own for own in entries.values())]
    used = {(task, own[name].label) for task, own in entries.items() for name in whole}
    missing = {x.label for task in tasks for x in tasks[task].best if (task, x.label) not in used}

    if not whole:
        return Across({}, ["No method has scores on every task."])

    def normalised(name: str, score: str) -> list[Numbers]:
        return [
            (entries[task][name].scores[score] - low) / ((high - low) or 1)
            for task, (low, high) in scales.items()
        ]

    methods = {name: {x: normalised(name, x) for x in ("final", "area")} for name in whole}
    whole.sort(key=lambda name: -aggregate(methods[name]["final"], "iqm").middle)
    ends = "; ".join(f"{task} {low:.4g} and {high:.4g}" for task, (low, high) in scales.items())
    how = "as given, or else " * bool(ranges) + "the worst and the best point on any run's curve"
    notes = [f"Scores are scaled so that 0 and 1 are {how}: {ends}."]
    if missing:
        notes.append(f"Left out, as they lack a task: {_some(sorted(missing))}.")
    if len(tasks) < len(panels):
        notes.append("Left out: tables that have no scores or another measure.")
    settings = [[get_settings(own[name].settings) for own in entries.values()] for name in whole]
    keys = {key for own in settings for key in find_differing_keys(own, shared_only=True)}
    keys = {key for key in keys if not key.startswith("env") and key != "eval.period"}
    if keys:
        notes.append(f"Within a method, these differ between tasks: {', '.join(sorted(keys))}.")
    return Across({name: methods[name] for name in whole}, notes)


def _by_name(panel: Panel, names: Sequence[str]) -> dict[str, Entry]:
    """Where another task has more to tell apart, the same settings have a longer label."""
    own = {entry.label: entry for entry in panel.best}
    others = [name for name in names if name not in own]
    return own | {
        n: x for n in others for x in panel.best if is_also_called(x.label, x.settings, n)
    }


def _some(names: Sequence[str]) -> str:
    return textwrap.shorten(", ".join(names), 300, placeholder=f" ({len(names)} in all)")
