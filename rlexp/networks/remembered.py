"""A target network stands still between copies, so it need not see an observation twice."""

from typing import Any

import numpy as np

from rlexp.arrays import Bytes3, Floats3, Inputs, Ints1, Ints2, State
from rlexp.compiled import helper, kernel
from rlexp.compiled.intrinsics import prefetch
from rlexp.core import Approximator, nest
from rlexp.networks.build import Network, dense_weights
from rlexp.networks.transforms import Transformed

FEWEST_PARAMETERS = 10_000
"""A smaller network computes its outputs about as fast as they can be looked up."""


def target_of(online: Approximator, network: Network, outputs: int, noisy: bool) -> Approximator:
    """A copy of `online`, with a memory if that pays and its outputs stay fixed between copies."""
    fixed = online.compiled and not (noisy or network.moments)
    if fixed and (size := dense_weights(online)) >= FEWEST_PARAMETERS:
        # The table takes twice the memory of the weights. A key is as large as two outputs.
        return Remembered(online.copy(), 2 * size // (outputs + 2), outputs)
    return online.copy()


class Remembered(Transformed):
    """Keeps outputs under a 63-bit hash of their inputs, until `track`. It only predicts."""

    def __init__(self, inner: Approximator, entries: int, outputs: int) -> None:
        super().__init__(inner)
        members = len(inner.parameters)
        self.keys = np.zeros((members, entries), np.int64)
        self.values = np.zeros((members, entries, outputs), np.float32)
        self.factors: Ints1 = np.zeros(0, np.int64)

    def predict(self, inputs: Inputs, rows: Ints1) -> Floats3:
        raw, unknown = inputs.view(np.uint8), np.empty_like(inputs)
        if len(self.factors) != raw.shape[2]:
            self.factors = np.random.default_rng(0).integers(2**63, size=raw.shape[2:]) | 1
        outputs, keys, places, counts = _recall(
            self.keys, self.values, self.factors, raw, rows, unknown.view(np.uint8)
        )
        fresh = self.inner.predict(unknown, counts)
        _memorize(self.keys, self.values, keys, places, counts, fresh, outputs)
        return outputs

    def track(self, source: Any, rate: float) -> None:
        self.inner.track(source, rate)
        self.keys.fill(0)

    def state(self) -> State:
        # A row's rounding may depend on the rest of its batch, so a resume needs these.
        return {"keys": self.keys, "values": self.values} | nest(network=self.inner)


@helper
def _entry(key: int, entries: int) -> int:
    return (key >> 32 & 0x7FFFFFFF) * entries >> 31


@kernel
def _recall(
    known: Ints2, values: Floats3, factors: Ints1, inputs: Bytes3, rows: Ints1, unknown: Bytes3
) -> tuple[Floats3, Ints2, Ints2, Ints1]:
    """The outputs that are known. Other rows go to `unknown`, with their keys, places and count."""
    members, most_rows, size = inputs.shape
    outputs = np.zeros((members, most_rows, values.shape[2]), np.float32)
    keys, places = (
        np.empty((members, most_rows), np.int64),
        np.empty((members, most_rows), np.int64),
    )
    counts = np.zeros(members, np.int64)
    for member in range(members):
        for row in range(rows[member]):
            total = 0  # With random odd factors, two inputs share a key once in 2⁵⁶ at worst.
            for index in range(size):
                total += factors[index] * inputs[member, row, index]
            keys[member, row] = total | np.iinfo(np.int64).min  # Zero marks an empty entry.
            entry = _entry(total, known.shape[1])
            prefetch(known[member, entry:])
            prefetch(values[member, entry])
        for row in range(rows[member]):
            key, count = keys[member, row], counts[member]
            entry = _entry(key, known.shape[1])
            if known[member, entry] == key:
                for output in range(values.shape[2]):
                    outputs[member, row, output] = values[member, entry, output]
            else:
                keys[member, count], places[member, count], counts[member] = key, row, count + 1
                for index in range(size):
                    unknown[member, count, index] = inputs[member, row, index]
    return outputs, keys, places, counts


@kernel
def _memorize(
    known: Ints2,
    values: Floats3,
    keys: Ints2,
    places: Ints2,
    counts: Ints1,
    fresh: Floats3,
    outputs: Floats3,
) -> None:
    for member in range(len(counts)):
        for row in range(counts[member]):
            entry = _entry(keys[member, row], known.shape[1])
            known[member, entry] = keys[member, row]
            for output in range(values.shape[2]):
                value = fresh[member, row, output]
                values[member, entry, output] = outputs[member, places[member, row], output] = value
