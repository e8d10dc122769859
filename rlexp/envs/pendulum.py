"""A pendulum to swing up with a weak motor, with Gymnasium's constants."""

from math import cos, pi, sin

from rlexp.arrays import Doubles1, Doubles2, Flags1, Floats2, Streams
from rlexp.compiled import helper, kernel
from rlexp.compiled.random import between
from rlexp.envs.compiled import Dynamics, box

GRAVITY = 10.0
TOP_TORQUE = 2.0
TOP_SPEED = 8.0
TIME_STEP = 0.05


@helper
def _place(states: Doubles2, observations: Floats2, lane: int, angle: float, speed: float) -> None:
    states[lane, 0], states[lane, 1] = angle, speed
    observations[lane, 0], observations[lane, 1] = cos(angle), sin(angle)
    observations[lane, 2] = speed


@kernel
def start(chosen: Flags1, states: Doubles2, streams: Streams, observations: Floats2) -> None:
    for lane in range(len(chosen)):
        if chosen[lane]:
            angle, speed = between(streams, lane, -pi, pi), between(streams, lane, -1.0, 1.0)
            _place(states, observations, lane, angle, speed)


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
        angle, speed = states[lane, 0], states[lane, 1]
        torque = TOP_TORQUE * min(max(actions[lane, 0], -1.0), 1.0)
        from_upright = (angle + pi) % (2 * pi) - pi
        rewards[lane] = -(from_upright**2 + 0.1 * speed**2 + 0.001 * torque**2)

        # A rod of unit mass and length.
        speed += TIME_STEP * (1.5 * GRAVITY * sin(angle) + 3 * torque)
        speed = min(max(speed, -TOP_SPEED), TOP_SPEED)
        _place(states, observations, lane, angle + TIME_STEP * speed, speed)


BOUNDS = [(-1.0, 1.0), (-1.0, 1.0), (-TOP_SPEED, TOP_SPEED)]
PENDULUM = Dynamics(box(BOUNDS, 1, reach=TOP_TORQUE), 2, start, move, terminates=False)
