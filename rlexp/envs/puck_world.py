"""A puck that chases a jumping target (Silver's lecture 7), with the constants of Karpathy's demo.

It sees its place from the centre, ten times its velocity, and the way to the target.
"""

from math import hypot

import numpy as np

from rlexp.arrays import Doubles1, Doubles2, Flags1, Floats2, Ints1, Streams
from rlexp.compiled import helper, kernel
from rlexp.compiled.random import between, uniform
from rlexp.envs.compiled import Dynamics, box

RADIUS = 0.05
DAMPING = 0.95
THRUST = 0.002
REBOUND = -0.5
JUMP_PERIOD = 100

# Where each pair begins in a state, and its clock.
PLACE, VELOCITY, TARGET, CLOCK = 0, 2, 4, 6

PUSHES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)], np.float32)
"""The discrete actions: left, right, up, down and none."""

BOUNDS = [(-limit, limit) for limit in (0.5, 0.5, 0.5, 0.5, 1.0, 1.0)]


@helper
def _observe(states: Doubles2, observations: Floats2, lane: int) -> None:
    for axis in range(2):
        place = states[lane, PLACE + axis]
        observations[lane, PLACE + axis] = place - 0.5
        observations[lane, VELOCITY + axis] = 10 * states[lane, VELOCITY + axis]
        observations[lane, TARGET + axis] = states[lane, TARGET + axis] - place


@kernel
def start(chosen: Flags1, states: Doubles2, streams: Streams, observations: Floats2) -> None:
    for lane in range(len(chosen)):
        if chosen[lane]:
            states[lane, CLOCK] = 0
            for axis in range(2):
                states[lane, PLACE + axis] = between(streams, lane, RADIUS, 1 - RADIUS)
                states[lane, VELOCITY + axis] = 0
                states[lane, TARGET + axis] = uniform(streams, lane)
            _observe(states, observations, lane)


@kernel
def move(
    chosen: Flags1,
    states: Doubles2,
    streams: Streams,
    actions: Floats2,
    observations: Floats2,
    rewards: Doubles1,
    terminated: Flags1,
) -> None:
    for lane in range(len(chosen)):
        if not chosen[lane]:
            continue
        states[lane, CLOCK] = (states[lane, CLOCK] + 1) % JUMP_PERIOD
        for axis in range(2):
            velocity = states[lane, VELOCITY + axis]
            place = states[lane, PLACE + axis] + velocity
            within = min(max(place, RADIUS), 1 - RADIUS)
            states[lane, PLACE + axis] = within
            # The push comes after the rebound. Reflected too, it would hold the puck to the wall.
            velocity *= DAMPING * (1 if within == place else REBOUND)
            push = THRUST * min(max(actions[lane, axis], -1.0), 1.0)
            states[lane, VELOCITY + axis] = velocity + push
            if states[lane, CLOCK] == 0:
                states[lane, TARGET + axis] = uniform(streams, lane)
        _observe(states, observations, lane)
        rewards[lane] = -hypot(observations[lane, TARGET], observations[lane, TARGET + 1])


def _push(
    chosen: Flags1,
    states: Doubles2,
    streams: Streams,
    actions: Ints1,
    observations: Floats2,
    rewards: Doubles1,
    terminated: Flags1,
) -> None:
    move(chosen, states, streams, PUSHES.take(actions, axis=0), observations, rewards, terminated)


def puck_world() -> Dynamics:
    return Dynamics(box(BOUNDS, 2, reach=1.0), CLOCK + 1, start, move, terminates=False)


def puck_world_discrete() -> Dynamics:
    return Dynamics(box(BOUNDS, len(PUSHES)), CLOCK + 1, start, _push, terminates=False)
