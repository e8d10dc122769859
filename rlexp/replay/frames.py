"""A ring of image transitions that keeps each frame once, in the image's own type."""

from dataclasses import replace

import numpy as np

from rlexp.arrays import Flags1, Flags2, Floats3, Inputs, Ints1, Ints3, State
from rlexp.compiled import kernel, leaf_kernel
from rlexp.compiled.intrinsics import prefetch
from rlexp.core import Batch, Spec, Transition, UsageError, nest
from rlexp.encoding import Encoding, Field
from rlexp.memory import require_memory
from rlexp.replay.storage import Storage
from rlexp.slots import Doubling

MOST_FRAMES = 2**24  # Places pass through float32.
AGE, START = range(2)
PREFETCHED = 512
"""Entries of a frame. The CPU foresees the rest of a larger one by itself."""


class Frames:
    """A `Storage` whose observations are places in a ring of frames.

    A step's place holds the newest frame of its successor. The frames before that are those of
    the steps before, back to the episode's first observation, which is kept whole among `starts`.
    """

    def __init__(self, spec: Spec, members: int, capacity: int, n_step: int, gamma: float) -> None:
        encoding = spec.encoding
        self.size, self.depth = encoding.size, encoding.frames
        self.dtype = np.dtype(np.uint8 if encoding.in_bytes else np.float32)
        places, frame = capacity + self.depth, self.size // self.depth
        what = f"Replay of {capacity:,} transitions" + (f" for {members} seeds" * (members > 1))
        needed = members * places * (frame * self.dtype.itemsize + 40)
        require_memory(needed, what, "Lower buffer.capacity.")
        if places > MOST_FRAMES:
            raise UsageError("Replay holds at most 16 million images. Lower buffer.capacity.")

        numbered = replace(spec, encoding=Encoding((Field((), 1),)))
        self.storage = Storage(numbered, members, capacity, n_step, gamma)
        self.capacity, self.slot, self.filled = capacity, self.storage.slot, self.storage.filled
        self.frames = np.zeros((members, places, frame), self.dtype)
        self.origins = np.zeros((members, places, 2), np.int64)
        """For each place, the steps since its start, and that start's number."""
        self.starts = np.zeros((members, 1, self.size), self.dtype)
        self.started = np.zeros(members, np.int64)
        self.ended = np.ones(members, bool)
        self.place = np.zeros((members, 1, 1), np.float32)

    def empty_batch(self, batch_size: int) -> Batch:
        shape = (len(self.frames), batch_size, self.size)
        needed = 10 * shape[0] * batch_size * self.size
        require_memory(needed, f"A batch of {batch_size:,}", "Lower algorithm.batch_size.")
        self.places = self.storage.empty_batch(batch_size)
        observation, successor = np.zeros((2, *shape), self.dtype)
        return self.places._replace(observation=observation, next_observation=successor)

    def add(self, transition: Transition, step: int) -> None:
        observation, action, reward, successor, *ends = transition
        kept = (self.started, self.ended, self.place, step, self.capacity)
        while not _write(
            self.frames, self.origins, self.starts, *kept, observation, successor, *ends
        ):
            # Number n is at n modulo the length, in the doubled ring too.
            Doubling(self, "starts").double()
        self.storage.add(Transition(self.place, action, reward, self.place, *ends), step)

    def read(self, batch: Batch, step: int) -> Batch:
        places, kept = (
            self.storage.read(self.places, step),
            (self.frames, self.origins, self.starts),
        )
        _stack(*kept, places.observation, 0, batch.observation)
        _stack(*kept, places.next_observation, 1, batch.next_observation)
        return batch

    def state(self) -> State:
        names = ("frames", "origins", "started", "ended")
        own = {name: getattr(self, name) for name in names} | {"starts": Doubling(self, "starts")}
        return own | nest(steps=self.storage)


@leaf_kernel
def _stack(
    frames: Inputs, origins: Ints3, starts: Inputs, places: Floats3, after: int, out: Inputs
) -> None:
    """The observations before, or `after`, the steps at `places`."""
    size = frames.shape[2]
    depth = out.shape[2] // size
    for member in range(len(out)):
        for row in range(out.shape[1]):
            place = int(places[member, row, 0])
            prefetch(origins[member, place])
            for entry in range(0, min(size, PREFETCHED), 64):
                prefetch(frames[member, place + after - 1, entry:])
        for row in range(out.shape[1]):
            place = int(places[member, row, 0])
            age = origins[member, place, AGE] + after
            start = starts[member, origins[member, place, START] % starts.shape[1]]
            for layer in range(depth):
                back = depth - layer - after
                source = frames[member, (place - back) % frames.shape[1]]
                if age + layer < depth:
                    source = start[(age + layer) * size :][:size]
                target = out[member, row, layer * size :][:size]
                for entry in range(size):
                    target[entry] = source[entry]


@kernel
def _write(
    frames: Inputs,
    origins: Ints3,
    starts: Inputs,
    started: Ints1,
    ended: Flags1,
    numbers: Floats3,
    step: int,
    capacity: int,
    observation: Floats3,
    next_observation: Floats3,
    terminated: Flags2,
    truncated: Flags2,
) -> bool:
    """False, with nothing written, if `starts` has no room for one more."""
    places, size = frames.shape[1:]
    place, oldest = (step - 1) % places, max(step - 1 - capacity, 0) % places
    for member in range(len(frames)):
        if started[member] - origins[member, oldest, START] >= starts.shape[1]:
            return False
    for member in range(len(frames)):
        fresh = ended[member]
        if fresh and started[member]:  # A lost life ends an episode, and yet the frames go on.
            own = slice(member, member + 1)
            last, before = np.empty_like(starts[own, :1]), np.empty((1, 1, 1), np.float32)
            before[:] = (place - 1) % frames.shape[1]
            _stack(frames[own], origins[own], starts[own], before, 1, last)
            fresh = (last[0, 0] != observation[member, 0]).any()
        if fresh:
            starts[member, started[member] % starts.shape[1]] = observation[member, 0]
            started[member] += 1
        origins[member, place, AGE] = 0 if fresh else origins[member, place - 1, AGE] + 1
        origins[member, place, START] = started[member] - 1
        newest = next_observation[member, 0, -size:]
        for entry in range(size):
            frames[member, place, entry] = newest[entry]
        numbers[member], ended[member] = place, terminated[member, 0] or truncated[member, 0]
    return True
