"""Convolutions, noisy layers and stacks, held to PyTorch on the CPU and on any GPU."""

from functools import partial

import numpy as np
import pytest
import torch
from helpers import floats, probe, train, vector_spec
from hypothesis import given
from hypothesis import strategies as st
from probes import Opaque, Residual, regularized
from torch import nn

import rlexp
from rlexp.compiled.random import make_streams
from rlexp.core import UsageError
from rlexp.networks import executors
from rlexp.networks.build import Network, build_approximator
from rlexp.networks.convolutional import ConvolutionalNetwork
from rlexp.networks.eager import EagerNetwork
from rlexp.networks.executors import Placement
from rlexp.networks.modules import cnn, mlp, two_streams
from rlexp.networks.noisy import QUANTILES, NoisyLinear, with_noise
from rlexp.networks.recognize import dense_layers
from rlexp.networks.stacked import StackedNetwork
from rlexp.networks.torch_optimizer import TorchOptimizer
from rlexp.optimizer import METHODS_AND_MOMENTS, Optimizer

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=gpu)]
torch.backends.cudnn.allow_tf32 = False


def screens(members, rows, size, seed):
    """Mostly alike, as a game's are."""
    random = np.random.default_rng(seed)
    shared = random.random(size) < 0.15
    return ((random.random((members, rows, size)) < 0.03) ^ shared).astype(np.float32)


def learn_alike(one, other, batches, rows, outputs):
    members = len(one.parameters)
    for step, (batch, used) in enumerate(zip(batches, rows, strict=True)):
        errors = floats(members, batch.shape[1], outputs, seed=step) / batch.shape[1]
        errors[np.arange(batch.shape[1]) >= used[:, None]] = 0
        found = []
        for network in (one, other):
            network.set_noise(make_streams(range(members), "test", step))
            found.append(
                [network.forward(batch, used), network.predict(batch[:, ::-1].copy(), used)]
            )
            network.update(errors, used, 0.01)
        np.testing.assert_allclose(*found, atol=1e-4)
    for member in range(members):
        ours, theirs = one.tensors(member), other.tensors(member)
        assert ours.keys() == theirs.keys()
        for name in ours:
            np.testing.assert_allclose(ours[name], theirs[name], atol=2e-5, err_msg=name)


@given(
    shape=st.sampled_from([(4, 10, 10), (3, 7, 9), (1, 30, 20), (2, 5, 5)]),
    stride=st.sampled_from([1, 1, 2, 4]),
    depth=st.integers(0, 2),
    filters=st.sampled_from([8, 16, 24]),
    side=st.sampled_from([1, 3, 5]),
    hidden=st.sampled_from([[], [9], [128], [70, 5]]),
    rows=st.sampled_from([1, 2, 32, 64, 150]),
    forked=st.booleans(),
    noisy=st.booleans(),
    sparse=st.booleans(),
)
def test_the_compiled_convolution_takes_pytorchs_steps(
    shape, stride, depth, filters, side, hidden, rows, forked, noisy, sparse
):
    torch.manual_seed(0)
    shape = (shape[0], *(size + 3 * stride * depth for size in shape[1:]))
    convolutions = [[filters, side, stride], *[[16, 2, 1], [72, 3, 2]][:depth]]
    make = partial(cnn, shape, convolutions=convolutions, hidden=hidden)
    modules = [two_streams(make, 3) if forked else make(4) for _ in range(2)]
    modules = [with_noise(module, 0.5) if noisy else module for module in modules]
    compiled = ConvolutionalNetwork(modules, dense_layers(modules[0], shape), "sgd", None)
    eager = EagerNetwork(modules, shape, 4, np.zeros(2, np.uint64), "sgd", None)
    size = (2, rows, np.prod(shape))
    batches = [screens(*size, seed) if sparse else floats(*size, seed=seed) for seed in range(2)]
    learn_alike(compiled, eager, batches, np.array([[rows, rows // 2], [1, rows]]), 4)


def test_only_plain_convolutions_under_a_relu_are_recognised():
    def around(*front):
        return nn.Sequential(*front, nn.Flatten(), nn.LazyLinear(2))

    zeroed = nn.Conv2d(2, 8, 3)
    nn.init.zeros_(zeroed.weight)
    fronts = [
        (nn.Conv2d(2, 8, 3), nn.ReLU()),
        (nn.Conv2d(2, 8, 3, stride=2), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU()),
        (nn.Conv2d(2, 8, 3, stride=(2, 1)), nn.ReLU()),
        (nn.Conv2d(2, 8, 3, padding=1), nn.ReLU()),
        (nn.Conv2d(2, 8, (3, 2)), nn.ReLU()),
        (nn.Conv2d(2, 5, 3), nn.ReLU()),
        (nn.Conv2d(2, 8, 3), nn.Tanh()),
        (nn.Conv2d(2, 8, 3), nn.Conv2d(8, 8, 3), nn.ReLU()),
        (nn.Conv2d(2, 8, 3), nn.ReLU(), nn.Linear(7, 7)),
        (zeroed, nn.ReLU()),
    ]
    modules = [around(*front) for front in fronts]
    for module in modules:
        module(torch.zeros(1, 2, 9, 9))
    assert [bool(dense_layers(module, (2, 9, 9))) for module in modules] == [True] * 2 + [False] * 8


def test_a_noisy_layer_is_the_papers():
    layer = NoisyLinear(nn.Linear(16, 3), 0.5)
    layer.noise[:] = torch.randn(19)
    before, after, inputs = layer.noise[:16], layer.noise[16:], torch.randn(5, 16)
    weights = layer.weight + 0.125 * torch.outer(after, before)
    torch.testing.assert_close(layer(inputs), inputs @ weights.T + layer.bias + 0.125 * after)
    normal = QUANTILES * abs(QUANTILES)
    assert [normal.mean(), normal.std()] == pytest.approx([0, 1], abs=1e-3)


def tied(inputs, outputs):
    shared, frozen = nn.Linear(8, 8), nn.Linear(inputs, 8).requires_grad_(False)
    return nn.Sequential(frozen, shared, nn.ELU(inplace=True), shared, nn.Linear(8, outputs))


def normed(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, outputs))


MODULES = {
    "residual": ((6,), partial(Residual, 6, 4)),
    "tied": ((6,), partial(tied, 6, 4)),
    "noisy": (
        (6,),
        lambda: with_noise(two_streams(partial(mlp, 6, hidden=[9], activation="relu"), 3), 0.5),
    ),
    "cnn": ((2, 8, 8), partial(cnn, (2, 8, 8), 4, [[4, 3, 2], [5, 2, 1]], [7])),
}


def modules_of(make):
    torch.manual_seed(0)
    return [make() for _ in range(3)]


@pytest.mark.parametrize("device", [*DEVICES, "cpu with the GPU's optimiser"])
@pytest.mark.parametrize("name", MODULES)
def test_a_stack_takes_the_steps_of_its_modules(device, name):
    """The later even batches are replayed as CUDA graphs, one of them with a member at rest."""
    shape, make = MODULES[name]
    stacked = StackedNetwork(modules_of(make), shape, 4, "centered_rmsprop", 1.0, device.split()[0])
    if "optimiser" in device:
        stacked.optimizer = TorchOptimizer(stacked.stack.flat, "centered_rmsprop", 1.0)
    eager = EagerNetwork(
        modules_of(make), shape, 4, np.zeros(3, np.uint64), "centered_rmsprop", 1.0
    )
    rows = np.array([[9, 9, 9]] * 5 + [[9, 0, 9], [3, 0, 8], [9, 9, 9]])
    batches = [floats(3, 9, np.prod(shape), seed=step) for step in range(len(rows))]
    batches[5][1] = np.nan
    learn_alike(stacked, eager, batches, rows, 4)


@gpu
def test_batch_statistics_on_a_gpu():
    make = partial(normed, 6, 4)
    stacked = StackedNetwork(modules_of(make), (6,), 4, "sgd", None, "cuda")
    eager = EagerNetwork(modules_of(make), (6,), 4, np.zeros(3, np.uint64), "sgd", None)
    rows = np.array([[9, 9, 9]] * 5 + [[9, 0, 9], [3, 0, 8]])
    learn_alike(stacked, eager, [floats(3, 9, 6, seed=step) for step in range(7)], rows, 4)


@pytest.mark.parametrize("device", DEVICES)
def test_a_stacked_target_is_independent_until_it_tracks(device):
    online = StackedNetwork(modules_of(MODULES["residual"][1]), (6,), 4, "adam", None, device)
    target, batch, rows = online.copy(), floats(3, 5, 6), np.full(3, 5)
    for _ in range(6):
        first, before = target.predict(batch, rows), target.parameters.copy()
        online.forward(batch, rows)
        online.update(floats(3, 5, 4), rows, 0.1)
        assert np.array_equal(target.predict(batch, rows), first)
        target.track(online, 0.25)
        np.testing.assert_allclose(
            target.parameters, 0.75 * before + 0.25 * online.parameters, atol=1e-6
        )
    target.track(online, 1.0)
    np.testing.assert_allclose(target.predict(batch, rows), online.predict(batch, rows), atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_a_stack_takes_back_its_saved_state(device):
    """With the GPU's optimiser on either device. What a slot gives out is always a copy."""
    saved, fresh = (
        StackedNetwork(modules_of(partial(normed, 6, 4)), (6,), 4, "adam", None, device)
        for _ in range(2)
    )
    batch, rows = floats(3, 32, 6), np.full(3, 32)
    for network in (saved, fresh):
        network.optimizer = TorchOptimizer(network.stack.flat, "adam", None)

    def learn(network):
        network.forward(batch, rows)
        network.update(floats(3, 32, 4), rows, 0.1)

    learn(saved)
    for name, slot in saved.state().items():
        for member in range(3):
            fresh.state()[name][member] = np.asarray(slot[member])
    learn(saved), learn(fresh)
    np.testing.assert_allclose(fresh.predict(batch, rows), saved.predict(batch, rows), atol=1e-5)


@pytest.mark.parametrize("name", METHODS_AND_MOMENTS)
@pytest.mark.parametrize("max_norm", [None, 0.5])
def test_the_gpus_optimizer_is_the_kernels(name, max_norm):
    flat = floats(3, 32)
    tensor, kernel = torch.tensor(flat), Optimizer(flat, name, max_norm)
    optimizer = TorchOptimizer(tensor, name, max_norm)
    for step, rows in enumerate(np.array([[1, 1, 0], [0, 1, 0], [1, 1, 1], [1, 0, 1]])):
        gradients = floats(3, 32, seed=step)
        kernel.ascend(flat, gradients, rows, 0.1)
        optimizer.prepare(rows, 0.1)
        optimizer.ascend(slice(None), torch.tensor(gradients))
    np.testing.assert_allclose(tensor, flat, atol=1e-5)


def test_natures_rmsprop_is_the_papers_on_a_summed_batch():
    flat, (expected, mean, square) = np.zeros((1, 16), np.float32), np.zeros((3, 16))
    optimizer = Optimizer(flat, "nature_rmsprop", None)
    for step in range(5):
        total = 0.1 * floats(16, seed=step)
        optimizer.ascend(flat, total[None] / 32, np.array([32]), 2.5e-4)
        mean, square = 0.95 * mean + 0.05 * total, 0.95 * square + 0.05 * total**2
        expected += 2.5e-4 * total / np.sqrt(square - mean**2 + 0.01)
    np.testing.assert_allclose(flat[0], expected, rtol=1e-4)


@given(st.sampled_from([1, 3, 33, 64, 100]), st.sampled_from([1, 5, 32, 70]), st.integers(2, 17))
def test_a_stacked_member_has_the_same_bits_in_any_company(width, rows, members):
    network = Network(partial(Residual, width=width))
    alone, together = (
        build_approximator(network, vector_spec(5), 3, seeds)
        for seeds in ([members - 1], range(members))
    )
    assert isinstance(together, StackedNetwork) or width < 64
    inputs, errors, counts = (
        floats(members, rows, 5),
        floats(members, rows, 3),
        np.full(members, rows),
    )
    for _ in range(2):
        for approximator, part in ((together, slice(None)), (alone, slice(-1, None))):
            approximator.forward(inputs[part], counts[part])
            approximator.update(errors[part], counts[part], 0.01)
    assert (
        together.predict(inputs, counts)[-1].tobytes()
        == alone.predict(inputs[-1:], counts[:1]).tobytes()
    )
    assert together.parameters[-1].tobytes() == alone.parameters.tobytes()


class Branching(Opaque):
    def forward(self, inputs):
        return self.inner(inputs if inputs.sum() > 0 else -inputs)


@pytest.mark.parametrize(
    "make", [regularized, normed, lambda inputs, outputs: Branching(nn.Linear(inputs, outputs))]
)
def test_what_a_stack_would_change_is_left_to_plain_pytorch(make):
    assert isinstance(build_approximator(Network(make), vector_spec(3), 2, [0]), EagerNetwork)


@pytest.mark.parametrize(
    ("hidden", "seeds", "processes", "device"),
    [([64, 64], 16, 1, "cpu"), ([256, 256], 16, 1, "cuda"), ([256, 256], 16, 8, "cpu")],
)
def test_auto_takes_a_gpu_only_for_heavy_work(monkeypatch, hidden, seeds, processes, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(executors, "_obstacle", lambda *_: None)
    monkeypatch.setattr(
        executors, "StackedNetwork", lambda *given: type("", (), {"device": given[-1]})
    )
    network = Network(partial(mlp, hidden=hidden, activation="relu"), Placement("auto", processes))
    assert build_approximator(network, vector_spec(4), 2, range(seeds)).device == device


@gpu
def test_a_module_that_cannot_be_stacked_is_refused_on_a_gpu():
    network = Network(lambda: Branching(nn.Linear(3, 2)), Placement("cuda"))
    with pytest.raises(UsageError, match="Use device=cpu"):
        build_approximator(network, vector_spec(3), 2, [0])


@gpu
@pytest.mark.parametrize(
    "setup",
    [
        "algorithm=rainbow algorithm.value_min=0 algorithm.value_max=1",
        "algorithm=reinforce algorithm.episodes=8",
        "algorithm=ppo algorithm.rollout=128 normalize_observations=true",
        "algorithm=dqn network=custom network._target_=probes.regularized",
    ],
)
def test_a_gpu_learns_the_pixel_task_and_its_policy_runs_on_the_cpu(tmp_path, setup):
    overrides = [
        "network=minatar_cnn",
        *setup.split(),
        "device=cuda",
        "total_steps=4000",
        "seeds=3",
    ]
    for run in train(tmp_path, *probe("Spot"), *overrides, "eval.period=2000", "eval.episodes=50"):
        assert (run.result()["error"], run.result()["trained_on"]) == (None, "cuda")
        assert run.result()["eval_return"] > 0.9
        image = np.zeros((10, 10, 4), np.uint8)
        image[4, 8, 1] = 255
        assert rlexp.load_policy(run.path, trust="probes")(image) == 1
