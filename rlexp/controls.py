"""How an agent's continuous action becomes the environment's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlexp.arrays import Doubles1

UNBOUNDED = 1e30  # Spaces often say "no bound" with the largest float32.


@dataclass(frozen=True)
class Controls:
    """Agents act in units where an entry's bounds are ±1, so that settings carry across tasks.

    An entry without both bounds keeps its own units.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    shape: tuple[int, ...]
    dtype: str = "float32"

    @cached_property
    def centre_and_reach(self) -> tuple[Doubles1, Doubles1]:
        low, high = np.array(self.low), np.array(self.high)
        bounded = high - low < UNBOUNDED / 2
        centre = np.where(bounded, (low + high) / 2, np.clip(0, low, high))
        return centre, np.where(bounded, (high - low) / 2, 1)

    def decode(self, action: ArrayLike) -> NDArray[Any]:
        centre, reach = self.centre_and_reach
        within = np.clip(centre + reach * np.asarray(action), self.low, self.high)
        return np.asarray(within, self.dtype).reshape(self.shape)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        low, high, shape = (tuple(record[name]) for name in ("low", "high", "shape"))
        return cls(low, high, shape, record["dtype"])
