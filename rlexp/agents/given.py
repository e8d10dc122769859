"""Policies that are given and not learned: the environment's own, uniform, or a saved run's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rlexp.agents.policies import sample_from
from rlexp.agents.task import Task
from rlexp.arrays import Floats2, Floats3, Ints1, Ints2, Streams
from rlexp.compiled import kernel
from rlexp.core import Approximator, Spec, UsageError

Chances = Callable[[Floats3], Floats3]
"""From observations `[member, row, entry]` to the probability of each action."""


class Followed:
    """The `Policy` of a prediction run, which acts as it was told and saves its values."""

    def __init__(self, approximator: Approximator, chances: Chances, form: dict[str, Any]) -> None:
        self.approximator = approximator
        self.chances = chances
        self.form = form

    def act(self, observations: Floats3, rows: Ints1, streams: Streams) -> Ints2:
        return sample_from(self.chances(observations), streams)

    def describe(self) -> dict[str, Any]:
        return {"kind": "prediction"} | self.form


def given_policy(task: Task, key: str, name: str) -> Chances:
    """`key` is `policy` or `behaviour`."""
    if name == "uniform":
        return uniform_policy(task.spec)
    if name == "env":
        if task.model is None:
            raise UsageError(
                f"algorithm.{key}=env, but this environment has no policy of its own. Use uniform "
                "or a run's folder."
            )
        table, seen = getattr(task.model, key).astype(np.float32), task.model.observations
        numbered = task.model.features is None
        return lambda observations: _look_up(table, seen, numbered, observations)
    if not Path(name).expanduser().exists():
        raise UsageError(
            f"algorithm.{key}={name} is not found. Use env, uniform or a run's folder."
        )
    saved = task.load_policy(name)
    same = (saved.spec.encoding, saved.spec.actions) == (task.spec.encoding, task.spec.actions)
    if not same or not hasattr(saved, "chances"):
        raise UsageError(
            f"algorithm.{key}={name} does not act in this environment. Give a control run that was "
            "trained on it."
        )
    chances: Chances = saved.chances
    return chances


def uniform_policy(spec: Spec) -> Chances:
    if not spec.available:
        share = 1 / spec.actions
        return lambda seen: np.full((*seen.shape[:2], spec.actions), share, np.float32)
    counts = np.array(spec.available)[:, None]
    table = ((np.arange(spec.actions) < counts) / counts).astype(np.float32)
    return lambda observations: _look_up(table, table, True, observations)


@kernel
def _look_up(table: Floats2, seen: Floats2, numbered: bool, observations: Floats3) -> Floats3:
    """Each observation's row of `table`. It is the state's number, or else its row of `seen`."""
    members, rows, size = observations.shape
    found = np.empty((members, rows, table.shape[1]), np.float32)
    for member in range(members):
        for row in range(rows):
            state = int(observations[member, row, 0]) if numbered else 0
            for candidate in range(0 if numbered else len(seen)):
                same = True
                for entry in range(size):
                    same &= seen[candidate, entry] == observations[member, row, entry]
                state = candidate if same else state
            for action in range(table.shape[1]):
                found[member, row, action] = table[state, action]
    return found
