"""Which runs a report is of."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
import yaml

from rlexp.analysis.labels import spell
from rlexp.core import UsageError
from rlexp.refusals import unknown


def select(runs: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """Each condition is `key=value` or `key!=value`, with any number of values between commas."""
    kept = pd.Series(True, runs.index)
    for condition in conditions:
        if not (parts := re.fullmatch(r"\s*([\w.]+)\s*(!?=)(.*)", condition, re.DOTALL)):
            raise UsageError(f"--where {condition} cannot be read. Write key=value or key!=value.")
        key, relation, listed = parts.groups()
        if key not in runs:
            section = key.rpartition(".")[0]
            raise unknown(key, "a key", [x for x in runs if str(x).rpartition(".")[0] == section])
        held, wanted = runs[key].astype(object).map(spell), set()
        # Commas inside brackets belong to a list.
        for text in [listed] if listed in set(held) else re.split(r",(?![^\[]*\])", listed):
            if not (found := {text, spell(_parsed(text))} & set(held)):
                raise unknown(f"{key}={text}", "a value", held.unique()[:30])
            wanted |= found
        kept &= held.isin(wanted) == (relation == "=")
    if not kept.any():
        raise UsageError(f"No run has {' and '.join(conditions)}. Drop a --where.")
    return runs[kept]


def _parsed(text: str) -> Any:
    """So that 1e-3 finds 0.001, and [64, 64] finds [64,64]."""
    try:
        return float(text)
    except ValueError:
        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            return text
