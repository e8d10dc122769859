"""How a raw observation becomes a row of numbers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rlexp.arrays import Floats1


class ObservationError(ValueError):
    """An observation contradicts its space."""


@dataclass(frozen=True)
class Field:
    """One leaf of an observation, reached by indexing it with each key of `path`."""

    path: tuple[str | int, ...]
    size: int
    categories: tuple[int, ...] = ()
    """For a discrete field, how many values each entry can take."""
    starts: tuple[int, ...] = ()
    """For a discrete field, the lowest value of each entry."""
    image: tuple[int, ...] = ()
    """For an image, its channels, height and width, in which order its entries are written."""
    channels_last: bool = False
    """Whether the environment gives an image's channels last."""
    frames: int = 1
    """How many successive frames an image's channels are a stack of."""
    top: int = 0
    """For an image with values up to 255, the value that a network sees as one."""
    float_pixels: bool = False
    """Whether such an image has a dtype other than uint8 or bool, and so is stored as float32."""

    @property
    def in_bytes(self) -> bool:
        return bool(self.top) and not self.float_pixels

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    def select(self, observation: Any) -> NDArray[Any]:
        for key in self.path:
            observation = observation[key]
        return np.asarray(observation)


@dataclass(frozen=True)
class Encoding:
    """Fields side by side in a float32 row.

    A discrete entry takes one column, its index from zero, and becomes one-hot only at the
    network's door. That keeps replay small: Taxi stores one number and not 500.
    """

    fields: tuple[Field, ...]

    @property
    def size(self) -> int:
        return sum(field.size for field in self.fields)

    @property
    def categories(self) -> list[int]:
        """For each column its number of values, or zero if it is real."""
        return [count for field in self.fields for count in field.categories or [0] * field.size]

    @property
    def inputs(self) -> int:
        """The width of a row once its discrete columns are one-hot."""
        return sum(sum(field.categories) or field.size for field in self.fields)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of an image if it is the whole observation, and else of the inputs in a row."""
        return (len(self.fields) == 1 and self.fields[0].image) or (self.inputs,)

    @property
    def has_image(self) -> bool:
        return any(field.image for field in self.fields)

    @property
    def in_bytes(self) -> bool:
        return all(field.in_bytes for field in self.fields)

    @property
    def frames(self) -> int:
        return self.fields[0].frames if len(self.fields) == 1 else 1

    @cached_property
    def field_columns(self) -> tuple[tuple[Field, slice], ...]:
        ends = accumulate(field.size for field in self.fields)
        return tuple(
            (x, slice(end - x.size, end)) for x, end in zip(self.fields, ends, strict=True)
        )

    def write(self, observation: Any, row: Floats1) -> None:
        for field, columns in self.field_columns:
            values = field.select(observation) if field.path else np.asarray(observation)
            if values.size != field.size:
                raise ObservationError(
                    f"{field.name} has {values.size} elements, but its space has {field.size}"
                )
            if field.categories:
                for entry, count in enumerate(field.categories):
                    index = values.item(entry) - field.starts[entry]
                    if not 0 <= index < count or index % 1:
                        raise ObservationError(
                            f"{field.name} has the value {values.item(entry)}, which is outside "
                            "its space"
                        )
                    row[columns.start + entry] = index
                continue
            if field.channels_last:
                values = values.reshape(-1, field.image[1] * field.image[2], values.shape[-1]).mT
            row[columns] = values if values.ndim == 1 else values.ravel()

    @classmethod
    def from_json(cls, fields: list[dict[str, Any]]) -> Self:
        def field(record: dict[str, Any]) -> Field:
            lists: Any = {name: tuple(x) for name, x in record.items() if isinstance(x, list)}
            return Field(**record | lists)

        return cls(tuple(map(field, fields)))
