"""Images: their encoding, their replay, and the games."""

from dataclasses import replace

import gymnasium
import numpy as np
import psutil
import pytest
from helpers import ALGORITHMS, job_of, parts_of, probe, table, train, vector_spec
from hypothesis import given
from hypothesis import strategies as st

import rlexp
from rlexp import refusals
from rlexp.compiled.random import make_streams
from rlexp.core import Transition
from rlexp.encoding import Encoding, Field
from rlexp.envs import extras
from rlexp.replay.frames import Frames
from rlexp.replay.storage import Storage

GAMES = ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"]
SMALL_ATARI = ["env=atari", "buffer.capacity=2000", "eval.episodes=0"]


def play(parts, steps, first=1):
    agent, env = parts.agent, parts.env
    if first == 1:
        env.reset(make_streams([0], "test"))
    for step in range(first, first + steps):
        agent.observe(transition := env.step(agent.act(env.observation, step)), step)
        yield transition


def test_both_channel_orders_give_the_same_tensor():
    rows = []
    for layout in ("last", "first"):
        env = parts_of(*probe("Spot"), f"+env.kwargs.layout={layout}").env
        env.reset(make_streams([0], "test"))
        assert env.spec.encoding.shape == (4, 10, 10)
        rows.append(env.observation.reshape(4, 10, 10))
    assert np.array_equal(*rows)
    assert rows[0][1].sum() == rows[0].sum() == 255


@pytest.mark.parametrize(
    ("shape", "channels", "stack", "image", "frames"),
    [
        ((10, 10, 10), "null", 0, (10, 10, 10), 1),
        ((12, 5, 5), "first", 0, (12, 5, 5), 1),
        ((6, 7, 3), "null", 4, (12, 6, 7), 4),
        ((3, 6, 7), "null", 4, (12, 6, 7), 4),
        ((6, 7), "null", 9, (9, 6, 7), 9),
    ],
)
def test_an_images_axes_are_put_in_order(shape, channels, stack, image, frames):
    stacking = f"{{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:{stack}}}"
    overrides = [f"+env.kwargs.shape={list(shape)}", f"env.channels={channels}"]
    env = parts_of(*probe("Ramp"), *overrides, f"env.wrappers=[{stacking * bool(stack)}]").env
    env.reset(make_streams([0], "test"))
    assert (env.spec.encoding.shape, env.spec.encoding.frames) == (image, frames)
    frame = np.arange(np.prod(shape)).reshape(shape)
    frame = frame.transpose(2, 0, 1) if shape[-1] in (3, 10) else frame
    assert env.observation.ravel().tolist() == frame.ravel().tolist() * frames


@pytest.mark.parametrize(
    ("layout", "algorithm"),
    [("last", "dqn"), ("first", "reinforce"), ("grey", "dueling_dqn"), ("last", "ppo")],
)
def test_a_cnn_finds_the_spot(tmp_path, layout, algorithm):
    overrides = [f"+env.kwargs.layout={layout}", f"algorithm={algorithm}", "algorithm.lr=1e-3"]
    overrides += ["network=minatar_cnn", "network.hidden=[32]", "total_steps=4096"]
    # With ten filters it is left to PyTorch.
    overrides += ["network.convolutions=[[10,4,4]]"] * (layout == "grey")
    (run,) = train(tmp_path, *probe("Spot"), *overrides, "eval.period=1e9", "eval.episodes=100")
    assert run.result()["compiled_network"] == (layout != "grey")
    assert run.result()["eval_return"] > 0.9
    env, policy = gymnasium.make("probes:Spot-v0", layout=layout), rlexp.load_policy(run.path)
    assert np.mean([env.step(policy(env.reset(seed=seed)[0]))[1] for seed in range(50)]) > 0.85


def test_a_network_sees_bytes_between_zero_and_one():
    agent = parts_of(*probe("Spot"), "network.hidden=[]").agent
    agent.online.tensors(0)["0.weight"][:], agent.online.tensors(0)["0.bias"][:] = 1, 0
    for dtype in (np.uint8, np.float32):
        white = np.full((1, 1, 400), 255, dtype)
        np.testing.assert_allclose(agent.online.predict(white, np.array([1])), 400, rtol=1e-5)


@given(
    depth=st.sampled_from([1, 4]),
    top=st.sampled_from([0, 255]),
    capacity=st.sampled_from([1, 3, 20]),
    n_step=st.sampled_from([1, 3]),
    ending=st.sampled_from([0.02, 0.3, 1.0]),
    seed=st.integers(0, 99),
)
def test_frames_give_back_what_whole_observations_do(depth, top, capacity, n_step, ending, seed):
    field = Field((), 3 * depth, image=(depth, 1, 3), frames=depth, top=top)
    spec, random = replace(vector_spec(), encoding=Encoding((field,))), np.random.default_rng(seed)
    stores = [kind(spec, 2, capacity, n_step, 0.9) for kind in (Frames, Storage)]
    batches, step = [store.empty_batch(capacity) for store in stores], Transition.empty(2, 1, spec)
    seen = random.integers(256, size=(2, 1, 3 * depth))
    for time in range(1, 70):
        step.observation[:], step.reward[:] = seen, random.random((2, 1))
        step.next_observation[:] = seen = np.dstack(
            [seen[:, :, 3:], random.integers(256, size=(2, 1, 3))]
        )
        step.terminated[:], step.truncated[:] = random.random((2, 2, 1)) < ending / 2
        resets = (step.terminated | step.truncated) & (random.random((2, 1)) < 0.7)  # Or a life.
        seen[resets] = random.integers(256, size=3 * depth)
        for store, batch in zip(stores, batches, strict=True):
            store.add(step, time)
            batch.slot[:] = np.arange(capacity) % store.filled(time)
            store.read(batch, time)
        assert all(map(np.array_equal, *batches, strict=True))
    assert stores[0].starts.shape[1] <= 2 * (capacity + 1)


@pytest.mark.parametrize("game", GAMES)
def test_minatar_is_played_as_its_package_plays_it(game):
    parts = parts_of("env=minatar", f"env.id=MinAtar/{game}-v0", "total_steps=10")
    assert parts.agent.online.compiled
    assert parts.env.spec.actions == 6
    twin = extras.make(f"MinAtar/{game}-v0")
    twin.reset(seed=5)
    parts.env.restart(0, np.array([5 << 33], np.uint64))
    for action in [1, 2, 3, 4, 5] * 4:
        ours, (seen, reward, ended, *_) = parts.env.step(np.array([[action]])), twin.step(action)
        assert np.array_equal(ours.next_observation.ravel(), seen.transpose(2, 0, 1).ravel())
        assert (ours.reward.item(), ours.terminated.item()) == (reward, ended)
        if ended:
            break


@pytest.mark.parametrize("env", ["minatar", "atari"])
@pytest.mark.parametrize(
    "algorithm", [*ALGORITHMS[:4], "rainbow", "reinforce", "actor_critic", "ppo"]
)
def test_the_deep_methods_learn_on_the_games(tmp_path, env, algorithm):
    brief = {
        "reinforce": [],
        "actor_critic": ["algorithm.rollout=20"],
        "ppo": ["algorithm.rollout=20", "algorithm.epochs=1"],
    }.get(algorithm, ["algorithm.warmup_steps=32"])
    overrides = [f"env={env}", f"algorithm={algorithm}", "env.kwargs.max_episode_steps=20", *brief]
    (run,) = train(
        tmp_path,
        *(o.replace("env.k", "+env.k") for o in overrides),
        "total_steps=40",
        "eval.episodes=0",
    )
    assert run.result()["error"] is None
    assert run.result()["updates"] > 0
    shape = (10, 10, 4) if env == "minatar" else (4, 84, 84)
    assert rlexp.load_policy(run.path)(np.zeros(shape, np.uint8)) in range(6)


@pytest.mark.parametrize(("game", "actions"), [("Pong", 6), ("Breakout", 4)])
def test_the_nature_network_has_the_papers_size(game, actions):
    online = parts_of(*SMALL_ATARI, f"env.id=ALE/{game}-v5").agent.online
    assert sum(x.size for x in online.tensors(0).values()) == 1_684_128 + 513 * actions


def test_the_nature_experiment_has_the_papers_schedule():
    job = job_of("experiment=nature_dqn", "env.id=ALE/Breakout-v5")
    agent = parts_of("experiment=nature_dqn", *SMALL_ATARI[1:]).agent
    assert [agent.epsilon(step) for step in (50_000, 500_000, 10**6)] == pytest.approx(
        [1, 0.55, 0.1]
    )
    assert job.config["env"]["kwargs"] == {"frameskip": 1, "repeat_action_probability": 0}
    assert (job.config["buffer"]["capacity"], agent.policy.epsilon) == (10**6, 0.05)


def test_the_learner_sees_clipped_lives_and_the_record_whole_games(tmp_path):
    overrides = [*SMALL_ATARI, "env.id=ALE/SpaceInvaders-v5", "total_steps=900", "network=linear"]
    (run,) = train(tmp_path, *overrides)
    game, parts = table(run, "episodes.csv").iloc[0], parts_of(*overrides)
    parts.env.reset(make_streams([0], "environment"))
    rewards, deaths, score = [], 0, 0
    for step in range(1, int(game["length"]) + 1):
        lesson = parts.env.step(parts.agent.act(parts.env.observation, step))
        rewards.append(lesson.reward.item())
        deaths, score = deaths + lesson.terminated.item(), score + parts.env.outcome.reward.item()
    assert (set(rewards), deaths) == ({0, 1}, 3)
    assert game["return"] == score >= 5 * sum(rewards)


def test_atari_replay_is_exact_and_small():
    overrides = ["env.id=ALE/Breakout-v5", "network=linear", "buffer.capacity=1500"]
    parts, process = parts_of(*SMALL_ATARI, *overrides), psutil.Process()
    kept = [
        [part[0, 0].astype(np.uint8) for part in (step[0], step[3])] for step in play(parts, 1500)
    ]
    buffer = parts.agent.buffer
    batch = buffer.sample(1500)
    for row, slot in enumerate(batch.slot[0]):
        assert np.array_equal(
            [batch.observation[0, row], batch.next_observation[0, row]], kept[slot]
        )
    assert sum(array.nbytes for array in buffer.state().values()) / 1500 <= 7500

    before = process.memory_info().rss
    assert sum(1 for _ in play(parts, 1500, first=1501)) == 1500
    assert process.memory_info().rss - before < 5e6


def test_a_missing_extra_gives_its_install_command(cli, monkeypatch):
    monkeypatch.setattr(refusals, "find_spec", lambda _: None)
    for env, extra in [("atari", "atari"), ("minatar", "minatar"), ("lunar_lander", "box2d")]:
        code, output = cli(f"env={env}")
        assert (code, output.count("\n")) == (2, 1)
        assert f"pip install 'rlexp[{extra}]'" in output
        assert ("swig" in output) == (extra == "box2d")


@pytest.mark.parametrize(
    ("env", "algorithm"),
    [
        ("lunar_lander", "dqn"),
        ("frozen_lake", "sarsa"),
        ("taxi", "q_learning"),
        ("blackjack", "mc_control"),
    ],
)
def test_a_preset_trains(tmp_path, env, algorithm):
    overrides = [f"env={env}", f"algorithm={algorithm}", "total_steps=1100", "eval.period=1e9"]
    (run,) = train(tmp_path, *overrides, "eval.episodes=2")
    assert run.result()["error"] is None
    assert run.result()["updates"] > 0


def test_a_games_settings_hold_for_any_network():
    own = ["network=custom", "network._target_=probes.regularized"]
    assert job_of("env=atari", *own).config["algorithm"] == job_of("env=atari").config["algorithm"]


@pytest.mark.parametrize("algorithm", ["reinforce", "actor_critic"])
def test_a_policy_on_pixels_keeps_exploring(tmp_path, algorithm):
    overrides = [f"algorithm={algorithm}", "algorithm.lr_decay=0", "total_steps=4000", "seeds=3"]
    for run in train(tmp_path, "env=minatar", *overrides, "eval.episodes=0"):
        assert table(run, "metrics.csv")["entropy"].min() > 0.1
