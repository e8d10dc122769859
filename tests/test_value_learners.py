"""Incremental, least-squares and kernel methods, against known answers and naive twins."""

import numpy as np
import pytest
from helpers import parts_of, probe, table, train, transition, vector_spec
from hypothesis import given, settings
from hypothesis import strategies as st
from reproduce.scripted import baird_sweeps
from test_features import dense

import rlexp
from rlexp.agents.least_squares import solve
from rlexp.compiled.random import make_streams
from rlexp.core import Transition, UsageError

UNIT = ["network.low=[0]", "network.high=[1]"]


def keys(**settings):
    return [f"algorithm.{key}={value}" for key, value in settings.items()]


def play(parts, steps):
    """Train for `steps`, and give each as (s, a, r, s′, terminated, ended)."""
    agent, env, history = parts.agent, parts.env, []
    env.reset(make_streams([0], "test"))
    for time in range(1, steps + 1):
        step = env.step(agent.act(env.observation, time))
        agent.observe(step, time)
        *head, terminated, truncated = (part[0, 0].copy() for part in step)
        history.append((*head, terminated, terminated or truncated))
    return history


STEPPED = keys(lr=0.2)
BOOTSTRAPPERS = [
    *([f"algorithm={name}", "network=aggregation", *STEPPED] for name in (
        "td_prediction", "lambda_return", "mc_prediction", "mc_control", "sarsa", "expected_sarsa",
        "q_learning", "double_q_learning",
    )),
    *([f"algorithm={name}", "network=aggregation", *STEPPED, *keys(trace_decay=0.7, traces=kind)]
      for name in ("td_prediction", "sarsa")
      for kind in ("accumulating", "replacing", "true_online")),
    *([f"algorithm={name}", "network=aggregation"] for name in ("lstd", "lsmc", "lspi")),
    *([f"algorithm={name}"] for name in ("kernel_lstd", "kernel_lspi", "kbrl")),
    *([f"algorithm={name}", *keys(prior_std=30)] for name in ("gptd", "gp_sarsa")),
    ["algorithm=gptd", *keys(prior_std=30, transitions="deterministic")],
]  # fmt: skip


@pytest.mark.parametrize("setup", BOOTSTRAPPERS, ids=" ".join)
def test_a_time_limit_is_not_a_terminal_state(tmp_path, setup):
    (run,) = train(tmp_path, *setup, *probe("Probe"), *UNIT, *keys(gamma=0.9), "total_steps=12000")
    np.testing.assert_allclose(rlexp.load_policy(run.path).values([1]), 10, atol=0.05)


@pytest.mark.parametrize("name", ["td_prediction", "lambda_return", "sarsa", "double_q_learning"])
def test_a_network_learns_the_same_value(tmp_path, name):
    setup = [f"algorithm={name}", "network=mlp", *keys(gamma=0.9, lr=0.01, lr_decay=1)]
    (run,) = train(tmp_path, *setup, *probe("Probe"), "total_steps=6000")
    np.testing.assert_allclose(rlexp.load_policy(run.path).values([1]), 10, atol=0.1)


@settings(max_examples=12)
@given(st.sampled_from([0, 0.4, 0.9, 1]), st.sampled_from([0.9, 1]), st.booleans(), st.booleans())
def test_the_two_views_agree_when_updates_wait_for_the_episodes_end(decay, gamma, off_policy, cut):
    common = ["env=random_walk", "env.kwargs.states=3", "network=fourier", "network.order=2"]
    common += (
        keys(trace_decay=decay, gamma=gamma, lr=0.05) + ["+env.kwargs.max_episode_steps=3"] * cut
    )
    if off_policy:
        common = ["env=baird", "+env.kwargs.max_episode_steps=4", "network.initial=1"]
        common += keys(trace_decay=decay, gamma=0.9, lr=0.002, behaviour="uniform")
    backward = parts_of("algorithm=td_prediction", *common, *keys(offline=True))
    forward = parts_of("algorithm=lambda_return", *common, *keys(summed=True))
    start = forward.agent.values.parameters.copy()
    play(backward, 400)
    play(forward, 400)
    assert np.abs(forward.agent.values.parameters - start).max() > 0.005
    np.testing.assert_allclose(
        backward.agent.values.parameters, forward.agent.values.parameters, atol=1e-5
    )


@pytest.mark.parametrize(
    ("kind", "network"),
    [("accumulating", "tiles"), ("accumulating", "fourier"), ("replacing", "tiles"),
     ("true_online", "tiles"), ("true_online", "fourier")],
)  # fmt: skip
def test_sarsa_is_the_textbooks_with_dense_traces(kind, network):
    rates = keys(traces=kind, trace_decay=0.8, gamma=0.95, lr=0.004, lr_decay=0)
    parts = parts_of("algorithm=sarsa", f"network={network}", *rates, *keys(epsilon_start=0.5))
    history, features = play(parts, 400), parts.agent.values.features

    def vector(state, action):
        return np.outer(np.eye(2)[action], dense(features, [state])[0]).ravel()

    rate = 0.004 * np.tile(features.step_scales, 2)
    weights, trace, old = np.zeros(len(rate)), 0, 0
    for time, (state, action, reward, successor, terminated, ended) in enumerate(history):
        chosen = history[time + 1][1] if time < 399 else parts.agent.planned.item()
        now, then = vector(state, action), vector(successor, chosen) * (not terminated)
        value, ahead = weights @ now, weights @ then
        delta, trace = reward + 0.95 * ahead - value, 0.95 * 0.8 * trace + 0 * now
        if kind == "true_online":
            trace += rate * now * (1 - trace @ now)
            weights += (delta + value - old) * trace - rate * now * (value - old)
        else:
            trace = trace + now if kind == "accumulating" else np.maximum(trace, now)
            weights += rate * delta * trace
        trace, old = (0, 0) if ended else (trace, ahead)
    np.testing.assert_allclose(parts.agent.values.parameters[0], weights, atol=2e-5)


@pytest.mark.parametrize("name", ["q_learning", "expected_sarsa", "mc_control"])
def test_tabular_control_is_the_textbooks(name):
    rates = keys(lr=0.3, gamma=0.9, epsilon_start=0.4, epsilon_end=0.4)
    parts = parts_of(f"algorithm={name}", "env=chain_walk", *rates)
    values, episode = np.zeros((4, 2)), []
    for state, action, reward, successor, _, ended in play(parts, 200):
        ahead, at = values[int(successor[0])], (int(state[0]), action)
        episode.append((at, reward))
        if name != "mc_control":
            worth = ahead.max() if name == "q_learning" else 0.6 * ahead.max() + 0.4 * ahead.mean()
            values[at] += 0.3 * (reward + 0.9 * worth - values[at])
        elif ended:
            rewards = [reward for _, reward in episode] + [ahead.max()]
            for time, (at, _) in enumerate(episode):
                values[at] += 0.3 * (np.polyval(rewards[time:][::-1], 0.9) - values[at])
            episode = []
    np.testing.assert_allclose(parts.agent.values.weights[0].T, values, atol=1e-4)


def test_double_q_learning_selects_with_the_half_that_learns():
    outcomes = set()
    for seed in range(8):
        agent = parts_of(
            "algorithm=double_q_learning", "env=chain_walk", f"seed={seed}", *keys(lr=1, gamma=0.5)
        ).agent
        agent.values.weights[0, :, 1] = [8, 2, 20, 40]
        agent.act(np.zeros((1, 1, 1), np.float32), 1)
        agent.observe(transition(0, action=1), 1)
        outcomes.add(tuple(agent.values.weights[0, :, 0]))
    assert outcomes == {(0, 10, 0, 0), (0, 0, 0, 1)}


@pytest.mark.parametrize(
    "name", ["q_learning", "expected_sarsa", "dqn", "reinforce", "kbrl", "lspi"]
)
def test_an_action_that_a_state_lacks_is_never_taken(name):
    history = play(parts_of(f"algorithm={name}", "env=maximization_bias"), 1500)
    assert {action for state, action, *_ in history if state == 0} == {0, 1}
    assert max(action for state, action, *_ in history if state == 1) > 1


def test_bairds_expected_sweeps_diverge_as_known():
    assert baird_sweeps(1000)[-1, 7] == pytest.approx(335.001, abs=0.01)


@pytest.mark.parametrize("decay", [0, 0.5, 1])
def test_lstd_finds_boyans_weights_from_a_perfectly_balanced_batch(decay):
    """Any batch in which each state's two moves are equally frequent has the exact fixed point."""
    parts = parts_of(
        "algorithm=lstd",
        "env=boyan_chain",
        "network.bias=false",
        "total_steps=1e6",
        *keys(trace_decay=decay, refit_period=10**6, ridge=1e-9),
    )
    model, agent, time = parts.env.model, parts.agent, 0

    def paths(state, steps):
        if state == -1:
            yield steps
            return
        for chance, to, reward in zip(
            *(t[state, 0] for t in (model.chances, model.successors, model.rewards)), strict=True
        ):
            if chance:
                yield from paths(to, [*steps, (state, to, reward, chance)])

    for path in paths(11, []):
        for _ in range(round(2**11 * np.prod([chance for *_, chance in path]))):
            for state, to, reward, _ in path:
                step, time = Transition.empty(1, 1, vector_spec(4)), time + 1
                step.observation[:], step.next_observation[:] = model.features[[state, to]]
                step.reward[:], step.terminated[:] = reward, to == -1
                agent.observe(step, time)
    agent.refit(np.array([1]), time)
    np.testing.assert_allclose(agent.values.parameters[0], [-24, -16, -8, 0], atol=1e-4)


@pytest.mark.parametrize("network", ["aggregation", "polynomial"])
def test_lsmc_is_the_regression_on_returns(network):
    parts = parts_of(
        "algorithm=lsmc",
        "env=random_walk",
        f"network={network}",
        "total_episodes=20",
        *keys(gamma=0.99),
    )
    history = play(parts, 6000)
    history = history[: np.flatnonzero([step[-1] for step in history])[19] + 1]
    parts = parts_of(
        "algorithm=lsmc",
        "env=random_walk",
        f"network={network}",
        "total_episodes=20",
        *keys(gamma=0.99),
    )
    play(parts, len(history))
    returns = [0]
    for _, _, reward, _, _, ended in reversed(history):
        returns.append(reward + 0.99 * returns[-1] * (not ended))
    features = dense(parts.agent.values.features, [step[0] for step in history])
    fitted = np.linalg.lstsq(features, returns[:0:-1])[0]
    np.testing.assert_allclose(parts.agent.values.parameters[0], fitted, atol=1e-4)


@pytest.mark.parametrize("batch", ["null", "60_000"])
@pytest.mark.parametrize("network", ["polynomial", "table"])
def test_lspi_solves_the_chain_walk(tmp_path, batch, network):
    setup = ["algorithm=lspi", "env=chain_walk", f"network={network}", "total_steps=60_000"]
    (run,) = train(tmp_path, *setup, *keys(fixed_batch=batch, epsilon_start=1, epsilon_end=1))
    policy = rlexp.load_policy(run.path)
    assert [policy(state) for state in range(4)] == [1, 1, 0, 0]
    if network == "table":  # The action values are cubic in s, so 1, s, s² holds only the policy.
        values = [policy.values(state).max() for state in range(4)]
        np.testing.assert_allclose(values, [8.1, 9.1, 9.1, 8.1], atol=0.1)
    assert (run.result()["updates"] == 1) == (batch != "null")


@pytest.mark.parametrize("ridge", [1e-6, 1e-300])
def test_a_singular_system_gets_its_shortest_solution(ridge):
    twins = np.array([[2.0, 2, 0], [2, 2, 0], [0, 0, 0]])
    weights, residual, used = solve(twins, np.array([4.0, 4, 0]), ridge)
    np.testing.assert_allclose([*weights, residual, used], [1, 1, 0, 0, 2], atol=1e-5)


def test_gptd_gives_the_known_posterior():
    kernel = ["network.bandwidth=0.5", "network.threshold=1e-4", "total_steps=3"]
    agent = parts_of("algorithm=gptd", *probe("Probe"), *UNIT, *kernel, *keys(gamma=0.9)).agent
    for time, place in enumerate([0, 0.5, 1], start=1):
        step = transition(place, reward=place == 1, terminated=place == 1)
        step.next_observation[:] = place + 0.5
        agent.observe(step, time)
    places = np.array([[[0], [0.5], [1]]], np.float32)
    means = agent.values.predict(places, np.array([3])).ravel()
    np.testing.assert_allclose(means, [0.802342, 0.901592, 0.990169], atol=2e-6)
    variances = agent.posterior.variances(0, places[0]).ravel()
    np.testing.assert_allclose(variances, [0.009823, 0.009728, 0.009823], atol=2e-6)


def test_a_saved_posterior_is_unsure_where_it_has_not_been(tmp_path):
    (run,) = train(
        tmp_path,
        "algorithm=gp_sarsa",
        "env=mountain_car",
        "total_steps=600",
        *keys(prior_std=1, noise_std=0.1),
    )
    policy = rlexp.load_policy(run.path)
    assert (policy.variances([-0.5, 0]) < 0.01).any()
    np.testing.assert_allclose(policy.variances([0.5, 0.07]), 1, atol=0.01)


def test_kbrl_is_the_fixed_point_of_its_kernel_average():
    setup = ["algorithm=kbrl", "network.bandwidth=0.2", "network.prior=1e-12", "total_steps=150"]
    parts = parts_of(*setup, *keys(gamma=0.8))
    states, actions, rewards, successors, terminated, _ = map(
        np.array, zip(*play(parts, 150), strict=True)
    )
    scaled = parts.agent.smoother.scaled
    likeness = np.exp(-np.sum((scaled(successors)[:, None] - scaled(states)) ** 2, axis=2) / 0.08)
    averages = np.stack([likeness * (actions == action) for action in (0, 1)])
    averages /= averages.sum(axis=2, keepdims=True)
    values = np.zeros((2, 150))
    for _ in range(100):
        values = averages @ (rewards + 0.8 * ~terminated * values.max(axis=0))
    got = parts.agent.values.predict(successors[None], np.array([150]))[0]
    np.testing.assert_allclose(got.T, values, atol=1e-3)


@pytest.mark.parametrize(("name", "most"), [("kbrl", 20), ("kernel_lspi", 10), ("gp_sarsa", 10)])
def test_a_dictionary_stops_at_its_cap(tmp_path, name, most):
    (run,) = train(
        tmp_path,
        f"algorithm={name}",
        "network.capacity=10",
        "network.bandwidth=0.1",
        "total_steps=3000",
        *keys(capacity=500),
    )
    assert run.result()["status"] == "finished"
    assert parts_of(f"algorithm={name}", "network.capacity=10").agent.values.features.size == most
    assert table(run, "metrics.csv")["features_used"].max() == (
        20 if name == "kernel_lspi" else most
    )


@pytest.mark.parametrize(
    "setup",
    [
        ["algorithm=lstd", *keys(trace_decay=0.5)],
        ["algorithm=mc_prediction", *keys(lr=0.002, lr_decay=1), "+env.kwargs.max_episode_steps=3"],
        ["algorithm=td_prediction", *keys(lr=0.01, lr_decay=1)],
        [
            "algorithm=td_prediction",
            *keys(lr=0.01, lr_decay=1, trace_decay=0.4, traces="true_online"),
        ],
        ["algorithm=td_prediction", *keys(lr=0.05, lr_decay=1, action_values=True)],
    ],
    ids=" ".join,
)
def test_a_saved_policy_is_valued_from_another_behaviour(tmp_path, setup):
    (source,) = train(tmp_path / "source", "algorithm=lspi", "env=chain_walk")
    policies = keys(policy=f"'{source.path}'", behaviour="uniform")
    (run,) = train(tmp_path, "env=chain_walk", *setup, *policies, "total_steps=100_000")
    saved = rlexp.load_policy(run.path)
    values = np.array([saved.values(state).max() for state in range(4)])
    np.testing.assert_allclose(values, [8.1, 9.1, 9.1, 8.1], atol=0.3)
    assert 0 < run.result()["metrics"]["value_error"] < 0.3
    with pytest.raises(UsageError, match="no actions"):
        saved(0)
    with pytest.raises(UsageError, match="never takes some actions"):
        parts_of("env=chain_walk", *setup, *keys(behaviour=f"'{source.path}'"))
    with pytest.raises(UsageError, match="does not act in this environment"):
        parts_of("env=cliff_walking", *setup, *policies)


def test_the_logged_errors_are_against_the_exact_values():
    walk = ["algorithm=td_prediction", "env=random_walk", *keys(error_weighting="uniform")]
    exact = np.linspace(-0.9, 0.9, 19)
    assert parts_of(*walk).agent.metrics(0, 1) == {"value_error": pytest.approx(exact.std())}
    optimist = parts_of("algorithm=q_learning", "env=chain_walk", "network.initial=10").agent
    assert optimist.metrics(0, 1)["overestimation"] == pytest.approx(1.4)


@pytest.mark.parametrize("network", ["tiles", "fourier"])
@pytest.mark.defaults
def test_sarsas_defaults_solve_mountain_car(tmp_path, network):
    runs = train(tmp_path, "algorithm=sarsa", "env=mountain_car", f"network={network}", "seeds=10")
    assert np.median([run.result()["eval_return"] for run in runs]) >= -115


@pytest.mark.parametrize("name", ["lspi", "kernel_lspi"])
@pytest.mark.defaults
def test_least_squares_defaults_solve_mountain_car(tmp_path, name):
    runs = train(tmp_path, f"algorithm={name}", "env=mountain_car", "seeds=3")
    assert np.median([run.result()["eval_return"] for run in runs]) >= -140
