import gymnasium
import numpy as np
import pytest
from helpers import floats, parts_of, probe

from rlexp.compiled.random import make_streams
from rlexp.envs.build import build_env

STARTS = {
    "CartPole-v1": ([-0.05] * 4, [0.05] * 4),
    "Acrobot-v1": ([-0.1] * 4, [0.1] * 4),
    "MountainCar-v0": ([-0.6, 0], [-0.4, 0]),
}

# Random play alone would never reach a time limit, a wall or a goal.
EXPERTS = {
    "CartPole-v1": lambda seen: int(seen @ [0.1, 0.5, 10, 2] > 0),
    "Acrobot-v1": lambda seen: 2 * int(seen[5] > 0),
    "MountainCar-v0": lambda seen: 2 * int(seen[1] >= 0),
}
EXPERTS["CartPole-v0"] = EXPERTS["CartPole-v1"]


def started(name, members=1, lanes=1, compiled=True, **kwargs):
    env = build_env(members, lanes, name, kwargs, compiled)
    env.reset(make_streams(range(members), "test"))
    return env


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("name", EXPERTS)
def test_compiled_dynamics_follow_gymnasium_step_for_step(name):
    ours, theirs, random = started(name), gymnasium.make(name), np.random.default_rng(0)
    assert ours.compiled
    assert ours.spec == started(name, compiled=False).spec
    endings = set()
    for skill in [0, 0, 0.5, 0.8, 1, 1] * 2:
        theirs.reset(seed=0)
        ended = False
        while not ended:
            # Acrobot is chaotic, so both take each step from one state.
            theirs.unwrapped.state = ours.states[0].copy()
            before = ours.observation.copy()
            skilled = random.random() < skill
            action = EXPERTS[name](before[0, 0]) if skilled else random.integers(ours.spec.actions)
            step = ours.step(np.array([[action]]))
            observation, *outcome, _ = theirs.step(action)
            assert np.array_equal(step.observation, before)
            np.testing.assert_allclose(step.next_observation[0, 0], observation, atol=1e-6)
            assert [step.reward.item(), step.terminated.item(), step.truncated.item()] == outcome
            if ended := any(outcome[1:]):
                endings.add(tuple(outcome[1:]))
            else:
                np.testing.assert_allclose(ours.states[0], theirs.unwrapped.state, atol=1e-9)
    assert endings >= {(True, False), (False, True)}


def test_acrobots_speed_limits_follow_gymnasium():
    ours, theirs = started("Acrobot-v1"), gymnasium.make("Acrobot-v1").unwrapped
    limits, clipped = np.pi * np.array([1, 1, 4, 9]), 0
    for state in np.random.default_rng(0).uniform(-limits, limits, (300, 4)):
        ours.states[0] = theirs.state = state
        observation = ours.step(np.array([[2]])).next_observation[0, 0]
        np.testing.assert_allclose(observation, theirs.step(2)[0], atol=1e-4)
        clipped += (abs(theirs.state) == limits).any()
    assert clipped


@pytest.mark.parametrize("name", STARTS)
def test_starts_are_uniform_in_gymnasiums_box(name):
    states = started(name, members=4, lanes=1000).states
    low, high = np.array(STARTS[name])
    expected = [low, (3 * low + high) / 4, high]
    np.testing.assert_allclose(np.quantile(states, [0, 0.25, 1], axis=0), expected, atol=0.005)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_resting_lane_stays_put(compiled):
    env = started("CartPole-v1", 2, 2, compiled)
    env.active[1, 0], before = False, env.observation.copy()
    env.step(np.zeros((2, 2), np.int64))
    assert (env.observation == before).all(axis=2).tolist() == [[False, False], [True, False]]


def test_other_ids_and_kwargs_never_keep_the_default_dynamics():
    env = parts_of("+env.kwargs.sutton_barto_reward=true").env
    env.reset(make_streams([0], "test"))
    assert env.step(np.array([[0]])).reward.item() == 0
    assert parts_of("env.id=Acrobot-v1").env.spec.actions == 3
    assert parts_of("env.id=Taxi-v4").env.spec.encoding.inputs == 500
    assert not parts_of("env=gym", "env.id=CartPole-v1").env.compiled
    assert parts_of("+env.kwargs.max_episode_steps=-1").env.spec.time_limit is None


@pytest.mark.parametrize("compiled", [True, False])
def test_the_time_limit_can_be_changed(compiled):
    env = started("MountainCar-v0", compiled=compiled, max_episode_steps=3.0)
    assert [env.step(np.array([[0]])).truncated.item() for _ in range(6)] == [0, 0, 1] * 2


def test_a_reset_is_no_step_even_if_the_environment_reuses_its_array():
    parts = parts_of(*probe("Counter"), "algorithm.batch_size=500", "algorithm.n_step=1")
    agent, env = parts.agent, parts.env
    env.reset(make_streams([0], "test"))
    for step in range(1, 11):
        agent.observe(env.step(agent.act(env.observation, step)), step)
    batch = agent.buffer.sample(10)
    pairs = zip(batch.observation.ravel(), batch.next_observation.ravel(), strict=True)
    assert set(pairs) == {(0, 1), (1, 2), (2, 3)}
    assert batch.discount.all()


def test_a_tuple_of_discrete_spaces_becomes_one_hot():
    parts = parts_of("env=gym", "env.id=Blackjack-v1", "network=linear")
    network, row = parts.agent.online, np.zeros((1, 1, 3), np.float32)
    network.parameters[:] = floats(*network.parameters.shape)
    weights, biases = np.split(network.tensors(0)["weight"], [-1], axis=1)
    parts.env.spec.encoding.write((20, 3, 1), row[0, 0])
    assert weights.shape == (2, 45)
    expected = biases[:, 0] + weights[:, [20, 32 + 3, 43 + 1]].sum(axis=1)
    np.testing.assert_allclose(network.predict(row, np.array([1]))[0, 0], expected, atol=1e-6)


def test_the_pendulum_follows_gymnasium_step_for_step():
    ours, theirs = started("Pendulum-v1"), gymnasium.make("Pendulum-v1")
    assert ours.compiled
    assert ours.spec == started("Pendulum-v1", compiled=False).spec
    theirs.reset(seed=0)
    for push in 1 + floats(200, 1):
        theirs.unwrapped.state = ours.states[0].copy()
        push *= np.sign(ours.states[0, 1])  # This reaches the top speed.
        step = ours.step(push[None, None])
        observation, reward, *ends, _ = theirs.step(ours.spec.decode(push))
        np.testing.assert_allclose(step.next_observation[0, 0], observation, atol=1e-5)
        assert step.reward.item() == pytest.approx(reward)
        assert [step.terminated.item(), step.truncated.item()] == ends


def test_the_puck_moves_by_its_constants_and_leaves_a_wall():
    env = started("rlexp/PuckWorld-v0")
    env.states[0] = [0.06, 0.5, -0.02, 0.01, 0.35, 0.91, 0]
    step = env.step(np.array([[[0.5, -7]]]))
    np.testing.assert_allclose(env.states[0, :4], [0.05, 0.51, 0.0105, 0.0075])
    assert step.reward.item() == pytest.approx(-0.5)

    env.states[0, :4], targets = [0.05, 0.5, -1e-4, 0], []
    for _ in range(250):
        env.step(np.array([[[1, 0]]]))
        targets.append(env.states[0, 4])
    assert env.states[0, 0] > 0.9
    assert (np.flatnonzero(np.diff(targets)) + 3).tolist() == [100, 200]


def test_the_discrete_puck_is_the_continuous_one_with_five_pushes():
    discrete, continuous = started("rlexp/PuckWorldDiscrete-v0"), started("rlexp/PuckWorld-v0")
    for action, push in enumerate([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)]):
        discrete.step(np.array([[action]]))
        continuous.step(np.array([[push]]))
        assert np.array_equal(discrete.states, continuous.states)


@pytest.mark.parametrize("name", ["AliasedGridworld", "ShortCorridor", "PuckWorld", "CliffWalking"])
def test_a_frame_shows_the_agent_move(name):
    env = gymnasium.make(f"rlexp/{name}-v0", render_mode="rgb_array")
    env.reset(seed=1)
    env.action_space.seed(0)
    frames = [env.render()]
    for _ in range(20):
        if env.step(env.action_space.sample())[2]:
            env.reset()
        frames.append(env.render())
    assert all((frame == (0x00, 0x72, 0xB2)).all(axis=2).any() for frame in frames)
    assert len({frame.tobytes() for frame in frames}) > 1
