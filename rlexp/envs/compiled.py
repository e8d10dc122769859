"""The bookkeeping of episodes that all compiled environments share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlexp.arrays import Actions, Doubles1, Doubles2, Flags1, Floats2, Ints1, State, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import split
from rlexp.controls import Controls
from rlexp.core import Spec, Transition
from rlexp.encoding import Encoding, Field
from rlexp.mdp import FiniteMDP


@dataclass(frozen=True)
class Dynamics:
    """Two kernels over a flat list of lanes. Each changes only the lanes that are `chosen`."""

    spec: Spec
    state_size: int
    start: Callable[[Flags1, Doubles2, Streams, Floats2], None]
    """(chosen, states, streams, observations): draw a first state and observe it."""
    move: Callable[[Flags1, Doubles2, Streams, Any, Floats2, Doubles1, Flags1], None]
    """(chosen, states, streams, actions, observations, rewards, terminated): take a step."""
    terminates: bool = True
    model: FiniteMDP | None = None


def box(bounds: Sequence[tuple[float, float]], actions: int, reach: float | None = None) -> Spec:
    """With a `reach`, an action has `actions` continuous entries within ±`reach`."""
    controls = Controls((-reach,) * actions, (reach,) * actions, (actions,)) if reach else None
    return Spec(Encoding((Field((), len(bounds)),)), actions, 0, None, tuple(bounds), (), controls)


class CompiledEnv:
    """An `Env` whose every step is a few kernel calls, however many lanes it has."""

    compiled = True
    isolated = False
    modules: tuple[str, ...] = ()

    def __init__(
        self, dynamics: Dynamics, time_limit: int | None, members: int, lanes: int
    ) -> None:
        encoding = dynamics.spec.encoding
        self.spec = replace(dynamics.spec, time_limit=time_limit)
        self.model = dynamics.model
        self.dynamics = dynamics
        self.time_limit = time_limit or np.iinfo(np.int64).max
        self.faults: dict[int, BaseException] = {}

        shape = (members, lanes)
        self.active = np.ones(shape, bool)
        self.observation = np.zeros((*shape, encoding.size), np.float32)
        self.outcome = self.transition = Transition.empty(members, lanes, self.spec)
        self.wrapped_reward = self.outcome.reward
        self.states = np.zeros((members * lanes, dynamics.state_size))
        self.streams = np.zeros(members * lanes, np.uint64)
        self.elapsed = np.zeros(members * lanes, np.int64)
        self.ended = np.zeros(members * lanes, bool)

        # The kernels see the same memory with members and lanes as one axis.
        self.chosen = self.active.reshape(-1)
        self.current = self.observation.reshape(members * lanes, -1)
        self.flat: list[Any] = [part.reshape(-1, *part.shape[2:]) for part in self.transition]

    def reset(self, streams: Streams) -> None:
        self.streams[:] = split(streams, self.active.shape[1])
        self.elapsed[:] = 0
        self.dynamics.start(self.chosen, self.states, self.streams, self.current)

    def restart(self, member: int, streams: Streams) -> None:
        first = member * self.active.shape[1]
        lanes = slice(first, first + len(streams))
        self.streams[lanes], self.elapsed[lanes] = streams, 0
        chosen = np.ones(len(streams), bool)
        self.dynamics.start(chosen, self.states[lanes], self.streams[lanes], self.current[lanes])

    def step(self, actions: Actions) -> Transition:
        previous, action, reward, successor, terminated, truncated = self.flat
        self.transition.action[:] = actions
        self.dynamics.move(
            self.chosen, self.states, self.streams, action, successor, reward, terminated
        )
        if _advance(
            self.chosen,
            previous,
            self.current,
            successor,
            self.elapsed,
            self.time_limit,
            terminated,
            truncated,
            self.ended,
        ):
            self.dynamics.start(self.ended, self.states, self.streams, self.current)
        return self.transition

    def state(self) -> State:
        members = len(self.active)
        names = ("observation", "states", "streams", "elapsed")
        return {name: getattr(self, name).reshape(members, -1) for name in names}

    def recover(self) -> list[int]:
        return []

    def take_metrics(self, run_index: int) -> dict[str, float]:
        return {}

    def get_wrapper_state(self, run_index: int) -> dict[str, Any]:
        return {}

    def begin_evaluation(self, run_index: int, wrapper_state: dict[str, Any]) -> None:
        pass

    def export_wrappers(self, run_index: int) -> dict[str, Any]:
        return {}

    def close(self) -> None:
        pass


@kernel
def _advance(
    chosen: Flags1,
    previous: Floats2,
    current: Floats2,
    successor: Floats2,
    elapsed: Ints1,
    time_limit: int,
    terminated: Flags1,
    truncated: Flags1,
    ended: Flags1,
) -> bool:
    """Move the observations along, apply the time limit, and say whether any episode ended."""
    any_ended = False
    for lane in range(len(chosen)):
        ended[lane] = False
        if not chosen[lane]:
            continue
        for entry in range(current.shape[1]):
            previous[lane, entry] = current[lane, entry]
            current[lane, entry] = successor[lane, entry]
        elapsed[lane] += 1
        truncated[lane] = elapsed[lane] >= time_limit
        if terminated[lane] or truncated[lane]:
            ended[lane] = any_ended = True
            elapsed[lane] = 0
    return any_ended
