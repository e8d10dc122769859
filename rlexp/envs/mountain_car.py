"""A weak car that must rock out of a valley (Moore, 1990), with Gymnasium's constants."""

from math import cos

from rlexp.arrays import Doubles1, Doubles2, Flags1, Floats2, Ints1, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import between
from rlexp.envs.compiled import Dynamics, box

THRUST = 0.001
GRAVITY = 0.0025
TOP_SPEED = 0.07
LEFT_WALL, GOAL, RIGHT_WALL = -1.2, 0.5, 0.6


@kernel
def start(chosen: Flags1, states: Doubles2, streams: Streams, observations: Floats2) -> None:
    for lane in range(len(chosen)):
        if chosen[lane]:
            states[lane, 0] = observations[lane, 0] = between(streams, lane, -0.6, -0.4)
            states[lane, 1] = observations[lane, 1] = 0.0


@kernel
def move(
    chosen: Flags1,
    states: Doubles2,
    streams: Streams,
    actions: Ints1,
    observations: Floats2,
    rewards: Doubles1,
    terminated: Flags1,
) -> None:
    for lane in range(len(chosen)):
        if not chosen[lane]:
            continue
        position, velocity = states[lane, 0], states[lane, 1]
        velocity += (actions[lane] - 1) * THRUST - GRAVITY * cos(3 * position)
        velocity = min(max(velocity, -TOP_SPEED), TOP_SPEED)
        position = min(max(position + velocity, LEFT_WALL), RIGHT_WALL)
        if position == LEFT_WALL:
            velocity = max(velocity, 0.0)

        states[lane, 0] = observations[lane, 0] = position
        states[lane, 1] = observations[lane, 1] = velocity
        rewards[lane] = -1.0
        terminated[lane] = position >= GOAL and velocity >= 0


BOUNDS = [(LEFT_WALL, RIGHT_WALL), (-TOP_SPEED, TOP_SPEED)]
MOUNTAIN_CAR = Dynamics(box(BOUNDS, actions=3), state_size=2, start=start, move=move)
