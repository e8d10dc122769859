"""Smooth bases over observations scaled to [0, 1], with one function for each point of a grid.

Each is a product of one factor for each entry, so it takes few cosines or exponentials.
"""

from typing import Annotated

import numpy as np
from annotated_types import Le

from rlexp.arrays import Doubles2, Floats3, Indices3, Ints1
from rlexp.compiled import kernel
from rlexp.compiled.scaling import unit
from rlexp.core import Count, Positive, Spec
from rlexp.effects import NoEffect
from rlexp.features.base import FeatureMap, Features, Limits, ranges, resolution
from rlexp.features.sparse import table

POLYNOMIAL, FOURIER, GAUSSIAN = range(3)

Order = Annotated[Count, Le(1000)]

BUDGET = 256
"""The most features that a basis has by default, unless two points an entry already make more."""


class Basis(FeatureMap):
    def __init__(
        self, spec: Spec, kind: int, points: int, low: Limits, high: Limits, width: float = 1.0
    ) -> None:
        size = points**spec.encoding.size
        super().__init__(spec, size, size, "Use a lower order, fewer centres, or network=mlp.")
        self.layout = (ranges(spec, low, high), kind, points, width)

    def fill(self, inputs: Floats3, rows: Ints1, features: Features) -> None:
        _evaluate(inputs, rows, *self.layout, *features)


def polynomial(spec: Spec, order: Order, low: Limits, high: Limits) -> Basis:
    """Π sᵢ^cᵢ for c in {0 .. order}ᵈ."""
    basis = Basis(spec, POLYNOMIAL, order + 1, low, high)
    basis.squared_length = float(np.sum(1 / (2 * np.arange(order + 1) + 1))) ** spec.encoding.size
    return basis


def fourier(spec: Spec, order: Order | None, scale_steps: bool, low: Limits, high: Limits) -> Basis:
    """cos(π c·s) for c in {0 .. order}ᵈ, with steps over ‖c‖ (Konidaris et al., 2011)."""
    size = spec.encoding.size
    points = order + 1 if order else resolution(size, BUDGET, most=8)
    basis = Basis(spec, FOURIER, points, low, high)
    if scale_steps:
        squares = np.zeros(1)
        for _ in range(size):
            squares = np.add.outer(np.arange(points) ** 2, squares).ravel()
        basis.step_scales = (1 / np.sqrt(squares.clip(1))).astype(np.float32)
    basis.squared_length = float(basis.step_scales.sum() + 1) / 2
    return basis


@NoEffect("width low high", lambda centres: centres == 1, "with network.centres=1")
def rbf(spec: Spec, centres: Order | None, width: Positive, low: Limits, high: Limits) -> Basis:
    """Gaussians on an even grid, `width` spacings wide, and divided by their sum."""
    points = max(centres or resolution(spec.encoding.size, BUDGET, most=10), 1)
    basis = Basis(spec, GAUSSIAN, points, low, high, width)
    basis.squared_length = min(1, max(1 / points, 0.28 / width)) ** spec.encoding.size
    return basis


@NoEffect(
    "low high",
    lambda spec: all(spec.encoding.categories),
    "with network=auto on discrete observations",
)
def automatic(spec: Spec, low: Limits, high: Limits) -> FeatureMap:
    """For an environment that has no preset."""
    if all(spec.encoding.categories):
        return table(spec, initial=0.0)
    return fourier(spec, None, True, low, high)


@kernel
def _evaluate(
    inputs: Floats3,
    rows: Ints1,
    scaling: Doubles2,
    kind: int,
    points: int,
    width: float,
    indices: Indices3,
    values: Floats3,
) -> None:
    """The first entry varies fastest. A cosine is the real part of a product of rotations."""
    size = values.shape[2]
    real, imaginary = np.empty(size), np.empty(size)
    factors = np.empty(points, np.complex128)
    for member in range(len(rows)):
        for row in range(rows[member]):
            real[0], imaginary[0], known = 1.0, 0.0, 1
            for entry in range(inputs.shape[2]):
                place = unit(inputs[member, row, entry], scaling, entry)
                if kind == GAUSSIAN:
                    along, total = place * (points - 1), 0.0
                    nearest = (along - np.rint(along)) ** 2  # Keeps the sum from underflowing.
                    for point in range(points):
                        bump = np.exp((nearest - (along - point) ** 2) / (2 * width**2))
                        factors[point], total = bump, total + bump
                    for point in range(points):
                        share = factors[point].real / total
                        factors[point] = 0.0 if share < 1e-8 else share
                else:
                    turn = complex(place, 0)
                    if kind == FOURIER:
                        turn = complex(np.cos(np.pi * place), np.sin(np.pi * place))
                    factors[0] = 1
                    for point in range(1, points):
                        factors[point] = factors[point - 1] * turn
                for point in range(points - 1, -1, -1):
                    cosine, sine = factors[point].real, factors[point].imag
                    for term in range(known):
                        x, y = real[term], imaginary[term]
                        real[point * known + term] = x * cosine - y * sine
                        imaginary[point * known + term] = x * sine + y * cosine
                known *= points
            for term in range(size):
                indices[member, row, term], values[member, row, term] = term, real[term]
