"""Observations scaled by their running mean and deviation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlexp.arrays import Doubles1, Doubles2, Flags2, Floats2, Floats3, Inputs, Ints1, State
from rlexp.compiled import kernel
from rlexp.core import Approximator
from rlexp.encoding import Encoding
from rlexp.networks.transforms import Transformed

LARGEST_DEVIATIONS = 10.0


class Moments:
    """Of each member's training observations. Discrete columns are left as they are."""

    def __init__(self, members: int, encoding: Encoding) -> None:
        self.columns = np.flatnonzero(np.array(encoding.categories) == 0)
        self.counts = np.zeros(members)
        self.means, self.squares = np.zeros((2, members, encoding.size))
        self.centres = np.zeros((members, encoding.size), np.float32)
        self.stds = np.ones((members, encoding.size), np.float32)

    def add(self, observations: Floats3, active: Flags2) -> None:
        sums = (self.counts, self.means, self.squares)
        _add(observations, active, self.columns, *sums, self.centres, self.stds)

    def state(self) -> State:
        names = ("counts", "means", "squares", "centres", "stds")
        return {name: getattr(self, name) for name in names}


class Normalized(Transformed):
    """Replay keeps observations raw, so old ones are seen through the newest moments too."""

    def __init__(self, inner: Approximator, moments: Moments) -> None:
        super().__init__(inner)
        self.moments = moments

    def before(self, inputs: Inputs, rows: Ints1) -> Floats3:
        moments = self.moments
        return _normalize(inputs, rows, moments.columns, moments.centres, moments.stds)

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        own = {"observation_mean": self.moments.centres, "observation_std": self.moments.stds}
        return super().tensors(member) | {name: array[member] for name, array in own.items()}


@kernel
def _add(
    observations: Floats3,
    active: Flags2,
    columns: Ints1,
    counts: Doubles1,
    means: Doubles2,
    squares: Doubles2,
    centres: Floats2,
    stds: Floats2,
) -> None:
    """Welford's recursion. A column that has never varied keeps a deviation of one."""
    for member, lane in np.ndindex(active.shape):
        if active[member, lane]:
            counts[member] += 1
            for column in columns:
                value = observations[member, lane, column]
                miss = value - means[member, column]
                means[member, column] += miss / counts[member]
                squares[member, column] += miss * (value - means[member, column])
                centres[member, column] = means[member, column]
                std = np.float32(np.sqrt(squares[member, column] / counts[member]))
                stds[member, column] = std if std else 1.0


@kernel
def _normalize(
    inputs: Inputs, rows: Ints1, columns: Ints1, centres: Floats2, stds: Floats2
) -> Floats3:
    scaled, limit = inputs.astype(np.float32), LARGEST_DEVIATIONS
    for member in range(len(rows)):
        for row in range(rows[member]):
            for column in columns:
                value = (scaled[member, row, column] - centres[member, column]) / stds[
                    member, column
                ]
                scaled[member, row, column] = min(max(value, -limit), limit)
    return scaled
