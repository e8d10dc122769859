"""The two experiments that no agent acts in, built from rlexp's own buffers and rules."""

import math
from functools import partial
from itertools import product

import numpy as np

from rlexp.agents.rules import expected_targets, q_targets, td_errors
from rlexp.arrays import Doubles1, Doubles2
from rlexp.core import Buffer, Transition
from rlexp.envs.build import build_env
from rlexp.features.sparse import Raw, table
from rlexp.mdp import END
from rlexp.networks.build import Network, build_approximator
from rlexp.replay.prioritized import PrioritizedReplay
from rlexp.replay.uniform import UniformReplay

BAIRD_WEIGHTS = [1.0] * 6 + [10.0, 1.0]
MOST_UPDATES = 500_000


def baird_sweeps(sweeps: int) -> Doubles2:
    """The weights `[sweep, weight]` under semi-gradient DP: all seven states at once (S&B 11.2)."""
    env = build_env(1, 1, "rlexp/Baird-v0", {}, compiled=True)
    assert env.model
    network = Network(partial(Raw, bias=False, initial=BAIRD_WEIGHTS))
    values = build_approximator(network, env.spec, 1, seeds=[0])
    states, rows = env.model.observations[None], np.array([7])
    flow = env.model.flow(env.model.policy).astype(np.float32)[None]
    ones, columns, totals = (
        np.ones((1, 7), np.float32),
        np.zeros((1, 7), np.int64),
        np.zeros((1, 3)),
    )

    history = [values.parameters[0, :8].copy()]
    for _ in range(sweeps):
        outputs = values.forward(states, rows)
        successors = np.tile(outputs.reshape(1, 1, 7), (1, 7, 1))
        targets = expected_targets(0 * ones, 0.99 * ones, flow, successors)
        values.update(td_errors(outputs, columns, targets, ones, math.inf, totals)[0], rows, 0.01)
        history.append(values.parameters[0, :8].copy())
    return np.array(history, float)


def blind_cliffwalk(states: int, prioritized: bool, seeds: range) -> Doubles1:
    """Each seed's updates until the mean squared error of Q is below 1e-3 (Schaul et al., 2016).

    The memory holds the transitions of every sequence of actions. No importance weights are used.
    """
    env = build_env(1, 1, "rlexp/BlindCliffwalk-v0", {"states": states}, compiled=True)
    model, gamma, members = env.model, 1 - 1 / states, len(seeds)
    assert model
    memory = []
    for actions in product(range(2), repeat=states):
        state = 0
        while state != END:
            at = (state, actions[state], 0)
            memory.append((*at[:2], model.rewards[at], state := int(model.successors[at])))

    shape = (env.spec, seeds, len(memory), 1, 1, gamma, len(memory))
    buffer: Buffer = UniformReplay(*shape)
    if prioritized:
        buffer = PrioritizedReplay(*shape, "proportional", 0.6, 0.0, 0.0, epsilon=1e-6)
    step = Transition.empty(members, 1, env.spec)
    for time, (state, action, reward, successor) in enumerate(memory, start=1):
        for array, value in zip(
            step, (state, action, reward, max(successor, 0), successor == END), strict=False
        ):
            array[...] = value
        buffer.add(step, time)

    values = build_approximator(Network(partial(table, initial=0.0)), env.spec, 2, seeds)
    for member, seed in enumerate(seeds):
        values.parameters[member] = np.random.default_rng(seed).normal(0, 0.1, 2 * states)
    best = model.optimal_values(gamma)
    assert best is not None
    exact, totals = model.backup(best, gamma).T.ravel(), np.zeros((members, 3))
    rows, needed = np.ones(members, np.int64), np.zeros(members)
    while rows.any() and needed.max() < MOST_UPDATES:
        batch = buffer.sample(len(memory))
        following = values.predict(batch.next_observation, rows)
        targets = q_targets(batch.reward, batch.discount, following, following)
        outputs = values.forward(batch.observation, rows)
        errors, deltas = td_errors(outputs, batch.action, targets, batch.weight, math.inf, totals)
        values.update(errors, rows, 0.25)
        buffer.reprioritize(batch, deltas, len(memory))
        needed += rows
        rows[np.mean((values.parameters - exact) ** 2, axis=1) < 1e-3] = 0
    return needed
