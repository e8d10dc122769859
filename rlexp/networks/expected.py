"""Action values as the means of categorical distributions."""

import numpy as np

from rlexp.arrays import Floats1, Floats3
from rlexp.compiled import helper, vector_kernel
from rlexp.core import Approximator
from rlexp.networks.transforms import Transformed


class Expected(Transformed):
    """From logits `[action, atom]` to values. It only predicts."""

    def __init__(self, inner: Approximator, support: Floats1) -> None:
        super().__init__(inner)
        self.support = support

    def after(self, outputs: Floats3) -> Floats3:
        return expected_values(outputs, self.support)


@helper
def _exp(value: np.float32) -> np.float32:
    """Of a number up to zero, within 1e-6, and free of library calls so that it vectorises.

    A Taylor series gives exp(x/16), which is squared four times.
    """
    part = np.float32(1 / 16) * (np.float32(-24) if value < np.float32(-24) else value)
    power = np.float32(1)
    for order in (9, 8, 7, 6, 5, 4, 3, 2, 1):
        power = np.float32(1) + part * np.float32(1 / order) * power
    for _ in range(4):
        power *= power
    return power


@vector_kernel
def expected_values(logits: Floats3, support: Floats1) -> Floats3:
    """An action that a state lacks has logits of −∞, and keeps that value."""
    atoms = len(support)
    values = np.empty((len(logits), logits.shape[1], logits.shape[2] // atoms), np.float32)
    odds = np.empty(logits.shape[2], np.float32)
    for member, row in np.ndindex(logits.shape[:2]):
        for first in range(0, len(odds), atoms):
            largest = logits[member, row, first]
            for atom in range(first, first + atoms):
                largest = max(largest, logits[member, row, atom])
            for atom in range(first, first + atoms):
                odds[atom] = logits[member, row, atom] - largest
        for index in range(len(odds)):
            odds[index] = _exp(odds[index])
        for action in range(values.shape[2]):
            own, total, mean = odds[action * atoms :], np.float32(0), np.float32(0)
            for atom in range(atoms):
                total += own[atom]
                mean += own[atom] * support[atom]
            missing = logits[member, row, action * atoms] == -np.inf
            values[member, row, action] = -np.inf if missing else mean / total
    return values
