"""The form of what an experiment should show, and of how our figure is read from its runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rlexp.analysis.load import read_table
from rlexp.analysis.statistics import Numbers

Reading = Callable[[Path], float]
"""From one run's folder to one number."""


@dataclass(frozen=True)
class Row:
    """It reproduces if our value is within `tolerance` of `known`, or its interval covers it."""

    name: str
    select: dict[str, object]
    reading: Reading
    known: float | None = None
    tolerance: float = 0.1
    statistic: str = "mean"

    def samples(self, runs: pd.DataFrame) -> Numbers:
        for key, value in self.select.items():
            runs = runs[runs[key].isna() if value is None else runs[key] == value]
        assert runs["config"].nunique() == 1, f"{self.name} does not pick one configuration"
        return np.array([self.reading(Path(path)) for path in runs["path"]])


@dataclass(frozen=True)
class Claim:
    """`orderings` are pairs of rows, of which the first should be wholly below the second."""

    title: str
    text: str
    rows: list[Row]
    orderings: tuple[tuple[int, int], ...] = ()
    more: Callable[[pd.DataFrame, Path], str] | None = None
    """From the runs and the folder of figures to further Markdown."""


def episodes(column: str, first: int, last: int, offset: float = 0) -> Reading:
    return lambda run: read_table(run / "episodes.csv")[column][first - 1 : last].mean() + offset


def final_return(run: Path) -> float:
    return float(read_table(run / "eval.csv")["return"].iloc[-1])
