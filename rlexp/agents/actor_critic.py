"""Advantage actor-critic (S&B 13.5 and 13.6; Mnih et al., 2016), with n-step or λ advantages."""

from typing import Unpack

import numpy as np

from rlexp.agents.policy_agent import PolicyAgent, PolicySettings
from rlexp.agents.policy_rules import lambda_advantages
from rlexp.agents.rollout import Rollout
from rlexp.agents.task import Task
from rlexp.arrays import Floats2, Ints2, State
from rlexp.core import Count, Fraction, Positive, Transition, nest
from rlexp.effects import NoEffect


class CriticSettings(PolicySettings):
    rollout: Count
    n_step: Count | None
    trace_decay: Fraction
    critic_lr: Positive


@NoEffect("n_step trace_decay", lambda rollout: rollout == 1, "with algorithm.rollout=1")
@NoEffect("trace_decay", lambda n_step: n_step == 1, "with algorithm.n_step=1")
@NoEffect("n_step", lambda trace_decay: trace_decay == 0, "with algorithm.trace_decay=0")
@NoEffect("standardize", lambda rollout: rollout == 1, "with algorithm.rollout=1")
class ActorCritic(PolicyAgent):
    """One step of the actor and one of the critic for each rollout."""

    def __init__(self, task: Task, **settings: Unpack[CriticSettings]) -> None:
        super().__init__(task, settings["critic_lr"], settings)
        self.rollout = Rollout(len(task.seeds), task.spec, settings["rollout"])
        self.n_step = settings["n_step"] or settings["rollout"]
        self.trace_decay = settings["trace_decay"]

    def observe(self, transition: Transition, step: int) -> None:
        if not self.rollout.add(transition, step):
            return
        assert self.critic
        steps, rows = self.rollout.steps, self.live * self.rollout.length
        gamma, continuing = self.objective.discount, self.objective.continuing
        values = self.critic.predict(steps.observation, rows)[:, :, 0]
        following = self.critic.predict(steps.next_observation, rows)[:, :, 0]

        with np.errstate(all="ignore"):  # The runner fails a member whose numbers are not finite.
            future = np.where(steps.terminated, 0, gamma * following)
            deltas = steps.reward - self.average_reward + future - values
            if continuing:
                self.average_reward += self.settings["reward_rate"] * deltas.mean(1, keepdims=True)
            ended = (steps.terminated | steps.truncated) & (not continuing)
            decay = gamma * self.trace_decay
            advantages = lambda_advantages(deltas.astype(np.float32), ended, decay, self.n_step)
            self.improve(advantages, advantages + values, self.rollout.times(ended), step)

    def improve(self, advantages: Floats2, targets: Floats2, times: Ints2, step: int) -> None:
        steps, length = self.rollout.steps, self.rollout.length
        rows = self.live * length
        self.teach_critic(steps.observation, targets, rows, 1 / length, step)
        outputs = self.actor.forward(steps.observation, rows)
        weights = self.weigh(advantages, times, rows)
        self.teach_actor(outputs, steps.action, weights, rows, 1 / length, step)

    def state(self) -> State:
        return super().state() | nest(rollout=self.rollout)
