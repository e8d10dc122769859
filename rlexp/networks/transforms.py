"""Fixed functions before or after an approximator, which work the same around any executor."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rlexp.arrays import Floats1, Floats2, Floats3, Inputs, Ints1, State, Streams
from rlexp.compiled import helper, kernel, vector_kernel
from rlexp.core import Approximator, Spec
from rlexp.encoding import Encoding


class Transformed:
    """An `Approximator` around another. A subclass changes what goes in or what comes out."""

    def __init__(self, inner: Approximator) -> None:
        self.inner = inner
        self.compiled = inner.compiled
        self.device = inner.device

    @property
    def parameters(self) -> Floats2:
        return self.inner.parameters

    def before(self, inputs: Inputs, rows: Ints1) -> Inputs:
        return inputs

    def after(self, outputs: Floats3) -> Floats3:
        return outputs

    def back(self, errors: Floats3) -> Floats3:
        """The transpose of the derivative of `after`."""
        return errors

    def predict(self, inputs: Inputs, rows: Ints1) -> Floats3:
        return self.after(self.inner.predict(self.before(inputs, rows), rows))

    def forward(self, inputs: Inputs, rows: Ints1) -> Floats3:
        return self.after(self.inner.forward(self.before(inputs, rows), rows))

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        self.inner.update(self.back(errors), rows, lr)

    def set_noise(self, streams: Streams | None) -> None:
        self.inner.set_noise(streams)

    def copy(self) -> Self:
        twin = copy.copy(self)
        Transformed.__init__(twin, self.inner.copy())
        return twin

    def track(self, source: Self, rate: float) -> None:
        self.inner.track(source.inner, rate)

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        return self.inner.tensors(member)

    def state(self) -> State:
        return self.inner.state()


class OneHot(Transformed):
    """Spreads each discrete column of an observation over one input for each of its values."""

    def __init__(self, inner: Approximator, encoding: Encoding) -> None:
        super().__init__(inner)
        self.categories = np.array(encoding.categories, np.int64)
        self.width = encoding.inputs

    def before(self, inputs: Floats3, rows: Ints1) -> Floats3:
        return _one_hot(inputs, rows, self.categories, self.width)


class Pixels(Transformed):
    """Brings images of bytes into [0, 1]."""

    def __init__(self, inner: Approximator, encoding: Encoding) -> None:
        super().__init__(inner)
        scales = [np.full(field.size, 1 / (field.top or 1)) for field in encoding.fields]
        self.scales = np.concatenate(scales, dtype=np.float32)

    def before(self, inputs: Inputs, rows: Ints1) -> Floats3:
        return _scale(inputs, rows, self.scales)


class Noiseless(Transformed):
    """A noisy network at its mean weights. It only predicts."""

    def before(self, inputs: Inputs, rows: Ints1) -> Inputs:
        self.inner.set_noise(None)
        return inputs


class Dueling(Transformed):
    """Q = V + A − mean A, the mean being over one row's actions (Wang et al., 2016, eq. 9).

    With several `atoms` an action, the same holds for each atom's logit.
    """

    def __init__(self, inner: Approximator, atoms: int = 1) -> None:
        super().__init__(inner)
        self.atoms = atoms

    def after(self, outputs: Floats3) -> Floats3:
        return _join_streams(outputs, self.atoms)

    def back(self, errors: Floats3) -> Floats3:
        return _split_errors(errors, self.atoms)


class Halves(Transformed):
    """The mean of Double Q-learning's two estimates, which lie side by side. It only predicts."""

    def after(self, outputs: Floats3) -> Floats3:
        return self.mean(outputs)

    @staticmethod
    def mean(outputs: Floats3) -> Floats3:
        half = outputs.shape[2] // 2
        return (outputs[:, :, :half] + outputs[:, :, half:]) * np.float32(0.5)


class Shifted(Transformed):
    """Adds a fixed number to each output."""

    def __init__(self, inner: Approximator, offsets: list[float]) -> None:
        super().__init__(inner)
        self.offsets = np.array(offsets, np.float32)

    def after(self, outputs: Floats3) -> Floats3:
        outputs += self.offsets
        return outputs


class Masked(Transformed):
    """Gives −∞ to the actions that a state lacks, which no policy then picks or values."""

    def __init__(self, inner: Approximator, spec: Spec, atoms: int = 1) -> None:
        super().__init__(inner)
        self.available = np.array(spec.available, np.int64) * atoms
        self.actions = spec.actions * atoms

    def before(self, inputs: Floats3, rows: Ints1) -> Floats3:
        self.inputs = inputs
        return inputs

    def after(self, outputs: Floats3) -> Floats3:
        _mask(outputs, self.inputs, self.available, self.actions)
        return outputs


@kernel
def _mask(outputs: Floats3, inputs: Floats3, available: Ints1, actions: int) -> None:
    for member in range(outputs.shape[0]):
        for row in range(outputs.shape[1]):
            for first in range(0, outputs.shape[2], actions):
                for action in range(available[int(inputs[member, row, 0])], actions):
                    outputs[member, row, first + action] = -np.inf


@kernel
def _one_hot(inputs: Floats3, rows: Ints1, categories: Ints1, width: int) -> Floats3:
    spread = np.zeros((inputs.shape[0], inputs.shape[1], width), np.float32)
    for member in range(len(rows)):
        for row in range(rows[member]):
            start = 0
            for column, count in enumerate(categories):
                if count:
                    spread[member, row, start + int(inputs[member, row, column])] = 1
                else:
                    spread[member, row, start] = inputs[member, row, column]
                start += max(count, 1)
    return spread


@kernel
def _scale(inputs: Inputs, rows: Ints1, scales: Floats1) -> Floats3:
    scaled = np.empty((len(rows), inputs.shape[1], len(scales)), np.float32)
    for member in range(len(rows)):
        for row in range(rows[member]):
            for column in range(len(scales)):
                scaled[member, row, column] = inputs[member, row, column] * scales[column]
    return scaled


@helper
def _average_actions(table: Floats3, member: int, row: int, start: int, means: Floats1) -> None:
    """For each atom, of a row that is `[action, atom]` from `start` on."""
    atoms = len(means)
    actions = (table.shape[2] - start) // atoms
    means[:] = 0
    for action in range(actions):
        first = np.uint64(start + action * atoms)
        for atom in range(np.uint64(atoms)):
            means[atom] += table[member, row, first + atom]
    for index in range(atoms):
        means[index] /= np.float32(actions)


@vector_kernel
def _join_streams(streams: Floats3, atoms: int) -> Floats3:
    members, rows, size = streams.shape[0], streams.shape[1], streams.shape[2] - atoms
    values, means = np.empty((members, rows, size), np.float32), np.empty(atoms, np.float32)
    for member in range(members):
        for row in range(rows):
            _average_actions(streams, member, row, atoms, means)
            for action in range(size // atoms):
                first = np.uint64(action * atoms)  # Unsigned indices let the loop vectorise.
                for atom in range(np.uint64(atoms)):
                    shift = streams[member, row, atom] - means[atom]
                    advantage = streams[member, row, np.uint64(atoms) + first + atom]
                    values[member, row, first + atom] = advantage + shift
    return values


@vector_kernel
def _split_errors(errors: Floats3, atoms: int) -> Floats3:
    members, rows, size = errors.shape
    streams, means = (
        np.empty((members, rows, atoms + size), np.float32),
        np.empty(atoms, np.float32),
    )
    for member in range(members):
        for row in range(rows):
            _average_actions(errors, member, row, 0, means)
            for atom in range(atoms):
                streams[member, row, atom] = means[atom] * np.float32(size // atoms)
            for action in range(size // atoms):
                first = np.uint64(action * atoms)
                for atom in range(np.uint64(atoms)):
                    centred = errors[member, row, first + atom] - means[atom]
                    streams[member, row, np.uint64(atoms) + first + atom] = centred
    return streams
