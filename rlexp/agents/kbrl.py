"""Kernel-based reinforcement learning (Ormoneit and Sen, 2002)."""

from typing import Unpack

import numpy as np

from rlexp.agents.batch_agent import BatchAgent, BatchSettings
from rlexp.agents.task import Task
from rlexp.arrays import Doubles2, Ints1, State
from rlexp.compiled import kernel
from rlexp.core import Count, UsageError
from rlexp.features.dictionary import Smoother

# The columns of a kept transition. WORTH is max Q(s′, ·), and s′ follows the observation.
REWARD, DISCOUNT, WORTH, OBSERVATION = range(4)
SETTLED = 1e-6


class KernelBased(BatchAgent):
    """Q(s, a) = Σ κᵢ(s) [rᵢ + γ max Q(s′ᵢ, ·)] over the kept transitions of action a.

    The bracket is a linear weight on the feature κᵢ, and value iteration finds it.
    """

    def __init__(self, task: Task, *, sweeps: Count, **settings: Unpack[BatchSettings]) -> None:
        super().__init__(task, "residual", "features_used", **settings)
        if not isinstance(self.linear.features, Smoother) or "policy" in settings:
            raise UsageError(
                "algorithm=kbrl averages over stored transitions. Use network=smoother."
            )
        self.smoother = self.linear.features
        self.sweeps = sweeps
        self.size = task.spec.encoding.size
        shape = (len(task.seeds), task.spec.actions, self.smoother.capacity)
        self.transitions = np.zeros((*shape, OBSERVATION + 2 * self.size), np.float32)

    def refit(self, chosen: Ints1, kept: int) -> None:
        for member in np.flatnonzero(chosen).tolist():
            self.admit(member, kept)
            self.iterate(member)

    def admit(self, member: int, kept: int) -> None:
        """Past the cap, keep those that cover the space best: recent ones would forget the goal."""
        new = self.storage.of_member(member, kept, since=self.fitted[member])
        likeness = self.smoother.of_member(member, new.next_observation)
        worth = (likeness @ self.linear.weights[member].T).max(axis=1)
        rows = np.column_stack(
            [new.reward, new.discount, worth, new.observation, new.next_observation]
        )
        smoother, capacity = self.smoother, self.smoother.capacity
        for action, count in enumerate(smoother.counts[member].tolist()):
            pool = np.vstack([self.transitions[member, action, :count], rows[new.action == action]])
            places = smoother.scaled(pool[:, OBSERVATION : OBSERVATION + self.size])
            picked = _spread_out(places, capacity) if len(pool) > capacity else np.arange(len(pool))
            smoother.counts[member, action] = len(picked)
            self.transitions[member, action, : len(picked)] = pool[picked]
            smoother.centres[member, :, action * capacity :][:, : len(picked)] = places[picked].T

    def iterate(self, member: int) -> None:
        actions, capacity, _ = self.transitions[member].shape
        flat = self.transitions[member].reshape(actions * capacity, -1)
        successors = flat[:, OBSERVATION + self.size :]
        likeness = self.smoother.of_member(member, successors).reshape(-1, actions, capacity)
        likeness = np.ascontiguousarray(likeness.transpose(1, 0, 2))
        barred = np.zeros((actions, len(flat)), np.float32)
        if available := self.task.spec.available:
            counts = np.array(available)[successors[:, 0].astype(int)]
            barred[np.arange(actions)[:, None] >= counts] = -np.inf

        # Sweeps start from the last fit's values, which the new transitions seldom move far.
        blocks = self.linear.weights[member].reshape(actions, actions, capacity)
        own = np.arange(actions)
        targets = (flat[:, REWARD] + flat[:, DISCOUNT] * flat[:, WORTH]).reshape(actions, -1)
        for _ in range(self.sweeps):
            worth = ((likeness @ targets[:, :, None])[:, :, 0] + barred).max(axis=0)
            targets, before = (
                (flat[:, REWARD] + flat[:, DISCOUNT] * worth).reshape(actions, -1),
                targets,
            )
            change = np.abs(targets - before).max() / (np.abs(targets).max() or 1)
            if not change > SETTLED:
                break
        blocks[own, own], flat[:, WORTH] = targets, worth
        self.averages.totals[member] += change, self.smoother.counts[member].sum(), 1

    def state(self) -> State:
        return super().state() | {"transitions": self.transitions}


@kernel
def _spread_out(places: Doubles2, count: int) -> Ints1:
    """Rows that are each the farthest from those picked before. Ties go to the newest."""
    picked, gaps = np.empty(count, np.int64), np.full(len(places), np.inf)
    pick = len(places) - 1
    for turn in range(count):
        picked[turn], gaps[pick], last, widest = pick, -1.0, pick, -1.0
        for row in range(len(places)):
            gap = 0.0
            for entry in range(places.shape[1]):
                gap += (places[row, entry] - places[last, entry]) ** 2
            gaps[row] = gap if gap < gaps[row] else gaps[row]
            if gaps[row] >= widest:
                pick, widest = row, gaps[row]
    return picked
