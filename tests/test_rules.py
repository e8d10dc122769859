import numpy as np
import pytest
import torch
from helpers import floats
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from rlexp.agents.policies import epsilon_greedy, epsilon_greedy_chances, sample_from, softmax
from rlexp.agents.rules import q_targets, td_errors, value_errors
from rlexp.compiled.random import make_streams, split

SHAPES = st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(0, 99))


def array(*values):
    return np.array([values], np.float32)


def test_double_selects_with_one_network_and_evaluates_with_the_other():
    online, target = array([1, 5, 2]), array([10, 20, 30])
    assert q_targets(array(1), array(0.5), target, target).item() == 16
    assert q_targets(array(1), array(0.5), online, target).item() == 11


def test_a_terminal_observation_is_never_valued():
    garbage = array([np.nan, np.inf])
    assert q_targets(array(3), array(0), garbage, garbage).item() == 3


@given(SHAPES, st.sampled_from([1.0, np.inf]))
def test_td_errors_descend_the_weighted_loss(shape, limit):
    rows, count, seed = shape
    values, targets = floats(1, rows, count, seed=seed), 2 * floats(1, rows, seed=seed + 1)
    weights, totals = abs(floats(1, rows, seed=seed + 2)), np.zeros((1, 3))
    actions = np.random.default_rng(seed).integers(count, size=(1, rows))
    errors, deltas = td_errors(values, actions, targets, weights, limit, totals)

    leaf = torch.tensor(values[0], requires_grad=True)
    taken = leaf[range(rows), actions[0]]
    losses = functional.huber_loss(taken, torch.tensor(targets[0]), "none", min(limit, 1e9))
    loss = (torch.tensor(weights[0]) * losses).mean()
    loss.backward()
    np.testing.assert_allclose(errors[0], -leaf.grad, atol=1e-6)
    np.testing.assert_allclose(deltas[0], targets[0] - taken.data.numpy())
    np.testing.assert_allclose(totals[0] / rows, [loss.item(), taken.mean().item(), 1], atol=1e-5)


def test_value_errors():
    totals, columns = np.zeros((1, 3)), np.zeros((1, 3), np.int64)
    errors = value_errors(array([1], [5], [7]), columns, array(3, 4, 0), np.array([2]), totals)
    assert errors.ravel().tolist() == [2, -1, 0]
    assert totals.tolist() == [[2.5, 6, 2]]


def frequencies(actions):
    return np.bincount(actions.ravel(), minlength=4) / actions.size


@pytest.mark.parametrize(
    ("epsilon", "expected"),
    [(0.0, [0, 0.5, 0, 0.5]), (0.4, [0.1, 0.4, 0.1, 0.4]), (1.0, [0.25] * 4)],
)
def test_epsilon_greedy_shares_ties(epsilon, expected):
    values = np.tile(array([0, 2, 1, 2]), (1, 40_000, 1))
    actions = epsilon_greedy(values, epsilon, make_streams([0], "test"))
    np.testing.assert_allclose(frequencies(actions), expected, atol=0.01)
    np.testing.assert_allclose(epsilon_greedy_chances(values, epsilon)[0, 0], expected)


def test_softmax_sampling():
    logits = np.tile(np.log(array([1, 2, 3, 4])), (1, 40_000, 1))
    actions = sample_from(softmax(logits), make_streams([0], "test"))
    np.testing.assert_allclose(frequencies(actions), [0.1, 0.2, 0.3, 0.4], atol=0.01)


def test_neighbouring_seeds_purposes_and_lanes_share_no_stream():
    streams = np.concatenate([make_streams(range(20), purpose) for purpose in ("one", "two")])
    streams = np.concatenate([streams, split(streams, 3)])
    draws = epsilon_greedy(np.zeros((len(streams), 200, 256), np.float32), 1.0, streams)
    runs_of_five = np.lib.stride_tricks.sliding_window_view(draws, 5, axis=1).reshape(-1, 5)
    assert len(np.unique(runs_of_five, axis=0)) == len(runs_of_five)
