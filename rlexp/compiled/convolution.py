"""Convolutions under a ReLU, at a cost that follows what varies in a batch.

A game's screens share most of their pixels, and so most of their features. Each layer is therefore
held as its rows' differences from a background, which is one more row. The layer above is linear
in them, and skips the differences that are zero.

A row is its features `[place, filter]` and then a flag for each place, which is zero where nothing
differs. The last layer's are `[filter, place]`, as PyTorch flattens them. Errors lie in the same
way, and their last row is the total of all rows.
"""

import numpy as np

from rlexp.arrays import Floats1, Floats2, Ints1
from rlexp.compiled import leaf_kernel
from rlexp.compiled.emitting import NARROW
from rlexp.compiled.geometry import FILTERS, count_places, taps_of
from rlexp.compiled.intrinsics import window
from rlexp.compiled.patches import multiply_patches
from rlexp.compiled.pixels import scatter
from rlexp.compiled.vectors import add_scaled, copy_run, transpose

ZERO, ONE = np.float32(0), np.float32(1)


@leaf_kernel
def _arrange(source: Floats1, rows: int, out: Floats1) -> None:
    """Copy a matrix of so many rows as its transpose."""
    columns = len(source) // rows
    if rows == 1:
        copy_run((window(source, 0, 1, columns), window(out, 0, 1, columns)))
        return
    matrix, flipped = window(source, 0, rows, columns), window(out, 0, columns, rows)
    down, across = rows // NARROW * NARROW, columns // NARROW * NARROW
    transpose((matrix, flipped[:across, :down]))
    for row in range(down, rows):
        for column in range(columns):
            flipped[column, row] = matrix[row, column]
    for column in range(across, columns):
        for row in range(down):
            flipped[column, row] = matrix[row, column]


@leaf_kernel
def _rectify(own: Floats1, base: Floats1, out: Floats1) -> None:
    """From a row's difference in its sums to that in its features."""
    for index in range(len(out)):
        shared, value = base[index], base[index] + own[index]
        out[index] = value * np.float32(value > ZERO) - shared * np.float32(shared > ZERO)


@leaf_kernel
def convolve(
    geometry: Ints1,
    flat: Floats1,
    below: Floats2,
    is_first: bool,
    is_last: bool,
    room: Floats1,
    marks: Ints1,
    out: Floats2,
) -> None:
    places, filters, taps = count_places(geometry), geometry[FILTERS], taps_of(geometry, flat)
    size, base, none = places * filters, out[len(out) - 1], out[:0]
    everything = window(out[0], 0, 1, out.size)[0]
    for index in range(len(everything)):
        everything[index] = ZERO
    if is_first:
        scatter(geometry, below, taps, out, False, marks)
        base[size : size + places] = ONE
    else:
        multiply_patches(geometry, below, taps, out, none, none, none, room, marks)

    for place in range(places):
        add_scaled((window(base, 0, places, filters), place, window(flat, 0, 1, filters), 0, ONE))
    spare = room[:size]
    for row in range(len(out)):
        if row < len(out) - 1:
            _rectify(out[row], base, spare)
        else:
            for index in range(size):
                spare[index] = base[index] * np.float32(base[index] > ZERO)
        _arrange(spare, places if is_last else 1, out[row])


@leaf_kernel
def _gate(change: Floats1, base: Floats1, own: Floats1, total: Floats1, out: Floats1) -> None:
    """Take a row's errors through its ReLU, and mend the total where the background's differs."""
    for index in range(len(out)):
        error, shared = own[index], base[index]
        gated = error * np.float32(change[index] + shared > ZERO)
        total[index] += gated - error * np.float32(shared > ZERO)
        out[index] = gated


@leaf_kernel
def convolve_back(
    geometry: Ints1,
    flat: Floats1,
    below: Floats2,
    features: Floats2,
    errors: Floats2,
    is_first: bool,
    is_last: bool,
    room: Floats1,
    marks: Ints1,
    gradient: Floats1,
    errors_below: Floats2,
) -> None:
    """A row needs errors only where it differs, as only there can its own pixels have counted."""
    places, filters, slopes = count_places(geometry), geometry[FILTERS], taps_of(geometry, gradient)
    size, base, total = places * filters, features[len(errors) - 1], errors[len(errors) - 1]
    for index in range(size):
        total[index] *= np.float32(base[index] > ZERO)
    for row in range(len(errors)):
        if row < len(errors) - 1:
            _gate(features[row], base, errors[row], total, room[:size])
        else:
            _arrange(total[:size], 1, room)
        _arrange(room[:size], filters if is_last else 1, errors[row])

    gradient[: (1 + len(slopes)) * filters] = ZERO
    biases, taps = window(gradient, 0, 1, filters), taps_of(geometry, flat)
    for place in range(places):
        add_scaled((biases, 0, window(total, 0, places, filters), place, ONE))
    if is_first:
        scatter(geometry, below, slopes, errors, True, marks)
    else:
        multiply_patches(geometry, below, taps, features, errors, slopes, errors_below, room, marks)
