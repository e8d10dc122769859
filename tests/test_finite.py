"""The finite tasks: their exact answers, and the engine that plays them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlexp.compiled.random import make_streams
from rlexp.envs import tasks
from rlexp.envs.build import build_env
from rlexp.envs.registration import TASKS_AND_TIME_LIMITS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TASKS_AND_TIME_LIMITS)
def test_each_task_passes_gymnasiums_checker(name):
    env = gymnasium.make(name)
    check_env(env.unwrapped)
    compiled, adapted = (build_env(1, 1, name, {}, choice) for choice in (True, False))
    assert compiled.compiled
    assert compiled.spec == adapted.spec


@pytest.mark.parametrize("name", [name for name in TASKS_AND_TIME_LIMITS if "Puck" not in name])
def test_the_engine_plays_the_tables(name):
    env = build_env(1, 40_000, name, {}, True)
    model, random = env.model, np.random.default_rng(0)
    count, actions = model.policy.shape
    env.reset(make_streams([0], "test"))
    starts = np.bincount(env.states[:, 0].astype(int), minlength=count) / 40_000
    np.testing.assert_allclose(starts, model.start, atol=0.01)

    for state, action in zip(
        random.integers(count, size=12), random.integers(actions, size=12), strict=True
    ):
        env.reset(make_streams([int(state)], "test"))
        env.states[:] = state
        step = env.step(np.full((1, 40_000), action))
        going = env.states[~step.terminated[0], 0].astype(int)
        policy = np.eye(actions)[np.full(count, action)]
        np.testing.assert_allclose(
            np.bincount(going, minlength=count) / 40_000, model.flow(policy)[state], atol=0.01
        )
        assert np.array_equal(step.next_observation[~step.terminated], model.observations[going])
        assert step.reward.mean() == pytest.approx(
            model.backup(np.zeros(count), 0)[state, action], abs=0.02
        )
        if model.noise[state, action]:
            assert step.reward.std() == pytest.approx(1, abs=0.02)


def test_the_1000_state_walk():
    model = tasks.random_walk(1000, 100)
    values, visits = model.values(model.policy, 1.0), model.visits(model.policy)
    assert model.start[499] == 1
    assert values[0] == pytest.approx(-0.9220, abs=5e-5)

    def error(features, fixed_point=False):
        weighted = features.T * visits
        if not fixed_point:
            weights = np.linalg.lstsq(features * visits[:, None] ** 0.5, values * visits**0.5)[0]
        else:
            drift = features - model.flow(model.policy) @ features
            weights = np.linalg.solve(
                weighted @ drift, weighted @ model.backup(0 * values, 0)[:, 0]
            )
        return np.sqrt(visits @ (features @ weights - values) ** 2)

    groups, places = np.eye(10).repeat(100, axis=0), np.linspace(0, 1, 1000)[:, None]
    assert error(groups) == pytest.approx(0.0544, abs=5e-5)
    assert error(groups, fixed_point=True) == pytest.approx(0.1167, abs=5e-5)
    assert error(np.cos(np.pi * places * np.arange(6))) == pytest.approx(0.0078, abs=1e-4)
    assert error(places ** np.arange(6)) == pytest.approx(0.0010, abs=1e-4)


def test_boyans_values_are_linear_in_his_features():
    model = tasks.boyan_chain()
    np.testing.assert_allclose(model.values(model.policy, 1.0), model.features @ [-24, -16, -8, 0])


def test_the_chain_walks_optimal_values_and_policy():
    model = tasks.chain_walk()
    values = model.optimal_values(0.9)
    np.testing.assert_allclose(values, [8.1, 9.1, 9.1, 8.1])
    assert model.backup(values, 0.9).argmax(axis=1).tolist() == [1, 1, 0, 0]


def test_the_cliff_is_gymnasiums():
    model, theirs = tasks.cliff_walking(), gymnasium.make("CliffWalking-v1").unwrapped.P
    assert model.optimal_values(1.0)[36] == -13
    for state, action in np.ndindex(37, 4):
        ((_, successor, reward, ended),) = theirs[state][action]
        ours = (model.successors[state, action, 0], model.rewards[state, action, 0])
        assert ours == (-1 if ended else successor, reward)


def test_the_other_optimal_values():
    assert tasks.maximization_bias().optimal_values(1.0).tolist() == [0, -0.1]
    np.testing.assert_allclose(
        tasks.blind_cliffwalk(4).optimal_values(0.5), [1 / 8, 1 / 4, 1 / 2, 1]
    )
    corridor = tasks.dueling_corridor(20)
    assert corridor.optimal_values(0.99)[9] == pytest.approx(0.99 ** (4 + 51 + 5))
    assert tasks.baird().values(tasks.baird().policy, 1.0) is None


@pytest.mark.parametrize(("east", "steps"), [(0.5, 3.8), (0.05, 17.44)])
def test_the_aliased_gridworlds_known_values(east, steps):
    model, mixed = tasks.aliased_gridworld(), [0, east, 0, 1 - east]
    policy = np.array([[0, 1, 0, 0], mixed, [0, 0, 1, 0], mixed, [0, 0, 0, 1]])
    assert model.start @ model.values(policy, 1) == pytest.approx(-steps, abs=0.005)
    assert np.unique(model.features, axis=0, return_counts=True)[1].max() == 2
    assert model.features[1].tolist() == model.features[3].tolist()


@pytest.mark.parametrize(
    ("right", "value"), [(2 - 2**0.5, -11.657), (0.95, -44.21), (0.05, -82.11)]
)
def test_the_short_corridors_known_values(right, value):
    policy = np.tile([1 - right, right], (3, 1))
    assert tasks.short_corridor().values(policy, 1)[0] == pytest.approx(value, abs=0.005)
