"""Policy search that sees only scores. A method proposes weights, and lanes try them out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from annotated_types import Le

from rlexp.agents.averages import Averages
from rlexp.agents.distributions import deterministic_policy, stochastic_policy
from rlexp.agents.shared_effects import DISCRETE_ACTIONS, UNDISCOUNTED_OBJECTIVE
from rlexp.agents.task import Task
from rlexp.agents.truth import exact_objective
from rlexp.arrays import Actions, Doubles2, Flags1, Flags2, Floats3, Ints1, Ints2, State
from rlexp.compiled import kernel
from rlexp.compiled.random import make_streams
from rlexp.core import (
    Approximator,
    Count,
    Env,
    Fraction,
    Policy,
    Positive,
    Transition,
    UsageError,
    nest,
)
from rlexp.effects import NoEffect
from rlexp.memory import BYTES_PER_WEIGHT, require_memory
from rlexp.networks.build import Network
from rlexp.networks.normalized import Moments
from rlexp.search.method import Method

SMALLER = "Use a smaller network, such as network=linear, or fewer candidates."


@NoEffect(
    "initial_std initial_probabilities",
    lambda stochastic: not stochastic,
    "with algorithm.stochastic=false",
)
@NoEffect(
    "max_steps",
    lambda objective, spec: objective != "start_value" or spec.time_limit,
    "where episodes end at env.kwargs.max_episode_steps or window",
)
@NoEffect("network.scale_steps", lambda: True, "in a search by scores")
@UNDISCOUNTED_OBJECTIVE
@DISCRETE_ACTIONS
class BlackBox:
    """A `Director`. A trial is one episode of one candidate, and a round is all that were asked.

    Trials are played in waves, as many at a time as there are lanes.
    """

    def __init__(
        self,
        task: Task,
        *,
        method: Callable[..., Any],
        gamma: Fraction,
        episodes: Count,
        max_steps: Count,
        lanes: Annotated[Count, Le(4096)],
        common_random_numbers: bool,
        stochastic: bool,
        initial_std: Positive,
        initial_probabilities: list[Positive] | None,
        **settings: Any,
    ) -> None:
        def make_policy(task: Task) -> Policy:
            if stochastic:
                return stochastic_policy(task, initial_std, initial_probabilities)
            if initial_probabilities:
                raise UsageError("algorithm.initial_probabilities needs algorithm.stochastic=true.")
            return deterministic_policy(task)

        # Candidates are written straight into the weights, so those stay on the CPU.
        task = replace(task, network=Network(task.network.make, moments=task.network.moments))
        self.task, members = task, len(task.seeds)
        self.policy = make_policy(task)
        self.free = _free_weights(self.policy.approximator)
        self.method: Method = method(**settings)
        size, most = len(self.free), self.method.most_candidates(len(self.free))
        if most * episodes > task.total_steps:
            raise UsageError(
                f"A round of {most * episodes:,} episodes cannot fit in total_steps. {SMALLER}"
            )
        lanes = min(lanes, most * episodes)
        needed = members * size * (16 * most + BYTES_PER_WEIGHT * lanes)
        require_memory(needed, f"A search among {size:,} weights", SMALLER)
        points = self.policy.approximator.parameters[:, self.free].astype(float)
        starts = [self.method.start(point) for point in points]
        self.memory = {name: np.stack([start[name] for start in starts]) for name in starts[0]}
        # To the executor each lane is a member, with weights of its own.
        self.frozen = task.network.moments and Moments(members * lanes, task.spec.encoding)
        network, seeds = (
            Network(task.network.make, moments=self.frozen),
            np.repeat(task.seeds, lanes),
        )
        self.players = make_policy(replace(task, network=network, seeds=seeds.tolist()))

        self.episodes = episodes
        self.max_steps = task.spec.time_limit or max_steps
        self.common = common_random_numbers
        self.stochastic = stochastic
        self.keys = make_streams(task.seeds, "search")
        self.candidates = np.zeros((members, most, size))
        self.trials = np.zeros((members, most * episodes))
        self.asked, self.played, self.steps, self.updates, self.scenarios = (
            np.zeros(members, np.int64) for _ in range(5)
        )
        self.wanted = np.zeros((members, lanes), bool)
        self.returns, self.discounts = np.zeros((members, lanes)), np.zeros((members, lanes))
        self.rooms = np.zeros((members, lanes), np.int64)
        """The steps that each trial has left."""
        self.streams = np.zeros((members, lanes), np.uint64)
        self.over = np.zeros(members, bool)
        self.averages = Averages(members, "mean_score", "best_score")

    def direct(self, env: Env) -> None:
        self.env = env
        for member in range(len(self.keys)):
            self._ask(member)
            self._begin_wave(member)

    def act(self, observations: Floats3, step: int) -> Actions:
        members, lanes, size = observations.shape
        active = self.env.active.reshape(-1)
        # A lane that sits out must keep its place in its stream.
        streams = self.streams.reshape(-1).copy()
        actions = self.players.act(observations.reshape(-1, 1, size), active.astype(int), streams)
        if self.stochastic:
            np.copyto(self.streams.reshape(-1), streams, where=active)
        return actions.reshape(members, lanes, *actions.shape[2:])

    def observe(self, transition: Transition, step: int) -> None:
        lanes = (self.env.active, self.wanted, self.rooms, self.returns, self.discounts)
        gamma = self.task.objective.discount
        # A trial is a whole game, with unclipped rewards.
        reward, outcome = self.env.wrapped_reward, self.env.outcome
        if _tally(*lanes, self.steps, self.over, gamma, reward, *outcome[4:]):
            for member in np.flatnonzero(self.over).tolist():
                wave = self._wave(member)
                self.trials[member, wave] = self.returns[member, : len(wave)]
                self.played[member] += len(wave)
                if not np.isfinite(self.returns[member]).all():
                    continue  # The runner is about to fail this member.
                if self.played[member] == self.asked[member]:
                    self._tell(member)
                    self._ask(member)
                self._begin_wave(member)

    def _ask(self, member: int) -> None:
        random = np.random.default_rng([self.keys[member], 0, self.updates[member]])
        candidates = self.method.ask(self._memory(member), random)
        self.candidates[member, : len(candidates)] = candidates
        self.asked[member], self.played[member] = len(candidates) * self.episodes, 0
        if self.frozen and (moments := self.task.network.moments):  # A round sees one scaling.
            lanes = slice(member * self.wanted.shape[1], (member + 1) * self.wanted.shape[1])
            self.frozen.centres[lanes] = moments.centres[member]
            self.frozen.stds[lanes] = moments.stds[member]

    def _tell(self, member: int) -> None:
        scores = self.trials[member, : self.asked[member]].reshape(-1, self.episodes).mean(axis=1)
        scores *= self.task.objective.scale(self.task.spec.time_limit)
        memory, progress = self._memory(member), self.steps[member] / self.task.total_steps
        again = self.method.tell(memory, self.candidates[member, : len(scores)], scores, progress)
        self.policy.approximator.parameters[member, self.free] = memory["point"]
        self.averages.totals[member] += (scores.mean(), scores.max(), 1)
        self.updates[member] += 1
        self.scenarios[member] += not (again and self.common)

    def _begin_wave(self, member: int) -> None:
        wave, lanes = self._wave(member), self.wanted.shape[1]
        players = self.players.approximator.parameters[member * lanes :][: len(wave)]
        players[:, self.free] = self.candidates[member, wave // self.episodes]

        draws = wave % self.episodes if self.common else wave
        source = np.random.SeedSequence([self.keys[member], 1, self.scenarios[member]])
        streams: Any = source.generate_state(2 * int(draws.max()) + 2, np.uint64)
        self.env.restart(member, streams[2 * draws])
        self.streams[member, : len(wave)] = streams[2 * draws + 1]
        self.wanted[member, : len(wave)] = True
        self.returns[member], self.discounts[member], self.rooms[member] = 0, 1, self.max_steps

    def _wave(self, member: int) -> Ints1:
        first = self.played[member]
        return np.arange(first, min(first + self.wanted.shape[1], self.asked[member]))

    def _memory(self, member: int) -> State:
        return {name: array[member, ...] for name, array in self.memory.items()}

    def metrics(self, member: int, step: int) -> dict[str, float]:
        return self.averages.take(member) | exact_objective(self.task, self.policy, member)

    def stop(self, member: int) -> None:
        self.wanted[member] = False

    def state(self) -> State:
        counts = ("asked", "played", "steps", "updates", "scenarios")
        arrays = ("candidates", "trials", "wanted", "rooms", "returns", "discounts", "streams")
        own = {name: getattr(self, name) for name in (*counts, *arrays)}
        own["players"] = self.players.approximator.parameters.reshape(len(self.keys), -1)
        for name, array in (self.frozen.state() if self.frozen else {}).items():
            own[f"frozen.{name}"] = array.reshape(len(self.keys), -1)
        own |= {f"method.{name}": array for name, array in self.memory.items()}
        return own | nest(policy=self.policy.approximator, averages=self.averages)


def _free_weights(approximator: Approximator) -> Ints1:
    """Where the network's weights lie in the flat parameters, whose padding must stay zero."""
    probe = approximator.copy()
    probe.parameters[0] = 0
    for tensor in probe.tensors(0).values():
        if np.may_share_memory(tensor, probe.parameters):
            tensor[...] = 1
    return np.flatnonzero(probe.parameters[0])


@kernel
def _tally(
    active: Flags2,
    wanted: Flags2,
    rooms: Ints2,
    returns: Doubles2,
    discounts: Doubles2,
    steps: Ints1,
    over: Flags1,
    gamma: float,
    reward: Doubles2,
    terminated: Flags2,
    truncated: Flags2,
) -> bool:
    """Rest the lanes whose trial has ended, and say whether that ended any member's wave."""
    for member in range(len(steps)):
        stepped = going = False
        for lane in range(active.shape[1]):
            if active[member, lane]:
                stepped = True
                steps[member] += 1
                returns[member, lane] += discounts[member, lane] * reward[member, lane]
                discounts[member, lane] *= gamma
                rooms[member, lane] -= 1
                truncated[member, lane] |= rooms[member, lane] == 0
                wanted[member, lane] = not (terminated[member, lane] or truncated[member, lane])
            going |= wanted[member, lane]
        over[member] = stepped and not going
    return bool(over.any())
