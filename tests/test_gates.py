"""Batches whose ReLUs mostly agree, which the dense kernels sum in another order."""

from functools import partial

import numpy as np
import pytest
import torch
from helpers import floats
from hypothesis import given, settings
from hypothesis import strategies as st

from rlexp.compiled.gates import find_gates
from rlexp.compiled.layers import RANK
from rlexp.compiled.products import MARKS, ROOM
from rlexp.networks.dense import DenseNetwork
from rlexp.networks.modules import mlp, two_streams
from rlexp.networks.recognize import dense_layers


def network_of(*modules):
    return DenseNetwork(modules, dense_layers(modules[0]), "sgd", None)


def pays(units, rank):
    room, marks = np.zeros(ROOM + units.size, np.float32), np.zeros(MARKS + units.size, np.int64)
    return find_gates(units, rank, room, marks)


def compare_with_autograd(module, batch, errors):
    network, rows = network_of(module), np.array([batch.shape[1]])
    network.room.fill(np.nan)  # Nothing may depend on what an earlier call left.
    outputs = network.forward(batch, rows)
    network.update(errors, rows, 1.0)
    network.parameters[0] = network.gradient  # To read it by name.
    expected = module.double()(torch.from_numpy(batch[0]).double())
    expected.backward(torch.from_numpy(errors[0]).double())
    np.testing.assert_allclose(outputs[0], expected.data, atol=2e-6)
    for name, tensor in module.named_parameters():
        gradient = network.tensors(0)[name]
        np.testing.assert_allclose(gradient, tensor.grad, atol=1e-5 * tensor.grad.abs().max())
        # Adam would make whole steps of any rounding error in the gradient of a dead unit.
        dead = ~tensor.grad.reshape(len(tensor), -1).any(dim=1).numpy()
        assert not gradient[dead].any()
    assert np.count_nonzero(network.parameters) <= sum(t.numel() for t in module.parameters())


@settings(max_examples=100)
@given(
    hidden=st.lists(st.sampled_from([50, 64, 75, 128, 200]), min_size=2, max_size=3),
    inputs=st.sampled_from([1, 4, 9]),
    outputs=st.sampled_from([1, 2, 4, 5, 9]),
    rows=st.sampled_from([32, 64, 65, 300]),
    spread=st.sampled_from([0, 0.1, 0.4, 3]),
    forked=st.booleans(),
)
def test_gradients_are_autograds(hidden, inputs, outputs, rows, spread, forked):
    torch.manual_seed(0)
    make = partial(mlp, inputs, hidden=hidden, activation="relu")
    module = two_streams(make, outputs) if forked else make(outputs)
    errors = floats(1, rows, outputs + forked, seed=1) / rows
    compare_with_autograd(module, floats(1, rows, inputs) * np.float32(spread), errors)


def test_a_wide_head_between_two_streams_leaves_the_gates_alone():
    torch.manual_seed(0)
    module = two_streams(partial(mlp, 2, hidden=[64, 1100], activation="relu"), 2)
    compare_with_autograd(module, floats(1, 32, 2) / 4, floats(1, 32, 3))


@pytest.mark.parametrize("hidden", [[50, 64], [100, 100], [50, 75, 61]])
@pytest.mark.parametrize("rows", [3, 32])
def test_a_diverging_member_leaves_nothing_in_the_shared_memory(hidden, rows):
    module = mlp(4, 2, hidden, "relu")
    together, alone = network_of(module, module), network_of(module)
    batch, errors, counts = floats(2, 32, 4) / 10, floats(2, 32, 2), np.array([32, rows])
    errors[0] = np.nan
    for network, part in ((together, slice(2)), (alone, slice(1, 2))):
        network.forward(batch[part], counts[part])
        network.update(errors[part], counts[part], 0.1)
    assert together.parameters[1].tobytes() == alone.parameters.tobytes()


def test_gates_are_taken_only_where_they_save_work():
    noise, offsets = floats(64, 64), floats(1, 64, seed=1)
    assert pays(offsets + noise / 5, rank=5)
    assert not pays(offsets + noise / 5, rank=25)
    assert not pays(noise, rank=5)
    assert not pays(noise / 5 - 1, rank=5)  # The plain product skips them all.
    assert not pays(offsets, rank=5)


@pytest.mark.parametrize(
    ("hidden", "activation", "ranks"),
    [
        ([64, 64], "relu", [5, 2, 0]),
        ([64, 64, 64], "relu", [5, 0, 2, 0]),
        ([64, 64], "tanh", [0, 0, 0]),
        ([128], "relu", [0, 0]),
        ([16, 16], "relu", [0, 0, 0]),
    ],
)
def test_the_layers_that_may_be_gated(hidden, activation, ranks):
    assert network_of(mlp(4, 2, hidden, activation)).table[:, RANK].tolist() == ranks


@pytest.mark.parametrize("name", ["0.weight", "0.bias", "2.weight"])
def test_gates_do_not_hide_a_nan(name):
    torch.manual_seed(0)
    network = network_of(mlp(4, 2, [64, 64], "relu"))
    network.tensors(0)[name][7] = np.nan
    assert np.isnan(network.predict(floats(1, 32, 4) / 10, np.array([32]))).all()
