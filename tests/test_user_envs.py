"""Scores, isolation and resuming on environments of the kinds that users bring."""

import env_examples
import numpy as np
import psutil
import pytest
import torch
from env_examples import (
    OffsetBit,
    make_centered,
    make_clipped_normalization,
)
from gymnasium.wrappers import NormalizeObservation
from helpers import content, parts_of, table, train
from test_resume import stop  # noqa: F401
from test_runner import RECORD

import rlexp
from rlexp.compiled.random import make_streams
from rlexp.core import UsageError
from rlexp.envs import adapter

PPO = ["algorithm=ppo", "algorithm.rollout=200", "total_steps=1600", "eval.period=800"]
SARSA = ["algorithm=sarsa", "network=linear", "total_steps=600", "eval.period=300"]
SARSA += ["algorithm.gamma=0", "algorithm.lr=0.1"]
NORMALIZE_OBSERVATION = "{_target_:gymnasium.wrappers.NormalizeObservation}"
NORMALIZE_REWARD = "{_target_:gymnasium.wrappers.NormalizeReward}"


def use_env(factory, *wrappers):
    module = "env_examples" if hasattr(env_examples, factory) else "user_envs"
    return ["env=gym", f"env.factory={module}.{factory}", f"env.wrappers=[{','.join(wrappers)}]"]


def play_episodes(policy, env, count=10):
    returns = np.zeros(count)
    for seed in range(count):
        (observation, _), is_done = env.reset(seed=seed), False
        while not is_done:
            observation, _, is_done, _, _ = env.step(policy(observation))
        returns[seed] = env.unwrapped.episode_return
    return returns.mean()


def test_returns_are_sums_of_base_rewards_and_the_wrapped_sum_is_a_metric(tmp_path, evaluate):
    (run,) = train(tmp_path, *use_env("make_scaled_reward"), *SARSA)
    returns = table(run, "episodes.csv")["return"].to_numpy()
    expected = (3 * returns - 10).reshape(-1, 10).mean(axis=1)
    np.testing.assert_allclose(table(run, "metrics.csv")["wrapped_return"], expected)
    assert run.result()["eval_return"] == 10
    assert table(run, "eval.csv")["predicted_return"].isna().all()
    assert "episodes: 10.0" in evaluate(run.path, "--trust", "env_examples")[1]


def test_cartpole_under_normalize_reward_reports_its_lengths(tmp_path):
    (run,) = train(tmp_path, *PPO, f"env.wrappers=[{NORMALIZE_REWARD}]")
    for name in ("episodes.csv", "eval.csv"):
        assert table(run, name)["return"].tolist() == table(run, name)["length"].tolist()


@pytest.mark.parametrize(
    ("factory", "overrides", "expected"),
    [
        ("make_repeated_action", ["++env.kwargs.max_episode_steps=4"], 8),
        ("make_recursive_step", ["++env.kwargs.max_episode_steps=4"], 8),
        ("LegacyRandomState", ["isolate_env=true"], 10),
        ("make_scalarized_reward", [], 30),
        ("ArrayReward", [], 10),
        ("TerminalOutsideSpace", ["network=table"], 10),
    ],
)
def test_the_final_return(tmp_path, factory, overrides, expected):
    (run,) = train(tmp_path, *use_env(factory), *SARSA, *overrides, "total_steps=2000")
    assert run.result()["eval_return"] == expected


def test_a_black_box_method_maximises_the_wrapped_reward(tmp_path):
    overrides = ["algorithm=cross_entropy", "total_steps=3000", "eval.period=3000"]
    (run,) = train(tmp_path, *use_env("make_scaled_reward"), *overrides)
    metrics = table(run, "metrics.csv")
    assert (metrics["best_score"].max(), run.result()["eval_return"]) == (20, 10)


def test_a_policy_applies_the_statistics_of_normalize_observation(tmp_path, evaluate):
    env = use_env("OffsetBit", NORMALIZE_OBSERVATION, NORMALIZE_REWARD)
    (run,) = train(tmp_path, *env, "algorithm.warmup_steps=100", "total_steps=1000")
    assert (run.result()["eval_return"], run.result()["isolated_env"]) == (10, False)
    assert "episodes: 10.0" in evaluate(run.path, "--trust", "env_examples")[1]
    policy, wrapped = rlexp.load_policy(run.path), NormalizeObservation(OffsetBit())
    assert play_episodes(policy, OffsetBit()) == 10
    policy.restore_wrappers(wrapped)
    assert play_episodes(policy, wrapped) == 10
    with pytest.raises(UsageError, match="trained under a wrapper whose statistics"):
        train(tmp_path, *env, "algorithm=td_prediction", f"algorithm.policy='{run.path}'")
    observation = np.float32([101, 100])
    actual = policy.module()(torch.tensor(observation[None])).detach()[0]
    np.testing.assert_allclose(actual, policy.values(observation), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "make_env",
    [
        make_clipped_normalization,
        make_centered,
        env_examples.make_centered_by_function,
        env_examples.make_centered_by_closure,
        env_examples.make_centered_after_warmup,
    ],
)
def test_other_wrapper_state_is_restored_for_a_policy_or_demanded(tmp_path, evaluate, make_env):
    overrides = [
        *use_env(make_env.__name__),
        *SARSA,
    ]
    (run,) = train(tmp_path, *overrides)
    assert run.result()["eval_return"] == 10
    assert "episodes: 10.0" in evaluate(run.path, "--trust", "env_examples")[1]
    policy, env = rlexp.load_policy(run.path), make_env()
    with pytest.raises(UsageError, match=r"policy.restore_wrappers\(env\)"):
        play_episodes(policy, make_env())
    with pytest.raises(UsageError, match="which this environment lacks"):
        policy.restore_wrappers(OffsetBit())
    policy.restore_wrappers(env)
    assert np.abs(env.reset(seed=0)[0]).min() > 0.2  # A new normaliser would give about 0.
    assert np.abs(env.reset(seed=0)[0]).max() < 2
    assert play_episodes(policy, env) == 10


@pytest.mark.parametrize(
    ("env", "isolated"),
    [
        (use_env("OffsetBit", NORMALIZE_OBSERVATION, NORMALIZE_REWARD), False),
        (use_env("make_centered"), False),
        ([*use_env("make_centered"), "isolate_env=true", "eval.episodes=2"], True),
        (use_env("make_centered_after_warmup"), False),
        (use_env("GlobalGenerator"), True),
        (use_env("RandomLayout", NORMALIZE_REWARD), True),
        (use_env("SpaceSampler"), True),
        (use_env("NoSuperReset"), True),
    ],
    ids=str,
)
def test_a_run_is_identical_alone_batched_and_resumed(tmp_path, stop, monkeypatch, env, isolated):  # noqa: F811
    monkeypatch.setattr(adapter, "STEPS_BETWEEN_SEEDS", 100)
    overrides = [*env, "algorithm=reinforce", "total_steps=400", "eval.period=200"]
    stop(253, *overrides, "seeds=2")
    (resumed,) = train(tmp_path, *overrides, "seed=1")
    (expected,) = train(tmp_path / "uninterrupted", *overrides, "seed=1")
    assert content(resumed, *RECORD) == content(expected, *RECORD)
    result = resumed.result()
    assert (result["resumed_at"], result["episodes_cut_at"]) == ([253], [])
    assert result["isolated_env"] == isolated


@pytest.mark.parametrize("factory", ["RoundRobinDatasets", "PrivateGenerator"])
def test_a_restore_that_changes_rewards_is_recorded(tmp_path, stop, monkeypatch, factory):  # noqa: F811
    monkeypatch.setattr(adapter, "STEPS_BETWEEN_SEEDS", 100)
    stop(253, *use_env(factory), *SARSA)
    (run,) = train(tmp_path, *use_env(factory), *SARSA)
    assert (run.result()["status"], run.result()["episodes_cut_at"]) == ("finished", [253])


@pytest.mark.parametrize(
    ("factory", "episodes", "expected"),
    [
        ("RoundRobinDatasets", 10, [20, 200**0.5]),
        ("LateDatasetReward", 10, [20, 200**0.5]),
        ("FourDatasets", 4, [15, 125**0.5]),
    ],
)
def test_evaluation_plays_distinct_episodes(tmp_path, factory, episodes, expected):
    (run,) = train(tmp_path, *use_env(factory), *SARSA, f"eval.episodes={episodes}")
    np.testing.assert_allclose(table(run, "eval.csv")[["return", "return_std"]], [expected] * 3)
    assert run.result()["env_check"] == ["reset(seed) does not determine the episode"]


@pytest.mark.parametrize("factory", ["PrivateGenerator", "make_cycled_seeds"])
def test_a_generator_that_ignores_the_seed_still_gives_distinct_episodes(tmp_path, factory):
    (run,) = train(tmp_path, *use_env(factory), "total_steps=1")
    assert table(run, "eval.csv")["return_std"].min() > 0.5


@pytest.mark.parametrize("factory", ["SharedSimulator", "SingleInstance", "ChildSimulator"])
def test_an_environment_that_is_not_self_contained_is_isolated(tmp_path, factory):
    runs = train(tmp_path, *use_env(factory), *SARSA, "seeds=2")
    assert [(x.result()["eval_return"], x.result()["isolated_env"]) for x in runs] == [
        (10, True)
    ] * 2
    assert "cat" not in [child.name() for child in psutil.Process().children(recursive=True)]


@pytest.mark.parametrize("algorithm", ["reinforce", "hill_climbing"])
def test_isolation_changes_no_training_of_a_self_contained_environment(tmp_path, algorithm):
    overrides = ["env=gym", "env.id=Pendulum-v1", f"algorithm={algorithm}", "total_steps=900"]
    overrides += ["eval.episodes=2", "eval.period=900"]
    runs = [train(tmp_path / x, *overrides, f"isolate_env={x}")[0] for x in ("true", "auto")]
    assert [run.result()["isolated_env"] for run in runs] == [True, False]
    training_files = [name for name in RECORD if name != "eval.csv"]
    assert content(runs[0], *training_files) == content(runs[1], *training_files)


def test_constructors_are_seeded_only_as_far_as_runs_must_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = train(tmp_path, *use_env("RandomPort"), *SARSA, "seeds=2")
    assert [run.result()["eval_return"] for run in runs] == [10, 10]
    overrides = [*use_env("SeedsPrivateGenerator"), *SARSA]
    runs = train(tmp_path, *overrides, "seeds=2")
    assert runs[0].result()["train_return"] != runs[1].result()["train_return"]
    (alone,) = train(tmp_path / "alone", *overrides, "seed=1")
    assert content(alone, *RECORD) == content(runs[1], *RECORD)


def test_isolation_can_be_switched_off(tmp_path):
    (run,) = train(tmp_path, *use_env("GlobalGenerator"), *SARSA, "isolate_env=false")
    assert (run.result()["isolated_env"], len(run.result()["env_check"])) == (False, 1)


@pytest.mark.parametrize(
    ("mode", "status", "cause"),
    [
        ("crash", "interrupted", "ChildProcessError: its process was killed by SIGKILL"),
        ("exit", "interrupted", "SystemExit: 4"),
        ("chained", "interrupted", "RuntimeError: no simulator"),
        ("raise", "failed", "UnpicklableError: 7 bad state"),
    ],
)
def test_an_isolated_failure_ends_only_its_own_run(tmp_path, mode, status, cause):
    overrides = [f"++env.kwargs.mode={mode}", "isolate_env=true", "eval.episodes=0", "seeds=4"]
    results = [x.result() for x in train(tmp_path, *use_env("FailsForOneSeed"), *SARSA, *overrides)]
    assert {result["status"] for result in results} == {"finished", status}
    for result in [result for result in results if result["status"] == status]:
        assert result["error"].startswith("The environment raised at step 491")
        assert result["error"].endswith(cause)
        assert mode == "crash" or "env_examples.py" in result["traceback"]


@pytest.mark.parametrize("episodes", [0, 2])
@pytest.mark.parametrize("algorithm", ["dqn", "cma_es", "ppo"])
def test_a_nan_observation_fails_the_run(tmp_path, algorithm, episodes):
    overrides = [f"algorithm={algorithm}", f"eval.episodes={episodes}", "total_steps=500"]
    (run,) = train(tmp_path, *use_env("NanObservation"), *overrides)
    assert run.result()["status"] == "failed"
    assert "element 0 of the observation is nan at step 5 of its episode" in run.result()["error"]


def test_a_wrapper_that_makes_a_reward_nan_is_named(tmp_path):
    (run,) = train(tmp_path, *use_env("make_nan_reward"), *SARSA)
    assert "a wrapper turned the reward" in run.result()["error"]


@pytest.mark.parametrize("network", ["mlp", "minatar_cnn"])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_equal_pixels_give_equal_network_outputs(dtype, network):
    outputs = []
    for name in ("uint8", dtype):
        parts = parts_of(*use_env("Image"), f"++env.kwargs.dtype={name}", f"network={network}")
        parts.env.reset(make_streams([0], "test"))
        outputs.append(parts.agent.online.predict(parts.env.observation, np.ones(1, int)).copy())
    np.testing.assert_array_equal(*outputs)


def test_float_pixels_are_not_rounded_in_replay():
    parts = parts_of(*use_env("Image"), "++env.kwargs.dtype=float32")
    assert parts.agent.buffer.storage.frames.dtype == np.float32


def test_predicted_and_realised_returns_have_one_horizon(tmp_path):
    """Q converges to 1 / (1 − 0.9) = 10, of which five steps realise 1 − 0.9⁵."""
    overrides = ["++env.kwargs.max_episode_steps=5", "algorithm.gamma=0.9", "total_steps=5000"]
    (run,) = train(tmp_path, *use_env("Constant"), *SARSA, *overrides)
    final = table(run, "eval.csv").iloc[-1]
    assert rlexp.load_policy(run.path).values(np.ones(2)).max() == pytest.approx(10, abs=0.01)
    assert final["discounted_return"] == pytest.approx(4.0951)
    assert final["predicted_return"] == pytest.approx(4.0951, abs=0.01)


def test_rlexp_eval_keeps_the_video_driver_of_training(tmp_path, evaluate, monkeypatch):
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
    (run,) = train(tmp_path, *use_env("RendersWithDisplay"), *SARSA)
    assert "episodes: 10.0" in evaluate(run.path, "--trust", "env_examples")[1]
    code, output = evaluate(run.path, "--trust", "env_examples", "--video", tmp_path / "a.gif")
    assert (code, "needs the render mode rgb_array" in output) == (2, True), output


def test_rlexp_eval_seeds_the_global_generators(tmp_path, evaluate):
    (run,) = train(tmp_path, *use_env("RandomLayout"), *SARSA)
    assert len({evaluate(run.path, "--trust", "env_examples") for _ in range(3)}) == 1
