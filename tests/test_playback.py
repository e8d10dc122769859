"""rlexp-eval, and networks that are taken out."""

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
import torch
from helpers import probe, table, train
from PIL import Image

import rlexp
from rlexp.core import UsageError
from rlexp.envs.spaces import describe
from rlexp.playback.layouts import layout_of
from rlexp.playback.maps import Survey

BRIEF = ["total_steps=1100", "eval.period=1100", "eval.episodes=1", "eval.max_steps=50"]


def test_the_cliffs_optimal_path_is_scored_filmed_and_drawn(tmp_path, evaluate):
    settings = ["algorithm=q_learning", "env=cliff_walking", "algorithm.gamma=1", "algorithm.lr=1"]
    (run,) = train(tmp_path, *settings, "total_steps=20000", "eval.period=20000")
    assert table(run, "eval.csv")[["return", "predicted_return"]].iloc[-1].tolist() == [-13, -13]
    code, output = evaluate(run.path, "--video", tmp_path / "new/a.gif")
    assert (code, "over 30 episodes: -13.0" in output) == (0, True), output
    assert Image.open(tmp_path / "new/a.gif").n_frames == 14
    assert Image.open(run.path / "policy.png").width > 1000

    policy, env = rlexp.load_policy(run.path), gymnasium.make("rlexp/CliffWalking-v0")
    layout = layout_of(env, policy.spec, False)
    survey = Survey.of(policy, layout, env.unwrapped.finite_mdp, 0.5)
    start = layout.cells.index((3, 0))
    assert layout.moves[survey.chances[start].argmax()] == (-1, 0)
    assert [values[start] for values in survey.values.values()] == pytest.approx([-13, -2], 1e-3)


def test_an_mp4_has_every_step_of_the_scored_episode(tmp_path, evaluate):
    (run,) = train(tmp_path, "algorithm=reinforce", *BRIEF)
    code, output = evaluate(run.path, "--episodes", 1, "--seed", 4, "--video", tmp_path / "a:b.mp4")
    frames, _ = imageio_ffmpeg.count_frames_and_secs(tmp_path / "a:b.mp4")
    assert (code, f"Mean length {frames - 1}.0" in output) == (0, True), output
    assert not (run.path / "policy.png").exists()


@pytest.mark.parametrize(
    "setup",
    [
        "algorithm=sarsa env=mountain_car",
        "algorithm=ppo env=pendulum",
        "algorithm=q_learning env=frozen_lake",
        "algorithm=reinforce env=aliased_gridworld",
        "algorithm=cma_es env=short_corridor",
        "algorithm=td_prediction env=random_walk",
    ],
)
def test_each_kind_of_task_is_drawn(tmp_path, evaluate, setup):
    (run,) = train(tmp_path, *setup.split(), *BRIEF)
    code, output = evaluate(run.path, "--episodes", 2)
    assert code == 0, output
    assert len(Image.open(run.path / "policy.png").getcolors(10**6)) > 100


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "rlexp/CliffWalking-v0"])
def test_a_grids_arrows_point_where_its_actions_lead(name):
    env = gymnasium.make(name, **({"is_slippery": False} if "Lake" in name else {}))
    spec = describe(env, name)
    layout = layout_of(env, spec, False)
    for action, move in enumerate(layout.moves):
        start, _ = env.reset(seed=0)
        target = tuple(np.add(layout.cells[start], move))
        stays = target not in layout.cells or target in layout.ends
        assert layout.cells[env.step(action)[0]] == (layout.cells[start] if stays else target)


def test_a_run_names_no_code_that_runs_unasked(tmp_path, evaluate):
    (run,) = train(tmp_path, *probe("Bandit"), *BRIEF)
    code, output = evaluate(run.path)
    assert (code, output.endswith("If you trust that code, pass --trust probes.\n")) == (2, True)
    assert evaluate(run.path, "--trust", "probes")[0] == 0
    config, marker = run.path / "config.yaml", tmp_path / "ran"
    planted = f"kwargs: {{x: {{_target_: os.mkdir, _args_: [{marker}]}}}}"
    config.write_text(config.read_text().replace("kwargs: {}", planted))
    assert (evaluate(run.path, "--trust", "probes")[0], marker.exists()) == (2, False)
    assert "Give one such as" in evaluate(run.path.parents[1])[1]
    assert ".gif or .mp4" in evaluate(run.path, "--video", "a.avi")[1]


@pytest.mark.parametrize(
    "setup",
    [
        "algorithm=dqn",
        "algorithm=rainbow normalize_observations=true",
        "algorithm=dueling_dqn env=blackjack",
        "algorithm=double_q_learning network=mlp",
        "algorithm=reinforce algorithm.initial_probabilities=[0.2,0.8]",
        "algorithm=dueling_dqn env=minatar",
    ],
)
def test_a_network_taken_out_gives_the_policys_outputs(tmp_path, setup):
    (run,) = train(tmp_path, *setup.split(), *BRIEF)
    policy, random = rlexp.load_policy(run.path), np.random.default_rng(0)
    rows = random.integers(0, 2, (1, 5, policy.spec.encoding.size)).astype(np.float32)
    module = policy.module()
    outputs = module(torch.tensor(rows[0]))
    np.testing.assert_allclose(outputs.detach(), policy.outputs(rows)[0], rtol=1e-4, atol=1e-4)
    assert outputs.requires_grad
    if setup == "algorithm=dqn":
        assert all(type(part).__module__.startswith("torch.nn") for part in module.modules())


def test_features_are_no_network(tmp_path):
    (run,) = train(tmp_path, "algorithm=sarsa", *BRIEF)
    with pytest.raises(UsageError, match="features"):
        rlexp.load_policy(run.path).module()
