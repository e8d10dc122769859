"""REINFORCE, actor-critic and PPO, where the answer is known."""

import gymnasium
import numpy as np
import pytest
import torch
from helpers import parts_of, probe, table, train, transition
from reproduce.estimators import gradients
from reproduce.policy_claims import chances, exact_value, gap_closed

import rlexp
from rlexp.envs import tasks

PLAIN = ["algorithm=reinforce", "algorithm.max_grad_norm=null"]
BRIEF = ["eval.period=1e9", "seeds=10"]


def exact_gradient(model, objective, gamma, features):
    """By autograd through the Bellman equations, at the uniform policy `[action, feature]`."""
    count, actions = model.policy.shape
    weights = torch.zeros(actions, features.shape[1], dtype=torch.float64, requires_grad=True)
    policy = (torch.tensor(features, dtype=torch.float64) @ weights.T).softmax(1)
    moves = np.stack([model.flow(np.tile(only, (count, 1))) for only in np.eye(actions)], 1)
    flow = torch.einsum("sa,sat->st", policy, torch.tensor(moves))
    rewards = (policy * torch.tensor((model.chances * model.rewards).sum(2))).sum(1)
    values = torch.linalg.solve(torch.eye(count) - gamma * flow, rewards)
    weighting = torch.tensor(model.start)
    if objective != "start_value":
        weighting = weighting @ torch.linalg.matrix_power(flow, 500)
    (weighting @ (rewards if objective == "average_reward" else values)).backward()
    return weights.grad.numpy().ravel()


def errors_in_deviations(found, exact, allowance=0.0):
    found = found.reshape(-1, len(exact))
    deviation = found.std(axis=0) / np.sqrt(len(found))
    assert 4 * deviation.max() < 0.3 * abs(exact).max()  # Or anything would pass.
    return ((abs(found.mean(axis=0) - exact) - allowance) / (deviation + 1e-9)).max()


@pytest.mark.parametrize("baseline", [True, False])
@pytest.mark.parametrize("discounted", [True, False])
def test_the_mean_estimate_is_the_start_values_gradient_only_with_the_discount(
    discounted, baseline
):
    model = tasks.aliased_gridworld()
    settings = ["gamma=0.7", "episodes=20", f"baseline={baseline}", "baseline_lr=0.1"]
    settings += [f"discount_gradient={discounted}"]
    overrides = ["env=aliased_gridworld", "network.bias=false"]
    found = gradients([*PLAIN, *overrides, *(f"algorithm.{s}" for s in settings)], 32, 40)
    exact = exact_gradient(model, "start_value", 0.7, model.features)
    assert (errors_in_deviations(found, exact) < 4) == discounted


@pytest.mark.parametrize("objective", ["average_reward", "average_value"])
def test_the_mean_estimate_is_a_continuing_objectives_gradient(objective):
    """A window of 50 cuts short the returns of its last few steps, which costs under 5%."""
    overrides = ["env=chain_walk", "network=table", f"objective={objective}", "window=50"]
    found = gradients(
        [*PLAIN, *overrides, "algorithm.gamma=0.5", "algorithm.baseline=false"], 64, 300
    )
    exact = exact_gradient(tasks.chain_walk(), objective, 0.5, np.eye(4))
    assert errors_in_deviations(found, exact, 0.05 * abs(exact).max()) < 4


@pytest.mark.parametrize("algorithm", ["actor_critic", "ppo"])
@pytest.mark.parametrize(("name", "value"), [("Probe", 10), ("Terminating", 3.57)])
def test_the_critic_tells_a_time_limit_from_a_terminal_state(algorithm, name, value):
    settings = ["gamma=0.9", "rollout=10", "trace_decay=0", "critic_lr=0.05", "max_grad_norm=null"]
    overrides = [f"algorithm={algorithm}", "network=linear", "total_steps=8000"]
    parts = parts_of(*probe(name), *overrides, *(f"algorithm.{setting}" for setting in settings))
    parts.env.reset(np.zeros(1, np.uint64))
    for step in range(1, 8001):
        parts.agent.observe(parts.env.step(parts.agent.act(parts.env.observation, step)), step)
    assert parts.agent.critic.parameters.sum() == pytest.approx(value, abs=0.1)


@pytest.mark.parametrize(("ending", "last"), [("truncated", 8 + 0.25 * 4), ("terminated", 8)])
def test_n_step_targets_stop_at_the_episodes_end(ending, last):
    settings = ["algorithm.rollout=5", "algorithm.n_step=3", "algorithm.trace_decay=1"]
    overrides = ["algorithm=actor_critic", "network=linear", "algorithm.gamma=0.5", *settings]
    agent, seen = parts_of(*probe("Probe"), *overrides).agent, []
    agent.critic.parameters[0] = [1, 0]  # V(s) = s.
    agent.improve = lambda advantages, targets, times, step: seen.extend([targets[0], times[0]])
    for state, reward in enumerate([1, 2, 4, 8, 100]):
        agent.observe(transition(state, reward, **{ending: state == 3}), state + 1)
    assert seen[0][[0, 2, 4]].tolist() == [3 + 0.125 * 3, last, 100 + 0.5 * 5]
    assert seen[1].tolist() == [0, 1, 2, 3, 0]


@pytest.mark.parametrize("algorithm", ["reinforce", "actor_critic", "ppo", "cma_es"])
def test_continuous_actions_stay_in_bounds_and_find_the_best(tmp_path, algorithm):
    rate = {
        "reinforce": ["algorithm.lr=0.02", "algorithm.baseline_lr=0.3", "algorithm.episodes=10"],
        "actor_critic": ["algorithm.lr=0.02", "algorithm.critic_lr=0.3", "algorithm.rollout=10"],
        "ppo": ["algorithm.lr=0.02", "algorithm.rollout=128"],
        "cma_es": [],
    }[algorithm]
    overrides = [f"algorithm={algorithm}", "network=linear", "total_steps=6000", *rate]
    (run,) = train(tmp_path, *probe("Aim"), *overrides, "eval.period=1e9")
    assert run.result()["status"] == "finished"
    policy, space = rlexp.load_policy(run.path), gymnasium.make("probes:Aim-v0").action_space
    actions = np.array([policy([1]) for _ in range(200)])
    assert all(action in space for action in actions)
    np.testing.assert_allclose(np.median(actions, axis=0), [[3, 0.1, -1]], atol=0.25)
    if algorithm != "cma_es":
        mean, std = policy.mean_and_std([1])
        np.testing.assert_allclose(
            [mean[0, 2], std[0, 2]], [actions[:, 0, 2].mean(), actions[:, 0, 2].std()], atol=0.1
        )


def test_the_score_is_taken_at_the_action_as_it_was_drawn():
    parts = parts_of("algorithm=reinforce", "env=pendulum", "algorithm.initial_std=5")
    parts.env.reset(np.zeros(1, np.uint64))
    for step in range(1, 51):
        parts.agent.observe(parts.env.step(parts.agent.act(parts.env.observation, step)), step)
    assert abs(parts.agent.batch.actions).max() > 5


@pytest.mark.parametrize("algorithm", ["reinforce", "actor_critic", "ppo", "cross_entropy"])
@pytest.mark.parametrize(("objective", "best"), [("average_reward", 0.9), ("average_value", 9)])
def test_a_continuing_objective_is_optimised_and_reported(tmp_path, algorithm, objective, best):
    rate = ["algorithm.lr=0.1"] * (algorithm != "cross_entropy")
    overrides = ["env=chain_walk", "network=table", f"objective={objective}", "total_steps=20000"]
    (run,) = train(tmp_path, f"algorithm={algorithm}", *overrides, *rate, "eval.period=1e9")
    result, played = run.result(), table(run, "episodes.csv")
    assert result["metrics"]["exact_objective"] == pytest.approx(best, rel=0.03)
    assert result["eval_return"] == pytest.approx(result["metrics"]["exact_objective"], rel=0.02)
    assert played["return"].iloc[-20:].mean() == pytest.approx(best, rel=0.1)
    assert set(played["length"]) == {100}


def test_the_discounted_return_is_the_start_value(tmp_path):
    (run,) = train(tmp_path, *probe("Terminating"), "algorithm.gamma=0.5", "total_steps=1")
    assert table(run, "eval.csv").iloc[-1][["return", "discounted_return"]].tolist() == [5, 1.9375]


def test_a_window_resets_nothing():
    env = parts_of(*probe("Counter"), "objective=average_reward", "window=4").env
    env.reset(np.zeros(1, np.uint64))
    steps = [[part.item() for part in env.step(np.zeros((1, 1), int))] for _ in range(9)]
    assert [step[0] for step in steps] == list(range(9))
    assert [step[5] for step in steps] == [False, False, False, True] * 2 + [False]


def test_an_episode_that_ends_fails_a_continuing_run(tmp_path):
    (run,) = train(tmp_path, *probe("Terminating"), "objective=average_reward", "total_steps=50")
    assert "Use objective=start_value" in run.result()["error"]


@pytest.mark.defaults
def test_the_defaults_find_the_random_policy_of_the_aliased_gridworld(tmp_path):
    model, runs = (
        tasks.aliased_gridworld(),
        train(tmp_path, "algorithm=reinforce", "env=aliased_gridworld", *BRIEF),
    )
    values = [exact_value(model)(run.path) for run in runs]
    assert 0.4 <= np.median([chances(run.path, model)[1, 1] for run in runs]) <= 0.6
    assert np.median(values) >= -4.4
    logged = [run.result()["metrics"]["exact_objective"] for run in runs]
    np.testing.assert_allclose(logged, values, rtol=1e-5)


@pytest.mark.defaults
def test_the_defaults_find_the_best_odds_in_the_short_corridor(tmp_path):
    runs = train(tmp_path, "algorithm=reinforce", "env=short_corridor", *BRIEF)
    right = np.array([rlexp.load_policy(run.path).probabilities([1])[1] for run in runs])
    assert np.median((2 * right - 4) / (right * (1 - right))) >= -12.2


@pytest.mark.defaults
def test_reinforce_closes_most_of_the_gap_to_a_controller(tmp_path):
    runs = train(tmp_path, "algorithm=reinforce", "env=puck_world", *BRIEF)
    assert np.median([gap_closed(run.path) for run in runs]) >= 0.8


@pytest.mark.parametrize(
    ("algorithm", "env", "score"),
    [("actor_critic", "cartpole", 475), ("ppo", "cartpole", 475), ("ppo", "pendulum", -250)],
)
@pytest.mark.defaults
def test_the_defaults_solve_classic_control(tmp_path, algorithm, env, score):
    runs = train(tmp_path, f"algorithm={algorithm}", f"env={env}", *BRIEF)
    assert np.median([run.result()["eval_return"] for run in runs]) >= score
