"""A fixed number of each member's latest steps, across the ends of episodes."""

from typing import Any

import numpy as np

from rlexp.arrays import Flags2, Ints1, Ints2, State
from rlexp.compiled import kernel
from rlexp.core import Spec, Transition
from rlexp.memory import require_memory


class Rollout:
    def __init__(self, members: int, spec: Spec, length: int) -> None:
        size = 8 * members * length * (spec.encoding.size + spec.actions + 4)
        require_memory(size, f"A rollout of {length:,} steps", "Lower algorithm.rollout.")
        self.length = length
        self.steps = Transition.empty(members, length, spec)
        self.clocks = np.zeros(members, np.int64)

    def add(self, transition: Transition, step: int) -> bool:
        """Keep a step, and say whether the rollout is full."""
        row = (step - 1) % self.length
        kept: Any
        for kept, new in zip(self.steps, transition, strict=True):
            kept[:, row : row + 1] = new
        return row == self.length - 1

    def times(self, ended: Flags2) -> Ints2:
        """The steps since each row's episode began. Call it once for each full rollout."""
        return _times(ended, self.clocks)

    def state(self) -> State:
        return self.steps._asdict() | {"clocks": self.clocks}


@kernel
def _times(ended: Flags2, clocks: Ints1) -> Ints2:
    times = np.empty(ended.shape, np.int64)
    for member in range(len(clocks)):
        for row in range(ended.shape[1]):
            times[member, row] = clocks[member]
            clocks[member] = 0 if ended[member, row] else clocks[member] + 1
    return times
