"""Entries of a `State` that are not plain arrays of a fixed size."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Slot(Protocol):
    """Something for each member, to save and to put back. An array `[member, ...]` is one.

    A checkpoint may lack a slot whose attribute `optional` is true.
    """

    @property
    def nbytes(self) -> int: ...

    def __getitem__(self, member: int, /) -> Any: ...

    def __setitem__(self, member: int, value: Any, /) -> None: ...


class Doubling:
    """An attribute `[member, row, ...]` whose owner doubles its rows when it needs more.

    Members that were saved at other sizes are repeated to fill it, so a ring keeps its meaning.
    """

    def __init__(self, owner: object, name: str) -> None:
        self.owner, self.name = owner, name

    @property
    def array(self) -> NDArray[Any]:
        array: NDArray[Any] = getattr(self.owner, self.name)
        return array

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def double(self) -> None:
        setattr(self.owner, self.name, np.concatenate([self.array] * 2, axis=1))

    def __getitem__(self, member: int) -> Any:
        return self.array[member]

    def __setitem__(self, member: int, value: Any) -> None:
        while self.array.shape[1] < len(value):
            self.double()
        self.array[member] = np.concatenate([value] * (self.array.shape[1] // len(value)))
