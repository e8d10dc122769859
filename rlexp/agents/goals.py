"""What values are learned for: to act well (control), or to judge a given policy (prediction).

A learning method is written once and works for either, through the few things that differ.
"""

from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from rlexp.agents.given import Followed, given_policy, uniform_policy
from rlexp.agents.policies import Greedy, epsilon_greedy, epsilon_greedy_chances, sample_from
from rlexp.agents.task import Task
from rlexp.agents.truth import Overestimation, ValueErrorMeter
from rlexp.arrays import Floats2, Floats3, Ints2
from rlexp.compiled.random import make_streams
from rlexp.core import Approximator, Fraction, Policy, UsageError
from rlexp.schedules import Ramp

Weighting = Literal["visits", "uniform"]


class GoalSettings(TypedDict, total=False):
    """An algorithm's YAML gives those of `Control` or those of `Prediction`."""

    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction
    policy: str | None
    behaviour: str | None
    epsilon: Fraction
    error_weighting: Weighting


class Control:
    """Action values, followed ε-greedily."""

    def __init__(
        self,
        task: Task,
        gamma: float,
        epsilon_start: float,
        epsilon_end: float,
        epsilon_fraction: float,
    ) -> None:
        self.outputs = task.spec.actions
        self.streams = make_streams(task.seeds, "exploration")
        self.epsilon = Ramp(epsilon_start, epsilon_end, epsilon_fraction * task.total_steps)
        self.truth = Overestimation(task.model, gamma)
        self.ones = np.ones((len(task.seeds), 1), np.float32)

    def act(self, observations: Floats3, values: Floats3, step: int) -> Ints2:
        return epsilon_greedy(values, self.epsilon.at(step), self.streams)

    def chances(self, observations: Floats3, values: Floats3, step: int) -> Floats3:
        """The probabilities of the policy whose values are learned."""
        return epsilon_greedy_chances(values, self.epsilon.at(step))

    def columns(self, actions: Ints2) -> Ints2:
        """The output that each step teaches."""
        return actions

    def ratios(self, observations: Floats3, actions: Ints2) -> Floats2:
        return self.ones if actions.shape[1] == 1 else np.ones(actions.shape, np.float32)

    def policy(self, values: Approximator, form: dict[str, Any]) -> Policy:
        return Greedy(values, form)

    def metrics(self, values: Approximator, member: int, step: int) -> dict[str, float]:
        return {"epsilon": self.epsilon.at(step)} | self.truth.metrics(values, member)


class Prediction:
    """The values of `policy`, from following `behaviour`, with a share `epsilon` of it uniform."""

    def __init__(
        self,
        task: Task,
        gamma: float,
        of_actions: bool,
        policy: str | None,
        behaviour: str | None,
        epsilon: float,
        error_weighting: Weighting,
    ) -> None:
        self.of_actions = of_actions
        self.outputs = task.spec.actions if of_actions else 1
        self.streams = make_streams(task.seeds, "exploration")
        self.target = given_policy(task, "policy", policy or ("env" if task.model else "uniform"))
        self.followed = given_policy(task, "behaviour", behaviour) if behaviour else self.target
        self.uniform = uniform_policy(task.spec)
        self.epsilon = epsilon
        # Action values condition on the action, so one step of them needs no correction.
        self.corrected = bool(behaviour or epsilon) and not of_actions

        self.truth = None
        probes = np.zeros((1, 1, task.spec.encoding.size), np.float32)
        probes = task.model.observations[None] if task.model else probes
        wanted, taken = (
            self.target(probes)[0].astype(float),
            self.behaviour(probes)[0].astype(float),
        )
        # Without a model only one state is probed, where a greedy behaviour still shows.
        missed = (taken == 0) & ((wanted > 0) | (task.model is None))
        if behaviour and behaviour != policy and missed.any():
            raise UsageError(
                f"algorithm.behaviour={behaviour} never takes some actions that the policy may. "
                "Set algorithm.epsilon above 0."
            )
        if task.model:
            wanted, taken = (table / table.sum(1, keepdims=True) for table in (wanted, taken))
            weights = (
                task.model.visits(taken) if error_weighting == "visits" else np.ones(len(taken))
            )
            self.truth = ValueErrorMeter(task.model, wanted, gamma, of_actions, weights)

    def behaviour(self, observations: Floats3) -> Floats3:
        chances = self.followed(observations)
        if self.epsilon:
            chances += np.float32(self.epsilon) * (self.uniform(observations) - chances)
        return chances

    def act(self, observations: Floats3, values: Floats3 | None, step: int) -> Ints2:
        return sample_from(self.behaviour(observations), self.streams)

    def chances(self, observations: Floats3, values: Floats3, step: int) -> Floats3:
        return self.target(observations) if self.of_actions else np.ones_like(values)

    def columns(self, actions: Ints2) -> Ints2:
        return actions if self.of_actions else np.zeros(actions.shape, np.int64)

    def ratios(self, observations: Floats3, actions: Ints2) -> Floats2:
        """π(a | s) / b(a | s)."""
        ratios = np.ones(actions.shape, np.float32)
        if self.corrected:
            wanted, taken = (
                np.take_along_axis(chances(observations), actions[:, :, None], 2)[:, :, 0]
                for chances in (self.target, self.behaviour)
            )
            np.divide(wanted, taken, out=ratios, where=taken > 0)
        return ratios

    def policy(self, values: Approximator, form: dict[str, Any]) -> Policy:
        return Followed(values, self.target, form | {"outputs": self.outputs})

    def metrics(self, values: Approximator, member: int, step: int) -> dict[str, float]:
        return self.truth.metrics(values, member) if self.truth else {}


def make_goal(
    task: Task, gamma: float, of_actions: bool = False, **settings: Unpack[GoalSettings]
) -> Control | Prediction:
    task.spec.require_discrete()
    given: dict[str, Any] = dict(settings)
    if "policy" in settings:
        return Prediction(task, gamma, of_actions, **given)
    return Control(task, gamma, **given)
