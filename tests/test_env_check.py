"""The conformance check, and the environments that are rejected before training."""

import re
from functools import partial

import pytest
from helpers import job_of

from rlexp.core import UsageError
from rlexp.envs import conformance
from rlexp.envs.conformance import check_env
from rlexp.envs.conformance_stages import run_stages
from rlexp.envs.factory import EnvFactory
from rlexp.envs.report import EnvReport
from rlexp.train import build_env_factory

DIFFERENT = "two instances with one seed play different episodes"
HISTORY = "reset(seed) does not determine the episode"
STATEFUL = "a wrapper keeps state across episodes"


@pytest.mark.parametrize(
    ("factory", "expected"),
    [
        ("user_envs.MatchBit", []),
        ("user_envs.Image", []),
        ("user_envs.ArrayReward", []),
        ("user_envs.TerminalOutsideSpace", []),
        ("env_examples.make_clipped_normalization", []),
        ("user_envs.RoundRobinDatasets", [HISTORY]),
        ("env_examples.ThreeDatasets", [HISTORY]),
        ("env_examples.LateDatasetReward", [HISTORY]),
        ("env_examples.LegacyRandomState", []),
        ("user_envs.PrivateGenerator", [HISTORY]),
        ("env_examples.make_centered", [STATEFUL]),
        ("env_examples.make_cycled_seeds", [STATEFUL]),
        ("user_envs.GlobalGenerator", ["it uses the global generator of numpy.random"]),
        ("env_examples.RareGlobalGenerator", ["it uses the global generator of numpy.random"]),
        ("env_examples.RandomLayout", ["it uses the global generator of numpy.random"]),
        ("env_examples.PythonGenerator", ["it uses the global generator of random"]),
        ("env_examples.TorchGenerator", ["it uses the global generator of torch"]),
        ("env_examples.ModuleGenerator", [DIFFERENT, HISTORY]),
        ("env_examples.SpaceSampler", [DIFFERENT]),
        ("env_examples.NoSuperReset", [DIFFERENT]),
        ("user_envs.SharedSimulator", [DIFFERENT]),
        ("user_envs.SingleInstance", ["a process cannot hold two instances"]),
        ("user_envs.ChildSimulator", ["it starts a child process"]),
        (
            "env_examples.CrashesWithSecondInstance",
            ["in the check, its process exited with code 3"],
        ),
    ],
)
def test_the_check_finds_what_instances_share(factory, expected):
    assert check_env(EnvFactory(None, factory=factory)).list_findings() == expected


@pytest.mark.parametrize("name", ["atari", "minatar", "lunar_lander", "taxi", "puck_world"])
def test_a_preset_would_pass_the_check_that_it_skips(name):
    env_factory, report = build_env_factory(job_of(f"env={name}").config), EnvReport()
    assert env_factory.is_preset
    run_stages(env_factory, report, lambda: None)
    assert report == EnvReport()


def test_a_check_that_hangs_ends_in_isolation(monkeypatch):
    monkeypatch.setattr(conformance, "NOTICE_SECONDS", 0.5)
    monkeypatch.setattr(conformance, "TIMEOUT_SECONDS", 1)
    report = check_env(EnvFactory(None, factory="env_examples.HangsInReset"))
    assert report.list_findings() == ["in the check, it took over 1 s"]


def test_a_preset_with_other_wrappers_is_checked():
    assert not EnvFactory("CartPole-v1", wrappers=[partial(lambda env: env)]).is_preset


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (
            "env.factory=user_envs.Image env.wrappers=[{_target_:user_envs.DivideBy255}]",
            "declares the dtype uint8, but observation has the dtype float32",
        ),
        (
            "env.factory=env_examples.make_divided_image env.kwargs.dtype=float32",
            r"declares values up to 255, but observation is scaled to \[0, 1\]",
        ),
        (
            "env.factory=env_examples.TransposedImage",
            r"declares the shape \(10, 10, 3\), but observation has the shape \(3, 10, 10\)",
        ),
        ("env.factory=user_envs.OldStepApi", "old Gym API, as its step returns 4 values"),
        (
            "env.factory=user_envs.OldStepApi env.kwargs.max_episode_steps=5",
            "OldStepApi uses the old Gym API",
        ),
        ("env.factory=user_envs.OldResetApi", "old Gym API, as its reset returns no"),
        ("env.factory=env_examples.NoSeedParameter", "old Gym API, as its reset has no param"),
        ("env.factory=env_examples.VectorReward", "which is not a single number"),
        (
            "env.factory=env_examples.TextObservation",
            r"Text space at observation\['mission'\].*env.wrappers=.*FilterObservation",
        ),
        ("env.factory=env_examples.make_untracked_statistics", "state that rlexp cannot copy"),
        ("env.factory=env_examples.UnseededLayout", "Each instance .* is a different task"),
        ("env.factory=env_examples.make_lake env.kwargs.is_slippery=no", "true or false"),
        ("env.id=FrozenLake-v1 env.kwargs.is_slippery=no", "is_slippery=no .*bool.*true or false"),
        ("env.factory=env_examples.Options env.kwargs.verbose=Off", "verbose=Off .*true or false"),
        ("env.factory=env_examples.Options env.kwargs.limit=None", "Write env.kwargs.limit=null"),
        (
            "env.id=CartPole-v1 env.wrappers=[{_target_:gymnasium.wrappers.TimeAwareObservation,"
            "normalize_time:no}]",
            r"env.wrappers.0.normalize_time=no .*true or false",
        ),
        ("env.id=CartPole-v1 env.compiled=true isolate_env=true", "env.compiled=false"),
    ],
)
def test_a_nonconforming_environment_is_rejected_before_training(
    cli, tmp_path, overrides, expected
):
    code, output = cli("env=gym", "logger=none", "total_steps=100", *overrides.split())
    assert (code, output.count("\n")) == (2, 1), output
    assert re.search(expected, output), output
    assert not (tmp_path / "outputs").exists()


def test_a_list_is_passed_where_a_tuple_is_required():
    kwargs = {"size": [3, 4], "config": {"shape": [5, 6]}}
    assert EnvFactory(None, kwargs, "env_examples.Options").make().shape == (2, 5, 6)
    resize = "env.wrappers=[{_target_:gymnasium.wrappers.ResizeObservation,shape:[6,8]}]"
    env_factory = build_env_factory(job_of("env=gym", "env.factory=user_envs.Image", resize).config)
    assert env_factory.make().reset(seed=0)[0].shape == (6, 8, 3)
    with pytest.raises(UsageError, match="does not suit"):
        EnvFactory(None, {"config": {"other": [1]}}, "env_examples.Options").make()
