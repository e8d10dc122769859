"""The matrix product of the dense kernels, which skips the zeros of its left side.

After a ReLU, half or more of the activations and errors are zero, and BLAS multiplies them all.
Each entry is one chain of multiply-adds in a fixed order, so it does not depend on other rows.
"""

import numpy as np

from rlexp.arrays import Floats1, Floats2, FloatView, Ints1
from rlexp.compiled import helper, leaf_kernel
from rlexp.compiled.emitting import NARROW
from rlexp.compiled.intrinsics import count_bits, window
from rlexp.compiled.vectors import (
    TILE_ROWS,
    WIDE,
    WIDEST,
    copy_strip,
    dot_marked,
    mark_rows,
    multiply_marked,
    multiply_tile,
    transpose,
)

DEPTH = 64
"""The terms taken at a time: one integer marks which count, and their panel fits the L1 cache."""

ROWS = 256
"""The rows taken at a time, so that their share of the output stays in the L2 cache."""

SHORT = 16
"""With fewer terms in a row, a CPU loses much by guessing wrong where they end. It guesses right
for a second strip that follows at once, and that outweighs a panel of twice the size."""

ROOM = DEPTH * 2 * WIDE
MARKS = 2 * ROWS


def padded(width: int) -> int:
    return -(-width // NARROW) * NARROW


@helper
def lowest_bits(count: int) -> int:
    """For 1 to 64 of them, where a shift by 64 would be undefined."""
    return ~(-2 << count - 1)


@leaf_kernel
def mark_nonzero(left: FloatView, marks: Ints1) -> None:
    """For each row, a bit for each of its up to DEPTH terms that may not be zero."""
    rows, depth = left.shape
    flipped = left.strides[1] != left.itemsize
    if depth <= NARROW or (flipped and rows <= 4):  # Looking would cost more than it saves.
        for row in range(rows):
            marks[row] = lowest_bits(depth)
    elif flipped:  # It is read in the order of its memory.
        for row in range(rows):
            marks[row] = 0
        half = marks[ROWS:].view(np.uint32)[:rows]  # Twice as many of these fit in a register.
        for first in range(0, depth, 32):
            half[:] = 0
            for term in range(first, min(first + 32, depth)):
                column, bit = window(left[:, term], 0, 1, rows), np.uint32(1 << (term - first))
                for row in range(rows):
                    half[row] |= bit * np.uint32(column[0, row] != 0)
            for row in range(rows):
                marks[row] |= np.int64(half[row]) << first
    else:
        whole = depth // NARROW * NARROW
        mark_rows((left[:, :whole], marks))
        for row in range(rows if whole < depth else 0):
            marks[row] |= lowest_bits(depth) ^ lowest_bits(whole)


@helper
def union_of(marks: Ints1, rows: int) -> int:
    bits = 0
    for row in range(rows):
        bits |= marks[row]
    return bits


@helper
def _count(marks: Ints1, rows: int) -> int:
    total = 0
    for row in range(rows):
        total += count_bits(marks[row])
    return total


@helper
def _span(rest: int, widest: int) -> int:
    return widest if rest >= widest else WIDE if rest >= WIDE else NARROW


@helper
def panel_of(block: FloatView, reuses: int, needed: int, room: Floats1) -> FloatView:
    """`block` with contiguous rows that, if they are read often, do not evict each other.

    A row whose bit is not set in `needed` may be missing.
    """
    depth, width = block.shape
    packed = window(room, 0, DEPTH, width)
    if block.strides[1] != block.itemsize:
        transpose((block.T, packed[:depth]))
        return packed
    if reuses > 2 * TILE_ROWS and block.strides[0] > packed.strides[0]:
        for row in range(depth):
            if needed >> row & 1:
                copy_strip((block[row:], packed[row:]))
        return packed
    return block


@leaf_kernel
def multiply(
    left: FloatView, right: FloatView, start: FloatView, out: FloatView, room: Floats1, marks: Ints1
) -> None:
    """out = start + left @ right, where `start` is `out` itself or one row for all.

    The width is `padded`. Either factor may be a transpose: `right` that of a padded matrix.
    """
    width = out.shape[1]
    for top in range(0, len(out), ROWS):
        band = out[top : top + ROWS]
        base = start[min(top, len(start) - 1) :]
        for first in range(0, left.shape[1], DEPTH):
            terms = left[top : top + ROWS, first : first + DEPTH]
            if width >= WIDE:
                mark_nonzero(terms, marks)
            column, widest = 0, WIDEST
            if width >= 2 * WIDE and _count(marks, len(band)) < SHORT * len(band):
                widest = 2 * WIDE
            while column < width:
                span = _span(width - column, widest)
                columns = slice(column, column + span)
                block = right[first : first + terms.shape[1], columns]
                needed = -1 if span == NARROW else union_of(marks, len(band))
                panel = panel_of(block, len(band), needed, room)
                if span == NARROW:
                    for row in range(0, len(band), TILE_ROWS):
                        sums = base[min(row, len(base) - 1) :, columns]
                        tile = band[row : row + TILE_ROWS, columns]
                        multiply_tile((terms[row:], panel, sums, tile))
                else:
                    multiply_marked((marks, terms, panel, base[:, columns], band[:, columns]))
                column += span
            base = band


@leaf_kernel
def multiply_where(
    wanted: Floats2, left: Floats2, right: Floats2, out: Floats2, room: Floats1, marks: Ints1
) -> None:
    """out += left @ right.T, at least where `wanted` is not zero. The factors are `padded`."""
    for top in range(0, len(out), ROWS):
        rows = slice(top, top + ROWS)
        for first in range(0, len(right), DEPTH):
            terms, column = slice(first, min(first + DEPTH, len(right))), 0
            mark_nonzero(wanted[rows, terms], marks)
            needed = union_of(marks, len(out[rows]))
            while column < left.shape[1]:
                columns = slice(column, column + _span(left.shape[1] - column, 2 * WIDE))
                panel = panel_of(right[terms, columns], len(out), needed, room)
                dot_marked((marks, left[rows, columns], panel, out[rows, terms]))
                column = columns.stop
