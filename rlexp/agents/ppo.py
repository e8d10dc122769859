"""Proximal policy optimisation with the clipped objective (Schulman et al., 2017)."""

from typing import Any, Unpack

import numpy as np

from rlexp.agents.actor_critic import ActorCritic, CriticSettings
from rlexp.agents.averages import Averages
from rlexp.agents.policy_rules import clipped_weights
from rlexp.agents.task import Task
from rlexp.arrays import Floats2, Ints2, State, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import below, make_streams
from rlexp.core import Count, Positive, nest
from rlexp.effects import NoEffect


@NoEffect(
    "clip",
    lambda epochs, batch_size, rollout: epochs == 1 and batch_size >= rollout,
    "with algorithm.epochs=1 and one batch for each rollout",
)
class PPO(ActorCritic):
    """An actor-critic that goes over each rollout several times, in shuffled batches."""

    def __init__(
        self,
        task: Task,
        *,
        epochs: Count,
        batch_size: Count,
        clip: Positive,
        **settings: Unpack[CriticSettings],
    ) -> None:
        super().__init__(task, **settings)
        self.epochs = epochs
        self.batches = -(-self.rollout.length // batch_size)
        self.clip = clip
        self.shuffles = make_streams(task.seeds, "replay")
        self.clipping = Averages(len(task.seeds), "loss", "clip_fraction", "kl")

    def improve(self, advantages: Floats2, targets: Floats2, times: Ints2, step: int) -> None:
        steps, length = self.rollout.steps, self.rollout.length
        rows = self.live * length
        before = self.policy.logs(self.actor.predict(steps.observation, rows), steps.action, rows)
        columns = (steps.observation, steps.action, before, advantages, targets, times)
        flat: list[Any] = [column.reshape(-1, *column.shape[2:]) for column in columns]

        for _ in range(self.epochs):
            for picks in np.array_split(_shuffled(self.shuffles, length), self.batches, axis=1):
                observations, actions, old_logs, gains, returns, ages = (
                    column.take(picks, axis=0) for column in flat
                )
                rows, scale = self.live * picks.shape[1], 1 / picks.shape[1]
                self.teach_critic(observations, returns, rows, scale, step)

                outputs = self.actor.forward(observations, rows)
                logs = self.policy.logs(outputs, actions, rows)
                gains = self.weigh(gains, ages, rows)
                weights = clipped_weights(logs, old_logs, gains, self.clip, self.clipping.totals)
                self.teach_actor(outputs, actions, weights, rows, scale, step)

    def metrics(self, member: int, step: int) -> dict[str, float]:
        return super().metrics(member, step) | self.clipping.take(member)

    def state(self) -> State:
        return super().state() | {"shuffles": self.shuffles} | nest(clipping=self.clipping)


@kernel
def _shuffled(streams: Streams, length: int) -> Ints2:
    """Each member's rows in a random order, numbered through all members (Fisher and Yates)."""
    order = np.zeros((len(streams), length), np.int64)
    for member in range(len(streams)):
        for row in range(length):
            other = below(streams, member, row + 1)
            order[member, row] = order[member, other]
            order[member, other] = member * length + row
    return order
