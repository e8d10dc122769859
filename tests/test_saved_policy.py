import json

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from helpers import train

import rlexp
from rlexp.core import UsageError
from rlexp.networks.modules import mlp

BRIEF = ["total_steps=1500", "eval.episodes=0"]
OBSERVATION = np.array([0.1, -0.2, 0.03, 0.4], np.float32)


@pytest.mark.parametrize("algorithm", ["dqn", "reinforce"])
def test_the_file_is_the_modules_state_dict(tmp_path, algorithm):
    (run,) = train(tmp_path, *BRIEF, f"algorithm={algorithm}", "network.hidden=[9,70]")
    module = mlp(4, 2, [9, 70], "relu")
    module.load_state_dict(safetensors.torch.load_file(run.path / "policy.safetensors"))
    outputs, policy = module(torch.from_numpy(OBSERVATION)).data, rlexp.load_policy(str(run.path))
    if algorithm == "dqn":
        np.testing.assert_allclose(policy.values(OBSERVATION), outputs, rtol=1e-5)
        assert policy(OBSERVATION.tolist()) == outputs.argmax()
    else:
        np.testing.assert_allclose(policy.probabilities(OBSERVATION), outputs.softmax(0), rtol=1e-5)
        share = np.mean([policy(OBSERVATION) for _ in range(5000)])
        assert share == pytest.approx(outputs.softmax(0)[1].item(), abs=0.03)


def test_a_policy_takes_raw_observations_and_refuses_others(tmp_path):
    (run,) = train(tmp_path, *BRIEF, "algorithm=dueling_dqn", "env=gym", "env.id=Blackjack-v1")
    policy = rlexp.load_policy(run.path)
    assert policy(gymnasium.make("Blackjack-v1").reset(seed=0)[0]) in (0, 1)
    with pytest.raises(ValueError, match="outside its space"):
        policy((99, 1, 0))


def test_a_users_network_needs_their_trust(tmp_path):
    (run,) = train(tmp_path, *BRIEF, "network=custom", "network._target_=probes.regularized")
    with pytest.raises(UsageError, match="trust='probes'"):
        rlexp.load_policy(run.path)
    policy = rlexp.load_policy(run.path, trust="probes")
    assert np.array_equal(policy.values(OBSERVATION), policy.values(OBSERVATION))
    assert not run.result()["compiled_network"]


@pytest.mark.parametrize(
    ("network", "top", "message"),
    [
        ({"hidden": [{"_target_": "os.getpid"}]}, {}, "os.getpid"),
        ({"hidden": "${oc.create:{a:1}}"}, {}, "interpolation"),
        ({"hidden": [3]}, {}, "do not fit"),
        ({}, {"format": 2}, "has format 2"),
    ],
)
def test_an_altered_file_is_refused(tmp_path, network, top, message):
    path = train(tmp_path, "total_steps=1", "eval.episodes=0")[0].path / "policy.safetensors"
    with safetensors.safe_open(path, "numpy") as file:
        record = json.loads(file.metadata()["rlexp"]) | top
    record["network"] |= network
    tensors = safetensors.numpy.load(path.read_bytes())
    safetensors.numpy.save_file(tensors, path, {"rlexp": json.dumps(record)})
    with pytest.raises(UsageError, match=message):
        rlexp.load_policy(path)


def test_a_missing_or_cut_file_is_named(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        rlexp.load_policy(tmp_path)
    (tmp_path / "policy.safetensors").write_bytes(b"\x20\0\0")
    with pytest.raises(UsageError, match="damaged"):
        rlexp.load_policy(tmp_path)
