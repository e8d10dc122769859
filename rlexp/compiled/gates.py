"""Passes through a layer whose ReLUs mostly agree, at a cost that follows their disagreement.

Just after a few inputs, a layer's sums are `thin @ basis`, where `thin` has a few columns. So are
its errors, just before a few outputs. Most units are on for nearly all rows of a batch, or off for
nearly all. With each unit's gate set as most rows have it, what passes the ReLUs is therefore

    thin @ (basis ∘ gates) ± the entries of thin @ basis whose own ReLU differs from its gate.

The first term is cheap to multiply by, and the exceptions are few. This is the same sum in another
order, so its rounding depends on the other rows of the batch.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rlexp.arrays import Floats1, Floats2, FloatView, Ints1, Ints2
from rlexp.compiled import helper, leaf_kernel
from rlexp.compiled.emitting import NARROW
from rlexp.compiled.intrinsics import window
from rlexp.compiled.layers import (
    INPUTS,
    OUTPUTS,
    SHARES,
    SOURCE,
    WEIGHTS,
    WIDTH,
    biases_of,
    units_of,
    weights_of,
)
from rlexp.compiled.products import DEPTH, MARKS, ROOM, lowest_bits, multiply, panel_of, union_of
from rlexp.compiled.vectors import (
    WIDE,
    WIDEST,
    copy_run,
    mark_positive,
    multiply_excepted,
    transpose,
)

NARROWEST = 48
"""Between narrower layers, the plain product is as fast."""
OVERHEAD = 0.125
"""What the added passes cost, as a share of a product that skips nothing."""
VOTERS = 9

ZERO, ONE = np.float32(0), np.float32(1)


@helper
def _found(room: Floats1, marks: Ints1, rows: int, width: int) -> tuple[Floats2, Ints2]:
    """What `find_gates` leaves, out of the way of other products.

    A sign is −1 for an open gate, and else 1. Exceptions are bits `[unit // DEPTH, row]`.
    """
    exceptions = window(marks, MARKS, -(-width // DEPTH), rows + 1)
    return window(room, len(room) - width, 1, width), exceptions


@leaf_kernel
def find_gates(units: Floats2, rank: int, room: Floats1, marks: Ints1) -> bool:
    """Whether gates save work, for `units` before or after their ReLUs and `rank` thin columns."""
    rows, width = units.shape
    if rows < max(2 * rank, VOTERS):
        return False
    signs, exceptions = _found(room, marks, rows, width)
    signs[0, :] = ZERO
    for voter in range(VOTERS):
        own = units[voter * rows // VOTERS]
        for unit in range(width):
            signs[0, unit] += np.float32(own[unit] > ZERO)
    saved = opened = ZERO
    for unit in range(width):
        lead = np.float32(2) * signs[0, unit] - np.float32(VOTERS)
        gate = np.float32(lead > ZERO)
        signs[0, unit], saved, opened = ONE - gate - gate, saved + gate * lead, opened + gate
    if saved / VOTERS < rank * (1 + opened / rows) + OVERHEAD * width:  # In terms for each row.
        return False

    for block, bits in enumerate(exceptions):
        columns = slice(DEPTH * block, DEPTH * (block + 1))
        mark_positive((units[:, columns], bits))
        mark_positive((signs[:, columns], bits[rows:]))
        gates = bits[rows] ^ lowest_bits(signs[:, columns].shape[1])
        for row in range(rows):
            bits[row] ^= gates
    return True


@helper
def _gate(basis: Floats2, signs: Floats2) -> None:
    for term in range(len(basis)):
        for unit in range(basis.shape[1]):
            basis[term, unit] *= np.float32(signs[0, unit] < ZERO)


@leaf_kernel
def _multiply(
    thin: FloatView,
    folded: Floats2,
    exceptions: Ints2,
    forward: bool,
    left: FloatView,
    right: Floats2,
    start: Floats2,
    out: Floats2,
    room: Floats1,
) -> None:
    """out = start + thin @ folded + left @ right, over the exceptions of `left`.

    Going forward, each adds a positive sum that its gate held back or takes back a negative one, so
    it counts by its size. They are also more there, enough to pay for panels that stay in cache.
    """
    column, width, blocks = 0, out.shape[1], 1 if forward else len(exceptions)
    while column < width:
        at = slice(column, column + (WIDEST if width - column >= WIDEST else WIDE))
        own, base, dense = out[:, at], start[:, at], thin
        for block in range(0, len(exceptions), blocks):
            bits, first = exceptions[block : block + blocks], DEPTH * block
            panel = right[first : first + DEPTH * blocks, at]
            if forward and own.shape[1] >= WIDE:
                panel = panel_of(panel, len(out), union_of(bits[0], len(out)), room)
            terms = left[:, first:]
            multiply_excepted((dense, folded[:, at], bits, forward, terms, panel, base, own))
            base, dense = own, thin[:, :0]
        column = at.stop


@helper
def gated_forward(
    first: Ints1,
    layer: Ints1,
    flat: Floats1,
    inputs: Floats2,
    activations: Floats1,
    room: Floats1,
    marks: Ints1,
) -> None:
    """The sums of `layer` from those of the `first`, whose biases lead its basis."""
    rows, rank, width = len(inputs), 1 + first[INPUTS], first[WIDTH]
    (signs, exceptions), free = _found(room, marks, rows, width), room[ROOM:]
    basis, weights = window(free, 0, rank, width), weights_of(flat, layer, width)
    copy_run((window(flat, first[WEIGHTS], 1, basis.size), window(free, 0, 1, basis.size)))
    _gate(basis, signs)

    folded = window(free, basis.size, rank, layer[WIDTH])
    free[basis.size :][: folded.size] = ZERO
    copy_run((biases_of(flat, layer), folded))
    multiply(basis, weights, folded, folded, room, marks)
    sums, out = units_of(activations, first, rows), units_of(activations, layer, rows)
    _multiply(inputs, folded[1:], exceptions, True, sums, weights, folded[:1], out[:rows], room)


@helper
def gated_backward(
    layers: Ints2,
    index: int,
    flat: Floats1,
    rows: int,
    activations: Floats1,
    errors: Floats1,
    zeros: Floats2,
    room: Floats1,
    marks: Ints1,
    gradient: Floats1,
) -> None:
    """A layer's gradient and the errors below it, from those of the thin layer just above it.

    Zeros are skipped on a product's left, so the errors go there, and the weights' side is flipped.
    """
    layer, above, under = layers[index], layers[index + 1], layers[layers[index, SOURCE]]
    rank, width, size = above[OUTPUTS], layer[WIDTH], under[WIDTH]
    thin, outgoing = units_of(errors, above, rows)[:rows, :rank], weights_of(flat, above, width)
    (signs, exceptions), free = _found(room, marks, rows, width), room[ROOM:]
    basis, folded = window(free, 0, rank, width), window(free, (rank + NARROW) * width, rank, size)
    flipped = window(free, (rank + NARROW) * width + folded.size, width, size)
    transpose((outgoing, basis))  # It runs over, by less than NARROW rows.
    _gate(basis, signs)

    own, below = units_of(errors, layer, rows), units_of(activations, under, rows)
    biases = biases_of(gradient, layer)
    multiply(biases_of(gradient, above)[:, :rank], basis, zeros, biases, room, marks)
    # The errors are worked out at the exceptions alone, which are marked again by unit.
    by_unit = window(marks, MARKS + exceptions.size, -(-rows // DEPTH), width)
    marks[MARKS + exceptions.size :][: by_unit.size] = 0
    for block, bits in enumerate(exceptions):
        for row, rest in enumerate(bits[:rows]):
            while rest:
                unit, rest = np.uint64(DEPTH * block + trailing_zeros(rest)), rest & (rest - 1)
                error = ZERO
                for term in range(rank):
                    error += thin[row, term] * outgoing[unit, term]
                own[row, unit] = error = error * signs[0, unit]
                biases[0, unit] += error
                by_unit[row // DEPTH, unit] |= 1 << row % DEPTH

    multiply(thin.T, below, zeros, folded, room, marks)
    _multiply(basis.T, folded, by_unit, False, own.T, below, zeros, flipped, room)
    slopes = weights_of(gradient, layer, size)
    transpose((flipped, slopes))
    slopes[layer[INPUTS] :] = ZERO  # A NaN in the padding would stay there for the next member.

    transpose((weights_of(flat, layer, size), flipped))
    multiply(basis, flipped, zeros, folded, room, marks)
    out = units_of(errors, under, rows)[:rows]
    start = out if layer[SHARES] else zeros
    _multiply(thin, folded, exceptions, False, own, flipped, start, out, room)
