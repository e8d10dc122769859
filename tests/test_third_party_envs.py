"""Environments from PyPI train, resume and evaluate. They run where `rlexp[dev]` is installed."""

import re

import gymnasium
import numpy as np
import pytest
from helpers import content, table, train
from minigrid.wrappers import ImgObsWrapper
from test_resume import stop  # noqa: F401
from test_runner import RECORD

import rlexp

pytestmark = pytest.mark.defaults

HIGHWAY_CONFIG = {
    "observation": {
        "type": "GrayscaleObservation",
        "observation_shape": (64, 32),
        "stack_size": 2,
        "weights": [0.3, 0.6, 0.1],
        "scaling": 1.75,
    },
    "vehicles_count": 5,
    "duration": 8,
}
HIGHWAY_OVERRIDE = re.sub("[' ]", "", str(HIGHWAY_CONFIG)).replace("(", "[").replace(")", "]")
MINIGRID = "minigrid:MiniGrid-Empty-5x5-v0"
NORMALIZERS = ",".join(
    f"{{_target_:gymnasium.wrappers.Normalize{name}}}" for name in ("Observation", "Reward")
)
CASES = {
    "minigrid": (
        [f"env.id={MINIGRID}", "env.wrappers=[{_target_:minigrid.wrappers.ImgObsWrapper}]"],
        3000,
        lambda: ImgObsWrapper(gymnasium.make(MINIGRID)),
    ),
    "highway_env": (
        ["env.id=highway_env:highway-fast-v0", f"++env.kwargs.config={HIGHWAY_OVERRIDE}"],
        200,
        lambda: gymnasium.make("highway_env:highway-fast-v0", config=HIGHWAY_CONFIG),
    ),
    "mujoco": (
        ["env.id=Hopper-v5", f"env.wrappers=[{NORMALIZERS}]"],
        6000,
        lambda: gymnasium.make("Hopper-v5"),
    ),
}


def play_episode(policy, env, seed):
    (observation, _), episode_return, is_done = env.reset(seed=seed), 0.0, False
    while not is_done:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        episode_return, is_done = episode_return + reward, terminated or truncated
    return episode_return


@pytest.mark.parametrize("name", CASES)
def test_it_resumes_exactly_and_rlexp_eval_equals_a_plain_loop(tmp_path, stop, evaluate, name):  # noqa: F811
    overrides, steps, make_env = CASES[name]
    overrides = ["env=gym", *overrides, "algorithm=ppo", f"algorithm.rollout={steps // 4}"]
    overrides += ["algorithm.batch_size=50", f"total_steps={steps}", f"eval.period={steps}"]
    overrides += ["eval.episodes=3"]
    stop(steps * 4 // 5 + 3, *overrides)
    (run,), (expected,) = train(tmp_path, *overrides), train(tmp_path / "expected", *overrides)
    assert content(run, *RECORD) == content(expected, *RECORD)
    result = run.result()
    assert (len(result["resumed_at"]), result["env_check"], result["isolated_env"]) == (
        1,
        [],
        False,
    )

    policy, env = rlexp.load_policy(run.path), make_env()
    returns = [play_episode(policy, env, seed) for seed in range(5)]
    code, output = evaluate(run.path, "--trust", name, "--episodes", 5)
    assert code == 0, output
    actual = float(re.search(r"5 episodes: ([-\d.]+)", output)[1])
    assert actual == pytest.approx(np.mean(returns), rel=5e-3)
    last_returns = table(run, "episodes.csv")["return"].tail(20)
    assert last_returns.min() <= actual <= last_returns.max()


def test_minigrids_mission_space_is_rejected_with_the_wrapper_that_removes_it(cli):
    code, output = cli("env=gym", f"env.id={MINIGRID}", "logger=none")
    assert (code, f"'{CASES['minigrid'][0][1]}'" in output) == (2, True), output
