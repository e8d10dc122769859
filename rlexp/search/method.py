"""What a search method is."""

from typing import Protocol

import numpy as np

from rlexp.arrays import Doubles1, Doubles2, Ints1, State
from rlexp.core import UsageError

MOST_WITH_MATRIX = 1000


class Method(Protocol):
    """It holds settings alone. All that changes is in one seed's `memory`, and changes in place."""

    def most_candidates(self, size: int) -> int:
        """The most that one `ask` gives, for points of `size` numbers."""

    def start(self, point: Doubles1) -> State:
        """The memory, in which "point" is always the method's answer so far."""

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        """`[candidate, number]`."""

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        """Take the scores, of which higher is better. `progress` is the share of the run gone.

        Say whether the next scores will be compared with these, and so need the same episodes.
        """


def ranked(scores: Doubles1) -> Ints1:
    """From the best, and among equals from the first, so that a plateau keeps its incumbent."""
    return np.argsort(-scores, kind="stable")


def require_small(size: int, remedy: str) -> None:
    if size > MOST_WITH_MATRIX:
        raise UsageError(
            f"This method keeps a square matrix, for at most {MOST_WITH_MATRIX:,} weights, and the "
            f"network has {size:,}. Use a smaller network, or {remedy}."
        )
