"""One run's curves, cut down to what a report shows, so that thousands of runs fit in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from xxhash import xxh3_64_hexdigest

from rlexp import formats
from rlexp.analysis.csv_tables import Columns
from rlexp.analysis.load import read_columns, read_metrics_and_timings
from rlexp.analysis.measure import Measure
from rlexp.analysis.statistics import Numbers

Curve = tuple[Numbers, Numbers]
"""Rising places along an axis, and the values there."""

AXES = ("steps", "episodes", "seconds")
BINS = {"steps": 20, "episodes": 500}
OF_EPISODES = ("train/return", "train/length")
UNSHOWN = ("eval/capped", "eval/return_std")


@dataclass(frozen=True)
class Trace:
    run: Mapping[str, Any]
    """Its row of `load_runs`."""
    values: Numbers
    """The measure's, which are none if the run did not record it."""
    final: float
    """The last along steps, whichever axis is shown."""
    places: dict[str, Numbers]
    """Where the values lie on each axis."""
    diagnostics: dict[str, Curve]
    """The other metrics, along steps."""
    digest: str
    """Of all that the run recorded, except for its timings and its exploration rate."""

    @classmethod
    def read(cls, run: Mapping[str, Any], measure: Measure) -> Self:
        played = read_columns(run, formats.EPISODES)
        metrics, timings = read_metrics_and_timings(run)
        curves = _as_curves("eval", read_columns(run, formats.EVALUATIONS))
        curves |= _as_curves("train", metrics)
        arrays = [curves[name][1] for name in sorted(curves) if name != "train/epsilon"]
        digest = xxh3_64_hexdigest(np.concatenate([played["step"], played["return"], *arrays]).data)
        for name in OF_EPISODES:
            values = played[name.removeprefix("train/")]
            curves[name] = binned((played["step"], values), run["steps"] / BINS["steps"])

        steps, values = curves.pop(measure.metric, (np.empty(0), np.empty(0)))
        final = float(values[-1] + measure.offset) if len(values) else np.nan
        episodes = np.searchsorted(played["step"], steps, side="right").astype(float)
        if measure.metric in OF_EPISODES and measure.axis == "episodes":
            each = (played["episode"], played[measure.metric.removeprefix("train/")])
            episodes, values = binned(each, len(each[0]) / BINS["episodes"])
            steps = np.interp(episodes, np.r_[0, each[0]], np.r_[0, played["step"]])
        seconds = np.interp(steps, np.r_[0, timings["step"]], np.r_[0, timings["seconds"]])
        places = dict(zip(AXES, (steps, episodes, seconds), strict=True))
        shown = {name: x for name, x in curves.items() if len(x[0]) and name not in UNSHOWN}
        return cls(run, values + measure.offset, final, places, shown, digest)

    @property
    def status(self) -> str:
        return str(self.run["status"])

    def curve(self, axis: str) -> Curve:
        """Several rows can fall after one episode, and the first is the one at its end."""
        places, first = np.unique(self.places[axis], return_index=True)
        return places, self.values[first]


def binned(curve: Curve, width: float, narrowest: float = 1) -> Curve:
    """Means over stretches of equal width, each placed at its end."""
    width = max(width, narrowest)
    bins = np.ceil(curve[0] / width - 1e-9).astype(int)
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)
    return np.asarray(used * width, np.float64), np.bincount(bins, curve[1])[used] / counts[used]


def _as_curves(phase: str, columns: Columns) -> dict[str, Curve]:
    steps = columns.pop("step")
    known = {name: np.isfinite(values) for name, values in columns.items()}
    return {f"{phase}/{name}": (steps[at], columns[name][at]) for name, at in known.items()}
