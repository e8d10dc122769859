"""No replay, for an ablation: each transition is learned from while it is new, and then lost."""

from collections.abc import Sequence

import numpy as np

from rlexp.arrays import Floats2, State
from rlexp.core import Batch, Spec, Transition, nest
from rlexp.replay.choice import make_storage


class NoReplay:
    """A batch is the transitions whose n-step returns were completed since the last update."""

    def __init__(
        self, spec: Spec, seeds: Sequence[int], train_period: int, n_step: int, gamma: float
    ) -> None:
        self.storage = make_storage(spec, len(seeds), train_period + n_step - 1, n_step, gamma)
        self.batch = self.storage.empty_batch(train_period)
        self.ages = np.arange(train_period) + n_step - 1

    def add(self, transition: Transition, step: int) -> None:
        self.storage.add(transition, step)

    def sample(self, step: int) -> Batch:
        self.batch.slot[:] = np.maximum(step - 1 - self.ages, 0) % self.storage.capacity
        return self.storage.read(self.batch, step)

    def reprioritize(self, batch: Batch, td_errors: Floats2, step: int) -> None:
        pass

    def state(self) -> State:
        return nest(storage=self.storage)
