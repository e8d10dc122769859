"""The scale of a Gaussian policy, as weights of its own."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rlexp.arrays import Floats3, Ints1, State
from rlexp.core import Approximator, Spec, nest
from rlexp.encoding import Encoding
from rlexp.features.linear import Linear
from rlexp.features.sparse import Raw
from rlexp.networks.transforms import Transformed
from rlexp.optimizer import OptimizerName


class Spread(Transformed):
    """Appends a log σ for each mean, the same in every state.

    As an output of the network it would be dragged along by the means, and collapse in some seeds.
    """

    def __init__(
        self,
        means: Approximator,
        spec: Spec,
        initial_std: float = 1.0,
        optimizer: OptimizerName | None = None,
        max_grad_norm: float | None = None,
    ) -> None:
        super().__init__(means)
        constant = Raw(replace(spec, encoding=Encoding(())), bias=True, initial=np.log(initial_std))
        members = len(means.parameters)
        self.logs = Linear(constant, members, spec.actions, optimizer or "sgd", max_grad_norm)

    def predict(self, inputs: Floats3, rows: Ints1) -> Floats3:
        halves = (self.inner.predict(inputs, rows), self.logs.predict(inputs, rows))
        return np.concatenate(halves, axis=2)

    def forward(self, inputs: Floats3, rows: Ints1) -> Floats3:
        halves = (self.inner.forward(inputs, rows), self.logs.forward(inputs, rows))
        return np.concatenate(halves, axis=2)

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        size = errors.shape[2] // 2
        self.inner.update(errors[:, :, :size].copy(), rows, lr)
        self.logs.update(errors[:, :, size:].copy(), rows, lr)

    def copy(self) -> Self:
        twin = super().copy()
        twin.logs = self.logs.copy()
        return twin

    def track(self, source: Self, rate: float) -> None:
        super().track(source, rate)
        self.logs.track(source.logs, rate)

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        return self.inner.tensors(member) | {"log_std": self.logs.parameters[member]}

    def state(self) -> State:
        return self.inner.state() | nest(log_std=self.logs)
