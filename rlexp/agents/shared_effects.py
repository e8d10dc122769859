"""Conditions under which a key has no effect, for keys that several agents have."""

from rlexp.effects import NoEffect

INSTANT_EPSILON = NoEffect(
    "epsilon_start",
    lambda epsilon_fraction: epsilon_fraction == 0,
    "with algorithm.epsilon_fraction=0",
)
CONSTANT_EPSILON = NoEffect(
    "epsilon_fraction",
    lambda epsilon_start, epsilon_end: epsilon_start == epsilon_end,
    "while algorithm.epsilon_start equals algorithm.epsilon_end",
)
UNDISCOUNTED_OBJECTIVE = NoEffect(
    "gamma", lambda objective: objective == "average_reward", "with objective=average_reward"
)
DISCRETE_ACTIONS = NoEffect("initial_std", lambda spec: not spec.controls, "with discrete actions")
