"""Prioritised replay (Schaul et al., 2016): surprising transitions are drawn more often."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

import numpy as np

from rlexp.arrays import Doubles2, Floats2, Ints2, State, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import make_streams
from rlexp.core import Batch, Count, Fraction, Positive, Spec, Stateful, Transition, nest
from rlexp.effects import NoEffect
from rlexp.replay.choice import make_storage
from rlexp.replay.ranking import Ranking
from rlexp.replay.sum_tree import SumTree
from rlexp.schedules import Ramp


class Priorities(Stateful, Protocol):
    """A distribution over slots, made from their priorities."""

    def set(self, slots: Ints2, priorities: Doubles2) -> None: ...

    def draw(self, streams: Streams, filled: int, beta: float, batch: Batch) -> None:
        """Fill `batch.slot` with one draw from each stratum of equal mass, and `batch.weight`
        with (N·P)^−β over the largest such weight in the batch."""


VARIANTS: dict[str, Callable[[int, int, float], Priorities]] = {
    "proportional": SumTree,
    "rank": Ranking,
}


@NoEffect("beta final_beta epsilon", lambda alpha: alpha == 0, "with buffer.alpha=0")
@NoEffect("beta final_beta", lambda batch_size: batch_size == 1, "with algorithm.batch_size=1")
@NoEffect("epsilon", lambda variant: variant == "rank", "on the ranks of buffer=rank")
class PrioritizedReplay:
    """β rises in a line from `beta` to `final_beta` over the run."""

    def __init__(
        self,
        spec: Spec,
        seeds: Sequence[int],
        total_steps: int,
        batch_size: int,
        n_step: int,
        gamma: float,
        capacity: Count,
        variant: Literal["proportional", "rank"],
        alpha: Fraction,
        beta: Fraction,
        final_beta: Fraction,
        epsilon: Positive,
    ) -> None:
        members, capacity = len(seeds), min(capacity, total_steps)
        self.storage = make_storage(spec, members, capacity, n_step, gamma)
        self.batch = self.storage.empty_batch(batch_size)
        self.streams = make_streams(seeds, "replay")
        self.priorities: Priorities = VARIANTS[variant](members, capacity, alpha)
        self.largest = np.ones((members, 1))
        self.newest = np.zeros((members, 1), np.int64)
        self.beta = Ramp(beta, final_beta, total_steps)
        self.epsilon = epsilon

    def add(self, transition: Transition, step: int) -> None:
        """A new transition gets the largest priority so far, so that it is soon replayed."""
        self.storage.add(transition, step)
        self.newest.fill(self.storage.slot(step))
        self.priorities.set(self.newest, self.largest)

    def sample(self, step: int) -> Batch:
        self.priorities.draw(
            self.streams, self.storage.filled(step), self.beta.at(step), self.batch
        )
        return self.storage.read(self.batch, step)

    def reprioritize(self, batch: Batch, td_errors: Floats2, step: int) -> None:
        self.priorities.set(batch.slot, _priorities(td_errors, self.epsilon, self.largest))

    def state(self) -> State:
        own = {"streams": self.streams, "largest": self.largest}
        return own | nest(storage=self.storage, priorities=self.priorities)


@kernel
def _priorities(td_errors: Floats2, epsilon: float, largest: Doubles2) -> Doubles2:
    """|δ| + ε. A diverged member fails by its loss, and until then keeps a sound distribution."""
    priorities = np.empty(td_errors.shape)
    for member in range(td_errors.shape[0]):
        for row in range(td_errors.shape[1]):
            size = abs(td_errors[member, row]) + epsilon
            priorities[member, row] = size if size < np.inf else largest[member, 0]
            largest[member, 0] = max(largest[member, 0], priorities[member, row])
    return priorities
