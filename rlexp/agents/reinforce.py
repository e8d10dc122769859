"""REINFORCE (Williams, 1992), with reward-to-go and an optional learned baseline."""

from typing import Unpack

import numpy as np

from rlexp.agents.policy_agent import PolicyAgent, PolicySettings
from rlexp.agents.policy_rules import rewards_to_go
from rlexp.agents.task import Task
from rlexp.agents.trajectories import Trajectories
from rlexp.arrays import Doubles2, Ints1, State
from rlexp.core import Count, Positive, Transition, UsageError, nest
from rlexp.effects import NoEffect


@NoEffect("baseline_lr", lambda baseline: not baseline, "with algorithm.baseline=false")
class Reinforce(PolicyAgent):
    """Each update ascends an estimate of the objective's gradient, averaged over `episodes`."""

    def __init__(
        self,
        task: Task,
        *,
        episodes: Count,
        baseline: bool,
        baseline_lr: Positive,
        **settings: Unpack[PolicySettings],
    ) -> None:
        super().__init__(task, baseline_lr if baseline else None, settings)
        self.batch = Trajectories(len(task.seeds), task.spec, episodes)
        self.scale = self.objective.scale(task.spec.time_limit) / episodes

    def observe(self, transition: Transition, step: int) -> None:
        if not self.batch.add(transition, self.live):
            return
        batch, rows = self.batch, self.batch.complete
        rewards = self.differential(rows) if self.objective.continuing else batch.rewards
        advantages = rewards_to_go(rewards, batch.times, rows, self.objective.discount)
        if self.critic:
            advantages = self.teach_critic(batch.observations, advantages, rows, self.scale, step)

        weights = self.weigh(advantages, batch.times, rows)
        outputs = self.actor.forward(batch.observations, rows)
        self.teach_actor(outputs, batch.actions, weights, rows, self.scale, step)

    def differential(self, rows: Ints1) -> Doubles2:
        """The rewards less the average of earlier windows.

        A window's own average depends on its actions, and taking that off would halve the gradient.
        """
        mean = self.batch.rewards[:, : rows.max()].mean(axis=1, keepdims=True)
        if not self.updates.any():  # Windows end together in all members.
            self.average_reward[:] = mean
        rewards: Doubles2 = np.subtract(self.batch.rewards, self.average_reward)
        self.average_reward += self.settings["reward_rate"] * (mean - self.average_reward)
        return rewards

    def metrics(self, member: int, step: int) -> dict[str, float]:
        task = self.task
        if step == task.total_steps and not task.spec.time_limit and not self.updates[member]:
            raise UsageError(
                f"REINFORCE made no update in total_steps={step}, because too few episodes ended. "
                "Set env.kwargs.max_episode_steps, or objective=average_reward."
            )
        return super().metrics(member, step)

    def state(self) -> State:
        return super().state() | nest(batch=self.batch)
