"""The choice of optimiser, and what it remembers for each member."""

import math
from typing import Literal

import numpy as np

from rlexp.arrays import Floats2, Floats3, Ints1, State, aligned_zeros
from rlexp.compiled import kernel, optimizers

OptimizerName = Literal["adam", "rmsprop", "centered_rmsprop", "nature_rmsprop", "sgd"]

METHODS_AND_MOMENTS = {
    "sgd": (optimizers.SGD, 1),
    "rmsprop": (optimizers.RMSPROP, 1),
    "centered_rmsprop": (optimizers.CENTERED_RMSPROP, 2),
    "nature_rmsprop": (optimizers.NATURE_RMSPROP, 2),
    "adam": (optimizers.ADAM, 2),
}


class Optimizer:
    """Members update at different times, so each has its own count of steps."""

    def __init__(self, parameters: Floats2, name: OptimizerName, max_norm: float | None) -> None:
        members, size = parameters.shape
        self.method, moments = METHODS_AND_MOMENTS[name]
        self.max_norm = math.inf if max_norm is None else max_norm
        self.moments = aligned_zeros(members * moments, size).reshape(members, moments, -1)
        self.counts = np.zeros(members, np.int64)

    def ascend(self, parameters: Floats2, gradients: Floats2, rows: Ints1, lr: float) -> None:
        """A step for each member that has rows."""
        _ascend(
            parameters, gradients, rows, self.moments, self.counts, self.method, lr, self.max_norm
        )

    def state(self) -> State:
        return {"moments": self.moments, "counts": self.counts}


@kernel
def _ascend(
    parameters: Floats2,
    gradients: Floats2,
    rows: Ints1,
    moments: Floats3,
    counts: Ints1,
    method: int,
    lr: float,
    max_norm: float,
) -> None:
    for member in range(len(rows)):
        if rows[member]:
            counts[member] += 1
            flat, gradient = parameters[member], gradients[member]
            optimizers.ascend(flat, gradient, moments[member], counts[member], method, lr, max_norm)
