"""Holds learned values and policies against the truth, where the MDP is finite and known."""

import numpy as np

from rlexp.agents.policies import softmax
from rlexp.agents.task import Task
from rlexp.arrays import Doubles1, Doubles2
from rlexp.core import Approximator, Policy, UsageError, predict_member
from rlexp.mdp import FiniteMDP


class Overestimation:
    """The mean of max Q(s, ·) − V*(s) over the states that can be reached."""

    def __init__(self, model: FiniteMDP | None, gamma: float) -> None:
        self.model = model
        self.optimal = model.optimal_values(gamma) if model else None
        if model:
            self.reachable = model.visits(np.ones_like(model.policy) / model.policy.shape[1]) > 0

    def metrics(self, approximator: Approximator, member: int) -> dict[str, float]:
        if self.model is None or self.optimal is None:
            return {}
        estimates = predict_member(approximator, member, self.model.observations)
        excess = estimates.max(axis=1) - self.optimal
        return {"overestimation": float(excess[self.reachable].mean())}


class ValueErrorMeter:
    """The root of the mean squared error of V or Q, with `weights` over states."""

    def __init__(
        self, model: FiniteMDP, policy: Doubles2, gamma: float, of_actions: bool, weights: Doubles1
    ) -> None:
        values = model.values(policy, gamma)
        if values is None:
            raise UsageError(
                "This policy may never end an episode, so set algorithm.gamma below 1."
            )
        self.model = model
        self.exact = model.backup(values, gamma) if of_actions else values[:, None]
        self.weights = weights / weights.sum()

    def metrics(self, approximator: Approximator, member: int) -> dict[str, float]:
        estimates = predict_member(approximator, member, self.model.observations)
        squares = np.mean((estimates - self.exact) ** 2, axis=1, where=estimates != -np.inf)
        return {"value_error": float(np.sqrt(self.weights @ squares))}


def exact_objective(task: Task, policy: Policy, member: int) -> dict[str, float]:
    """What a softmax or greedy policy is worth, by the MDP's tables."""
    if task.model is None:
        return {}
    outputs = predict_member(policy.approximator, member, task.model.observations)
    if not np.isfinite(outputs.max(axis=1)).all():
        return {"exact_objective": np.nan}
    chances = np.eye(task.spec.actions)[outputs.argmax(axis=1)]
    if policy.describe()["kind"] == "softmax":
        chances = softmax(outputs[None])[0].astype(float)
    chances /= chances.sum(axis=1, keepdims=True)
    return {"exact_objective": task.objective.exact(task.model, chances)}
