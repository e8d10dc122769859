"""`make reproduce`: run every experiment without W&B, and write docs/reproduced.md."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import rlexp
from reproduce.claim import Claim
from reproduce.estimators import ESTIMATORS, EXACT, estimates
from reproduce.policy_claims import POLICY_CLAIMS
from reproduce.scripted import baird_sweeps, blind_cliffwalk
from reproduce.value_claims import VALUE_CLAIMS
from rlexp.analysis.figures import COLOURS
from rlexp.analysis.statistics import Estimate, estimate

CLAIMS = VALUE_CLAIMS | POLICY_CLAIMS
DOCS = Path(__file__).parents[2] / "docs"
FIGURES = DOCS / "reproduced"
HEADER = ["| Quantity | Known | Ours | Reproduces |", "|---|--:|--:|---|"]
CLIFFWALK_MEDIANS = {(6, False): 1685, (6, True): 400, (10, False): 28_290, (10, True): 3350}
INTRODUCTION = """\
# Reproduced results

`make reproduce` writes this page. Each experiment is also one command, which draws its figure:
`rlexp-train experiment=cliff_walking`.
S&B is Sutton and Barto's *Reinforcement Learning*, 2nd edition.

Ours is a mean over seeds, or a median where the row says so, with its 95% bootstrap interval. A
value reproduces if that interval covers the known one, or ours is within the stated share of it.
An ordering reproduces if the intervals do not overlap.
"""


def show(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def line(name: str, ours: Estimate, known: float | None, tolerance: float) -> str:
    middle, low, high = map(float, ours)
    cell = f"{show(middle)} [{show(low)}, {show(high)}]"
    if known is None:
        return f"| {name} | | {cell} | |"
    near = abs(middle - known) <= tolerance * abs(known)
    verdict = "yes" if low <= known <= high else f"within {tolerance:.0%}" if near else "**no**"
    return f"| {name} | {show(known)} | {cell} | {verdict} |"


def experiment_section(name: str, claim: Claim, study: Path) -> Iterator[str]:
    runs = rlexp.load_runs(study)
    found = [estimate(row.samples(runs), row.statistic) for row in claim.rows]
    seeds = runs["seed"].nunique()
    yield from (
        f"## {claim.title}\n",
        f"{claim.text} `experiment={name}`, {seeds:,} seeds.\n",
        *HEADER,
    )
    for row, ours in zip(claim.rows, found, strict=True):
        yield line(row.name, ours, row.known, row.tolerance)
    if claim.orderings:
        holds = all(found[lower].high < found[upper].low for lower, upper in claim.orderings)
        yield f"| The ordering | | | {'yes' if holds else '**no**'} |"
    shutil.copy(study / "curves.png", FIGURES / f"{name}.png")
    yield f"\n![{claim.title}](reproduced/{name}.png)\n"
    if claim.more:
        yield claim.more(runs, FIGURES)


def baird_section() -> Iterator[str]:
    weights, figure = baird_sweeps(1000), Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Sweeps", ylabel="Weight", title="Baird's counterexample")
    for index, name, colour in zip((7, 0, 6), ("w₈", "w₁ to w₆", "w₇"), COLOURS, strict=False):
        axes.plot(weights[:, index], label=name, color=colour)
    axes.legend(frameon=False)
    figure.savefig(FIGURES / "baird_sweeps.png", dpi=130)
    verdict = "yes" if abs(weights[-1, 7] - 335.001) < 0.01 else "**no**"
    yield "## Baird's expected sweeps\n"
    yield "The weights diverge even with no sampling, when all states are updated at once.\n"
    yield from (*HEADER, f"| w₈ after 1,000 sweeps | 335.001 | {weights[-1, 7]:.3f} | {verdict} |")
    yield "\n![Baird's weights](reproduced/baird_sweeps.png)\n"


def cliffwalk_section() -> Iterator[str]:
    yield "## Blind Cliffwalk: why prioritised replay exists\n"
    yield (
        "One rewarding transition hides among thousands, and drawing by priority finds it sooner "
        "(Schaul et al., 2016). The known values are medians from an independent replication, and "
        "ours are interquartile means over 30 seeds.\n"
    )
    yield from HEADER
    sizes, figure = (4, 6, 8, 10), Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot(
        xlabel="States", ylabel="Updates to learn Q", yscale="log", xticks=sizes
    )
    for prioritized, name in ((False, "Uniform"), (True, "Prioritised")):
        found = [estimate(blind_cliffwalk(size, prioritized, range(30))) for size in sizes]
        middle, low, high = np.array(found, float).T
        axes.plot(sizes, middle, marker="o", label=name, color=COLOURS[prioritized])
        axes.fill_between(sizes, low, high, alpha=0.2, color=COLOURS[prioritized], linewidth=0)
        for size, ours in zip(sizes, found, strict=True):
            if known := CLIFFWALK_MEDIANS.get((size, prioritized)):
                yield line(f"{name}, {size} states: updates until MSE < 0.001", ours, known, 0.1)
    axes.legend(frameon=False)
    figure.savefig(FIGURES / "blind_cliffwalk.png", dpi=130)
    yield "\n![Blind Cliffwalk](reproduced/blind_cliffwalk.png)"


def estimators_section() -> Iterator[str]:
    yield "## Gradient estimators\n"
    yield (
        "Each estimates the slope of the short corridor's value in the logit of going right, at a "
        f"probability of 0.3, from about two episodes. The exact slope is {EXACT:.3f}. The critic "
        "sees one state, so bootstrapping from it trades variance for bias. The actor-critic's "
        "estimate is a sum over 36 steps, scaled to one episode. 4,000 estimates each.\n"
    )
    yield "| Estimator | Mean | Bias, with its 95% interval | Standard deviation |"
    yield "|---|--:|--:|--:|"
    for name, overrides in ESTIMATORS.items():
        found = estimates(overrides, seeds=40, each=100)
        bias, margin = found.mean() - EXACT, 1.96 * found.std() / np.sqrt(found.size)
        yield f"| {name} | {found.mean():.2f} | {bias:+.2f} ± {margin:.2f} | {found.std():.1f} |"
    yield ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the runs, to reuse those in it")
    FIGURES.mkdir(exist_ok=True)
    lines = [INTRODUCTION]
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().keep or Path(scratch)
        for name, claim in CLAIMS.items():
            overrides = [
                f"experiment={name}",
                f"name={name}",
                f"output_dir={folder}",
                "logger=none",
            ]
            subprocess.run([sys.executable, "-m", "rlexp.train", *overrides], check=True)
            lines += experiment_section(name, claim, folder / name)
    lines += [*estimators_section(), *baird_section(), *cliffwalk_section()]
    (DOCS / "reproduced.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
