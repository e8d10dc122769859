"""Two hanging links, driven at the elbow (Sutton, 1996), with Gymnasium's constants.

A state is the shoulder's and the elbow's angle, and then their angular velocities. Each link has a
mass, a length and a moment of inertia of one, and its centre of mass in the middle.
"""

from math import cos, pi, sin

from rlexp.arrays import Doubles1, Doubles2, Flags1, Floats1, Floats2, Ints1, Streams
from rlexp.compiled import helper, kernel
from rlexp.compiled.random import between
from rlexp.envs.compiled import Dynamics, box

GRAVITY = 9.8
TIME_STEP = 0.2
TOP_SPEEDS = (4 * pi, 9 * pi)

Four = tuple[float, float, float, float]


@helper
def _rates(state: Four, torque: float) -> Four:
    shoulder, elbow, shoulder_speed, elbow_speed = state
    sine, cosine = sin(elbow), cos(elbow)
    whole_inertia, shared_inertia = 3.5 + cosine, 1.25 + 0.5 * cosine
    elbow_load = 0.5 * GRAVITY * sin(shoulder + elbow)
    whirl = sine * elbow_speed * (0.5 * elbow_speed + shoulder_speed)
    shoulder_load = 1.5 * GRAVITY * sin(shoulder) + elbow_load - whirl
    coupling = shared_inertia / whole_inertia
    elbow_drive = torque + coupling * shoulder_load - 0.5 * shoulder_speed**2 * sine - elbow_load
    elbow_turning = elbow_drive / (1.25 - coupling * shared_inertia)
    shoulder_turning = -(shared_inertia * elbow_turning + shoulder_load) / whole_inertia
    return shoulder_speed, elbow_speed, shoulder_turning, elbow_turning


@helper
def _ahead(state: Four, rates: Four, time: float) -> Four:
    return (
        state[0] + time * rates[0],
        state[1] + time * rates[1],
        state[2] + time * rates[2],
        state[3] + time * rates[3],
    )


@helper
def _observe(state: Doubles1, observation: Floats1) -> None:
    for joint in range(2):
        observation[2 * joint] = cos(state[joint])
        observation[2 * joint + 1] = sin(state[joint])
        observation[4 + joint] = state[2 + joint]


@kernel
def start(chosen: Flags1, states: Doubles2, streams: Streams, observations: Floats2) -> None:
    for lane in range(len(chosen)):
        if chosen[lane]:
            for entry in range(4):
                states[lane, entry] = between(streams, lane, -0.1, 0.1)
            _observe(states[lane], observations[lane])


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
        state = states[lane]
        before = after = probe = (state[0], state[1], state[2], state[3])
        # One step of the classical Runge-Kutta method.
        for weight, reach in ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0)):
            rates = _rates(probe, actions[lane] - 1.0)
            after = _ahead(after, rates, weight * TIME_STEP)
            probe = _ahead(before, rates, reach * TIME_STEP)
        for joint, top_speed in enumerate(TOP_SPEEDS):
            state[joint] = (after[joint] + pi) % (2 * pi) - pi
            state[2 + joint] = min(max(after[2 + joint], -top_speed), top_speed)

        _observe(state, observations[lane])
        terminated[lane] = -cos(state[0]) - cos(state[0] + state[1]) > 1
        rewards[lane] = 0.0 if terminated[lane] else -1.0


BOUNDS = [(-limit, limit) for limit in (1.0, 1.0, 1.0, 1.0, *TOP_SPEEDS)]
ACROBOT = Dynamics(box(BOUNDS, actions=3), state_size=4, start=start, move=move)
