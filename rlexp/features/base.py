"""What all feature maps share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlexp.arrays import Doubles2, Floats1, Floats3, Indices3, Ints1, State
from rlexp.core import Spec, UsageError
from rlexp.memory import BYTES_PER_WEIGHT, require_memory

Limits = list[float] | None
"""One end of each observation entry's range. None: the environment's."""

MOST_FEATURES = 2**25


class Features(NamedTuple):
    """The active features `[member, row, active]` of a batch, so that zeros cost nothing."""

    indices: Indices3
    values: Floats3


class FeatureMap:
    """A subclass fills in `Features` for the first `rows[member]` rows of each member."""

    binary = False
    """Whether every active feature is one."""
    from_data = False
    """Whether it is empty until a batch method fills it."""

    def __init__(self, spec: Spec, size: int, active: int, remedy: str) -> None:
        if size * spec.actions > MOST_FEATURES:
            raise UsageError(f"network would have over {MOST_FEATURES:,} weights. {remedy}")
        require_memory(BYTES_PER_WEIGHT * size * spec.actions, f"{size:,} features", remedy)
        self.size = size
        self.active = active
        self.initial: Floats1 = np.zeros(1, np.float32)
        """The first weight of each feature, or one for all."""
        self.step_scales = np.ones(size, np.float32)
        self.squared_length = float(active)
        """The typical Σ step_scale · x², whose inverse is the rate that learns in one step."""

    def encode(self, inputs: Floats3, rows: Ints1, features: Features | None = None) -> Features:
        """Earlier `features` that are done with are written over, if they have the right shape."""
        shape = (*inputs.shape[:2], self.active)
        if features is None or features.values.shape != shape:
            features = Features(np.empty(shape, np.int32), np.empty(shape, np.float32))
        self.fill(np.asarray(inputs, np.float32), rows, features)
        return features

    def fill(self, inputs: Floats3, rows: Ints1, features: Features) -> None:
        raise NotImplementedError

    def state(self) -> State:
        """What a map learns of the data, for each member."""
        return {}

    def start_at(self, initial: float | Sequence[float]) -> None:
        self.initial = np.array(initial, np.float32).reshape(-1)
        if len(self.initial) not in (1, self.size):
            raise UsageError(
                f"network.initial has {len(self.initial)} numbers. Give one, or {self.size}."
            )


def ranges(spec: Spec, low: Limits, high: Limits) -> Doubles2:
    """`[entry, (lowest, 1 / width)]`, with which a kernel scales an observation into [0, 1]."""
    size = spec.encoding.size
    for key, given in (("low", low), ("high", high)):
        if given is not None and len(given) != size:
            raise UsageError(f"network.{key} has {len(given)} numbers. Give {size}, one an entry.")
    known = np.array([bound or (np.nan, np.nan) for bound in spec.bounds or [None] * size], float)
    lows, highs = np.array(low or known[:, 0]), np.array(high or known[:, 1])
    if unknown := np.flatnonzero(np.isnan(lows + highs)).tolist():
        raise UsageError(
            f"This network needs bounds, and the observation's entries {unknown} have none. Give "
            f"network.low=[...] and network.high=[...], {size} numbers each."
        )
    if (highs < lows).any() or ((highs == lows).any() and (low or high)):
        raise UsageError("network.high must be above network.low in every entry.")
    return np.column_stack([lows, 1 / np.where(highs > lows, highs - lows, 1)])


def resolution(dimensions: int, budget: int, most: int) -> int:
    """The most points an axis, from 2 to `most`, whose grid stays within `budget`."""
    return max([2, *(count for count in range(2, most + 1) if count**dimensions <= budget)])
