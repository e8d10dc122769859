"""The one engine that plays any finite MDP from its tables."""

from functools import partial

from rlexp.arrays import (
    Doubles1,
    Doubles2,
    Doubles3,
    Flags1,
    Floats2,
    Ints1,
    Ints3,
    Streams,
)
from rlexp.compiled import helper, kernel
from rlexp.compiled.random import normal, uniform
from rlexp.core import Spec
from rlexp.encoding import Encoding, Field
from rlexp.envs.compiled import Dynamics, box
from rlexp.mdp import END, FiniteMDP


def dynamics_of(model: FiniteMDP) -> Dynamics:
    states, actions = model.policy.shape
    seen = model.observations
    if model.features is None:
        encoding = Encoding((Field((), 1, (states,), (0,)),))
        spec = Spec(encoding, actions, 0, None, ((0, states - 1),), model.available)
    else:
        spec = box([(0.0, float(seen.max()))] * seen.shape[1], actions)
    tables = (model.chances.cumsum(axis=2), model.successors, model.rewards, model.noise, seen)
    start = partial(_start, model.start.cumsum(), seen)
    terminates = bool(model.chances[model.successors == END].any())
    return Dynamics(spec, 1, start, partial(_move, *tables), terminates, model)


@helper
def _pick(cumulative: Doubles1, streams: Streams, lane: int) -> int:
    draw, low, high = uniform(streams, lane) * cumulative[-1], 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= draw else (low, middle)
    return low


@kernel
def _start(
    cumulative: Doubles1,
    seen: Floats2,
    chosen: Flags1,
    states: Doubles2,
    streams: Streams,
    observations: Floats2,
) -> None:
    for lane in range(len(chosen)):
        if chosen[lane]:
            states[lane, 0] = state = _pick(cumulative, streams, lane)
            for entry in range(seen.shape[1]):
                observations[lane, entry] = seen[state, entry]


@kernel
def _move(
    cumulative: Doubles3,
    successors: Ints3,
    means: Doubles3,
    noise: Doubles2,
    seen: Floats2,
    chosen: Flags1,
    states: Doubles2,
    streams: Streams,
    actions: Ints1,
    observations: Floats2,
    rewards: Doubles1,
    terminated: Flags1,
) -> None:
    """An episode's last observation is the state that it ended from."""
    for lane in range(len(chosen)):
        if not chosen[lane]:
            continue
        state, action = int(states[lane, 0]), actions[lane]
        outcome = _pick(cumulative[state, action], streams, lane)
        rewards[lane] = means[state, action, outcome]
        if noise[state, action]:
            rewards[lane] += noise[state, action] * normal(streams, lane)
        terminated[lane] = successors[state, action, outcome] == END
        if not terminated[lane]:
            states[lane, 0] = state = successors[state, action, outcome]
        for entry in range(seen.shape[1]):
            observations[lane, entry] = seen[state, entry]
