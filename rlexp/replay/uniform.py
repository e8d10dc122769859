"""Replay in which every stored transition is equally likely."""

from collections.abc import Sequence

from rlexp.arrays import Floats2, Ints2, State, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import below, make_streams
from rlexp.core import Batch, Count, Spec, Transition, nest
from rlexp.replay.choice import make_storage


class UniformReplay:
    def __init__(
        self,
        spec: Spec,
        seeds: Sequence[int],
        total_steps: int,
        batch_size: int,
        n_step: int,
        gamma: float,
        capacity: Count,
    ) -> None:
        self.storage = make_storage(spec, len(seeds), min(capacity, total_steps), n_step, gamma)
        self.batch = self.storage.empty_batch(batch_size)
        self.streams = make_streams(seeds, "replay")

    def add(self, transition: Transition, step: int) -> None:
        self.storage.add(transition, step)

    def sample(self, step: int) -> Batch:
        _draw(self.streams, self.storage.filled(step), self.batch.slot)
        return self.storage.read(self.batch, step)

    def reprioritize(self, batch: Batch, td_errors: Floats2, step: int) -> None:
        pass

    def state(self) -> State:
        return {"streams": self.streams} | nest(storage=self.storage)


@kernel
def _draw(streams: Streams, filled: int, slots: Ints2) -> None:
    for member in range(slots.shape[0]):
        for row in range(slots.shape[1]):
            slots[member, row] = below(streams, member, filled)
