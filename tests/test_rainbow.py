"""The categorical head and noisy layers, and their union with the other parts."""

import numpy as np
import pytest
import torch
from helpers import floats, job_of, parts_of, probe, train
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import rlexp
from rlexp.agents.heads import categorical_errors, projected_targets
from rlexp.networks.expected import expected_values

SUPPORT = np.linspace(-2, 2, 5, dtype=np.float32)


def project(reward, discount, logits, totals=None):
    numbers = (np.full((1, 1), number, np.float32) for number in (reward, discount))
    totals = np.zeros((1, 4)) if totals is None else totals
    return projected_targets(*numbers, np.ones((1, 1), int), logits, SUPPORT, totals)[0, 0]


@given(st.floats(-3, 3), st.sampled_from([0, 0.5, 0.99, 1]), st.integers(0, 99))
def test_the_projection_is_the_papers(reward, discount, seed):
    """Bellemare et al., eq. 7."""
    logits = floats(1, 1, 10, seed=seed)
    moved = np.clip(reward + discount * SUPPORT, -2, 2)
    expected = np.clip(1 - abs(moved - SUPPORT[:, None]), 0, 1) @ softmax(logits[0, 0, 5:])
    np.testing.assert_allclose(project(reward, discount, logits), expected, atol=1e-6)


def test_mass_on_an_atom_is_kept_and_mass_beyond_the_support_is_counted():
    garbage, totals = np.full((1, 1, 10), np.nan, np.float32), np.zeros((1, 4))
    np.testing.assert_allclose(project(1, 0, garbage), [0, 0, 0, 1, 0], atol=1e-6)
    project(1.5, 1, np.zeros((1, 1, 10), np.float32), totals)
    assert totals[0, 2] == pytest.approx(0.4)


@given(st.integers(1, 9), st.integers(0, 99))
def test_categorical_errors_descend_the_weighted_divergence(rows, seed):
    logits, weights = floats(1, rows, 15, seed=seed), abs(floats(1, rows))
    targets, totals = softmax(3 * floats(1, rows, 5, seed=seed + 1), axis=2), np.zeros((1, 4))
    actions = np.random.default_rng(seed).integers(3, size=(1, rows))
    errors, divergences = categorical_errors(logits, actions, targets, weights, SUPPORT, totals)

    leaf = torch.tensor(logits[0], requires_grad=True)
    logs = leaf.view(rows, 3, 5)[range(rows), actions[0]].log_softmax(1)
    each = torch.nn.functional.kl_div(logs, torch.tensor(targets[0]), reduction="none").sum(1)
    (each * torch.tensor(weights[0])).mean().backward()
    np.testing.assert_allclose(errors[0], -leaf.grad, atol=1e-6)
    np.testing.assert_allclose(divergences[0], each.data, atol=1e-5)


@pytest.mark.parametrize("spread", [0.1, 3, 1e4])
def test_expected_values(spread):
    logits = spread * floats(2, 50, 15)
    expected = softmax(logits.reshape(2, 50, 3, 5).astype(float), axis=3) @ SUPPORT
    np.testing.assert_allclose(expected_values(logits, SUPPORT), expected, atol=1e-5)


def test_dueling_centres_each_atoms_advantages():
    switches = ["algorithm.categorical=true", "algorithm.atoms=2", "network.hidden=[]"]
    online = parts_of(*probe("Probe"), "algorithm=dueling_dqn", *switches).agent.online
    online.tensors(0)["value.0.bias"][:] = [10, 20]
    online.tensors(0)["advantage.0.bias"][:] = [1, 2, 3, 8]
    inputs, rows = np.zeros((1, 1, 1), np.float32), np.array([1])
    assert online.forward(inputs, rows).ravel().tolist() == [9, 17, 11, 23]
    errors = online.back(np.array([[[1, 2, 0, 0]]], np.float32))
    assert errors.ravel().tolist() == [1, 2, 0.5, 1, -0.5, -1]


def test_the_head_learns_the_distribution_and_not_only_its_mean():
    """A reward of 1 that goes on with probability 0.8, at γ = 1, gives a geometric return."""
    settings = ["categorical=true", "atoms=31", "value_min=0", "value_max=30", "gamma=1", "lr=0.05"]
    settings += ["train_period=1", "target_period=20", "warmup_steps=50"]
    overrides = ["network=linear", "total_steps=4000", *(f"algorithm.{s}" for s in settings)]
    parts = parts_of(*probe("Terminating"), *overrides)
    parts.env.reset(np.zeros(1, np.uint64))
    for step in range(1, 4001):
        parts.agent.observe(parts.env.step(parts.agent.act(parts.env.observation, step)), step)
    logits = parts.agent.online.predict(parts.env.observation, np.array([1])).reshape(2, 31)
    expected = [0, *(0.2 * 0.8 ** np.arange(8))]
    np.testing.assert_allclose(softmax(logits, axis=1).mean(axis=0)[:9], expected, atol=0.02)


def test_noise_explores_in_training_and_is_off_in_evaluation():
    agent = parts_of(*probe("Probe"), "algorithm.noisy=true", "algorithm.noise_scale=5").agent
    seen, rows, streams = np.ones((1, 1, 1), np.float32), np.array([1]), np.zeros(1, np.uint64)
    pairs = [
        (agent.act(seen, 5000).item(), agent.policy.act(seen, rows, streams).item())
        for _ in range(50)
    ]
    trained, judged = map(set, zip(*pairs, strict=True))
    assert (agent.epsilon(5000), len(trained), len(judged)) == (0, 2, 1)


def test_missing_actions_stay_missing_under_atoms(tmp_path):
    (run,) = train(tmp_path, "algorithm=rainbow", "env=maximization_bias", "total_steps=1200")
    values = rlexp.load_policy(run.path).values(0)
    assert np.isfinite(values).tolist() == [True] * 2 + [False] * 8


def test_rainbow_is_dqn_with_six_switches():
    switches = ["double=true", "dueling=true", "noisy=true", "categorical=true", "n_step=3"]
    spelt = job_of("buffer=prioritized", *(f"algorithm.{switch}" for switch in switches))
    assert job_of("algorithm=rainbow").folder.name[-10:] == spelt.folder.name[-10:]


def test_the_ablation_adds_and_removes_each_part(cli):
    code, output = cli(
        "experiment=rainbow_ablation",
        "seeds=1",
        "total_steps=10",
        "logger=none",
        "name=a",
        "workers=1",
    )
    assert code == 0, output
    runs = rlexp.load_runs("outputs/a")
    parts = runs[[f"algorithm.{key}" for key in ("double", "dueling", "noisy", "categorical")]]
    parts = parts.assign(steps=runs["algorithm.n_step"] > 1, replay=runs["buffer"] == "prioritized")
    assert len(parts.drop_duplicates()) == 14
    assert sorted(parts.sum(axis=1)) == [0] + [1] * 6 + [5] * 6 + [6]


@pytest.mark.parametrize(
    ("choice", "optimizer"),
    [
        ("algorithm=rainbow", "adam"),
        ("algorithm.categorical=true", "adam"),
        ("variant=minatar/rainbow", "adam"),
        ("variant=minatar/dqn", "centered_rmsprop"),
    ],
)
def test_minatars_rmsprop_never_meets_a_categorical_head_by_default(choice, optimizer):
    assert job_of("env=minatar", choice).config["algorithm"]["optimizer"] == optimizer


@pytest.mark.defaults
def test_the_defaults_solve_cartpole(tmp_path):
    runs = train(tmp_path, "algorithm=rainbow", "seeds=3", "eval.period=1e9")
    assert np.median([run.result()["eval_return"] for run in runs]) >= 475


def test_the_report_names_runs_that_cannot_have_learned(cli):
    bandit = [*probe("Bandit"), "env.kwargs.prize=500", "total_steps=1010", "logger=none"]
    output = cli("-m", "algorithm=rainbow,ppo", *bandit, "workers=1")[1]
    assert "Returns of rainbow lie outside algorithm.value_min to value_max" in output
    assert "Runs of ppo ended before their first update" in output
