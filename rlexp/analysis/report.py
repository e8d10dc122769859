"""`rlexp-report`: the terminal's table, a page, and figures and tables for a paper."""

import argparse
import math
import shutil
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import matplotlib

from rlexp.analysis.across import Across, Ranges, across
from rlexp.analysis.compare import Panel, compare
from rlexp.analysis.export import FORMS
from rlexp.analysis.figures import STYLE, Figures
from rlexp.analysis.load import load_studies
from rlexp.analysis.selection import select
from rlexp.analysis.statistics import STATISTICS
from rlexp.analysis.tables import Table, aggregates, align_columns, pairs, tables_of
from rlexp.analysis.terminal import Terminal, print_report
from rlexp.analysis.webpage import render_page
from rlexp.core import UsageError
from rlexp.refusals import refusing_in_one_line, unknown

PAGE, FOLDER = "report.html", "report"
FIGURES = ("curves", "intervals", "pairs", "sensitivity", "across", "profiles")
TABLES = (
    "scores",
    "settings",
    "threshold",
    "variability",
    "pairs",
    "runs",
    "across",
    "across_pairs",
)


@dataclass(frozen=True)
class Wishes:
    where: Sequence[str] = ()
    measure: Mapping[str, Any] = field(default_factory=dict)
    """Keys of a config's `report`, which replace the runs' own."""
    ranges: Ranges = field(default_factory=dict)
    accept_changed_code: bool = False


@dataclass(frozen=True)
class Written:
    panels: list[Panel]
    tables: dict[str, Table]
    pictures: dict[str, Path]


def turn_to_write(destination: Path) -> AbstractContextManager[object]:
    """Commands that end together take turns. One process may hold it twice."""
    return filelock.FileLock(destination.resolve() / ".report.lock", is_singleton=True)


def report(studies: Sequence[Path], destination: Path, wishes: Wishes | None = None) -> Written:
    wishes = wishes or Wishes()
    runs = select(load_studies(studies, redact=True), wishes.where)
    if "metric" in wishes.measure:  # These were meant for another metric.
        runs = runs.drop(
            columns=[f"report.{x}" for x in ("title", "floor", "threshold")], errors="ignore"
        )
        runs = runs.assign(**{"report.offset": 0.0})
    runs = runs.assign(**{f"report.{key}": x for key, x in wishes.measure.items()})
    panels = compare(runs, wishes.accept_changed_code)
    _require_known(panels, wishes)
    overall = across(panels, wishes.ranges)
    title = ", ".join(dict.fromkeys(runs["name"].astype(str)))
    try:  # The files come first, as a pipe's reader may block the output or end the command.
        written = _write_files(title, panels, overall, destination)
    finally:
        print_report(panels, overall)
    paths = f"Page: {destination / PAGE}\nFigures and tables: {destination / FOLDER}"
    Terminal().out(paths, highlight=False)
    return written


def _write_files(
    title: str, panels: list[Panel], overall: Across | None, destination: Path
) -> Written:
    own = [tables_of(panel) for panel in panels]
    tables = {
        name: [
            {"task": panel.task, "measure": panel.measure.title} | row
            for panel, parts in zip(panels, own, strict=True)
            for row in parts[name]
        ]
        for name in own[0]
    }
    if overall:
        tables |= {"across": aggregates(overall), "across_pairs": pairs(overall.verdicts)}
    tables = {name: align_columns(table) for name, table in tables.items() if table}
    with turn_to_write(destination):
        folder = _cleared(destination / FOLDER)
        for name, table in tables.items():
            for suffix in ["csv"] if name == "runs" else FORMS:
                (folder / f"{name}.{suffix}").write_text(FORMS[suffix](table), "utf-8")
        pictures = _save(Figures(panels, overall), folder)
        shutil.copyfile(pictures["curves"], destination / "curves.png")
        (destination / PAGE).write_text(render_page(title, panels, own, overall), "utf-8")
    return Written(panels, tables, pictures)


def _require_known(panels: Sequence[Panel], wishes: Wishes) -> None:
    traces = [trace for panel in panels for entry in panel.entries for trace in entry.traces]
    if "metric" in wishes.measure and not any(len(trace.values) for trace in traces):
        known = sorted({name for trace in traces for name in trace.diagnostics})
        raise unknown(wishes.measure["metric"], "a metric", known)
    for task in wishes.ranges.keys() - {panel.task for panel in panels}:
        raise unknown(task, "a task", dict.fromkeys(panel.task for panel in panels))


def _cleared(folder: Path) -> Path:
    """Without what an earlier report wrote, which might pass for part of this one."""
    folder.mkdir(parents=True, exist_ok=True)
    for names, suffixes in ((FIGURES, ("png", "pdf")), (TABLES, FORMS)):
        for path in (folder / f"{name}.{suffix}" for name in names for suffix in suffixes):
            path.unlink(missing_ok=True)
    return folder


def _save(figures: Figures, folder: Path) -> dict[str, Path]:
    pictures: dict[str, Path] = {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The font lacks some scripts. The page and the tables still show such names.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, figure in figures.all():
            figure.savefig(pictures.setdefault(name, folder / f"{name}.png"))
            figure.set_layout_engine(None)  # Laying it out again would take as long as drawing.
            figure.savefig(folder / f"{name}.pdf")
    return pictures


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _range(text: str) -> tuple[str, tuple[float, float]]:
    task, _, ends = text.rpartition("=")
    try:
        low, high = map(_finite, ends.split(":"))
        if task and low != high:
            return task, (low, high)
    except ValueError:
        pass
    raise UsageError(f"--range {text} cannot be read. Give two scores, as in CartPole-v1=20:500.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the runs of one or more studies.")
    add = parser.add_argument
    add("study", nargs="+", type=Path, help="a folder of runs")
    add("--output", type=Path, metavar="FOLDER", help="where to write (default: the first study)")
    add("--where", action="append", default=[], metavar="KEY=A,B", help="keep runs; != drops them")
    add("--metric", help="such as eval/return or train/loss")
    add("--axis", choices=["steps", "episodes"], help="of the figure and the area")
    add("--statistic", choices=STATISTICS, help="over seeds")
    add("--threshold", type=_finite, help="the score that solves a task (default: Gymnasium's)")
    add("--range", action="append", default=[], metavar="TASK=A:B", help="its scores of 0 and 1")
    add("--accept-changed-code", action="store_true", help="compare across environment versions")
    given = parser.parse_args()
    keys = ("metric", "axis", "statistic", "threshold")
    measure = {key: value for key in keys if (value := getattr(given, key)) is not None}
    with refusing_in_one_line():
        wishes = Wishes(
            given.where, measure, dict(map(_range, given.range)), given.accept_changed_code
        )
        report(given.study, (given.output or given.study[0]).expanduser(), wishes)
