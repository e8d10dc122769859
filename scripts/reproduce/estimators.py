"""The agents' own gradient estimates, read off as the steps that they take from a fixed policy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from hydra import compose, initialize_config_dir

from rlexp.arrays import Doubles2
from rlexp.compiled.random import make_streams
from rlexp.core import Director
from rlexp.launch.arguments import CONFIG_DIRECTORY
from rlexp.launch.plan import plan
from rlexp.runner.episodes import Episodes
from rlexp.runner.turns import Turns
from rlexp.train import build_parts

RIGHT = 0.3
LENGTH = (4 - 2 * RIGHT) / (RIGHT * (1 - RIGHT))
EXACT = 2 + LENGTH * (1 - 2 * RIGHT)
"""dJ/dp · p(1 − p), for the short corridor's J(p) = (2p − 4) / (p(1 − p))."""

CORRIDOR = [
    "env=short_corridor",
    "network.bias=false",
    f"algorithm.initial_probabilities=[{1 - RIGHT},{RIGHT}]",
]
DIFFERENCES = ["algorithm=finite_difference", "algorithm.stochastic=true", "algorithm.directions=1"]
REINFORCE = ["algorithm=reinforce", "algorithm.episodes=2", "algorithm.max_grad_norm=null"]
CRITIC = [
    "algorithm=actor_critic",
    "algorithm.rollout=36",
    "algorithm.critic_lr=1",
    "algorithm.max_grad_norm=null",
]
ESTIMATORS = {
    "Finite differences, ε = 0.2, independent episodes": [
        *DIFFERENCES,
        "algorithm.common_random_numbers=false",
    ],
    "Finite differences, ε = 0.2, common random numbers": DIFFERENCES,
    "Finite differences, ε = 1, common random numbers": [*DIFFERENCES, "algorithm.perturbation=1"],
    "REINFORCE": [*REINFORCE, "algorithm.baseline=false"],
    "REINFORCE with a baseline": [*REINFORCE, "algorithm.baseline_lr=0.005"],
    "Actor-critic, λ = 0.9": [*CRITIC, "algorithm.trace_decay=0.9"],
    "Actor-critic, λ = 0": [*CRITIC, "algorithm.trace_decay=0"],
}
WARM_UP = 30


def steps_taken(overrides: list[str], seeds: int) -> Iterator[tuple[int, Any]]:
    """A member and its estimate, without end. The policy is put back after each update."""
    ascent = ["algorithm.optimizer=sgd", "algorithm.lr=1", "algorithm.lr_decay=0"]
    with initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        config = compose("config", [*ascent, *overrides], return_hydra_config=True)
    parts = build_parts(plan(config, config.hydra.runtime).config, range(seeds))
    agent: Any = parts.agent
    env, weights = parts.env, agent.policy.approximator.parameters
    start, counted, steps = weights.copy(), agent.updates.copy(), range(1, 2**62)
    if isinstance(agent, Director):
        steps = Turns(agent.wanted, Episodes(env.active, None)).until(2**62)
        # A search asks for its next round at once, so its point must never move.
        agent.method.tell = _only_noting(agent.method, noted := [])
    else:
        env.reset(make_streams(range(seeds), "environment"))
    for step in steps:
        agent.observe(env.step(agent.act(env.observation, step)), step)
        for member in np.flatnonzero(agent.updates > counted).tolist():
            moved = weights[member] - start[member]
            yield member, noted.pop(0) if isinstance(agent, Director) else moved
            weights[member], counted[member] = start[member], agent.updates[member]


def _only_noting(method: Any, noted: list[Any]) -> Any:
    def tell(memory: Any, candidates: Any, scores: Any, progress: float) -> bool:
        noted.append(method.gradient(candidates, scores))
        return False

    return tell


def gradients(overrides: list[str], seeds: int, each: int) -> Any:
    """`[seed, estimate, weight]`, after a warm-up in which a critic can learn."""
    found: list[list[Any]] = [[] for _ in range(seeds)]
    for member, gradient in steps_taken(overrides, seeds):
        found[member].append(gradient)
        if min(map(len, found)) >= WARM_UP + each:
            break
    return np.array([own[WARM_UP : WARM_UP + each] for own in found], float)


def estimates(overrides: list[str], seeds: int, each: int) -> Doubles2:
    """Of the short corridor's slope in the difference of its two logits."""
    left, right = np.moveaxis(gradients([*CORRIDOR, *overrides], seeds, each), 2, 0)
    return (right - left) / 2 * (LENGTH if "algorithm=actor_critic" in overrides else 1)
