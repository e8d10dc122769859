"""What it takes to write LLVM's code for a kernel: matrices, loops and vectors of sums."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

NARROW = 8
"""The floats in the narrowest register, to which widths are padded."""

FLOAT, INDEX, LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)


class Matrix:
    """A view of any strides, as the code being generated sees it."""

    def __init__(self, builder: Any, kind: Any, view: Any) -> None:
        self.builder = builder
        self.data = builder.bitcast(view.data, ir.IntType(8).as_pointer())
        self.shape = cgutils.unpack_tuple(builder, view.shape)
        self.strides = cgutils.unpack_tuple(builder, view.strides)
        if kind.layout == "C":  # Known now, it costs no multiplication later.
            self.strides[-1] = INDEX(kind.dtype.bitwidth // 8)

    def broadcast(self) -> None:
        """As in NumPy, let a single row stand for every row."""
        several = self.builder.icmp_signed(">", self.shape[0], INDEX(1))
        self.strides[0] = self.builder.select(several, self.strides[0], INDEX(0))

    def _address(self, indices: Iterable[Any], strides: Iterable[Any], kind: Any) -> Any:
        builder, pointer = self.builder, self.data
        for index, stride in zip(indices, strides, strict=True):
            index = INDEX(index) if isinstance(index, int) else index
            pointer = builder.gep(pointer, [builder.mul(index, stride)])
        return builder.bitcast(pointer, kind.as_pointer())

    def integer(self, *indices: Any) -> Any:
        """The address of an entry, if they are marks."""
        return self._address(indices, self.strides, INDEX)

    def pointer(self, row: Any, column: Any, width: int) -> Any:
        strides = self.strides if width == 1 else (self.strides[0], INDEX(4))
        return self._address((row, column), strides, ir.VectorType(FLOAT, width))

    def load(self, row: Any, column: Any, width: int) -> Any:
        """`width` entries that are neighbours in memory."""
        return self.builder.load(self.pointer(row, column, width), align=4)

    def store(self, value: Any, row: Any, column: Any = 0) -> None:
        self.builder.store(value, self.pointer(row, column, value.type.count), align=4)


def operation(emit: Callable[..., Any]) -> Any:
    """Makes `emit(builder, *arguments)` callable in a kernel, as `operation((argument, ...))`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            Matrix(builder, kind, context.make_array(kind)(context, builder, value))
            if isinstance(kind, numba.types.Array)
            else value
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
            )
        ]
        return emit(builder, *arguments)

    return intrinsic(lambda _, arguments: (numba.void(arguments), generate))


def cases(builder: Any, value: Any, options: Iterable[int]) -> Iterator[int]:
    """What is emitted for each option runs when `value` equals it."""
    done = builder.append_basic_block()
    switch = builder.switch(value, done)
    for option in options:
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(option, builder.block)
        yield option
        builder.branch(done)
    builder.position_at_end(done)


@contextmanager
def strips(builder: Any, end: Any) -> Iterator[Any]:
    """A loop over the multiples of NARROW below `end`."""
    with cgutils.for_range_slice(builder, INDEX(0), end, INDEX(NARROW)) as (first, _):
        yield first


def plus(builder: Any, index: Any, offset: int) -> Any:
    return builder.add(index, INDEX(offset))


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(LANE, len(lanes))(lanes))


def add_product(builder: Any, total: Any, factor: Any, strip: Any) -> None:
    vector = strip.type
    name, signature = f"llvm.fmuladd.v{vector.count}f32", ir.FunctionType(vector, [vector] * 3)
    fused = cgutils.get_or_insert_function(builder.module, signature, name)
    if factor.type != vector:
        factor = shuffle(builder, factor, factor, [0] * vector.count)
    builder.store(builder.call(fused, [factor, strip, builder.load(total)]), total)


def pieces(width: int, first: int = 0) -> list[tuple[int, int]]:
    """Each piece's column and size, a power of two, as LLVM passes other vectors through memory."""
    sizes = [1 << bit for bit in reversed(range(width.bit_length())) if width >> bit & 1]
    return list(zip(accumulate(sizes, initial=first), sizes, strict=False))


class Sums:
    """Part of a row, held in registers."""

    def __init__(self, builder: Any, start: Matrix, row: Any, width: int, first: int = 0) -> None:
        self.builder = builder
        self.totals = {
            piece: cgutils.alloca_once_value(builder, start.load(row, *piece))
            for piece in pieces(width, first)
        }

    def add(self, factor: Any, source: Matrix, row: Any) -> None:
        for piece, total in self.totals.items():
            add_product(self.builder, total, factor, source.load(row, *piece))

    def store(self, out: Matrix, row: Any) -> None:
        for (column, _), total in self.totals.items():
            out.store(self.builder.load(total), row, column)


def set_bits(builder: Any, integer: Any) -> Iterator[Any]:
    """What is emitted for the one item runs for each set bit's position, from the lowest."""
    pending = cgutils.alloca_once_value(builder, builder.load(integer))
    test, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    rest = builder.load(pending)
    builder.cbranch(builder.icmp_unsigned("!=", rest, INDEX(0)), body, done)
    builder.position_at_end(body)
    yield builder.cttz(rest, cgutils.true_bit)
    builder.store(builder.and_(rest, builder.sub(rest, INDEX(1))), pending)
    builder.branch(test)
    builder.position_at_end(done)
