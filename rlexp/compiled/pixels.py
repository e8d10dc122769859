"""An image's way into the first convolution: pixel by pixel, as few differ from the background."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rlexp.arrays import Floats2, Ints1
from rlexp.compiled import helper, leaf_kernel
from rlexp.compiled.geometry import (
    ACROSS,
    CHANNELS,
    FILTERS,
    HEIGHT,
    LINES,
    SIDE,
    STRIDE,
    WIDTH,
)
from rlexp.compiled.intrinsics import window
from rlexp.compiled.products import DEPTH
from rlexp.compiled.vectors import add_scaled, mark_rows


@helper
def _scatter(
    geometry: Ints1,
    images: Floats2,
    weights: Floats2,
    sums: Floats2,
    back: bool,
    marks: Ints1,
    filters: int,
) -> None:
    channels, height, width = geometry[CHANNELS], geometry[HEIGHT], geometry[WIDTH]
    side, stride = geometry[SIDE], geometry[STRIDE]
    lines, across = geometry[LINES], geometry[ACROSS]
    places, taps = lines * across, window(weights[0], 0, len(weights), filters)
    # For each coordinate, the first place that sees it, and the first that lies beyond it.
    firsts, ends, bits_of = marks, marks[height + width :], marks[2 * (height + width) :]
    for at in range(max(height, width)):
        firsts[at], ends[at] = max(0, (at - side) // stride + 1), at // stride + 1
    blocks = -(-channels * height * width // DEPTH)
    per_line, per_channel = 1 / width, 1 / (height * width)  # Quicker than dividing for each pixel.
    for row in range(len(images)):
        pixels, own = images[row], window(sums[row], 0, places, filters)
        flags = sums[row, places * filters :]
        mark_rows((window(pixels, 0, blocks, DEPTH), bits_of))
        for block in range(blocks):
            bits = bits_of[block]
            while bits:
                pixel, bits = DEPTH * block + trailing_zeros(bits), bits & (bits - 1)
                line, channel = int((pixel + 0.5) * per_line), int((pixel + 0.5) * per_channel)
                y, x = line - channel * height, pixel - line * width
                value, left = pixels[np.uint64(pixel)], firsts[np.uint64(x)]
                count = min(ends[np.uint64(x)], across) - left
                corner = (y * side + x - left * stride) * channels + channel
                for down in range(firsts[np.uint64(y)], min(ends[np.uint64(y)], lines)):
                    tap, first = corner - down * stride * side * channels, down * across + left
                    for place in range(first, first + count):
                        if back:
                            add_scaled((taps, tap, own, place, value))
                        else:
                            add_scaled((own, place, taps, tap, value))
                            flags[np.uint64(place)] = 1
                        tap -= stride * channels


@leaf_kernel
def scatter(
    geometry: Ints1, images: Floats2, taps: Floats2, sums: Floats2, back: bool, marks: Ints1
) -> None:
    """Add pixel · tap to each place that sees it, and flag that; `back`, pixel · sums to taps.

    An image is `[channel, y, x]`, and then zeros up to a multiple of DEPTH.
    """
    filters = geometry[FILTERS]
    # Each call is compiled for its own constants, which spares the usual widths an inner loop.
    if filters == 16:
        _scatter(geometry, images, taps, sums, back, marks, 16)
    elif filters == 32:
        _scatter(geometry, images, taps, sums, back, marks, 32)
    else:
        _scatter(geometry, images, taps, sums, back, marks, filters)
