"""Features of which only a few are active: cells of grids, and the observation itself."""

import math

import numpy as np

from rlexp.arrays import Doubles2, Floats3, Indices3, Ints1
from rlexp.compiled import kernel
from rlexp.compiled.scaling import unit
from rlexp.core import Count, Spec, UsageError
from rlexp.effects import NoEffect
from rlexp.features.base import FeatureMap, Features, Limits, ranges, resolution


class Grids(FeatureMap):
    """One feature for each cell of each grid, which is one where the observation falls.

    `spans` is how many cells an entry's range covers, and `offsets[grid, entry]` shifts a grid.
    """

    binary = True

    def __init__(
        self, spec: Spec, scaling: Doubles2, spans: list[int], offsets: Doubles2, remedy: str
    ) -> None:
        counts = [span + bool(offsets.any()) for span in spans]
        super().__init__(spec, len(offsets) * math.prod(counts), len(offsets), remedy)
        self.layout = (scaling, np.array(spans), np.array(counts), offsets)

    def fill(self, inputs: Floats3, rows: Ints1, features: Features) -> None:
        _find_cells(inputs, rows, *self.layout, *features)


def _cell_ranges(spec: Spec, low: Limits, high: Limits) -> Doubles2:
    """Each value of a discrete entry takes a unit of width, so that groups are of equal size."""
    scaling = ranges(spec, low, high)
    for entry, count in enumerate(spec.encoding.categories):
        if count and not (low or high):
            scaling[entry] = -0.5, 1 / count
    return scaling


def table(spec: Spec, initial: float) -> Grids:
    counts = spec.encoding.categories
    if not all(counts):
        raise UsageError("network=table needs discrete observations. Use tiles or aggregation.")
    scaling, offsets = _cell_ranges(spec, None, None), np.zeros((1, len(counts)))
    grid = Grids(spec, scaling, counts, offsets, "Use network=linear or mlp.")
    grid.start_at(initial)
    return grid


@NoEffect("low high", lambda groups: groups == 1, "with network.groups=1")
def aggregation(spec: Spec, groups: Count, initial: float, low: Limits, high: Limits) -> Grids:
    spans = [min(groups, count or groups) for count in spec.encoding.categories]
    offsets = np.zeros((1, len(spans)))
    grid = Grids(spec, _cell_ranges(spec, low, high), spans, offsets, "Lower network.groups.")
    grid.start_at(initial)
    return grid


def tiles(
    spec: Spec, tilings: Count, tiles: Count | None, initial: float, low: Limits, high: Limits
) -> Grids:
    """Tilings are shifted by the odd numbers 1, 3, 5 ... along the entries (S&B 9.5.4)."""
    size, remedy = spec.encoding.size, "Lower network.tiles or network.tilings."
    if tilings > 1024:
        raise UsageError(f"network.tilings={tilings} is too many. Use at most 1024.")
    spans = [tiles or resolution(size, 4096, most=8)] * size
    offsets = np.outer(np.arange(tilings), 2 * np.arange(size) + 1) % tilings / tilings
    grid = Grids(spec, _cell_ranges(spec, low, high), spans, offsets, remedy)
    grid.start_at(initial)
    return grid


class Raw(FeatureMap):
    """The observation itself, with discrete entries one-hot, and then a constant one if `bias`."""

    def __init__(self, spec: Spec, bias: bool, initial: float | list[float]) -> None:
        encoding = spec.encoding
        super().__init__(spec, encoding.inputs + bias, encoding.size + bias, "Use network=mlp.")
        self.categories = np.array(encoding.categories, np.int64)
        self.binary = all(encoding.categories)
        self.start_at(initial)

    def fill(self, inputs: Floats3, rows: Ints1, features: Features) -> None:
        _spread(inputs, rows, self.categories, *features)


@kernel
def _find_cells(
    inputs: Floats3,
    rows: Ints1,
    scaling: Doubles2,
    spans: Ints1,
    counts: Ints1,
    offsets: Doubles2,
    indices: Indices3,
    values: Floats3,
) -> None:
    for member in range(len(rows)):
        for row in range(rows[member]):
            for grid in range(len(offsets)):
                indices[member, row, grid], values[member, row, grid] = grid, 1
            for entry in range(len(spans)):
                place = unit(inputs[member, row, entry], scaling, entry) * spans[entry]
                if np.isnan(place):  # It must spoil the value, and never the index.
                    place, values[member, row, 0] = 0.0, np.nan
                for grid in range(len(offsets)):
                    cell = min(int(place + offsets[grid, entry]), counts[entry] - 1)
                    indices[member, row, grid] = indices[member, row, grid] * counts[entry] + cell


@kernel
def _spread(
    inputs: Floats3, rows: Ints1, categories: Ints1, indices: Indices3, values: Floats3
) -> None:
    for member in range(len(rows)):
        for row in range(rows[member]):
            start = 0
            for entry, count in enumerate(categories):
                value = inputs[member, row, entry]
                indices[member, row, entry] = start + (int(value) if count else 0)
                values[member, row, entry] = 1 if count else value
                start += max(count, 1)
            if indices.shape[2] > len(categories):
                indices[member, row, -1], values[member, row, -1] = start, 1
