"""A batch of images as a background and each image's difference from it."""

import numpy as np

from rlexp.arrays import Floats2, Inputs, Ints1
from rlexp.compiled import vector_kernel

MOST_VOTERS = 100
"""So that a lead fits in a byte."""


@vector_kernel
def subtract_background(
    images: Inputs, rows: Ints1, scale: float, width: int, out: Floats2
) -> None:
    """Each member gets `rows + 1` rows of `width`, padded with zeros. The last is the background.

    That is each pixel's majority value, if it has one (Boyer and Moore's vote). Any is correct.
    """
    size, factor = images.shape[2], np.float32(scale)
    background, leads = np.zeros(size, images.dtype), np.empty(size, np.int8)
    for member, count in enumerate(rows):
        leads[:] = 0
        for row in range(min(count, MOST_VOTERS)):
            image = images[member, row]
            for pixel in range(size):
                value, kept, lead = image[pixel], background[pixel], leads[pixel]
                winner = kept if lead > 0 else value
                background[pixel], leads[pixel] = winner, np.int8(lead + 2 * (value == winner) - 1)
        for row in range(count + (count > 0)):
            change, image = out[member, row * width :], images[member, min(row, count - 1)]
            share = np.float32(row < count)
            image = image if row < count else background
            for pixel in range(size):
                change[pixel] = factor * (np.float32(image[pixel]) - share * background[pixel])
            for pixel in range(width - size):
                change[np.uint64(size + pixel)] = 0
