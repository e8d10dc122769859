"""A report's numbers as tables, each a list of rows."""

import math
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlexp.analysis.across import Across
from rlexp.analysis.compare import Entry, Panel
from rlexp.analysis.settings import find_differing_keys, get_settings
from rlexp.analysis.statistics import (
    STATISTICS,
    Estimate,
    drawdown,
    first_reach,
    interquartile_range,
    jitter,
)
from rlexp.analysis.traces import AXES
from rlexp.analysis.verdicts import SCORES, Verdicts

Row = dict[str, Any]
Table = list[Row]

NO_WIDTH = "*"


def show(cell: Any) -> str:
    """A cell as people read it."""
    if isinstance(cell, Estimate):
        middle, low, high = map(float, cell)
        form = _form(max(abs(middle), 0 if math.isnan(low) else max(abs(low), abs(high))))
        if math.isnan(low):
            return "none" if math.isnan(middle) else f"{middle:{form}}"
        return f"{middle:{form}} [{low:{form}}, {high:{form}}]" + NO_WIDTH * (low == high)
    if isinstance(cell, float):
        if math.isfinite(cell):
            return f"{cell:,.0f}" if 1000 <= abs(cell) < 1e9 else f"{cell:{_form(abs(cell))}}"
        return "" if math.isnan(cell) else "never"
    return f"{cell:,}" if type(cell) is int and cell > 9999 else str(cell)


def _form(size: float) -> str:
    return ".1f" if 10 <= size < 1e9 else ".3g"


def tables_of(panel: Panel) -> dict[str, Table]:
    return {
        "scores": list(_scores(panel)),
        "settings": list_settings(panel),
        "threshold": list(_threshold(panel)) if math.isfinite(panel.measure.threshold) else [],
        "variability": list(_variability(panel)),
        "pairs": pairs(panel.verdicts),
        "runs": [row for entry in panel.ranked for row in _runs(entry)],
    }


def _scores(panel: Panel) -> Iterator[Row]:
    ranks = panel.verdicts.ranks()
    identical = {
        entry.label: group[entry is group[0]].label for group in panel.identical for entry in group
    }
    for entry in panel.ranked:
        row: Row = {"rank": ranks.get(entry.label, ""), "configuration": entry.label}
        row |= {"seeds": entry.seeds, "failed": entry.failed, "unfinished": entry.unfinished}
        iqm, mean, median = (entry.estimate("final", name) for name in STATISTICS)
        row |= {"final iqm": iqm, "area": panel.estimate(entry, "area")}
        row |= {"final mean": mean, "final median": median, "area up to": panel.budget}
        yield row | ({"identical to": identical.get(entry.label, "")} if identical else {})


def list_settings(panel: Panel, shared_only: bool = False) -> Table:
    """A column for each key that differs. It is blank for a configuration that lacks the key."""
    configs = {entry.label: get_settings(entry.settings) for entry in panel.ranked}
    keys = find_differing_keys(list(configs.values()), shared_only=True)
    if not shared_only:
        keys = list(dict.fromkeys(keys + find_differing_keys(list(configs.values()))))
    rows = [{"configuration": x} | {key: configs[x].get(key, "") for key in keys} for x in configs]
    return rows if keys else []


def align_columns(table: Table) -> Table:
    """Gives every row all of the table's columns."""
    blank_row = {name: "" for row in table for name in row}
    return [blank_row | row for row in table]


def _threshold(panel: Panel) -> Iterator[Row]:
    """Medians over all seeds, in which a run that failed or never got there comes last."""
    sign, threshold = panel.measure.sign, panel.measure.threshold
    for entry in [entry for entry in panel.ranked if entry.scores]:
        firsts = {
            axis: [
                first_reach(trace.places[axis], sign * trace.values, sign * threshold)
                for trace in entry.finished
            ]
            + [math.inf] * entry.failed
            for axis in AXES
        }
        reached = int(np.isfinite(firsts["steps"]).sum())
        row = {"configuration": entry.label, "threshold": float(threshold), "reached": reached}
        medians = {axis: float(np.median(firsts[axis])) for axis in AXES}
        yield row | {"not reached": entry.seeds - reached} | medians


def _variability(panel: Panel) -> Iterator[Row]:
    for entry in [entry for entry in panel.ranked if entry.scores]:
        curves = [panel.measure.sign * trace.values for trace in entry.finished]
        yield {
            "configuration": entry.label,
            "spread": interquartile_range(entry.scores["final"]),
            "jitter": float(np.median([jitter(curve) for curve in curves] or [np.nan])),
            "drawdown": float(np.median([drawdown(curve) for curve in curves] or [np.nan])),
        }


def pairs(verdicts: Verdicts) -> Table:
    return [
        {
            "first": one.first,
            "second": one.second,
            "score": SCORES[one.score],
            "improvement": one.improvement,
            "p": one.p,
            "verdict": one.verdict,
        }
        for one in verdicts.comparisons
    ]


def aggregates(across: Across) -> Table:
    ranks = across.verdicts.ranks()
    return [
        {"rank": ranks.get(name, ""), "method": name, "runs": sum(map(len, own["final"]))}
        | across.estimates[name]
        for name, own in across.methods.items()
    ]


def _runs(entry: Entry) -> Iterator[Row]:
    for trace in sorted(entry.traces, key=lambda trace: trace.run["seed"]):
        run = trace.run
        # Relative, so that a report that is passed on does not give away a home folder.
        folder = shlex.quote(os.path.relpath(Path(run["path"])))
        yield {
            "configuration": entry.label,
            "seed": run["seed"],
            "status": trace.status,
            "final": trace.final if trace.status == "finished" else math.nan,
            "steps": run["steps"],
            "seconds": float(run.get("own_seconds", math.nan)),
            "error": run.get("error", ""),
            "command": f"rlexp-train --repeat {folder}",
        }
