"""report.html: the report's data, a script that draws it, and Plotly, all in one file."""

import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from rlexp.analysis.across import Across
from rlexp.analysis.compare import Entry, Panel, band
from rlexp.analysis.figures import AXIS_TITLES, COLOURS, labels_by_look
from rlexp.analysis.measure import TITLES
from rlexp.analysis.notes import describe_comparability, notes
from rlexp.analysis.sensitivity import Point, sensitivities
from rlexp.analysis.statistics import Estimate, Numbers
from rlexp.analysis.tables import Table, aggregates, pairs, show
from rlexp.analysis.traces import AXES, Curve, binned
from rlexp.analysis.verdicts import SCORES, Verdicts

NUMBERS_IN_A_PAGE = 400_000
"""Curves get coarser as a study grows, so that the page stays small."""
FEWEST_POINTS, MOST_POINTS = 6, 200
DIGITS = 4
OFTEN_EMPTY = ("failed", "unfinished", "error")


def render_page(
    title: str,
    panels: Sequence[Panel],
    tables: Sequence[Mapping[str, Table]],
    across: Across | None,
) -> str:
    entries = [entry for panel in panels for entry in panel.entries]
    # A band is four numbers a point, and a single seed's curve two.
    widths = [
        4 * (len(AXES) + len(x.traces[0].diagnostics)) + 2 * len(AXES) * len(x.traces)
        for x in entries
    ]
    points = int(np.clip(NUMBERS_IN_A_PAGE / sum(widths), FEWEST_POINTS, MOST_POINTS))
    labels = labels_by_look(panels)
    report = {
        "colours": COLOURS,
        "labels": list(dict.fromkeys([*labels, *(entry.label for entry in entries)])),
        "titles": TITLES | AXIS_TITLES | SCORES,
        "panels": [_panel(x, own, points) for x, own in zip(panels, tables, strict=True)],
        "across": _across(across) if across and across.methods else None,
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rlexp.analysis", "page"), autoescape=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    plotly = (files("plotly") / "package_data/plotly.min.js").read_text("utf-8")
    runs = sum(len(entry.traces) for entry in entries)
    return templates.get_template("report.html").render(
        title=title, runs=runs, configurations=len(entries), report=report, plotly=plotly
    )


def _panel(panel: Panel, tables: Mapping[str, Table], points: int) -> dict[str, Any]:
    measure = panel.measure
    return {
        "task": panel.task,
        "measure": {"title": measure.title, "axis": measure.axis, "log": measure.log},
        "floor": _plain(measure.floor),
        "horizon": panel.budget,
        "notes": notes([panel]),
        "caveats": describe_comparability(panel),
        "entries": [_entry(panel, entry, points) for entry in panel.ranked],
        "tables": {name: _table(table) for name, table in tables.items()},
        "sensitivities": [
            {
                "key": one.key,
                "scale": one.scale,
                "lines": [{"name": name} | _points(own) for name, own in one.lines.items()],
                "loose": _points(one.loose),
            }
            for one in sensitivities(panel)
        ],
    } | _verdicts(panel.verdicts)


def _entry(panel: Panel, entry: Entry, points: int) -> dict[str, Any]:
    diagnostics = {}
    for name in dict.fromkeys(name for trace in entry.finished for name in trace.diagnostics):
        own = [_thin(x.diagnostics[name], points) for x in entry.finished if name in x.diagnostics]
        diagnostics[name] = _band(*band(own, panel.measure.statistic, points + 1))
    seeds = [
        {"seed": trace.run["seed"], "status": trace.status}
        | {axis: list(map(_plain, _thin(trace.curve(axis), points))) for axis in AXES}
        for trace in entry.traces
    ]
    found = {"label": entry.label, "seeds": seeds, "diagnostics": diagnostics}
    if not entry.scores:
        return found
    return found | {
        "bands": {axis: _band(*panel.band(entry, axis, points + 1)) for axis in AXES},
        "scores": {score: _plain(panel.estimate(entry, score)) for score in SCORES},
    }


def _across(across: Across) -> dict[str, Any]:
    table = aggregates(across)
    return {
        "notes": across.notes,
        "tables": {"scores": _table(table), "pairs": _table(pairs(across.verdicts))},
        "entries": [
            {
                "label": row["method"],
                "scores": {"final": _plain(row["final iqm"]), "area": _plain(row["area"])},
                "profile": _band(across.levels, across.profiles[row["method"]]),
            }
            for row in table[: len(across.verdicts.seeds)]
        ],
    } | _verdicts(across.verdicts)


def _verdicts(verdicts: Verdicts) -> dict[str, Any]:
    matrices = {}
    for score in SCORES:
        names, chances, texts = verdicts.matrix(score)
        matrices[score] = {"names": names, "chances": _plain(chances), "texts": texts.tolist()}
    return {"summary": verdicts.summary(), "matrices": matrices}


def _table(table: Table) -> dict[str, Any]:
    """A cell of numbers is its text and then the number to sort it by."""

    def cell(value: Any) -> Any:
        number = value.middle if isinstance(value, Estimate) else value
        return value if isinstance(value, str) else [show(value), _plain(number, digits=12)]

    # The notes give the area's end, and a column that is empty throughout only takes room.
    spare = {"area up to"} | {x for x in OFTEN_EMPTY if not any(row.get(x) for row in table)}
    columns = [name for name in (table[0] if table else ()) if name not in spare]
    return {"columns": columns, "rows": [[cell(row[name]) for name in columns] for row in table]}


def _thin(curve: Curve, points: int) -> Curve:
    return binned(curve, curve[0][-1] / points, 0) if len(curve[0]) > points + 1 else curve


def _band(places: Numbers, curve: Estimate) -> dict[str, Any]:
    ends = {"low": curve.low, "high": curve.high} if np.isfinite(curve.low).all() else {}
    return {name: _plain(x) for name, x in ({"x": places, "y": curve.middle} | ends).items()}


def _points(points: Sequence[Point]) -> dict[str, Any]:
    return {"x": [place for place, _ in points], "scores": [_plain(score) for _, score in points]}


def _plain(numbers: Any, digits: int = DIGITS) -> Any:
    """As short JSON, which has no NaN."""

    def short(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(short, value))
        if not math.isfinite(value):
            return None
        rounded = float(f"{value:.{digits}g}")
        return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded

    return short(np.asarray(numbers, float).tolist())
