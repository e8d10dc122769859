"""A frozen submodule is unchanged by training, under every backend and algorithm."""

from functools import partial

import numpy as np
import pytest
import torch
from frozen_networks import build_encoder, build_frozen_encoder
from helpers import floats, train, vector_spec
from safetensors.numpy import load_file

import rlexp
from rlexp.networks import executors
from rlexp.networks.build import Network, build_approximator
from rlexp.networks.eager import EagerNetwork
from rlexp.networks.executors import Placement
from rlexp.networks.stacked import StackedNetwork

NETWORK = ["network=custom", "network._target_=frozen_networks.build_frozen_encoder"]
DQN = ["algorithm.warmup_steps=64", "algorithm.target_period=8", "algorithm.target_rate=0.3"]
ALGORITHMS = {
    "rainbow": DQN,
    "ppo": ["algorithm.rollout=32"],
    "reinforce": [],
    "sarsa": [],
    "hill_climbing": ["algorithm.episodes=1"],
}


@pytest.fixture(params=["eager", "stacked"])
def backend(request, monkeypatch):
    if request.param == "eager":
        monkeypatch.setattr(executors, "WORTH_STACKING", 0)
    else:  # The trial that rejects stacking depends on the machine's BLAS.
        monkeypatch.setattr(executors, "_obstacle", lambda *_: None)
    return {"eager": EagerNetwork, "stacked": StackedNetwork}[request.param]


def assert_encoder_unchanged(tensors, prefix, inputs):
    actual = {
        name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)
    }
    expected = build_encoder(inputs).state_dict()
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        np.testing.assert_array_equal(actual[name], tensor, err_msg=name)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_frozen_encoder_is_unchanged_in_the_saved_policy(tmp_path, backend, algorithm):
    settings = [f"algorithm={algorithm}", *ALGORITHMS[algorithm], "total_steps=120"]
    (run,) = train(tmp_path, *settings, *NETWORK, "eval.episodes=0")
    assert (run.result()["status"], run.result()["updates"] > 0) == ("finished", True)
    tensors = load_file(run.path / "policy.safetensors")
    assert_encoder_unchanged(tensors, "torso.0." if algorithm == "rainbow" else "0.", inputs=4)
    assert ("advantage.1.weight_sigma" in tensors) == (algorithm == "rainbow")
    assert rlexp.load_policy(run.path, trust="frozen_networks")(np.ones(4)) in (0, 1)


def train_approximator(device="cpu", dueling=False, **options):
    """Returns it after updates during which its training and evaluation outputs were equal."""
    network = Network(partial(build_frozen_encoder, **options), Placement(device))
    approximator = build_approximator(network, vector_spec(3), 2, [0, 1], dueling=dueling)
    for step, batch_sizes in enumerate([[8, 8]] * 5 + [[8, 3]]):
        inputs, batch_sizes = floats(2, 8, 3, seed=step), np.array(batch_sizes)
        expected = approximator.predict(inputs, batch_sizes)
        np.testing.assert_allclose(approximator.forward(inputs, batch_sizes), expected, atol=1e-5)
        approximator.update(floats(2, 8, 2, seed=step), batch_sizes, 0.1)
    return approximator


def test_requires_grad_alone_freezes_statistics_and_dropout(backend):
    online = train_approximator(training=True)
    assert isinstance(online, backend)
    target = online.copy()
    target.forward(floats(2, 8, 3), np.array([8, 8]))
    for approximator in (online, target):
        assert_encoder_unchanged(approximator.tensors(1), "0.", inputs=3)


def test_evaluation_mode_alone_freezes_statistics_and_dropout_but_not_weights(backend):
    tensors = train_approximator(requires_grad=True).tensors(1)
    assert (tensors["0.1.running_mean"].any(), tensors["0.1.num_batches_tracked"]) == (False, 0)
    assert (tensors["0.0.bias"] != 0.25).all()


def test_frozen_layers_after_the_dueling_fork_are_unchanged_in_both_streams(backend):
    tensors = train_approximator(dueling=True, flat=True).tensors(1)
    encoders = {name: x for name, x in tensors.items() if ".4." not in name}
    for prefix in ("value.", "advantage."):
        assert_encoder_unchanged(encoders, prefix, inputs=3)


def test_an_encoder_that_is_not_frozen_updates_its_statistics():
    network = Network(partial(build_frozen_encoder, requires_grad=True, training=True))
    approximator = build_approximator(network, vector_spec(3), 2, [0])
    approximator.forward(floats(1, 8, 3), np.array([8]))
    assert approximator.tensors(0)["0.1.num_batches_tracked"] == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_frozen_encoder_is_unchanged_on_cuda():
    assert_encoder_unchanged(train_approximator("cuda").tensors(1), "0.", inputs=3)
