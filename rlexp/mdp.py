"""A finite Markov decision process as tables, and its exact solution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlexp.arrays import Doubles1, Doubles2, Doubles3, Floats2, Ints3

END = -1
"""The successor that ends an episode."""

MOST_SWEEPS = 100_000


@dataclass(frozen=True, eq=False)
class FiniteMDP:
    """Each `[state, action]` has a list of outcomes, with a chance, a successor and a reward.

    A policy is a table of probabilities `[state, action]`. Where a value is unbounded, as under
    γ = 1 with no end, the answer is None.
    """

    chances: Doubles3
    successors: Ints3
    rewards: Doubles3
    start: Doubles1
    policy: Doubles2
    """The one whose value the task is about."""
    behaviour: Doubles2
    """The one to follow when that value is learned off-policy."""
    noise: Doubles2
    """The standard deviation of each `[state, action]`'s reward."""
    features: Floats2 | None = None
    """What is seen of each state, if not its number."""
    available: tuple[int, ...] = ()
    cells: tuple[tuple[int, int], ...] = ()
    """The row and column at which each state is drawn, if they are not one row."""
    goals: tuple[tuple[int, int], ...] = ()
    traps: tuple[tuple[int, int], ...] = ()

    @cached_property
    def observations(self) -> Floats2:
        if self.features is not None:
            return self.features
        return np.arange(len(self.start), dtype=np.float32)[:, None]

    def backup(self, values: Doubles1, gamma: float) -> Doubles2:
        """Q(s, a) = E[r + γ V(s′)]."""
        following = np.append(values, 0.0)[self.successors]
        backed_up: Doubles2 = (self.chances * (self.rewards + gamma * following)).sum(axis=2)
        return backed_up

    def flow(self, policy: Doubles2) -> Doubles2:
        """The chance of each `[state, successor]`. What a row lacks of one is that of ending."""
        count = len(self.start)
        flow = np.zeros((count, count + 1))
        origins = np.arange(count)[:, None, None]
        np.add.at(flow, (origins, self.successors), policy[:, :, None] * self.chances)
        return flow[:, :count]

    def mean_rewards(self, policy: Doubles2) -> Doubles1:
        rewards: Doubles1 = (policy * (self.chances * self.rewards).sum(axis=2)).sum(axis=1)
        return rewards

    def values(self, policy: Doubles2, gamma: float) -> Doubles1 | None:
        flow = self.flow(policy)
        if gamma == 1 and not _always_ends(flow):
            return None
        system = np.eye(len(flow)) - gamma * flow
        return np.asarray(np.linalg.solve(system, self.mean_rewards(policy)), np.float64)

    def optimal_values(self, gamma: float) -> Doubles1 | None:
        """By value iteration. An action that a state lacks repeats one that it has."""
        if self.policy.shape[1] == 1:
            return self.values(self.policy, gamma)
        values = np.zeros(len(self.start))
        for _ in range(MOST_SWEEPS):
            values, before = self.backup(values, gamma).max(axis=1), values
            if np.abs(values - before).max() < 1e-12:
                return np.asarray(values, np.float64)
        return None

    def visits(self, policy: Doubles2) -> Doubles1:
        """The long-run share of steps in each state, with a new start after each end."""
        flow = self.flow(policy)
        flow += np.outer(1 - flow.sum(axis=1), self.start)
        # A discount just short of one picks the limit from `start`, also where there are several.
        counts = np.linalg.solve(np.eye(len(flow)) - (1 - 1e-10) * flow.T, self.start)
        return np.asarray(counts / counts.sum(), np.float64)


def _always_ends(flow: Doubles2) -> bool:
    ending = flow.sum(axis=1) < 1 - 1e-12
    while (more := ending | (flow @ ending > 0)).sum() > ending.sum():
        ending = more
    return bool(ending.all())
