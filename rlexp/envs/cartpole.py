"""A pole balanced on a cart (Barto, Sutton and Anderson, 1983), with Gymnasium's constants."""

from math import cos, radians, sin

from rlexp.arrays import Doubles1, Doubles2, Flags1, Floats2, Ints1, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import between
from rlexp.envs.compiled import Dynamics, box

GRAVITY = 9.8
POLE_MASS = 0.1
TOTAL_MASS = 1.1
HALF_LENGTH = 0.5
PUSH = 10.0
TIME_STEP = 0.02
POSITION_LIMIT = 2.4
ANGLE_LIMIT = radians(12)


@kernel
def start(chosen: Flags1, states: Doubles2, streams: Streams, observations: Floats2) -> None:
    for lane in range(len(chosen)):
        if chosen[lane]:
            for entry in range(4):
                states[lane, entry] = between(streams, lane, -0.05, 0.05)
                observations[lane, entry] = states[lane, entry]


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
        state = states[lane]  # Position, velocity, angle, angular velocity.
        sine, cosine = sin(state[2]), cos(state[2])
        force = PUSH if actions[lane] == 1 else -PUSH
        drive = (force + POLE_MASS * HALF_LENGTH * state[3] ** 2 * sine) / TOTAL_MASS
        inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * cosine**2 / TOTAL_MASS)
        turning = (GRAVITY * sine - cosine * drive) / inertia
        sliding = drive - POLE_MASS * HALF_LENGTH * turning * cosine / TOTAL_MASS

        for entry, rate in enumerate((state[1], sliding, state[3], turning)):
            state[entry] += TIME_STEP * rate
            observations[lane, entry] = state[entry]
        rewards[lane] = 1.0
        terminated[lane] = abs(state[0]) > POSITION_LIMIT or abs(state[2]) > ANGLE_LIMIT


# Gymnasium leaves the velocities unbounded. These ranges hold nearly all that a learner meets.
BOUNDS = [(-limit, limit) for limit in (POSITION_LIMIT, 3.0, ANGLE_LIMIT, 3.5)]
CARTPOLE = Dynamics(box(BOUNDS, actions=2), state_size=4, start=start, move=move)
