"""What REINFORCE, actor-critic and PPO share: an actor, perhaps a critic, and a step for each."""

from typing import TypedDict

import numpy as np

from rlexp.agents.averages import Averages
from rlexp.agents.distributions import stochastic_policy
from rlexp.agents.policy_rules import standardize
from rlexp.agents.rules import value_errors
from rlexp.agents.shared_effects import DISCRETE_ACTIONS, UNDISCOUNTED_OBJECTIVE
from rlexp.agents.task import Task
from rlexp.agents.truth import exact_objective
from rlexp.arrays import Actions, Floats2, Floats3, Ints1, Ints2, State
from rlexp.compiled.random import make_streams
from rlexp.core import Fraction, NotNegative, Positive, nest
from rlexp.effects import NoEffect
from rlexp.networks.build import build_approximator, linear_part
from rlexp.optimizer import OptimizerName
from rlexp.schedules import Ramp


class PolicySettings(TypedDict):
    """conf/algorithm/shared/policy_gradient.yaml explains them."""

    gamma: Fraction
    discount_gradient: bool
    standardize: bool
    entropy_bonus: NotNegative
    initial_std: Positive
    initial_probabilities: list[Positive] | None
    reward_rate: Fraction
    optimizer: OptimizerName
    lr: Positive
    lr_decay: Fraction
    max_grad_norm: Positive | None


@NoEffect("reward_rate", lambda objective: objective == "start_value", "with objective=start_value")
@NoEffect(
    "discount_gradient", lambda objective: objective != "start_value", "with a continuing objective"
)
@NoEffect("discount_gradient", lambda gamma: gamma == 1, "with algorithm.gamma=1")
@UNDISCOUNTED_OBJECTIVE
@DISCRETE_ACTIONS
class PolicyAgent:
    """A subclass adds `observe`. With no `critic_lr` there is no critic."""

    def __init__(self, task: Task, critic_lr: float | None, settings: PolicySettings) -> None:
        self.task, self.objective, members = task, task.objective, len(task.seeds)
        stepping = (settings["optimizer"], settings["max_grad_norm"])
        start = (settings["initial_std"], settings["initial_probabilities"])
        self.policy = stochastic_policy(task, *start, *stepping)
        self.actor = self.policy.approximator
        self.critic = None
        if critic_lr:
            self.critic = build_approximator(
                task.network, task.spec, 1, task.seeds, *stepping, purpose="baseline"
            )
        self.settings = settings
        self.critic_lr = critic_lr or 0.0
        self.decay = Ramp(1.0, 1 - settings["lr_decay"], task.total_steps)

        self.streams = make_streams(task.seeds, "exploration")
        self.live = np.ones(members, np.int64)
        self.updates = np.zeros(members, np.int64)
        self.average_reward = np.zeros((members, 1))
        """What is taken off each reward of a continuing task, whose sums would else grow."""
        self.averages = Averages(members, "loss", "entropy")
        self.critic_averages = Averages(members, "critic_loss", "mean_value")

    def act(self, observations: Floats3, step: int) -> Actions:
        return self.policy.act(observations, self.live, self.streams)

    def teach_critic(
        self, observations: Floats3, targets: Floats2, rows: Ints1, scale: float, step: int
    ) -> Floats2:
        """Descend `scale` · Σ ½(target − V)², and give target − V."""
        assert self.critic
        values, columns = self.critic.forward(observations, rows), np.zeros(targets.shape, np.int64)
        errors = value_errors(values, columns, targets, rows, self.critic_averages.totals)
        lr, linear = self.decay.at(step) * self.critic_lr, linear_part(self.critic)
        if linear and linear.sparse:  # As in S&B. Summed, a long episode's steps would overshoot.
            linear.regress_in_turn(columns, targets, rows, scale * lr)
        else:
            self.critic.update(errors * np.float32(scale), rows, lr)
        return errors.reshape(targets.shape)

    def weigh(self, advantages: Floats2, times: Ints2, rows: Ints1) -> Floats2:
        """Apply the options that change what each step's score is multiplied by."""
        if self.settings["standardize"]:
            standardize(advantages, rows)
        if self.settings["discount_gradient"]:
            advantages *= self.objective.discount**times
        return advantages

    def teach_actor(
        self,
        outputs: Floats3,
        actions: Actions,
        weights: Floats2,
        rows: Ints1,
        scale: float,
        step: int,
    ) -> None:
        """Ascend `scale` · Σ (weight · log π + bonus · entropy), for the last `forward`."""
        bonus, totals = self.settings["entropy_bonus"], self.averages.totals
        errors = self.policy.errors(outputs, actions, weights, bonus, rows, totals)
        errors *= np.float32(scale)
        self.actor.update(errors, rows, self.decay.at(step) * self.settings["lr"])
        self.updates += rows > 0

    def metrics(self, member: int, step: int) -> dict[str, float]:
        own = self.averages.take(member) | self.critic_averages.take(member)
        if self.objective.continuing:
            own["average_reward"] = self.average_reward.item(member)
        return own | exact_objective(self.task, self.policy, member)

    def stop(self, member: int) -> None:
        self.live[member] = 0

    def state(self) -> State:
        own: State = {
            name: getattr(self, name) for name in ("streams", "updates", "average_reward")
        }
        own |= nest(actor=self.actor, averages=self.averages, critic_averages=self.critic_averages)
        return own | (nest(critic=self.critic) if self.critic else {})
