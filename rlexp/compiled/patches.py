"""A convolution of features, as matrix products over the patches that are not background."""

import numpy as np

from rlexp.arrays import Floats1, Floats2, Ints1
from rlexp.compiled import helper, leaf_kernel
from rlexp.compiled.emitting import NARROW
from rlexp.compiled.geometry import (
    ACROSS,
    CHANNELS,
    FILTERS,
    HEIGHT,
    LINES,
    SIDE,
    STRIDE,
    WIDTH,
    count_places,
)
from rlexp.compiled.intrinsics import window
from rlexp.compiled.products import MARKS, ROOM, multiply
from rlexp.compiled.vectors import add_scaled, copy_run

PATCHES = 128
"""How many are gathered for one product."""


def room_for_patches(depth: int, filters: int) -> int:
    return ROOM + (PATCHES + 1) * (depth + NARROW + filters)


@helper
def _list_places(geometry: Ints1, below: Floats2, above: Floats2, found: Ints1) -> int:
    """Flag each place that sees a flagged one. List where its patch and its own features begin."""
    width, side, stride = geometry[WIDTH], geometry[SIDE], geometry[STRIDE]
    channels, filters, across = geometry[CHANNELS], geometry[FILTERS], geometry[ACROSS]
    count = 0
    for row in range(len(above)):
        seen = below[row, geometry[HEIGHT] * width * channels :]
        flags = above[row, count_places(geometry) * filters :]
        for y in range(geometry[LINES]):
            for x in range(across):
                corner, place, flag = (y * width + x) * stride, y * across + x, np.float32(0)
                for down in range(side):
                    for right in range(side):
                        flag += seen[np.uint64(corner + down * width + right)]
                flags[place] = flag > 0
                found[2 * count] = row * below.shape[1] + corner * channels
                found[2 * count + 1] = row * above.shape[1] + place * filters
                count += int(flag > 0)
    return count


@helper
def _move(geometry: Ints1, below: Floats1, found: Ints1, patches: Floats2, back: bool) -> None:
    """Copy the patches out of `below` or, going `back`, add them into it."""
    run, line = geometry[SIDE] * geometry[CHANNELS], geometry[WIDTH] * geometry[CHANNELS]
    for index in range(len(patches)):
        for down in range(geometry[SIDE]):
            there = window(below, found[2 * index] + down * line, 1, run)
            here = window(patches[index], down * run, 1, run)
            if back:
                add_scaled((there, 0, here, 0, np.float32(1)))
            else:
                copy_run((there, here))


@leaf_kernel
def multiply_patches(
    geometry: Ints1,
    below: Floats2,
    taps: Floats2,
    above: Floats2,
    errors: Floats2,
    slopes: Floats2,
    errors_below: Floats2,
    room: Floats1,
    marks: Ints1,
) -> None:
    """With no rows of `errors`, put each patch's sums into `above`. With them, go back instead."""
    (depth, filters), total = taps.shape, _list_places(geometry, below, above, marks[MARKS:])
    width = depth + NARROW  # Patches a power of two apart would evict each other.
    zeros = window(room, ROOM + PATCHES * (width + filters), 1, width + filters)
    zeros[:] = 0
    for first in range(0, total, PATCHES):
        count, found = min(PATCHES, total - first), marks[MARKS + 2 * first :]
        patches = window(room, ROOM, count, width)
        sums, used = window(room, ROOM + PATCHES * width, count, filters), patches[:, :depth]
        _move(geometry, below[0], found, patches, False)
        if len(errors) == 0:
            multiply(used, taps, zeros, sums, room, marks)
            for index in range(count):
                copy_run((sums[index:], window(above[0], found[2 * index + 1], 1, filters)))
            continue
        for index in range(count):
            copy_run((window(errors[0], found[2 * index + 1], 1, filters), sums[index:]))
        multiply(used.T, sums, slopes, slopes, room, marks)
        multiply(sums, taps.T, zeros, used, room, marks)
        _move(geometry, errors_below[0], found, patches, True)
