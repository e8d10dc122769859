"""A target network with a memory gives what one without gives."""

import numpy as np
import pytest
from helpers import floats, parts_of

from rlexp.networks.remembered import Remembered

# This first layer is too narrow for gates, with which a row's rounding depends on its batch.
WIDE = ["network.hidden=[40,300]", "seeds=2", "algorithm.warmup_steps=20"]


@pytest.mark.parametrize("entries", [1, 7, 5000])
def test_outputs_are_the_same_bits_and_known_rows_are_not_computed(entries, monkeypatch):
    online = parts_of(*WIDE).agent.online
    remembered, plain = Remembered(online.copy(), entries, 2), online.copy()
    computed, predict = [], remembered.inner.predict
    monkeypatch.setattr(
        remembered.inner, "predict", lambda *x: computed.append(x[1]) or predict(*x)
    )
    # Zeros, and rows that differ only by signs or order, are where a weak hash would fail.
    pool = np.concatenate([np.zeros((1, 4), np.float32), x := floats(5, 4), -x, x[:, ::-1]])
    random = np.random.default_rng(0)
    for call in range(1, 100):
        if call % 25 == 0:
            online.parameters[...] *= 1.1
            remembered.track(online, 0.5)
            plain.track(online, 0.5)
        batch, rows = pool[random.integers(16, size=(2, 12))], random.integers(13, size=2)
        assert np.array_equal(remembered.predict(batch, rows), plain.predict(batch, rows))
    if entries == 5000:
        assert np.sum(computed[-5:]) == 0


@pytest.mark.parametrize(
    ("setting", "remembers"),
    [
        ("algorithm=dueling_dqn", True),
        ("algorithm.categorical=true", True),
        ("algorithm.noisy=true", False),
        ("normalize_observations=true", False),
    ],
)
def test_learning_is_the_same_bits_as_with_a_plain_copy(setting, remembers):
    assert np.array_equal(*learn_with_and_without(setting, remembers))


def test_learning_with_gates_differs_only_by_rounding():
    ends = learn_with_and_without("network.hidden=[128,128]", True, "algorithm.optimizer=sgd")
    np.testing.assert_allclose(*ends, atol=1e-6)


def learn_with_and_without(setting, remembers, *more):
    ends, often = [], ["algorithm.train_period=1", "algorithm.target_period=40"]
    for plain in (False, True):
        parts = parts_of(*WIDE, setting, *often, *more)
        agent, env = parts.agent, parts.env
        assert isinstance(agent.target, Remembered) == remembers
        if plain:
            agent.target = agent.online.copy()
        env.reset(np.arange(2, dtype=np.uint64))
        for step in range(1, 150):
            agent.observe(env.step(agent.act(env.observation, step)), step)
        ends.append(agent.online.parameters)
    return ends
