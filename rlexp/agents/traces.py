"""Eligibility traces over linear features, kept as a list of those that still count."""

from typing import Literal

import numpy as np

from rlexp.arrays import Flags2, Floats1, Floats2, Floats3, Indices2, Indices3, Ints1, Ints2, State
from rlexp.compiled import helper, kernel
from rlexp.core import UsageError
from rlexp.features.linear import Linear

TraceKind = Literal["accumulating", "replacing", "true_online"]
ACCUMULATING, REPLACING, TRUE_ONLINE = range(3)
KINDS = {"accumulating": ACCUMULATING, "replacing": REPLACING, "true_online": TRUE_ONLINE}

NEGLIGIBLE = 1e-6
STEPS_BETWEEN_PRUNINGS = 16
LENGTH, AGE = range(2)

Outputs = tuple[Floats3, Ints2]
"""All outputs, and which of them is meant."""


class Traces:
    """z ← ρ(γλz + x) and Δw = αδz, or the replacing or true-online form of that.

    True online is as in van Seijen and Sutton (2014), and off-policy as in van Hasselt et al.
    (2014). `offline` gathers the changes aside until the episode ends.
    """

    def __init__(self, linear: Linear, kind: TraceKind, decay: float, offline: bool) -> None:
        if not linear.sparse:
            raise UsageError("A trace takes plain gradient steps. Set algorithm.optimizer=sgd.")
        if kind == "replacing" and not linear.features.binary:
            raise UsageError(
                "algorithm.traces=replacing needs features of 0 or 1. Use true_online."
            )
        shape = linear.parameters.shape
        self.linear = linear
        self.kind = KINDS[kind]
        self.decay = decay
        self.written = linear.parameters.copy() if offline else linear.parameters
        self.amounts = np.zeros(shape, np.float32)
        self.places = np.zeros(shape, np.int32)
        """The weight that each amount belongs to."""
        self.slots = np.zeros(shape, np.int32)
        """For each weight, one more than its place in the list, or zero."""
        self.counts = np.zeros((shape[0], 2), np.int64)
        self.expected = np.zeros(shape[0], np.float32)

    def update(
        self,
        now: Outputs,
        then: Outputs,
        deltas: Floats2,
        ratios: Floats2,
        continuing: Flags2,
        live: Ints1,
        lr: float,
    ) -> None:
        """`now` is from the approximator's last `forward`, and `then` is at the successor."""
        _update(
            self.written,
            *self.linear.kept,
            self.linear.features.step_scales,
            self.amounts,
            self.places,
            self.slots,
            self.counts,
            self.expected,
            *now,
            *then,
            deltas,
            ratios,
            continuing,
            live,
            self.kind,
            self.decay,
            lr,
        )
        if self.written is not self.linear.parameters and not continuing.all():
            np.copyto(self.linear.parameters, self.written, where=~continuing)

    def state(self) -> State:
        names = ("written", "amounts", "places", "slots", "counts", "expected")
        return {name: getattr(self, name) for name in names}


@helper
def _prune(
    amounts: Floats2, places: Indices2, slots: Indices2, m: int, length: int, floor: float
) -> int:
    kept = 0
    for slot in range(length):
        slots[m, places[m, slot]] = 0
        if abs(amounts[m, slot]) > floor:
            amounts[m, kept], places[m, kept] = amounts[m, slot], places[m, slot]
            kept += 1
            slots[m, places[m, slot]] = kept
    return kept


@kernel
def _update(
    weights: Floats2,
    indices: Indices3,
    values: Floats3,
    scales: Floats1,
    amounts: Floats2,
    places: Indices2,
    slots: Indices2,
    counts: Ints2,
    expected: Floats1,
    current: Floats3,
    columns: Ints2,
    following: Floats3,
    next_columns: Ints2,
    deltas: Floats2,
    ratios: Floats2,
    continuing: Flags2,
    live: Ints1,
    kind: int,
    decay: float,
    lr: float,
) -> None:
    for m in range(len(live)):
        if not live[m]:
            continue
        length, ratio, first = counts[m, LENGTH], ratios[m, 0], columns[m, 0] * len(scales)
        for slot in range(length):
            amounts[m, slot] *= np.float32(ratio * decay)

        # A true-online trace holds α, and corrects for how the last update moved this value.
        gain, step, moved, unit = np.float64(ratio), lr * deltas[m, 0], 0.0, 1.0
        if kind == TRUE_ONLINE:
            overlap = 0.0
            for term in range(indices.shape[2]):
                slot = slots[m, first + indices[m, 0, term]]
                if slot:
                    overlap += amounts[m, slot - 1] * values[m, 0, term]
            moved = current[m, 0, columns[m, 0]] - expected[m] if length else 0.0
            gain, step, unit = ratio * lr * (1 - overlap), deltas[m, 0] + moved, lr
            expected[m] = following[m, 0, next_columns[m, 0]]

        for term in range(indices.shape[2]):
            place = first + indices[m, 0, term]
            feature = scales[indices[m, 0, term]] * values[m, 0, term]
            if not slots[m, place]:
                amounts[m, length], places[m, length] = 0, place
                length += 1
                slots[m, place] = length
            slot = slots[m, place] - 1
            amounts[m, slot] = gain * feature + (0 if kind == REPLACING else amounts[m, slot])
            weights[m, place] -= ratio * lr * moved * feature
        for slot in range(length):
            weights[m, np.uint32(places[m, slot])] += np.float32(step) * amounts[m, slot]

        counts[m, AGE] += 1
        if not continuing[m, 0] or counts[m, AGE] % STEPS_BETWEEN_PRUNINGS == 0:
            floor = NEGLIGIBLE * unit if continuing[m, 0] else np.inf
            length = _prune(amounts, places, slots, m, length, floor)
        counts[m, LENGTH] = length
