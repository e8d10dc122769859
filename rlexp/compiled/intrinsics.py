"""Three things that a CPU does in a step and that Numba has no cheap word for."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from rlexp.compiled.emitting import LANE


def _window(_: Any, flat: Any, start: Any, rows: Any, columns: Any) -> Any:
    """`flat[start:]` as a matrix. Unlike `reshape` it is free, but does not keep `flat` alive."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(flat)(context, builder, values[0])
        view = context.make_array(signature.return_type)(context, builder)
        strides = [builder.mul(values[3], source.itemsize), source.itemsize]
        data = builder.gep(source.data, [values[1]])
        populate_array(view, data, list(values[2:]), strides, source.itemsize, meminfo=None)
        return view._getvalue()

    return flat.copy(ndim=2, layout="C")(flat, numba.intp, numba.intp, numba.intp), generate


window: Callable[[NDArray[Any], int, int, int], NDArray[Any]] = intrinsic(_window)


count_bits: Callable[[int], int] = intrinsic(
    lambda _, bits: (bits(bits), lambda _, builder, __, values: builder.ctpop(values[0]))
)


def _prefetch(_: Any, array: Any) -> Any:
    """Ask for the cache line of an array's first entry, and go on without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, LANE, LANE, LANE])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of the cache, as data.
        builder.call(function, [builder.bitcast(data, cgutils.voidptr_t), *map(LANE, (0, 3, 1))])

    return numba.void(array), generate


prefetch: Callable[[Any], None] = intrinsic(_prefetch)
