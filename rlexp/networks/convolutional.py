"""The compiled executor with convolutions under its dense layers. Only their users compile it."""

from typing import Any

import numpy as np

from rlexp.arrays import Floats1, Floats2, Floats3, Inputs, Ints1, Ints2, aligned_zeros
from rlexp.compiled import dense, leaf_kernel
from rlexp.compiled.convolution import convolve, convolve_back
from rlexp.compiled.emitting import NARROW
from rlexp.compiled.geometry import FILTERS
from rlexp.compiled.layers import UNITS, WEIGHTS, WIDTH, units_of
from rlexp.compiled.patches import room_for_patches
from rlexp.compiled.products import DEPTH
from rlexp.networks.background import subtract_background
from rlexp.networks.dense import DenseNetwork, Scratch


class ConvolutionalNetwork(DenseNetwork):
    """Its first layer is the image, which the convolutions follow."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        convolutions = [layer for layer in self.layers if layer.geometry]
        self.geometry = np.array([layer.geometry for layer in convolutions], np.int64)
        self.image_width = int(self.table[0, WIDTH])
        self.scale = 1.0
        """What the images are multiplied by."""
        room = max(
            room_for_patches(layer.inputs, layer.geometry[FILTERS]) + NARROW * layer.outputs
            for layer in convolutions
        )
        self.room = aligned_zeros(1, max(room, len(self.room)))[0]
        # The marks also hold a table for the image's two axes, and a bit for each pixel.
        image = sum(convolutions[0].geometry[1:3]) + self.layers[0].outputs // DEPTH
        places = max(image, *(layer.places for layer in convolutions))
        # Members cannot take turns with one scratch, as all their images go there first.
        members, units = len(self.parameters), self.kept.units
        self.kept, self.shared = Scratch(members, units, places), Scratch(members, units, places)

    def _run(self, inputs: Inputs, rows: Ints1, scratch: Scratch) -> Floats3:
        outputs = np.zeros((*inputs.shape[:2], self.outputs), np.float32)
        memory, marks = scratch.fit(inputs.shape[1]), scratch.marks
        subtract_background(inputs, rows, self.scale, self.image_width, memory)
        _forward(self.table, self.geometry, self.weights, rows, memory, self.room, marks, outputs)
        return outputs

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        _update(self.geometry, *self._learning(errors, rows, lr))


@leaf_kernel
def _forward(
    layers: Ints2,
    geometry: Ints2,
    parameters: Floats2,
    rows: Ints1,
    activations: Floats2,
    room: Floats1,
    marks: Ints1,
    outputs: Floats3,
) -> None:
    last = len(geometry)
    for member in range(len(rows)):
        count, flat, scratch = rows[member], parameters[member], activations[member]
        if count == 0:
            continue
        for index in range(last):
            below, layer = units_of(scratch, layers[index], count), layers[index + 1]
            taps, out = flat[layer[WEIGHTS] :], units_of(scratch, layer, count)
            convolve(geometry[index], taps, below, index == 0, index + 1 == last, room, marks, out)
        image = units_of(scratch, layers[0], count)[:count]
        dense.forward(layers, last, flat, image, scratch, room, marks, outputs[member])


@leaf_kernel
def _update(
    geometry: Ints2,
    layers: Ints2,
    parameters: Floats2,
    weights: Floats2,
    noise: Floats2,
    rows: Ints1,
    activations: Floats2,
    errors: Floats3,
    scratch: Floats2,
    constants: Floats2,
    room: Floats1,
    marks: Ints1,
    gradient: Floats1,
    moments: Floats3,
    counts: Ints1,
    method: int,
    lr: float,
    max_norm: float,
) -> None:
    last, spare = len(geometry), scratch[0]
    for member in range(len(rows)):
        count, flat, kept = rows[member], weights[member], activations[member]
        if count == 0:
            continue
        spare[(count + 1) * layers[1, UNITS] : (count + 1) * layers[last + 1, UNITS]] = 0
        image, wanted = units_of(kept, layers[0], count)[:count], errors[member]
        dense.backward(
            layers, last, flat, image, kept, wanted, spare, constants, room, marks, gradient
        )
        for index in range(last - 1, -1, -1):
            under, layer = layers[index], layers[index + 1]
            convolve_back(
                geometry[index],
                flat[layer[WEIGHTS] :],
                units_of(kept, under, count),
                units_of(kept, layer, count),
                units_of(spare, layer, count),
                index == 0,
                index + 1 == last,
                room,
                marks,
                gradient[layer[WEIGHTS] :],
                units_of(spare, under, count),
            )
        dense.step(
            layers, parameters, noise, member, gradient, moments, counts, method, lr, max_norm
        )
