"""LSTD(λ) (Boyan, 2002) and LSPI (Lagoudakis and Parr, 2003), on fixed or kernel features."""

from typing import Unpack

import numpy as np

from rlexp.agents.batch_agent import BatchAgent, BatchSettings
from rlexp.agents.task import Task
from rlexp.arrays import (
    Doubles1,
    Doubles2,
    Doubles3,
    Flags2,
    Floats2,
    Floats3,
    Indices3,
    Ints1,
    Ints2,
)
from rlexp.compiled import vector_kernel
from rlexp.core import Count, Fraction, Positive, UsageError
from rlexp.effects import NoEffect
from rlexp.features.dictionary import Dictionary, Smoother

MOST_UNKNOWNS = 6000
CHUNK = 256
SETTLED = 1e-6
ROUNDS_OF_AN_ONLY_FIT = 30


@NoEffect("iterations", lambda epsilon_end: epsilon_end is None, "in a prediction algorithm")
@NoEffect("network.initial", lambda: True, "on weights that are solved for")
class LeastSquares(BatchAgent):
    """Solves Σ z (x − γx′)ᵀ w = Σ z r. In control x′ is the greedy action's, so it iterates."""

    def __init__(
        self,
        task: Task,
        *,
        ridge: Positive,
        trace_decay: Fraction = 0.0,
        iterations: Count = 1,
        **settings: Unpack[BatchSettings],
    ) -> None:
        if trace_decay and "policy" not in settings:
            raise UsageError("algorithm.trace_decay is for prediction here. Use algorithm=lstd.")
        super().__init__(task, "residual", "features_used", **settings)
        members, unknowns = self.linear.parameters.shape
        if isinstance(self.linear.features, Smoother):
            raise UsageError("network=smoother is for algorithm=kbrl. Use network=kernel here.")
        if unknowns > MOST_UNKNOWNS:
            raise UsageError(
                f"network has {unknowns:,} weights, and least squares takes {MOST_UNKNOWNS:,} at "
                "most. Use fewer features."
            )
        self.ridge = ridge
        self.decay = self.gamma * trace_decay
        # A fixed batch is fitted once, so no later fit can finish what this one leaves.
        only_fit = self.fixed_batch and "policy" not in settings
        self.iterations = max(iterations, ROUNDS_OF_AN_ONLY_FIT) if only_fit else iterations
        self.matrix = np.zeros((members, unknowns, unknowns))

    def refit(self, chosen: Ints1, kept: int) -> None:
        if isinstance(features := self.linear.features, Dictionary):
            for member in np.flatnonzero(chosen).tolist():
                new = self.storage.of_member(member, kept, since=self.fitted[member])
                features.grow(member, new.observation)
        unsettled = chosen.copy()
        for _ in range(self.iterations):
            vector = self.assemble(unsettled, kept)
            for member in np.flatnonzero(unsettled).tolist():
                weights, residual, used = solve(self.matrix[member], vector[member], self.ridge)
                change = np.abs(weights - self.linear.parameters[member]).max()
                unsettled[member] = change > SETTLED * np.abs(weights).max()
                self.linear.parameters[member] = weights
                self.averages.totals[member] += residual, used, 1
            if not unsettled.any():
                break

    def assemble(self, chosen: Ints1, kept: int) -> Doubles2:
        """Fill `matrix`, and give the right-hand side."""
        self.matrix[chosen > 0] = 0
        vector, trace = np.zeros((2, *self.linear.parameters.shape))
        for batch, ended, count in self.storage.in_order(kept, CHUNK):
            rows = chosen * count
            best = self.values.forward(batch.next_observation, rows).argmax(axis=2)
            _accumulate(
                self.matrix,
                vector,
                trace,
                *self.linear.features.encode(batch.observation, rows),
                self.goal.columns(batch.action),
                *self.linear.kept,
                best,
                batch.reward,
                batch.discount,
                self.goal.ratios(batch.observation, batch.action),
                ended,
                rows,
                self.linear.features.size,
                self.decay,
            )
        return vector


def solve(matrix: Doubles2, vector: Doubles1, ridge: float) -> tuple[Doubles1, float, int]:
    """The weights, the share of `vector` that they leave unexplained, and how many were fitted.

    The ridge makes a singular system solvable, and draws what the data leave open to zero. Where
    rounding has swallowed it, the shortest of the best solutions is taken.
    """
    used = np.flatnonzero(matrix.any(axis=1) | (vector != 0))
    system, wanted = matrix[np.ix_(used, used)], vector[used]
    weights = np.zeros(len(vector))
    if not (np.isfinite(system).all() and np.isfinite(wanted).all()):
        return weights + np.nan, np.nan, len(used)
    regular = system + ridge * np.eye(len(used))
    try:
        if ridge < 1e-13 * np.abs(system).max(initial=0):
            raise np.linalg.LinAlgError
        weights[used] = np.linalg.solve(regular, wanted)
    except np.linalg.LinAlgError:
        weights[used] = np.linalg.lstsq(regular, wanted)[0]
    residual = np.linalg.norm(system @ weights[used] - wanted) / (np.linalg.norm(wanted) or 1)
    return weights, float(residual), len(used)


@vector_kernel
def _accumulate(
    matrix: Doubles3,
    vector: Doubles2,
    trace: Doubles2,
    indices: Indices3,
    values: Floats3,
    columns: Ints2,
    next_indices: Indices3,
    next_values: Floats3,
    next_columns: Ints2,
    reward: Floats2,
    discount: Floats2,
    ratios: Floats2,
    ended: Flags2,
    rows: Ints1,
    size: int,
    decay: float,
) -> None:
    """z ← ρ(γλz + x); A += z(x − γx′)ᵀ; b += z r. A row of A is touched only where z counts."""
    active = indices.shape[2]
    now, then = np.empty(active), np.empty(active)
    for m in range(len(rows)):
        for row in range(rows[m]):
            first, next_first = columns[m, row] * size, next_columns[m, row] * size
            for term in range(active):
                now[term] = values[m, row, term]
                then[term] = (
                    discount[m, row] * np.float64(next_values[m, row, term])
                    if discount[m, row]
                    else 0
                )
                trace[m, first + indices[m, row, term]] += now[term]
            for term in range(trace.shape[1] if decay else active):
                place = term if decay else first + indices[m, row, term]
                amount = ratios[m, row] * trace[m, place]
                trace[m, place] = 0 if ended[m, row] or abs(amount) < 1e-30 else decay * amount
                if amount == 0:
                    continue
                vector[m, place] += amount * reward[m, row]
                here, there = matrix[m, place, first:], matrix[m, place, next_first:]
                if active == size:  # Then the indices just count, and this vectorises.
                    for other in range(active):
                        here[other] += amount * now[other]
                    for other in range(active):
                        there[other] -= amount * then[other]
                else:
                    for other in range(active):
                        here[indices[m, row, other]] += amount * now[other]
                        there[next_indices[m, row, other]] -= amount * then[other]
