"""Temporal-difference learning, one step at a time: TD(λ), Sarsa(λ) and the Q-learning family."""

import math
from typing import Literal, Unpack

import numpy as np

from rlexp.agents.goals import GoalSettings, Prediction, make_goal
from rlexp.agents.policies import sample_from
from rlexp.agents.rules import discounts, expected_targets, q_targets, sampled_targets, td_errors
from rlexp.agents.task import Task
from rlexp.agents.traces import TraceKind, Traces
from rlexp.agents.value_agent import ValueAgent
from rlexp.arrays import Floats2, Floats3, Ints2, State
from rlexp.compiled.random import make_streams
from rlexp.core import Fraction, Positive, Transition, UsageError, nest
from rlexp.effects import NoEffect
from rlexp.networks.build import build_approximator
from rlexp.networks.transforms import Halves
from rlexp.optimizer import OptimizerName


@NoEffect(
    "traces",
    lambda trace_decay, offline: not (trace_decay or offline),
    "with algorithm.trace_decay=0",
)
@NoEffect("action_values", lambda epsilon_end: epsilon_end is not None, "in a control algorithm")
class TemporalDifference(ValueAgent):
    """`backup` says what the next state is worth. conf/algorithm/ explains the settings.

    A setting with a default here is one that only some of these algorithms have.
    """

    def __init__(
        self,
        task: Task,
        *,
        backup: Literal["sampled", "expected", "greedy", "double"],
        gamma: Fraction,
        lr: Positive | None,
        lr_decay: Fraction,
        optimizer: OptimizerName | None,
        trace_decay: Fraction = 0.0,
        traces: TraceKind = "accumulating",
        offline: bool = False,
        action_values: bool = False,
        dueling: bool = False,
        **settings: Unpack[GoalSettings],
    ) -> None:
        goal, members = make_goal(task, gamma, action_values, **settings), len(task.seeds)
        predicts, double = isinstance(goal, Prediction), backup == "double"
        if predicts and backup != "expected":
            raise UsageError(f"algorithm.backup={backup} is for control. Use expected.")
        if dueling and (double or goal.outputs == 1):
            raise UsageError("algorithm.dueling needs one set of action values. Drop it.")
        outputs = goal.outputs * (1 + double)
        values = build_approximator(
            task.network, task.spec, outputs, task.seeds, optimizer, dueling=dueling
        )
        super().__init__(
            task, goal, Halves(values) if double else values, dueling=dueling, halves=double
        )
        self.values = values
        self.backup = backup
        self.gamma = gamma
        self.lr = self.rate(task, lr, lr_decay, trace_decay if traces == "accumulating" else 0)

        self.traces = None
        if trace_decay or offline:
            if backup != "sampled" and (action_values or not predicts):
                raise UsageError(
                    "algorithm.trace_decay is for sarsa and for state values. Set it to 0."
                )
            linear = self.require_linear("A trace", ", or set algorithm.trace_decay=0")
            self.traces = Traces(linear, traces, gamma * trace_decay, offline)

        self.planned = np.zeros((members, 1), np.int64)
        """The output that the last target was taken from, which Sarsa then has to act on."""
        self.continuing = np.zeros((members, 1), bool)
        self.coins = make_streams(task.seeds, "double")

    def act(self, observations: Floats3, step: int) -> Ints2:
        # A copy, since the environment moves on before the update that needs these inputs.
        self.current = self.values.forward(observations.copy(), self.live)
        values = Halves.mean(self.current) if self.backup == "double" else self.current
        actions = self.goal.act(observations, values, step)
        if self.backup == "sampled":
            np.copyto(actions, self.planned, where=self.continuing)
        return actions

    def observe(self, transition: Transition, step: int) -> None:
        following = self.values.predict(transition.next_observation, self.live)
        columns, targets = self.targets(transition, following, step)
        ratios = self.goal.ratios(transition.observation, transition.action)
        errors, deltas = td_errors(
            self.current, columns, targets, ratios, math.inf, self.averages.totals
        )
        if self.traces is None:
            self.values.update(errors, self.live, self.lr.at(step))
        else:
            now, then = (self.current, columns), (following, self.planned)
            self.traces.update(
                now, then, deltas, ratios, self.continuing, self.live, self.lr.at(step)
            )
        self.updates += self.live

    def targets(self, step: Transition, following: Floats3, time: int) -> tuple[Ints2, Floats2]:
        """The output to teach, and r + γ · (the next state's worth)."""
        columns = self.goal.columns(step.action)
        reward, discount = discounts(
            step.reward, step.terminated, step.truncated, self.gamma, self.continuing
        )
        if self.backup == "sampled":
            self.planned[:] = self.goal.act(step.next_observation, following, time)
            return columns, sampled_targets(reward, discount, self.planned, following)
        if self.backup == "expected":
            chances = self.goal.chances(step.next_observation, following, time)
            return columns, expected_targets(reward, discount, chances, following)
        if self.backup == "greedy":
            return columns, q_targets(reward, discount, following, following)

        # A coin picks the half that learns and selects. The other evaluates (van Hasselt, 2010).
        heads = sample_from(np.full((len(reward), 1, 2), 0.5, np.float32), self.coins)
        actions = self.goal.outputs
        first, second, swap = (
            following[:, :, :actions],
            following[:, :, actions:],
            heads[:, :, None],
        )
        select, evaluate = np.where(swap, second, first), np.where(swap, first, second)
        return columns + actions * heads, q_targets(reward, discount, select, evaluate)

    def state(self) -> State:
        own: State = {"planned": self.planned, "continuing": self.continuing, "coins": self.coins}
        return super().state() | own | (nest(traces=self.traces) if self.traces else {})
