"""Diagnostics that a rule sums up and an agent reports as means."""

import numpy as np

from rlexp.arrays import State


class Averages:
    def __init__(self, members: int, *names: str) -> None:
        self.names = names
        self.totals = np.zeros((members, len(names) + 1))

    def take(self, member: int) -> dict[str, float]:
        """The means since the last call, or nothing if there was no update."""
        *sums, count = self.totals[member].tolist()
        self.totals[member] = 0
        pairs = zip(self.names, sums, strict=True)
        return {name: total / count for name, total in pairs if count}

    def state(self) -> State:
        return {"totals": self.totals}
