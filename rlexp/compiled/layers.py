"""A network as its kernels take it: a table with one row for each layer."""

from rlexp.arrays import Floats1, Floats2, Ints1
from rlexp.compiled import helper
from rlexp.compiled.intrinsics import window

# The columns of the table. WIDTH is OUTPUTS padded. WEIGHTS is an offset into the flat parameters,
# where a row of biases precedes the weights, and UNITS one into a row's activations. COLUMN is
# where a head goes in the output, or −1 for a hidden layer. SHARES is set where a later layer has
# the same source. NOISE is where a noisy layer's factors begin in a member's noise, or else −1.
# RANK is how thin a layer is, where `gates` may take it, and else zero.
SOURCE, INPUTS, OUTPUTS, ACTIVATION, WIDTH, WEIGHTS, UNITS, COLUMN, SHARES, NOISE, RANK = range(11)


@helper
def biases_of(flat: Floats1, layer: Ints1) -> Floats2:
    return window(flat, layer[WEIGHTS], 1, layer[WIDTH])


@helper
def weights_of(flat: Floats1, layer: Ints1, rows: int) -> Floats2:
    return window(flat, layer[WEIGHTS] + layer[WIDTH], rows, layer[WIDTH])


@helper
def units_of(scratch: Floats1, layer: Ints1, rows: int) -> Floats2:
    """With one more row, for the background of a convolution."""
    return window(scratch, layer[UNITS] * (rows + 1), rows + 1, layer[WIDTH])
