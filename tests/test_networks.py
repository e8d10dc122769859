import copy
from functools import partial

import numpy as np
import pytest
import torch
from helpers import floats, vector_spec
from hypothesis import given
from hypothesis import strategies as st
from probes import Opaque, regularized
from torch import nn

from rlexp.core import UsageError
from rlexp.networks import build
from rlexp.networks.dense import DenseNetwork
from rlexp.networks.eager import EagerNetwork
from rlexp.networks.modules import mlp, two_streams
from rlexp.networks.recognize import dense_layers

OPTIMIZERS = {
    "adam": torch.optim.Adam,
    "rmsprop": torch.optim.RMSprop,
    "sgd": torch.optim.SGD,
    "centered_rmsprop": partial(torch.optim.RMSprop, alpha=0.95, eps=0.01, centered=True),
}
SMALL = partial(mlp, hidden=[8], activation="relu")


def build_approximator(make, *arguments, **options):
    return build.build_approximator(build.Network(make), *arguments, **options)


@given(
    hidden=st.lists(st.sampled_from([1, 5, 16, 64, 75, 136]), max_size=3),
    activation=st.sampled_from(["relu", "tanh"]),
    inputs=st.sampled_from([1, 4, 70]),
    outputs=st.sampled_from([1, 3, 18]),
    rows=st.sampled_from([1, 7, 32, 300]),
    forked=st.booleans(),
    max_norm=st.sampled_from([None, 0.5]),
)
def test_both_executors_take_the_steps_of_autograd(
    hidden, activation, inputs, outputs, rows, forked, max_norm
):
    torch.manual_seed(0)
    make = partial(mlp, inputs, hidden=hidden, activation=activation)
    module = two_streams(make, outputs) if forked else make(outputs)
    compare_with_pytorch(module, inputs, outputs + forked, rows, "sgd", max_norm)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("max_norm", [None, 0.5])
def test_optimizers_are_pytorchs(optimizer, max_norm):
    torch.manual_seed(0)
    compare_with_pytorch(mlp(3, 2, [9], "tanh"), 3, 2, 11, optimizer, max_norm)


def compare_with_pytorch(module, inputs, outputs, rows, optimizer, max_norm):
    streams, counts = np.zeros(1, np.uint64), np.array([rows])
    executors = [
        DenseNetwork([module], dense_layers(module), optimizer, max_norm),
        EagerNetwork([copy.deepcopy(module)], (inputs,), outputs, streams, optimizer, max_norm),
    ]
    reference = OPTIMIZERS[optimizer](module.parameters(), lr=0.01)
    for step in range(3):
        batch, errors = floats(1, rows, inputs, seed=step), floats(1, rows, outputs, seed=9) / rows
        expected = module(torch.from_numpy(batch[0]))
        for executor in executors:
            np.testing.assert_allclose(executor.forward(batch, counts)[0], expected.data, atol=2e-5)
            executor.predict(floats(1, 2, inputs), np.array([2]))  # Must not disturb the update.
            executor.update(errors, counts, 0.01)
        reference.zero_grad()
        expected.backward(-torch.from_numpy(errors[0]))
        nn.utils.clip_grad_norm_(module.parameters(), max_norm or np.inf)
        reference.step()
    for executor in executors:
        for name, tensor in module.state_dict().items():
            np.testing.assert_allclose(executor.tensors(0)[name], tensor, atol=2e-6)
    dense = executors[0]
    assert np.count_nonzero(dense.parameters) <= sum(t.size for t in dense.tensors(0).values())


def test_tanh_is_as_close_as_it_claims():
    module = nn.Sequential(nn.Linear(1, 1), nn.Tanh())
    module.load_state_dict({"0.weight": torch.ones(1, 1), "0.bias": torch.zeros(1)})
    points = np.append(np.linspace(-12, 12, 50_001), [1e30, -np.inf, np.nan]).astype(np.float32)
    network = DenseNetwork([module], dense_layers(module), "sgd", None)
    got = network.predict(points[None, :, None], np.array([len(points)])).ravel()
    np.testing.assert_allclose(got, np.tanh(points.astype(float)), atol=3e-7, rtol=0)


@pytest.mark.parametrize("network", [SMALL, regularized])
def test_a_member_learns_the_same_alone_and_among_others(network):
    """The others' huge errors would show through a shared gradient norm or a shared count."""
    together = build_approximator(network, vector_spec(3), 2, [4, 5, 6], "adam", 1.0)
    alone = build_approximator(network, vector_spec(3), 2, [5], "adam", 1.0)
    for step, rows in enumerate(np.array([[9, 4, 2], [3, 0, 9], [0, 7, 0]])):
        inputs, errors = floats(3, 9, 3, seed=step), floats(3, 9, 2, seed=step + 9)
        errors[[0, 2]] *= 1e6
        for approximator, part in ((together, slice(3)), (alone, slice(1, 2))):
            approximator.forward(inputs[part], rows[part])
            approximator.update(errors[part], rows[part], 0.01)
    assert together.parameters[1].tobytes() == alone.parameters.tobytes()
    assert together.parameters[0].tobytes() != alone.parameters.tobytes()


def test_dueling_centres_each_rows_advantages():
    network = build_approximator(partial(SMALL, hidden=[]), vector_spec(1, 3), 3, [0], dueling=True)
    tensors = network.tensors(0)
    tensors["value.0.bias"][:], tensors["advantage.0.bias"][:] = 1, [1, 2, 3]
    batch = np.array([[[0], [100], [-7]]], np.float32)
    assert network.predict(batch, np.array([3]))[0, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("hide", [False, True])
def test_dueling_passes_errors_back_as_autograd_does(hide):
    make = (lambda inputs, outputs: Opaque(SMALL(inputs, outputs))) if hide else SMALL
    network = build_approximator(make, vector_spec(2, 3), 3, [0], "sgd", dueling=True)
    module = two_streams(partial(make, 2), 3)
    module.load_state_dict({name: torch.tensor(view) for name, view in network.tensors(0).items()})
    batch, errors, rows = floats(1, 5, 2), floats(1, 5, 3, seed=1), np.array([5])
    network.forward(batch, rows)
    network.update(errors, rows, 1.0)

    value, advantage = module(torch.from_numpy(batch[0])).split([1, 3], dim=1)
    (value + advantage - advantage.mean(1, keepdim=True)).backward(torch.from_numpy(errors[0]))
    assert network.compiled != hide
    for name, tensor in module.named_parameters():
        np.testing.assert_allclose(network.tensors(0)[name], tensor.data + tensor.grad, atol=1e-5)


@pytest.mark.parametrize("network", [SMALL, regularized])
def test_a_target_is_independent_until_it_tracks(network):
    online = build_approximator(network, vector_spec(3), 2, [0])
    target, batch, rows = online.copy(), floats(1, 6, 3), np.array([6])
    before, first = online.parameters.copy(), online.predict(batch, rows)
    online.forward(batch + 5, rows)
    online.update(floats(1, 6, 2), rows, 0.1)
    assert np.array_equal(target.predict(batch, rows), first)
    target.track(online, 0.25)
    np.testing.assert_allclose(
        target.parameters, 0.75 * before + 0.25 * online.parameters, atol=1e-6
    )
    target.track(online, 1.0)  # With batch statistics, and without dropout.
    assert np.array_equal(target.predict(batch, rows), online.predict(batch, rows))


def test_dueling_forks_only_a_torso_that_both_streams_fit():
    module = two_streams(lambda outputs: mlp(3, outputs, [8 * outputs] * 2, "relu"), 2)
    assert module(torch.zeros(5, 3)).shape == (5, 3)


def test_only_plain_dense_stacks_are_recognised():
    hooked, frozen, shared = SMALL(2, 2), SMALL(2, 2), nn.Linear(2, 2)
    hooked[0].register_forward_hook(lambda *_: None)
    frozen[0].requires_grad_(False)
    others = [
        hooked,
        frozen,
        nn.Sequential(shared, nn.ReLU(), shared),
        nn.Sequential(nn.ReLU(), nn.Linear(2, 2)),
        nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Tanh()),
        nn.Sequential(nn.Linear(2, 2, bias=False)),
        Opaque(SMALL(2, 2)),
    ]
    assert [dense_layers(module) for module in others] == [None] * len(others)
    assert len(dense_layers(nn.Sequential(SMALL(2, 2), nn.Tanh(), SMALL(2, 2)))) == 4


@pytest.mark.parametrize("shape", [(3, 5), (4, 2)])
def test_a_module_of_the_wrong_shape_is_refused(shape):
    with pytest.raises(UsageError, match=r"must map \[batch, 3\] to \[batch, 2\]"):
        build_approximator(lambda: nn.Linear(*shape), vector_spec(3), 2, [0])
