"""Products for a layer of a few outputs, which would leave most of each register empty.

Its weights are flipped, so that the registers run along its inputs.
"""

import numpy as np

from rlexp.arrays import Floats1, Floats2, Ints1
from rlexp.compiled import helper
from rlexp.compiled.emitting import NARROW
from rlexp.compiled.intrinsics import window
from rlexp.compiled.layers import OUTPUTS, biases_of, weights_of
from rlexp.compiled.products import ROOM, multiply
from rlexp.compiled.vectors import dot_rows, transpose


@helper
def head_forward(layer: Ints1, flat: Floats1, below: Floats2, out: Floats2, room: Floats1) -> None:
    flipped = window(room, 0, layer[OUTPUTS], below.shape[1])
    transpose((weights_of(flat, layer, below.shape[1]), flipped))
    dot_rows((below, flipped, biases_of(flat, layer), out))


@helper
def head_gradient(
    layer: Ints1, below: Floats2, errors: Floats2, room: Floats1, marks: Ints1, gradient: Floats1
) -> None:
    flipped = window(room, ROOM, NARROW, below.shape[1])
    room[ROOM:][: flipped.size] = np.float32(0)
    used = flipped[: layer[OUTPUTS]]
    multiply(errors.T[: len(used)], below, used, used, room, marks)
    transpose((flipped, weights_of(gradient, layer, below.shape[1])))
