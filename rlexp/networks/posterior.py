"""Kernel values with a Gaussian process's variance beside them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlexp.arrays import Doubles2, Floats2, State
from rlexp.core import Approximator
from rlexp.features.linear import Linear
from rlexp.networks.transforms import Transformed


class Posterior(Transformed):
    """The variance of an output is prior_std² − kᵀ · explained · k."""

    def __init__(self, inner: Approximator, linear: Linear, prior_std: float) -> None:
        super().__init__(inner)
        self.dictionary: Any = linear.features
        self.prior_std = prior_std
        self.explained = np.zeros((*linear.weights.shape, linear.features.size))

    def variances(self, member: int, observations: Floats2) -> Doubles2:
        """`[observation, output]`."""
        likeness = self.dictionary.of_member(member, observations).astype(float)
        explained = np.sum(likeness @ self.explained[member] * likeness, axis=2).T
        variances: Doubles2 = np.maximum(self.prior_std**2 - explained, 0)
        return variances

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        return super().tensors(member) | {"explained": self.explained[member]}

    def state(self) -> State:
        return {"explained": self.explained}
