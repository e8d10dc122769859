"""Forward and backward passes through dense layers, and the optimiser's step, for one member.

Weights are stored `[input, output]`, and widths are padded with units whose weights are zero and,
getting no gradient, stay zero. A noisy network's σ are a second half of its parameters.

The layers up to `last` are an image and its convolutions, which other kernels compute.
"""

import numpy as np

from rlexp.arrays import Floats1, Floats2, Floats3, Ints1, Ints2
from rlexp.compiled import helper, leaf_kernel
from rlexp.compiled.activations import RELU, activate, deactivate
from rlexp.compiled.gates import find_gates, gated_backward, gated_forward
from rlexp.compiled.heads import head_forward, head_gradient
from rlexp.compiled.layers import (
    ACTIVATION,
    COLUMN,
    INPUTS,
    NOISE,
    OUTPUTS,
    RANK,
    SHARES,
    SOURCE,
    UNITS,
    WEIGHTS,
    WIDTH,
    biases_of,
    units_of,
    weights_of,
)
from rlexp.compiled.optimizers import ascend
from rlexp.compiled.products import multiply, multiply_where
from rlexp.compiled.vectors import FEW, add_scaled

ZERO, ONE = np.float32(0), np.float32(1)


@helper
def _run(scratch: Floats1, layer: Ints1, rows: int) -> Floats1:
    """The rows' own units as one run of numbers."""
    return scratch[layer[UNITS] * (rows + 1) :][: rows * layer[WIDTH]]


@helper
def _is_slim(layer: Ints1, last: int) -> bool:
    """With a few outputs, from a dense layer."""
    return bool(layer[OUTPUTS] <= FEW and layer[SOURCE] > max(last, -1))


@helper
def forward(
    layers: Ints2,
    last: int,
    flat: Floats1,
    inputs: Floats2,
    activations: Floats1,
    room: Floats1,
    marks: Ints1,
    outputs: Floats2,
) -> None:
    count, gated = len(inputs), False
    for index in range(max(last + 1, 0), len(layers)):
        layer = layers[index]
        source, size, column = layer[SOURCE], layer[INPUTS], layer[COLUMN]
        below = inputs if source < 0 else units_of(activations, layers[source], count)
        units, biases = units_of(activations, layer, count), biases_of(flat, layer)
        used = count + (source == last)
        if gated and source == 0:
            gated_forward(layers[0], layer, flat, inputs, activations, room, marks)
        elif _is_slim(layer, last):
            head_forward(layer, flat, below, units[:used], room)
        else:
            weights = weights_of(flat, layer, size)
            multiply(below[:used, :size], weights, biases, units[:used], room, marks)
        if index == 0 and layer[RANK] and find_gates(units[:count], layer[RANK], room, marks):
            gated = True
            continue  # The layers above need its sums as they are.

        if used > count:
            add_scaled((units, count, biases, 0, -ONE))
            for row in range(count):
                add_scaled((units, row, units, count, ONE))
        activate(_run(activations, layer, count), layer[ACTIVATION])
        if column >= 0:
            for unit in range(layer[OUTPUTS]):
                for row in range(count):
                    outputs[row, column + unit] = units[row, unit]


@helper
def backward(
    layers: Ints2,
    last: int,
    flat: Floats1,
    inputs: Floats2,
    activations: Floats1,
    output_errors: Floats2,
    scratch: Floats1,
    constants: Floats2,
    room: Floats1,
    marks: Ints1,
    gradient: Floats1,
) -> None:
    """`constants` is a row of zeros and a row of ones, as long as any layer or batch."""
    count, gated = len(inputs), -1
    zeros, ones = constants[:1], constants[1:, :count]
    if layers[0, RANK]:  # With gates, `forward` has left its sums.
        activate(_run(activations, layers[0], count), RELU)
    for index in range(len(layers) - 1, max(last, -1), -1):
        if index == gated:
            gated_backward(
                layers, index, flat, count, activations, scratch, zeros, room, marks, gradient
            )
            continue
        layer = layers[index]
        source, size, column = layer[SOURCE], layer[INPUTS], layer[COLUMN]
        errors, run = units_of(scratch, layer, count), _run(scratch, layer, count)
        if column >= 0:
            run[:] = ZERO
            for unit in range(layer[OUTPUTS]):
                for row in range(count):
                    errors[row, unit] = output_errors[row, column + unit]
        deactivate(run, _run(activations, layer, count), layer[ACTIVATION])

        below = inputs if source < 0 else units_of(activations, layers[source], count)
        used, total = count + (source == last), biases_of(gradient, layer)
        multiply(ones, errors, zeros, total, room, marks)
        if used > count:
            for unit in range(layer[WIDTH]):
                errors[count, unit] = total[0, unit]
        if _is_slim(layer, last):
            head_gradient(layer, below, errors[:count], room, marks, gradient)
        else:
            slopes = weights_of(gradient, layer, size)
            multiply(below.T[:size, :used], errors, zeros, slopes, room, marks)
        if source < 0:
            continue

        errors_below, outputs = units_of(scratch, layers[source], count), layer[OUTPUTS]
        weights = weights_of(flat, layer, errors_below.shape[1])
        if used > count:
            multiply_where(below, errors, weights[:size], errors_below, room, marks)
        elif source and layers[source, RANK] and find_gates(below[:count], outputs, room, marks):
            gated = source
        else:
            start, out = errors_below if layer[SHARES] else zeros, errors_below[:count]
            multiply(errors[:count, :outputs], weights.T[:outputs], start, out, room, marks)


@leaf_kernel
def _weigh_by_noise(
    layers: Ints2, noise: Floats1, flat: Floats1, base: Floats1, out: Floats1
) -> None:
    """out = base + flat ∘ ε in the noisy layers, where an empty `base` is zero.

    A weight's ε is its input's factor times its output's, and a bias's is its output's.
    """
    for index in range(len(layers)):
        layer = layers[index]
        size, outputs = layer[INPUTS], layer[OUTPUTS]
        for row in range(1 + size if layer[NOISE] >= 0 else 0):
            before = noise[layer[NOISE] + row - 1] if row else ONE
            after, first = noise[layer[NOISE] + size :], layer[WEIGHTS] + row * layer[WIDTH]
            scales, start, target = flat[first:], base[first:], out[first:]
            if len(base):
                for unit in range(outputs):
                    target[unit] = start[unit] + scales[unit] * (before * after[unit])
            else:
                for unit in range(outputs):
                    target[unit] = scales[unit] * (before * after[unit])


@leaf_kernel
def perturb(layers: Ints2, parameters: Floats2, noise: Floats2, weights: Floats2) -> None:
    """weights = μ + σ ∘ ε. Only the convolutions, which come first, have no noise."""
    first = 0
    while layers[first, NOISE] < 0:
        first += 1
    for member in range(len(noise)):
        means, out = parameters[member], weights[member]
        for index in range(layers[first, WEIGHTS]):
            out[index] = means[index]
        _weigh_by_noise(layers, noise[member], means[len(out) :], means, out)


@helper
def step(
    layers: Ints2,
    parameters: Floats2,
    noise: Floats2,
    member: int,
    gradient: Floats1,
    moments: Floats3,
    counts: Ints1,
    method: int,
    lr: float,
    max_norm: float,
) -> None:
    if noise.shape[1]:
        sigmas = gradient[len(gradient) // 2 :]
        _weigh_by_noise(layers, noise[member], gradient, gradient[:0], sigmas)
    counts[member] += 1
    ascend(parameters[member], gradient, moments[member], counts[member], method, lr, max_norm)
