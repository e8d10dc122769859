from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from helpers import floats, parts_of, probe
from hypothesis import given
from hypothesis import strategies as st

from rlexp.core import UsageError
from rlexp.envs.compiled import box
from rlexp.features import bases, sparse
from rlexp.features.dictionary import Dictionary
from rlexp.networks.build import Network, build_approximator

BOUNDED = ["aggregation", "tiles", "polynomial", "fourier", "rbf"]
GRIDS = st.tuples(st.integers(1, 3), st.integers(1, 4), st.integers(0, 99))


def dense(feature_map, observations):
    inputs = np.array([observations], np.float32)
    indices, values = feature_map.encode(inputs, np.array([len(observations)]))
    rows = np.zeros((len(observations), feature_map.size))
    np.put_along_axis(rows, indices[0], values[0], axis=1)
    return rows


@given(GRIDS)
def test_the_bases_are_their_formulas(grid):
    size, order, seed = grid
    spec, points = box([(-2.0, 1.0)] * size, 2), 2 * floats(5, size, seed=seed)
    scaled = ((points.astype(float) + 2) / 3).clip(0, 1)
    orders = np.array(list(product(range(order + 1), repeat=size)))[:, ::-1]

    fourier = bases.fourier(spec, order, True, None, None)
    np.testing.assert_allclose(dense(fourier, points), np.cos(np.pi * scaled @ orders.T), atol=1e-6)
    np.testing.assert_allclose(
        1 / fourier.step_scales, np.linalg.norm(orders, axis=1).clip(1), rtol=1e-6
    )
    powers = np.prod(scaled[:, None] ** orders, axis=2)
    np.testing.assert_allclose(
        dense(bases.polynomial(spec, order, None, None), points), powers, atol=1e-6
    )
    bumps = np.exp(-np.sum((order * scaled[:, None] - orders) ** 2, axis=2) / (2 * 0.7**2))
    got = dense(bases.rbf(spec, order + 1, 0.7, None, None), points)
    np.testing.assert_allclose(got, bumps / bumps.sum(axis=1, keepdims=True), atol=1e-6)


def test_tiles_overlap_in_proportion_to_nearness():
    tiles = sparse.tiles(box([(0.0, 4.0)] * 2, 2), 8, 4, 0.0, None, None)
    rows = dense(tiles, [[1.01 + eighths / 8, 2] for eighths in range(10)] + [[-9, 99], [0, 4]])
    assert (rows.sum(axis=1) == 8).all()
    assert (rows[:10] @ rows[0]).tolist() == [8, 7, 6, 5, 4, 3, 2, 1, 0, 0]
    assert np.array_equal(rows[-1], rows[-2])


def test_aggregation_makes_equal_groups_and_a_table_single_states():
    spec = parts_of("env=random_walk_1000").env.spec
    states = np.arange(1000)[:, None]
    groups = dense(sparse.aggregation(spec, 10, 0.0, None, None), states)
    assert np.array_equal(groups, np.eye(10).repeat(100, axis=0))
    assert np.array_equal(dense(sparse.table(spec, 0.0), states), np.eye(1000))


@pytest.mark.parametrize("network", [*BOUNDED, "kernel"])
def test_cartpole_has_bounds_and_an_unknown_environment_is_asked_for_them(network):
    choice = [f"network={network}", f"algorithm={'lstd' if network == 'kernel' else 'sarsa'}"]
    parts = parts_of(*choice)
    assert parts.env.spec.bounds[1] == (-3, 3)
    if network != "kernel":
        rows = dense(parts.agent.values.features, [[0, speed, 0, 0] for speed in (-1, 1, 1e30)])
        assert np.isfinite(rows).all()
        assert len(np.unique(rows, axis=0)) == 3
    with pytest.raises(
        UsageError, match=r"entries \[0\] have none. Give network.low=.*network.high="
    ):
        parts_of(*choice, *probe("Probe"))
    assert parts_of(*choice, *probe("Probe"), "network.low=[0]", "network.high=[2]").agent


@pytest.mark.parametrize("network", [*BOUNDED, "linear"])
def test_a_nan_observation_gives_a_nan_value(network):
    values = parts_of("algorithm=sarsa", f"network={network}").agent.values
    assert np.isnan(values.predict(np.full((1, 1, 4), np.nan, np.float32), np.array([1]))).all()


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize(
    "network",
    [
        partial(sparse.tiles, tilings=3, tiles=2, initial=0.5, low=None, high=None),
        partial(bases.polynomial, order=2, low=None, high=None),
        partial(sparse.Raw, bias=True, initial=[1, 2, 3]),
    ],
)
def test_a_linear_update_is_autograds(network, optimizer):
    linear = build_approximator(Network(network), box([(-1.0, 1.0)] * 2, 3), 3, [0], optimizer)
    weights = torch.tensor(linear.weights[0], dtype=torch.float64, requires_grad=True)
    reference = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer]([weights], lr=0.1)
    for step in range(3):
        batch, errors, rows = floats(1, 6, 2, seed=step), floats(1, 6, 3, seed=7), np.array([6])
        expected = torch.tensor(dense(linear.features, batch[0])) @ weights.T
        np.testing.assert_allclose(linear.forward(batch, rows)[0], expected.data, atol=1e-5)
        linear.update(errors, rows, 0.1)
        reference.zero_grad()
        expected.backward(-torch.tensor(errors[0]))
        reference.step()
    np.testing.assert_allclose(linear.weights[0], weights.data, atol=1e-5)


KERNELS = {
    "gaussian": lambda gap: np.exp(-(gap**2) / 2),
    "laplacian": lambda gap: np.exp(-gap),
    "matern": lambda gap: (1 + 3**0.5 * gap) * np.exp(-(3**0.5) * gap),
}


@given(st.sampled_from(list(KERNELS)), st.sampled_from([3, 100]), st.integers(0, 99))
def test_the_dictionary_admits_what_the_plain_test_admits(name, capacity, seed):
    def likeness(some, others):
        return KERNELS[name](np.linalg.norm(np.array(some)[:, None] - others, axis=2) / 0.3)

    points = np.random.default_rng(seed).random((60, 2), np.float32)
    kept = [points[0]]
    for point in points[1:]:
        near = likeness(kept, [point])[:, 0]
        if 1 - near @ np.linalg.solve(likeness(kept, kept), near) > 0.2 and len(kept) < capacity:
            kept.append(point)

    dictionary = Dictionary(box([(0.0, 1.0)] * 2, 1), 1, name, 0.3, 0.2, capacity, None, None)
    dictionary.grow(0, points[:25])
    dictionary.grow(0, points[25:])
    assert dictionary.counts.item() == len(kept)
    np.testing.assert_allclose(
        dense(dictionary, points)[:, : len(kept)], likeness(points, kept), atol=1e-5
    )
