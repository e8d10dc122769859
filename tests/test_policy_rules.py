"""The policy gradient's rules, against autograd and naive sums."""

import numpy as np
import pytest
import torch
from helpers import floats
from hypothesis import given
from hypothesis import strategies as st

from rlexp.agents import policy_rules as rules
from rlexp.agents.ppo import _shuffled
from rlexp.compiled.random import make_streams

SHAPES = st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(0, 99))


def array(*values):
    return np.array([values], np.float32)


def softmax_case(rows, count, seed):
    outputs = 3 * floats(1, rows, count, seed=seed)
    actions = np.random.default_rng(seed).integers(count, size=(1, rows))
    return outputs, actions, lambda leaf: torch.distributions.Categorical(logits=leaf)


def gaussian_case(rows, count, seed):
    def distribution(leaf):
        log_std = leaf[:, count:].clamp(rules.LOWEST_LOG_STD, rules.HIGHEST_LOG_STD)
        normal = torch.distributions.Normal(leaf[:, :count], log_std.exp())
        return torch.distributions.Independent(normal, 1)

    outputs = floats(1, rows, 2 * count, seed=seed)
    outputs[0, 0, -1] += 5
    return outputs, 2 * floats(1, rows, count, seed=seed + 1), distribution


@pytest.mark.parametrize(
    ("case", "logs", "errors"),
    [
        (softmax_case, rules.softmax_logs, rules.softmax_errors),
        (gaussian_case, rules.gaussian_logs, rules.gaussian_errors),
    ],
)
@given(SHAPES, st.sampled_from([0.0, 0.3]))
def test_errors_ascend_the_weighted_log_likelihood_and_entropy(case, logs, errors, shape, bonus):
    rows, count, seed = shape
    outputs, actions, distribution = case(rows + 2, count, seed)
    weights, totals, used = floats(1, rows + 2, seed=1), np.zeros((1, 3)), np.array([rows])
    found = errors(outputs, actions, weights, bonus, used, totals)

    leaf = torch.tensor(outputs[0], requires_grad=True)
    policy = distribution(leaf)
    likelihoods = policy.log_prob(torch.tensor(actions[0]))[:rows]
    gain, entropy = likelihoods @ torch.tensor(weights[0, :rows]), policy.entropy()[:rows].sum()
    (gain + bonus * entropy).backward()
    close = {"rtol": 1e-4, "atol": 1e-4}
    np.testing.assert_allclose(found[0], leaf.grad, **close)
    np.testing.assert_allclose(logs(outputs, actions, used)[0, :rows], likelihoods.data, **close)
    np.testing.assert_allclose(totals[0], [-gain.item(), entropy.item(), rows], 1e-3, 1e-3)


def test_extreme_and_missing_logits_stay_finite():
    logits, totals = array([1e4, -1e4, -np.inf], [1e4, -1e4, -np.inf]), np.zeros((1, 3))
    errors = rules.softmax_errors(logits, np.array([[0, 1]]), array(1, 1), 1, np.array([2]), totals)
    assert errors.tolist() == [[[0, 0, 0], [-1, 1, 0]]]
    assert totals.tolist() == [[2e4, 0, 2]]


def test_rewards_to_go_keep_the_last_step_and_stay_within_their_episode():
    rewards, times = np.array([[1.0, 2, 4, 8, 16, 99]]), np.array([[0, 1, 2, 0, 1, 2]])
    assert rules.rewards_to_go(rewards, times, np.array([5]), 0.5).tolist() == [
        [3, 4, 4, 16, 16, 0]
    ]


@given(st.integers(1, 30), st.integers(1, 35), st.sampled_from([0, 0.5, 1.0]), st.integers(0, 99))
def test_advantages_are_the_naive_sums(rows, n_step, decay, seed):
    deltas, ended = floats(1, rows, seed=seed), floats(1, rows, seed=seed + 1) > 1
    expected = np.zeros(rows)
    for first in range(rows):
        for row in range(first, min(first + n_step, rows)):
            expected[first] += decay ** (row - first) * deltas[0, row]
            if ended[0, row]:
                break
    found = rules.lambda_advantages(deltas, ended, decay, n_step)
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


@given(st.integers(1, 30), st.integers(0, 99))
def test_clipped_weights_give_the_gradient_of_ppos_objective(rows, seed):
    logs, old, gains = (0.3 * floats(1, rows, seed=seed + index) for index in range(3))
    totals, leaf = np.zeros((1, 4)), torch.tensor(logs, requires_grad=True)
    ratios = (leaf - torch.tensor(old)).exp()
    objective = torch.min(
        ratios * torch.tensor(gains), ratios.clamp(0.8, 1.2) * torch.tensor(gains)
    )
    objective.sum().backward()
    np.testing.assert_allclose(
        rules.clipped_weights(logs, old, gains, 0.2, totals), leaf.grad, 1e-5
    )
    expected = [-objective.sum().item(), (abs(ratios - 1) > 0.2).sum().item()]
    np.testing.assert_allclose(totals[0, :2], expected, atol=1e-5)


def test_standardising_leaves_a_lone_row_and_survives_equal_ones():
    advantages = np.array([[1, 3, 9], [5, 9, 9], [2, 2, 2]], np.float32)
    rules.standardize(advantages, np.array([2, 1, 3]))
    assert advantages.tolist() == [[-1, 1, 9], [5, 9, 9], [0, 0, 0]]


def test_every_shuffle_is_equally_likely():
    orders = _shuffled(make_streams(range(3000), "test"), 3) - 3 * np.arange(3000)[:, None]
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(found) == [0, 1, 2]).all()
    np.testing.assert_allclose(counts, [500] * 6, atol=80)
