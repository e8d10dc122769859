"""Kernel features: an observation's likeness to each of those that a member has chosen to keep."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Le

from rlexp.arrays import Doubles2, Floats2, Floats3, Indices3, Ints1, Ints2, State
from rlexp.compiled import kernel
from rlexp.compiled.scaling import unit
from rlexp.core import Count, Positive, Spec
from rlexp.features.base import FeatureMap, Features, Limits, ranges

KernelName = Literal["gaussian", "laplacian", "matern"]
Capacity = Annotated[Count, Le(4000)]

GAUSSIAN, LAPLACIAN, MATERN = range(3)
KINDS = {"gaussian": GAUSSIAN, "laplacian": LAPLACIAN, "matern": MATERN}


class Centres(FeatureMap):
    """`groups` lists of at most `capacity` observations. An empty place gives a feature of zero."""

    from_data = True

    def __init__(
        self,
        spec: Spec,
        members: int,
        groups: int,
        kernel: KernelName,
        bandwidth: float,
        capacity: int,
        scaling: Doubles2,
    ) -> None:
        size = groups * capacity
        super().__init__(spec, size, size, "Lower network.capacity.")
        self.kind, self.bandwidth, self.scaling = KINDS[kernel], bandwidth, scaling
        self.capacity = capacity
        self.centres = np.zeros((members, spec.encoding.size, size), np.float32)
        """Scaled to [0, 1], with the entry first so that distances vectorise."""
        self.counts = np.zeros((members, groups), np.int64)

    def fill(self, inputs: Floats3, rows: Ints1, features: Features) -> None:
        self.weigh(inputs, rows, features, slice(None))

    def weigh(self, inputs: Floats3, rows: Ints1, features: Features, members: slice) -> None:
        """Fill in `features` from the centres of those `members`."""
        own = (self.centres[members], self.counts[members])
        _compare(inputs, rows, *own, self.scaling, self.kind, self.bandwidth, *features)

    def of_member(self, member: int, observations: Floats2) -> Floats2:
        """One member's features `[observation, feature]`."""
        shape = (1, len(observations), self.size)
        features = Features(np.empty(shape, np.int32), np.empty(shape, np.float32))
        inputs, rows = np.ascontiguousarray(observations)[None], np.array([len(observations)])
        self.weigh(inputs, rows, features, slice(member, member + 1))
        return features.values.reshape(shape[1:])

    def scaled(self, observations: Floats2) -> Doubles2:
        return np.clip((observations - self.scaling[:, 0]) * self.scaling[:, 1], 0, 1)

    def state(self) -> State:
        return {"centres": self.centres, "counts": self.counts}


class Dictionary(Centres):
    """An observation joins if k(s, s) − kᵀK⁻¹k > `threshold` (Engel et al., 2004), up to a cap."""

    def __init__(
        self,
        spec: Spec,
        members: int,
        kernel: KernelName,
        bandwidth: Positive | None,
        threshold: Annotated[Positive, Le(1)],
        capacity: Capacity,
        low: Limits,
        high: Limits,
    ) -> None:
        bandwidth = bandwidth or 1.1 * _spacing(spec, capacity)
        super().__init__(spec, members, 1, kernel, bandwidth, capacity, ranges(spec, low, high))
        # Below this, the test would be decided by the rounding of float32 features.
        self.threshold = max(threshold, 1e-5)
        self.roots = np.zeros((members, capacity, capacity))
        """Each member's triangular R with RᵀR = K⁻¹, so that ‖Rk‖² is kᵀK⁻¹k."""

    def grow(self, member: int, observations: Floats2) -> None:
        """Try the observations in turn."""
        root = self.roots[member]
        while len(observations) and (count := self.counts[member, 0]) < self.capacity:
            likeness = self.of_member(member, observations)[:, :count].astype(float)
            known = root[:count, :count] @ likeness.T
            novelty = 1 - np.sum(known**2, axis=0)
            # Novelty only falls as the dictionary grows, so those that fail now are done with.
            novel = np.flatnonzero(novelty > self.threshold)
            if len(novel):
                first = novel[0]
                root[count, : count + 1] = *(-known[:, first] @ root[:count, :count]), 1
                root[count] /= np.sqrt(novelty[first])
                self.centres[member, :, count] = self.scaled(observations[first])
                self.counts[member, 0] += 1
            observations = observations[novel[1:]]

    def state(self) -> State:
        return super().state() | {"roots": self.roots}


class Smoother(Centres):
    """A list for each action, whose weights are divided by their sum plus `prior`."""

    def __init__(
        self,
        spec: Spec,
        members: int,
        kernel: KernelName,
        bandwidth: Positive | None,
        prior: Positive,
        capacity: Capacity,
        low: Limits,
        high: Limits,
    ) -> None:
        scaling, bandwidth = ranges(spec, low, high), bandwidth or 0.6 * _spacing(spec, capacity)
        super().__init__(spec, members, spec.actions, kernel, bandwidth, capacity, scaling)
        self.prior = prior

    def weigh(self, inputs: Floats3, rows: Ints1, features: Features, members: slice) -> None:
        super().weigh(inputs, rows, features, members)
        _normalize(features.values, rows, self.capacity, self.prior)


def _spacing(spec: Spec, capacity: int) -> float:
    """That of `capacity` points on an even grid over the scaled observations."""
    return float(capacity ** (-1 / spec.encoding.size))


@kernel
def _compare(
    inputs: Floats3,
    rows: Ints1,
    centres: Floats3,
    counts: Ints2,
    scaling: Doubles2,
    kind: int,
    bandwidth: float,
    indices: Indices3,
    values: Floats3,
) -> None:
    size = values.shape[2]
    capacity, squares = size // counts.shape[1], np.empty(size, np.float32)
    for member in range(len(rows)):
        for row in range(rows[member]):
            for term in range(size):
                indices[member, row, term], values[member, row, term], squares[term] = term, 0, 0
            for entry in range(inputs.shape[2]):
                place = np.float32(unit(inputs[member, row, entry], scaling, entry))
                for term in range(size):
                    squares[term] += (centres[member, entry, term] - place) ** 2
            for group, count in enumerate(counts[member]):
                for term in range(group * capacity, group * capacity + min(count, capacity)):
                    square = squares[term] / bandwidth**2
                    fall = square / 2 if kind == GAUSSIAN else np.sqrt(square * (1, 1, 3)[kind])
                    if not fall > 25:  # Further ones round to nothing. NaN must pass.
                        rise = 1 + fall if kind == MATERN else 1.0
                        values[member, row, term] = rise * np.exp(-fall)


@kernel
def _normalize(values: Floats3, rows: Ints1, capacity: int, prior: float) -> None:
    for member in range(len(rows)):
        for row in range(rows[member]):
            for first in range(0, values.shape[2], capacity):
                group, total = values[member, row, first : first + capacity], prior
                for term in range(capacity):
                    total += group[term]
                share = np.float32(1 / total)
                for term in range(capacity):
                    group[term] *= share
