"""Scores a policy on environments and random streams that training never touches."""

from collections.abc import Callable, Sequence

import numpy as np

from rlexp.arrays import Doubles2, Doubles3, Flags2, Ints1
from rlexp.compiled import kernel
from rlexp.compiled.random import make_streams
from rlexp.core import Env, Policy
from rlexp.objective import Objective
from rlexp.runner.stopping import stop_if_requested

MAX_LANES = 25
RETURN, LENGTH, DISCOUNTED, DISCOUNT, LEARNER_RETURN, LEARNER_DISCOUNT, PREDICTED, CAPPED = range(8)
"""The columns of an episode's totals. `LEARNER_RETURN` is discounted, of the learner's rewards."""


class Evaluator:
    """Each lane plays one episode a round, so that short episodes are not counted more often.

    With `sequential`, a run has one lane, which plays all of its episodes.
    """

    def __init__(
        self,
        make_env: Callable[[int], Env],
        seeds: Sequence[int],
        objective: Objective,
        episodes: int,
        max_steps: int,
        sequential: bool = False,
    ) -> None:
        self.lane_count = 1 if sequential else min(episodes, MAX_LANES)
        self.env = make_env(self.lane_count)
        self.seeds = seeds
        self.episodes = episodes
        self.max_steps = self.env.spec.time_limit or max_steps
        self.gamma = objective.gamma
        self.scale = objective.scale(self.max_steps)

    def evaluate(self, policy: Policy, members: list[int], step: int) -> list[dict[str, float]]:
        """Scores for `members`. They depend on the seed, the step and the policy alone."""
        rounds = [
            self._play(policy, members, step, first)[members]
            for first in range(0, self.episodes, self.lane_count)
        ]
        totals = np.concatenate(rounds, axis=1)[:, : self.episodes]
        with np.errstate(invalid="ignore", over="ignore"):  # The caller fails such a run.
            return [self._summarize(one.T, _has_values(policy)) for one in totals]

    def _summarize(self, totals: Doubles2, has_values: bool) -> dict[str, float]:
        scores = {
            "return": float(self.scale * totals[RETURN].mean()),
            "return_std": float(self.scale * totals[RETURN].std()),
            "length": float(totals[LENGTH].mean()),
            "capped": int(totals[CAPPED].sum()),
            "discounted_return": float(totals[DISCOUNTED].mean()),
        }
        # Values that were learned from transformed rewards predict no return of the task.
        if has_values and np.array_equal(totals[LEARNER_RETURN], totals[DISCOUNTED]):
            scores["predicted_return"] = float(totals[PREDICTED].mean())
        return scores

    def _play(self, policy: Policy, members: list[int], step: int, first: int) -> Doubles3:
        """Return the totals `[member, lane, column]` of the episodes from number `first`."""
        env, outcome = self.env, self.env.outcome
        env.active[:] = False
        env.active[members, : self.episodes - first] = True
        env.active[list(env.faults)] = False
        env.reset(make_streams(self.seeds, f"evaluation starts {first}", step))
        streams = make_streams(self.seeds, f"evaluation actions {first}", step)
        totals = np.zeros((*env.active.shape, CAPPED + 1))
        totals[:, :, [DISCOUNT, LEARNER_DISCOUNT]] = 1
        rows = env.active.sum(axis=1)
        start_rows, predict = (
            rows.copy(),
            policy.approximator.predict if _has_values(policy) else None,
        )
        if predict:
            totals[:, :, PREDICTED] = predict(env.observation, rows).max(axis=2)
        for _ in range(self.max_steps):
            stop_if_requested()  # Nothing of an evaluation is kept until all of it is.
            learner = env.step(policy.act(env.observation, rows, streams))
            task_step, learner_step = (
                (outcome.reward, *outcome[4:]),
                (learner.reward, learner.terminated),
            )
            if not _tally(totals, env.active, rows, self.gamma, *task_step, *learner_step):
                break
        if predict:  # Q bootstraps through a time limit, so its part beyond the limit is removed.
            discounts = totals[:, :, LEARNER_DISCOUNT]
            final_values = predict(outcome.next_observation, start_rows).max(axis=2)
            with np.errstate(invalid="ignore"):
                totals[:, :, PREDICTED] -= np.where(discounts, discounts * final_values, 0)
        totals[:, :, CAPPED] = env.active
        return totals


def _has_values(policy: Policy) -> bool:
    form = policy.describe()
    return bool(form["kind"] == "greedy" and form.get("values", True))


@kernel
def _tally(
    totals: Doubles3,
    active: Flags2,
    rows: Ints1,
    gamma: float,
    reward: Doubles2,
    terminated: Flags2,
    truncated: Flags2,
    learner_reward: Doubles2,
    learner_terminated: Flags2,
) -> bool:
    """Deactivate the lanes whose episode is over, and return whether any is still active."""
    any_active = False
    for member in range(len(rows)):
        rows[member] = 0
        for lane in range(active.shape[1]):
            if active[member, lane]:
                discount = totals[member, lane, DISCOUNT]
                totals[member, lane, RETURN] += reward[member, lane]
                totals[member, lane, DISCOUNTED] += discount * reward[member, lane]
                totals[member, lane, DISCOUNT] = discount * gamma
                discount = totals[member, lane, LEARNER_DISCOUNT]
                totals[member, lane, LEARNER_RETURN] += discount * learner_reward[member, lane]
                continues = not learner_terminated[member, lane]
                totals[member, lane, LEARNER_DISCOUNT] = discount * gamma * continues
                totals[member, lane, LENGTH] += 1
                active[member, lane] = not (terminated[member, lane] or truncated[member, lane])
            if active[member, lane]:
                rows[member], any_active = lane + 1, True
    return any_active
