"""The shape of a convolution, as its kernels take it."""

from rlexp.arrays import Floats1, Floats2, Ints1
from rlexp.compiled import helper
from rlexp.compiled.intrinsics import window

CHANNELS, HEIGHT, WIDTH, SIDE, STRIDE, FILTERS, LINES, ACROSS = range(8)
"""The entries of a `geometry`. The filters are a multiple of NARROW, and the last two entries are
the height and width of the output, whose positions are called places."""


@helper
def count_places(geometry: Ints1) -> int:
    return int(geometry[LINES] * geometry[ACROSS])


@helper
def taps_of(geometry: Ints1, flat: Floats1) -> Floats2:
    """The weights `[(y, x, channel), filter]`, which follow the biases."""
    count = geometry[SIDE] * geometry[SIDE] * geometry[CHANNELS]
    return window(flat, geometry[FILTERS], count, geometry[FILTERS])
