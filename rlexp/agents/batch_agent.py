"""Keeps a batch of transitions and says when to fit the values to it afresh."""

from typing import Unpack

import numpy as np

from rlexp.agents.averages import Averages
from rlexp.agents.given import uniform_policy
from rlexp.agents.goals import Control, GoalSettings, make_goal
from rlexp.agents.policies import sample_from
from rlexp.agents.task import Task
from rlexp.agents.value_agent import ValueAgent
from rlexp.arrays import Floats3, Ints1, Ints2, State
from rlexp.core import Count, Fraction, Transition, nest
from rlexp.effects import NoEffect
from rlexp.networks.build import build_approximator
from rlexp.replay.storage import Storage


class BatchSettings(GoalSettings, total=False):
    gamma: Fraction
    capacity: Count
    fixed_batch: Count | None
    refit_period: Count
    refit_growth: Fraction


@NoEffect(
    "refit_period refit_growth",
    lambda fixed_batch: fixed_batch,
    "with an algorithm.fixed_batch, which is fitted once",
)
@NoEffect("network.scale_steps", lambda: True, "on weights that are solved for")
class BatchAgent(ValueAgent):
    """A subclass adds `refit`.

    Refits are `refit_growth` of the batch apart, so that all of them together cost a fixed multiple
    of the last, and a run's time grows in step with its length.
    """

    def __init__(self, task: Task, *names: str, **settings: Unpack[BatchSettings]) -> None:
        self.gamma = settings.pop("gamma")
        self.fixed_batch = settings.pop("fixed_batch")
        self.refit_period = settings.pop("refit_period")
        self.refit_growth = settings.pop("refit_growth")
        self.last_kept = min(self.fixed_batch or task.total_steps, task.total_steps)
        capacity = min(settings.pop("capacity"), self.last_kept)
        goal = make_goal(task, self.gamma, **settings)  # type: ignore[misc]
        values = build_approximator(task.network, task.spec, goal.outputs, task.seeds, fitted=True)
        super().__init__(task, goal, values)

        members = len(task.seeds)
        self.task = task
        self.linear = self.require_linear("A batch method")
        self.storage = Storage(task.spec, members, capacity, 1, self.gamma, "algorithm.capacity")
        self.uniform = uniform_policy(task.spec)
        self.averages = Averages(members, *names)
        self.due = np.full(members, min(self.fixed_batch or self.refit_period, task.total_steps))
        self.fitted = np.zeros(members, np.int64)
        """How many transitions each member's last fit had seen."""
        self.episodes = np.zeros(members, np.int64)

    def act(self, observations: Floats3, step: int) -> Ints2:
        if self.fixed_batch and step <= self.fixed_batch and isinstance(self.goal, Control):
            return sample_from(self.uniform(observations), self.goal.streams)
        return super().act(observations, step)

    def observe(self, transition: Transition, step: int) -> None:
        if step <= self.last_kept:
            self.storage.add(transition, step)
        if self.task.total_episodes:  # The last fit must see the last episode.
            self.episodes += transition.terminated[:, 0] | transition.truncated[:, 0]
            self.due[self.episodes == self.task.total_episodes] = step
        if step in self.due and (chosen := self.live * (self.due == step)).any():
            kept = min(step, self.last_kept)
            self.refit(chosen, kept)
            self.fitted[chosen > 0] = kept
            self.updates += chosen
            wait = max(self.refit_period, int(self.refit_growth * self.storage.filled(kept)))
            self.due[chosen > 0] = min(step + wait, self.last_kept)

    def refit(self, chosen: Ints1, kept: int) -> None:
        """Fit the `chosen` members, whose storage has had `kept` transitions."""
        raise NotImplementedError

    def state(self) -> State:
        own: State = {"due": self.due, "fitted": self.fitted, "episodes": self.episodes}
        return super().state() | own | nest(storage=self.storage)
