"""What a reader must know to read a report's numbers rightly."""

from collections.abc import Iterable, Sequence

from rlexp.analysis.code_versions import describe_code_differences
from rlexp.analysis.compare import MOST_COMPARED, Panel
from rlexp.analysis.measure import find_ignored_keys
from rlexp.analysis.statistics import FEWEST_SEEDS, STATISTICS
from rlexp.analysis.tables import NO_WIDTH

MOST_CLIPPED = 0.2


def describe_statistics(panels: Iterable[Panel]) -> str:
    used = " or ".join(sorted({f"{STATISTICS[panel.measure.statistic]}s" for panel in panels}))
    return f"{used.capitalize()} over seeds."


def notes(panels: Sequence[Panel]) -> list[str]:
    entries = [entry for panel in panels for entry in panel.entries]
    ended = [(x.label, trace.run) for x in entries for trace in x.finished]
    finals = [panel.estimate(entry) for panel in panels for entry in panel.best]
    budgets = " or ".join(dict.fromkeys(panel.budget for panel in panels if panel.horizon))
    said = [f"{describe_statistics(panels)} The area is the curve's mean height"]
    said[0] += f" up to {budgets}." if budgets else "."
    if any(entry.seeds >= FEWEST_SEEDS for entry in entries):
        said.append("[95% interval]. A rank counts those that beat it in final score; = is a tie.")
    if any(entry.seeds < FEWEST_SEEDS for entry in entries):
        said.append(f"An interval and a rank need at least {FEWEST_SEEDS} seeds.")
    if any(final.low == final.high for final in finals):
        said.append(f"{NO_WIDTH} No width: most seeds scored alike. Others may still fall short.")
    if any(len(panel.best) > MOST_COMPARED for panel in panels):
        said.append(f"Only a task's best {MOST_COMPARED} are compared. Choose some with --where.")
    if any(entry.failed for entry in entries):
        said.append("A failed run counts as the worst point on any curve of its task.")
    if any(run.get("searched") for _, run in ended):
        said.append("A search's best scores are flattered by its seeds. Report those of -winner.")
    if ignored := sorted({key for entry in entries for key in find_ignored_keys(entry.settings)}):
        said.append(f"A report reads no environment variable, so it ignores {', '.join(ignored)}.")
    if capped := int(sum(run.get("eval_capped", 0) for _, run in ended)):
        said.append(f"{capped:,} final evaluation episodes were capped at eval.max_steps.")
    if idle := {name for name, run in ended if run.get("updates") == 0}:
        said.append(f"Runs of {', '.join(sorted(idle))} ended before their first update.")
    if clipped := {x for x, run in ended if run.get("metrics.clipped_mass", 0) > MOST_CLIPPED}:
        said.append(
            f"Returns of {', '.join(sorted(clipped))} lie outside algorithm.value_min to "
            "value_max. Widen that range."
        )
    return said


def describe_comparability(panel: Panel) -> list[str]:
    """Which of a task's results are identical, and how its runs differ in code and data."""
    sentences = [
        f"Identical results on every common seed: {'; '.join(entry.label for entry in group)}."
        for group in panel.identical
    ]
    runs = {entry.label: [trace.run for trace in entry.finished] for entry in panel.entries}
    return sentences + describe_code_differences(runs)
