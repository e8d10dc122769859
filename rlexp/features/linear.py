"""Outputs that are linear in features. A table is the case of one active feature."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rlexp.arrays import Floats1, Floats2, Floats3, Indices3, Ints1, Ints2, State, Streams
from rlexp.compiled import kernel, vector_kernel
from rlexp.compiled.optimizers import SGD, move_towards
from rlexp.core import nest
from rlexp.features.base import FeatureMap, Features
from rlexp.optimizer import Optimizer, OptimizerName


class Linear:
    """An `Approximator` with weights `[member, output, feature]`.

    Plain SGD touches only the active features. Any other optimiser, or clipping, takes them all.
    """

    compiled = True
    device = "cpu"

    def __init__(
        self,
        features: FeatureMap,
        members: int,
        outputs: int,
        optimizer: OptimizerName,
        max_grad_norm: float | None,
    ) -> None:
        self.features = features
        self.weights = np.zeros((members, outputs, features.size), np.float32)
        self.weights[:] = features.initial
        self.parameters = self.weights.reshape(members, -1)
        self.optimizer = Optimizer(self.parameters, optimizer, max_grad_norm)
        self.sparse = self.optimizer.method == SGD and max_grad_norm is None
        self.spare = Features(np.empty((0, 0, 0), np.int32), np.empty((0, 0, 0), np.float32))
        self.kept = self.spare
        """The features of the last `forward`."""

    def predict(self, inputs: Floats3, rows: Ints1) -> Floats3:
        self.spare = self.features.encode(inputs, rows, self.spare)
        return _outputs(self.weights, *self.spare, rows)

    def forward(self, inputs: Floats3, rows: Ints1) -> Floats3:
        self.kept = self.features.encode(inputs, rows, self.kept)
        return _outputs(self.weights, *self.kept, rows)

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        scales, optimizer = self.features.step_scales, self.optimizer
        if self.sparse:
            return _add(self.weights, *self.kept, errors, rows, scales, lr)
        gradients = np.zeros_like(self.weights)
        _add(gradients, *self.kept, errors, rows, scales, 1.0)
        optimizer.ascend(self.parameters, gradients.reshape(len(rows), -1), rows, lr)

    def set_noise(self, streams: Streams | None) -> None:
        pass

    def regress_in_turn(self, columns: Ints2, targets: Floats2, rows: Ints1, lr: float) -> None:
        """An SGD step for each row of the last `forward`, each from where the one before ended."""
        _regress(self.weights, *self.kept, columns, targets, rows, self.features.step_scales, lr)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.weights = self.weights.copy()
        twin.parameters = twin.weights.reshape(self.parameters.shape)
        return twin

    def track(self, source: Self, rate: float) -> None:
        move_towards(self.parameters, source.parameters, rate)

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        learned = {name: array[member] for name, array in self.features.state().items()}
        return {"weight": self.weights[member]} | learned

    def state(self) -> State:
        return {"parameters": self.parameters} | nest(optimizer=self.optimizer, map=self.features)


@vector_kernel
def _outputs(weights: Floats3, indices: Indices3, values: Floats3, rows: Ints1) -> Floats3:
    outputs = np.zeros((len(rows), indices.shape[1], weights.shape[1]), np.float32)
    dense = (
        indices.shape[2] == weights.shape[2]
    )  # Then the indices just count, and this vectorises.
    for member in range(len(rows)):
        for row in range(rows[member]):
            for output in range(weights.shape[1]):
                total = 0.0
                if dense:
                    for term in range(indices.shape[2]):
                        total += (
                            np.float64(weights[member, output, term]) * values[member, row, term]
                        )
                else:
                    for term in range(indices.shape[2]):
                        weight = weights[member, output, indices[member, row, term]]
                        total += np.float64(weight) * values[member, row, term]
                outputs[member, row, output] = total
    return outputs


@kernel
def _add(
    weights: Floats3,
    indices: Indices3,
    values: Floats3,
    errors: Floats3,
    rows: Ints1,
    scales: Floats1,
    lr: float,
) -> None:
    for member in range(len(rows)):
        for row in range(rows[member]):
            for output in range(weights.shape[1]):
                step = lr * errors[member, row, output]
                if step:
                    for term, index in enumerate(indices[member, row]):
                        weights[member, output, index] += (
                            step * scales[index] * values[member, row, term]
                        )


@kernel
def _regress(
    weights: Floats3,
    indices: Indices3,
    values: Floats3,
    columns: Ints2,
    targets: Floats2,
    rows: Ints1,
    scales: Floats1,
    lr: float,
) -> None:
    for member in range(len(rows)):
        for row in range(rows[member]):
            own, error = weights[member, columns[member, row]], np.float64(targets[member, row])
            for term, index in enumerate(indices[member, row]):
                error -= np.float64(own[index]) * values[member, row, term]
            for term, index in enumerate(indices[member, row]):
                own[index] += lr * error * scales[index] * values[member, row, term]
