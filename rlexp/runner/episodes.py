"""Counts steps and adds up episodes in a kernel, so that the loop pays nothing for each member."""

from collections.abc import Iterator

import numpy as np

from rlexp.arrays import Doubles2, Flags2, Ints1, Ints2, State
from rlexp.compiled import kernel
from rlexp.core import Transition
from rlexp.tracking.run import Episode

LOG_ROWS = 4096


class Episodes:
    def __init__(
        self, active: Flags2, limit: int | None, period: int | None = None, scale: float = 1.0
    ) -> None:
        members = len(active)
        self.active = active
        self.scale = scale
        self.limit = limit or np.iinfo(np.int64).max
        self.period = period or self.limit
        self.due = np.full(members, min(self.period, self.limit))
        """The count at which each member next needs attention."""
        self.steps = np.zeros(members, np.int64)
        """Each member's clock: its steps in all lanes."""
        self.returns = np.zeros(active.shape)
        self.lengths = np.zeros(active.shape, np.int64)
        self.counts = np.zeros(members, np.int64)
        self.log = np.zeros((LOG_ROWS + active.size, 5))
        self.logged = np.zeros(1, np.int64)

    def add(self, transition: Transition) -> bool:
        """Say whether the log is full, a member is due, or a return is not finite."""
        return _add(
            self.steps,
            self.returns,
            self.lengths,
            self.counts,
            self.log,
            self.logged,
            self.active,
            transition.reward,
            transition.terminated,
            transition.truncated,
            self.due,
        )

    def drain(self) -> Iterator[tuple[int, Episode]]:
        """The episodes that ended since the last call, each with its member."""
        rows = self.log[: self.logged[0]].tolist()
        self.logged[0] = 0
        for member, step, number, total, length in rows:
            yield int(member), (int(step), int(number), self.scale * total, int(length))

    def state(self) -> State:
        names = ("steps", "returns", "lengths", "counts", "due")
        return {name: getattr(self, name) for name in names}


@kernel
def _add(
    steps: Ints1,
    returns: Doubles2,
    lengths: Ints2,
    counts: Ints1,
    log: Doubles2,
    logged: Ints1,
    active: Flags2,
    reward: Doubles2,
    terminated: Flags2,
    truncated: Flags2,
    due: Ints1,
) -> bool:
    notable = False
    for member in range(len(steps)):
        for lane in range(active.shape[1]):
            if not active[member, lane]:
                continue
            steps[member] += 1
            returns[member, lane] += reward[member, lane]
            lengths[member, lane] += 1
            if not np.isfinite(returns[member, lane]):
                notable = True
                break
            if terminated[member, lane] or truncated[member, lane]:
                counts[member] += 1
                row = log[logged[0]]
                row[0], row[1], row[2] = member, steps[member], counts[member]
                row[3], row[4] = returns[member, lane], lengths[member, lane]
                logged[0] += 1
                returns[member, lane], lengths[member, lane] = 0.0, 0
                notable |= counts[member] >= due[member] or logged[0] >= LOG_ROWS
    return notable
