"""The report as it is printed."""

from collections.abc import Sequence
from contextlib import suppress

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from rlexp.analysis.across import Across
from rlexp.analysis.compare import Entry, Panel
from rlexp.analysis.notes import describe_comparability, notes
from rlexp.analysis.tables import Table, aggregates, list_settings, show

MOST_ROWS = 40
SETTINGS_HEADING = "other settings that differ"


class Terminal(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the command, but `| head` is not an error."""
        with suppress(SystemExit):
            super().on_broken_pipe()


def print_report(panels: Sequence[Panel], across: Across | None) -> None:
    console = Terminal(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # A log file has no edge to wrap at.
    for panel in panels:
        sentences = panel.verdicts.summary() + describe_comparability(panel)
        _print_section(console, panel.task, _rows(panel), sentences)
        if settings := _list_unlabelled_settings(panel):
            console.print("", _grid(settings))
            console.print("settings.csv adds the keys that only one option has.", style="dim")
    if across:
        sentences = across.verdicts.summary() + across.notes
        _print_section(console, "All tasks", aggregates(across), sentences)
    for note in ["", *notes(panels)]:
        console.print(note, style="dim")


def _print_section(console: Console, title: str, table: Table, sentences: list[str]) -> None:
    console.print(f"\n{title}", style="bold")
    if table:
        console.print(_grid(table))
    if len(table) > MOST_ROWS:
        console.print(f"The page and the tables have {len(table) - MOST_ROWS:,} more rows.")
    for sentence in sentences:
        console.print(sentence)


def _rows(panel: Panel) -> Table:
    ranks = panel.verdicts.ranks()
    titles = {"final": f"final {panel.measure.title}", "area": "area under curve"}
    return [
        {"rank": ranks.get(entry.label, ""), "configuration": entry.label, "seeds": _seeds(entry)}
        | {name: panel.estimate(entry, x) for x, name in titles.items()}
        for entry in panel.ranked
    ]


def _list_unlabelled_settings(panel: Panel) -> Table:
    """The differing settings that each label does not state. Empty if the labels state them all."""
    rows = []
    for settings in list_settings(panel, shared_only=True):
        label = settings.pop("configuration")
        stated = {*label.split(), f"algorithm={label.split()[0]}"}
        assignments = [
            f"{key}={value}"
            for key, value in settings.items()
            if value and f"{key.removeprefix('algorithm.')}={value}" not in stated
        ]
        rows.append({"configuration": label, SETTINGS_HEADING: " ".join(assignments)})
    return rows if any(row[SETTINGS_HEADING] for row in rows) else []


def _seeds(entry: Entry) -> str:
    failed = f" ({entry.failed} failed)" * bool(entry.failed)
    return f"{entry.seeds}{failed}" + f" (+{entry.unfinished} unfinished)" * bool(entry.unfinished)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in table[0]:
        grid.add_column(Text(heading), overflow="fold")
    for row in table[:MOST_ROWS]:
        grid.add_row(*(Text(show(cell)) for cell in row.values()))
    return grid
