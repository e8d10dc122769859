"""The activations of the dense kernels, in place, and their slopes."""

import numpy as np

from rlexp.arrays import Floats1
from rlexp.compiled import helper, leaf_kernel

IDENTITY, RELU, TANH = range(3)

ZERO, ONE = np.float32(0), np.float32(1)


@helper
def _tanh(value: np.float32) -> np.float32:
    """Within 3e-7 of tanh, and free of library calls so that it vectorises.

    A Padé approximant gives tanh(x/4), and the double-angle formula is applied twice.
    """
    limit = np.float32(9)
    quarter = np.float32(0.25) * (limit if value > limit else -limit if value < -limit else value)
    square = quarter * quarter
    top = quarter * (np.float32(945) + square * (np.float32(105) + square))
    bottom = np.float32(945) + square * (np.float32(420) + square * np.float32(15))
    top, bottom = np.float32(2) * top * bottom, bottom * bottom + top * top
    return np.float32(2) * top * bottom / (bottom * bottom + top * top)


@leaf_kernel
def activate(units: Floats1, activation: int) -> None:
    if activation == RELU:
        for index in range(len(units)):
            # A product passes NaN on, and avoids a masked store, which AMD's CPUs run slowly.
            units[index] *= np.float32(units[index] > ZERO)
    elif activation == TANH:
        for index in range(len(units)):
            units[index] = _tanh(units[index])


@leaf_kernel
def deactivate(errors: Floats1, units: Floats1, activation: int) -> None:
    if activation == RELU:
        for index in range(len(units)):
            errors[index] *= np.float32(units[index] > ZERO)
    elif activation == TANH:
        for index in range(len(units)):
            errors[index] *= ONE - units[index] * units[index]
