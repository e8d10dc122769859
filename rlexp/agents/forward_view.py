"""Learning from whole episodes: Monte Carlo, and the λ-return of which it is the case λ = 1."""

from typing import Unpack

import numpy as np

from rlexp.agents.goals import GoalSettings, make_goal
from rlexp.agents.rules import lambda_returns, value_errors
from rlexp.agents.task import Task
from rlexp.agents.trajectories import Trajectories
from rlexp.agents.value_agent import ValueAgent
from rlexp.arrays import State
from rlexp.core import Fraction, Positive, Transition, UsageError, nest
from rlexp.effects import NoEffect
from rlexp.networks.build import build_approximator, linear_part
from rlexp.optimizer import OptimizerName


@NoEffect(
    "summed",
    lambda agent: not getattr(linear_part(agent.values), "sparse", False),
    "except on features with algorithm.optimizer=sgd",
)
class ForwardView(ValueAgent):
    """When an episode ends, each of its states moves towards its return.

    On features the steps come in turn, as in S&B, unless they are `summed` into one. A network
    always takes one.
    """

    def __init__(
        self,
        task: Task,
        *,
        gamma: Fraction,
        lr: Positive | None,
        lr_decay: Fraction,
        optimizer: OptimizerName | None,
        summed: bool,
        trace_decay: Fraction = 1.0,
        **settings: Unpack[GoalSettings],
    ) -> None:
        goal = make_goal(task, gamma, **settings)
        if trace_decay < 1 and "policy" not in settings:
            raise UsageError("algorithm.trace_decay is for prediction here. Use algorithm=sarsa.")
        values = build_approximator(task.network, task.spec, goal.outputs, task.seeds, optimizer)
        super().__init__(task, goal, values)
        linear = linear_part(values)
        self.in_turn = linear if linear and linear.sparse and not summed else None
        self.gamma = gamma
        self.trace_decay = trace_decay
        self.lr = self.rate(task, lr, lr_decay, trace_decay)
        self.episodes = Trajectories(len(task.seeds), task.spec)

    def observe(self, transition: Transition, step: int) -> None:
        if not self.episodes.add(transition, self.live):
            return
        episodes, rows = self.episodes, self.episodes.complete
        # A time limit is no end of the task, so what would have followed is estimated.
        cut = np.minimum(rows, ~transition.terminated[:, 0])
        beyond = self.values.predict(transition.next_observation, cut).max(axis=2)

        values = self.values.forward(episodes.observations, rows)
        columns = self.goal.columns(episodes.actions)
        ratios = self.goal.ratios(episodes.observations, episodes.actions)
        returns = lambda_returns(
            episodes.rewards, values, columns, beyond, ratios, rows, self.gamma, self.trace_decay
        )
        errors = value_errors(values, columns, returns, rows, self.averages.totals)
        if self.in_turn:
            self.in_turn.regress_in_turn(columns, returns, rows, self.lr.at(step))
        else:
            self.values.update(errors, rows, self.lr.at(step))
        self.updates += rows > 0

    def state(self) -> State:
        return super().state() | nest(episodes=self.episodes)
