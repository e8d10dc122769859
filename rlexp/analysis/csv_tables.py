"""Parses a run's CSV files, also as a spreadsheet or pandas has saved them again.

Each function raises a `ValueError` that says what is wrong with the content.
"""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlexp import formats
from rlexp.analysis.statistics import Numbers

Columns = dict[str, Numbers]

REQUIRED_COLUMNS = {
    formats.EPISODES: ("step", "episode", "return", "length"),
    formats.EVALUATIONS: ("step", "return", "return_std", "length", "capped"),
    formats.METRICS: ("step",),
    formats.TIMINGS: ("step", "seconds"),
}
HEADER = re.compile(r"""^(.*[,;\t|])?[ "']*step[ "']*([,;\t|].*)?$""", re.I | re.M)
INDEX_COLUMN = re.compile(r"|unnamed: \d+|index|level_0|x|\.\.\.1")
"""The names that pandas and R give a row index."""
TOLERANCE = 1e-6
"""A spreadsheet keeps fewer digits than Python writes."""


def parse_table(content: bytes, file_name: str, is_complete: bool) -> Columns:
    """The rows in order of steps. Unless `is_complete`, an unterminated last line is dropped."""
    text = re.sub(r"\r+\n?", "\n", content.decode(json.detect_encoding(content), "replace"))
    if not (header := HEADER.search(text)):
        raise ValueError("it has no header with the column step")
    delimiter = max(",;\t|", key=header[0].count)
    names = [name.strip(" \"'").lower() for name in header[0].split(delimiter)]
    body = text[header.end() :]
    last_line = body.rpartition("\n")[2].strip()
    if not is_complete:
        body = body.rpartition("\n")[0]
    elif last_line and last_line.count(delimiter) < len(names) - 1:
        raise ValueError("its last line is cut short")

    columns = _parse_columns(body, names, delimiter)
    for name in REQUIRED_COLUMNS[file_name]:
        if name not in columns:
            raise ValueError(f"it has no column {name} of numbers")
    columns = _sort_rows(columns, "episode" if file_name == formats.EPISODES else "step")
    if is_complete and last_line and file_name == formats.EPISODES:
        is_consistent = np.diff(columns["step"], prepend=0) == columns["length"]
        if is_consistent[:-1].all() and not is_consistent.all():
            raise ValueError("its last line is cut short")
    return columns


def _parse_columns(body: str, names: list[str], delimiter: str) -> Columns:
    if not body.strip():
        return {name: np.empty(0) for name in names}
    frame = pd.read_csv(
        io.StringIO(body),
        sep=delimiter,
        decimal="," if delimiter != "," and "," in body else ".",
        header=None,
        skipinitialspace=True,
        low_memory=False,
    )
    if frame.shape[1] != len(names):
        raise ValueError(f"its header has {len(names)} columns and its rows have {frame.shape[1]}")
    indices = [index for index, name in enumerate(names) if not INDEX_COLUMN.fullmatch(name)]
    if len({names[index] for index in indices}) < len(indices):
        raise ValueError("its header repeats a column")
    if (values := frame.to_numpy()).dtype.kind not in "iuf":
        indices = [index for index in indices if _is_numeric(frame[index], names[index], delimiter)]
    values = values[:, indices].astype(float)
    values = values[~np.isnan(values).all(axis=1)]
    return {names[index]: column for index, column in zip(indices, values.T, strict=True)}


def _is_numeric(column: pd.Series[Any], name: str, delimiter: str) -> bool:
    """False for a column of notes. One that mixes text and numbers is an error."""
    if column.dtype.kind in "iuf":
        return True
    cells = column.dropna().astype(str)
    is_number = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").notna()
    if is_number.any():
        ambiguous = cells[cells.str.contains("," if delimiter == "," else ".", regex=False)]
        example = [*cells[~is_number], *ambiguous, *cells][0]
        raise ValueError(f"{example!r} in its column {name} is not a plain number")
    return False


def _sort_rows(columns: Columns, key: str) -> Columns:
    """Repeated rows count once."""
    for name in dict.fromkeys(("step", key)):
        if not np.all(np.isfinite(columns[name]) & (columns[name] == columns[name].round())):
            raise ValueError(f"its column {name} has a blank or a fraction")
    if np.any(np.diff(columns[key]) <= 0):
        frame = pd.DataFrame(columns).drop_duplicates().sort_values(key)
        if len(repeated := frame[key][frame[key].duplicated()]):
            raise ValueError(f"it has different rows for {key} {repeated.iloc[0]:.0f}")
        columns = {name: frame[name].to_numpy() for name in columns}
    if np.any(np.diff(columns["step"], prepend=0) < 0):
        raise ValueError("its steps are not in the order of its episodes")
    return columns


def verify_table(columns: Columns, file_name: str, run: Mapping[str, Any]) -> None:
    """Checks a finished run's table against `run`, its flattened result.json and config.yaml."""
    for name in REQUIRED_COLUMNS[file_name]:
        if np.isnan(columns[name]).any():
            raise ValueError(f"its column {name} has a blank")
    steps = columns["step"]
    if file_name == formats.EPISODES:
        _require_equal("the number of episodes", len(steps), run["episodes"], 0)
        _require_equal("the last episode", columns["episode"].max(initial=0), run["episodes"], 0)
        if len(steps):
            mean_return = columns["return"][-formats.RECENT_EPISODES :].mean()
            _require_equal("the recent mean return", mean_return, run.get("train_return"))
        return
    if file_name == formats.EVALUATIONS and not len(steps) and run.get("eval_return") is None:
        return  # eval.episodes=0
    _require_equal("the last step", steps.max(initial=0), run["steps"], 0)
    if file_name == formats.EVALUATIONS:
        _require_equal("the last return", columns["return"][-1], run.get("eval_return"))
        period = run.get("eval.period")
        if not isinstance(period, int | float):  # It comes from an environment variable.
            period = np.diff(steps).max(initial=1)
        require_steps(steps, np.r_[0 : run["steps"] : period, run["steps"]])
    if file_name == formats.TIMINGS and np.any(np.diff(columns["seconds"]) < 0):
        raise ValueError("its seconds are not in the order of its steps")
    if file_name == formats.METRICS:
        for key in [key for key in run if key.startswith("metrics.")]:
            values = columns.get(name := key.removeprefix("metrics."), np.empty(0))
            last = np.r_[np.nan, values[np.isfinite(values)]][-1]
            _require_equal(f"the last {name}", last, run[key])


def require_steps(actual: Numbers, expected: Numbers) -> None:
    if not np.array_equal(actual, expected) and len(missing := np.setdiff1d(expected, actual)):
        raise ValueError(f"it has no row for step {missing[0]:.0f}")


def _require_equal(
    description: str, actual: float, expected: float | None, tolerance: float = TOLERANCE
) -> None:
    if expected is not None and not abs(actual - expected) <= tolerance * (abs(expected) + 1e-3):
        raise ValueError(
            f"{description} is {actual:.10g} there, and {expected:.10g} in {formats.RESULT}"
        )
