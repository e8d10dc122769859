"""A ring of transitions for each member, read back as n-step returns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlexp.arrays import Doubles2, Flags1, Flags2, Floats1, Floats2, Floats3, Ints1, Ints2, State
from rlexp.compiled import kernel
from rlexp.compiled.intrinsics import prefetch
from rlexp.core import Batch, Spec, Transition
from rlexp.memory import require_memory

# A transition is one row, so that drawing it costs one cache miss and not one for each field.
# The observation and its successor follow these columns.
ACTION, REWARD, TERMINATED, ENDED, OBSERVATION = range(5)


class History(NamedTuple):
    """One member's single steps, from the oldest."""

    observation: Floats2
    action: Ints1
    reward: Floats1
    discount: Floats1
    next_observation: Floats2
    ended: Flags1


class Storage:
    """The transition of step `t` is in slot `(t − 1) % capacity`.

    Returns are summed when they are read, and stop early at an episode's end or at the newest
    transition. So nothing waits in a queue, and a wrapped ring needs no special care.
    """

    def __init__(
        self,
        spec: Spec,
        members: int,
        capacity: int,
        n_step: int,
        gamma: float,
        key: str = "buffer.capacity",
    ) -> None:
        size = spec.encoding.size
        shape = (members, capacity, OBSERVATION + 2 * size)
        what = f"Replay of {capacity:,} transitions" + (f" for {members} seeds" * (members > 1))
        require_memory(4 * members * capacity * shape[2], what, f"Lower {key}.")
        self.rows = np.zeros(shape, np.float32)
        self.size = size
        self.capacity = capacity
        self.n_step = n_step
        self.gamma = gamma

    def empty_batch(self, batch_size: int) -> Batch:
        shape = (len(self.rows), batch_size)
        size = 4 * shape[0] * batch_size * (2 * self.size + 7)
        require_memory(size, f"A batch of {batch_size:,}", "Lower algorithm.batch_size.")
        return Batch(
            observation=np.zeros((*shape, self.size), np.float32),
            action=np.zeros(shape, np.int64),
            reward=np.zeros(shape, np.float32),
            discount=np.zeros(shape, np.float32),
            next_observation=np.zeros((*shape, self.size), np.float32),
            weight=np.ones(shape, np.float32),
            slot=np.zeros(shape, np.int64),
        )

    def slot(self, step: int) -> int:
        return (step - 1) % self.capacity

    def filled(self, step: int) -> int:
        return min(step, self.capacity)

    def add(self, transition: Transition, step: int) -> None:
        _write(self.rows, self.slot(step), *transition)

    def read(self, batch: Batch, step: int) -> Batch:
        """Fill `batch` with the transitions that its `slot` names."""
        _read(self.rows, batch.slot, self.slot(step), self.n_step, self.gamma, *batch[:5])
        return batch

    def in_order(self, step: int, chunk: int) -> Iterator[tuple[Batch, Flags2, int]]:
        """All that is held, from the oldest: a batch, where episodes ended, and its rows in use."""
        batch = self.empty_batch(min(chunk, self.filled(step)))
        for first in range(step - self.filled(step), step, chunk):
            slots = np.arange(first, first + batch.slot.shape[1]) % self.capacity
            batch.slot[:] = slots
            ended = np.ascontiguousarray(self.rows[:, slots, ENDED] > 0)
            yield self.read(batch, step), ended, min(chunk, step - first)

    def of_member(self, member: int, step: int, since: int = 0) -> History:
        rows = self.rows[member, np.arange(max(since, step - self.capacity), step) % self.capacity]
        observation, successor = np.hsplit(rows[:, OBSERVATION:], 2)
        discount = (1 - rows[:, TERMINATED]) * np.float32(self.gamma)
        action, ended = rows[:, ACTION].astype(np.int64), rows[:, ENDED] > 0
        return History(observation, action, rows[:, REWARD], discount, successor, ended)

    def state(self) -> State:
        return {"rows": self.rows}


@kernel
def _write(
    rows: Floats3,
    slot: int,
    observation: Floats3,
    action: Ints2,
    reward: Doubles2,
    next_observation: Floats3,
    terminated: Flags2,
    truncated: Flags2,
) -> None:
    size = observation.shape[2]
    for member in range(len(rows)):
        rows[member, slot, ACTION] = action[member, 0]
        rows[member, slot, REWARD] = reward[member, 0]
        rows[member, slot, TERMINATED] = terminated[member, 0]
        rows[member, slot, ENDED] = terminated[member, 0] or truncated[member, 0]
        for entry in range(size):
            rows[member, slot, OBSERVATION + entry] = observation[member, 0, entry]
            rows[member, slot, OBSERVATION + size + entry] = next_observation[member, 0, entry]


@kernel
def _read(
    rows: Floats3,
    slots: Ints2,
    newest: int,
    n_step: int,
    gamma: float,
    observation: Floats3,
    action: Ints2,
    reward: Floats2,
    discount: Floats2,
    next_observation: Floats3,
) -> None:
    capacity, size = rows.shape[1], observation.shape[2]
    # In so short a loop the cache misses overlap. A CPU may drop a mere prefetch, but not a load.
    for member in range(len(rows)):
        for row, slot in enumerate(slots[member]):
            action[member, row] = rows[member, slot, ACTION]
            prefetch(rows[member, slot, -1:])
    for member in range(len(rows)):
        for row, slot in enumerate(slots[member]):
            for entry in range(size):
                observation[member, row, entry] = rows[member, slot, OBSERVATION + entry]
            total, factor, last = float(rows[member, slot, REWARD]), gamma, slot
            for _ in range(n_step - 1):
                if last == newest or rows[member, last, ENDED]:
                    break
                last = last + 1 if last + 1 < capacity else 0
                total += factor * rows[member, last, REWARD]
                factor *= gamma
            reward[member, row] = total
            discount[member, row] = 0.0 if rows[member, last, TERMINATED] else factor
            for entry in range(size):
                next_observation[member, row, entry] = rows[
                    member, last, OBSERVATION + size + entry
                ]
