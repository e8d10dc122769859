"""Operations on blocks that fit in the CPU's registers, spelt out as vectors for LLVM.

Numba vectorises one loop at a time, and so cannot keep a block of sums in registers. These
functions run while a kernel is compiled, and their Python loops unroll into straight code.
"""

from collections.abc import Callable
from functools import partial
from itertools import batched
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from rlexp.compiled.emitting import (
    FLOAT,
    INDEX,
    LANE,
    NARROW,
    Matrix,
    Sums,
    add_product,
    cases,
    operation,
    pieces,
    plus,
    set_bits,
    shuffle,
    strips,
)

TILE_ROWS = 8
FEW = 4
# Eight registers of independent sums are what it takes to keep a CPU's multipliers busy.
WIDE = 64
WIDEST = 128 if "+avx512f" in (numba.config.CPU_FEATURES or get_host_cpu_features()) else WIDE
UP_TO_WIDE = range(NARROW, WIDE + 1, NARROW)

NEIGHBOURS = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])


@operation
def multiply_marked(
    builder: Any, marks: Matrix, left: Matrix, right: Matrix, start: Matrix, out: Matrix
) -> None:
    """out = start + left @ right, once or twice WIDE, over the terms marked for the row."""
    start.broadcast()
    for width in cases(builder, out.shape[1], (WIDE, 2 * WIDE)):
        span = min(width, WIDEST)
        with cgutils.for_range(builder, out.shape[0]) as loop:
            row = loop.index
            for at in range(0, width, span):
                sums = Sums(builder, start, row, span, at)
                for term in set_bits(builder, marks.integer(row)):
                    sums.add(left.load(row, term, 1), right, term)
                sums.store(out, row)


@operation
def multiply_excepted(
    builder: Any,
    thin: Matrix,
    folded: Matrix,
    marks: Matrix,
    absolute: Any,
    left: Matrix,
    right: Matrix,
    start: Matrix,
    out: Matrix,
) -> None:
    """out = start + thin @ folded + left @ right, over the marked terms of `left` or |left|."""
    start.broadcast()
    mask = builder.select(absolute, LANE(2**31 - 1), LANE(-1))
    for width in cases(builder, out.shape[1], sorted({*UP_TO_WIDE, WIDEST})):
        with cgutils.for_range(builder, out.shape[0]) as loop:
            row = loop.index
            sums = Sums(builder, start, row, width)
            with cgutils.for_range(builder, thin.shape[1]) as inner:
                sums.add(thin.load(row, inner.index, 1), folded, inner.index)
            with cgutils.for_range(builder, marks.shape[0]) as block:
                for bit in set_bits(builder, marks.integer(block.index, row)):
                    term = builder.add(builder.mul(block.index, INDEX(64)), bit)
                    factor = left.load(row, term, 1)
                    size = builder.and_(builder.bitcast(factor, LANE), mask)
                    sums.add(builder.bitcast(size, factor.type), right, term)
            sums.store(out, row)


@operation
def multiply_tile(builder: Any, left: Matrix, right: Matrix, start: Matrix, out: Matrix) -> None:
    """out = start + left @ right, for a NARROW out of up to TILE_ROWS rows."""
    start.broadcast()
    for rows in cases(builder, out.shape[0], range(1, TILE_ROWS + 1)):
        totals = [
            cgutils.alloca_once_value(builder, start.load(row, 0, NARROW)) for row in range(rows)
        ]
        with cgutils.for_range(builder, left.shape[1]) as loop:
            strip = right.load(loop.index, 0, NARROW)
            for row, total in enumerate(totals):
                add_product(builder, total, left.load(row, loop.index, 1), strip)
        for row, total in enumerate(totals):
            out.store(builder.load(total), row)


@operation
def add_scaled(builder: Any, out: Matrix, row: Any, source: Matrix, term: Any, factor: Any) -> None:
    """out[row] += factor · source[term], for rows that are a multiple of NARROW."""
    single = builder.insert_element(ir.VectorType(FLOAT, 1)(None), factor, LANE(0))
    with strips(builder, out.shape[1]) as column:
        total = cgutils.alloca_once_value(builder, out.load(row, column, NARROW))
        add_product(builder, total, single, source.load(term, column, NARROW))
        out.store(builder.load(total), row, column)


@operation
def dot_marked(builder: Any, marks: Matrix, left: Matrix, right: Matrix, out: Matrix) -> None:
    """out[row, term] += left[row] · right[term], over the terms whose bit is set for the row."""
    for width in cases(builder, left.shape[1], (NARROW, WIDE, 2 * WIDE)):
        with cgutils.for_range(builder, left.shape[0]) as loop:
            row, span = loop.index, min(width, 2 * NARROW)
            strips = {column: left.load(row, column, span) for column in range(0, width, span)}
            for term in set_bits(builder, marks.integer(row)):
                total = cgutils.alloca_once_value(builder, ir.VectorType(FLOAT, span)(None))
                for column, strip in strips.items():
                    add_product(builder, total, strip, right.load(term, column, span))
                vector = builder.load(total)
                while half := vector.type.count // 2:
                    lanes = (list(range(at, at + half)) for at in (0, half))
                    vector = builder.fadd(*(shuffle(builder, vector, vector, x) for x in lanes))
                vector = builder.fadd(vector, out.load(row, term, 1))
                out.store(vector, row, term)


@operation
def dot_rows(builder: Any, left: Matrix, right: Matrix, start: Matrix, out: Matrix) -> None:
    """out = start + left @ right.T, for up to FEW rows of `right`, and zero up to NARROW."""
    zero = ir.VectorType(FLOAT, NARROW)(None)
    for count in cases(builder, right.shape[0], range(1, FEW + 1)):
        with cgutils.for_range(builder, out.shape[0]) as loop:
            totals = [cgutils.alloca_once_value(builder, zero) for _ in range(FEW)]
            with strips(builder, left.shape[1]) as column:
                strip = left.load(loop.index, column, NARROW)
                for index in range(count):
                    add_product(builder, totals[index], strip, right.load(index, column, NARROW))
            # Adding neighbours twice, and then halves, leaves each total in a lane of its own.
            sums = [builder.load(total) for total in totals]
            for _ in range(2):
                sums = [
                    builder.fadd(*(shuffle(builder, one, other, lanes) for lanes in NEIGHBOURS))
                    for one, other in batched(sums, 2, strict=True)
                ]
            halves = (
                shuffle(builder, sums[0], zero, [*range(at, at + 4), 8, 8, 8, 8]) for at in (0, 4)
            )
            out.store(builder.fadd(builder.fadd(*halves), start.load(0, 0, NARROW)), loop.index)


@operation
def copy_run(builder: Any, source: Matrix, out: Matrix) -> None:
    """Copy the first row in pieces of NARROW, the last of which may run over its end."""
    with strips(builder, out.shape[1]) as column:
        out.store(source.load(0, column, NARROW), 0, column)


@operation
def copy_strip(builder: Any, source: Matrix, out: Matrix) -> None:
    """Copy the first row, which is NARROW, WIDE or twice WIDE."""
    for width in cases(builder, out.shape[1], (NARROW, WIDE, 2 * WIDE)):
        out.store(source.load(0, 0, width), 0)


@operation
def transpose(builder: Any, source: Matrix, out: Matrix) -> None:
    """out = source.T, in NARROW squares, which may run over the ends of both."""
    with strips(builder, out.shape[0]) as top, strips(builder, out.shape[1]) as column:
        for row in (plus(builder, top, 0), plus(builder, top, 4)):
            # A register's halves hold two squares of four, which two interleavings transpose.
            quarters = [source.load(plus(builder, column, at), row, 4) for at in range(NARROW)]
            lines = [
                shuffle(builder, quarters[at], quarters[at + 4], [*range(8)]) for at in range(4)
            ]
            for _ in range(2):
                lines = [
                    shuffle(builder, lines[line], lines[line + 2], lanes)
                    for line in range(2)
                    for lanes in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
                ]
            for offset, line in enumerate(lines):
                out.store(line, plus(builder, row, offset), column)


def _mark(builder: Any, matrix: Matrix, marks: Matrix, compare: Callable[..., Any]) -> None:
    for width in cases(builder, matrix.shape[1], UP_TO_WIDE):
        with cgutils.for_range(builder, matrix.shape[0]) as loop:
            bits = INDEX(0)
            for column, size in pieces(width):
                entries = matrix.load(loop.index, column, size)
                own = builder.bitcast(compare(entries, entries.type(None)), ir.IntType(size))
                bits = builder.or_(bits, builder.shl(builder.zext(own, INDEX), INDEX(column)))
            builder.store(bits, marks.integer(loop.index))


@operation
def mark_rows(builder: Any, matrix: Matrix, marks: Matrix) -> None:
    """For each of a matrix's contiguous, padded rows of up to 64, a bit for what is not zero."""
    _mark(builder, matrix, marks, partial(builder.fcmp_unordered, "!="))


@operation
def mark_positive(builder: Any, matrix: Matrix, marks: Matrix) -> None:
    _mark(builder, matrix, marks, partial(builder.fcmp_ordered, ">"))
