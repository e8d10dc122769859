"""Write small studies in the stored format of the importable rlexp, as a fixture for the tests.

    PYTHONPATH=RELEASE_CHECKOUT python scripts/write_format_fixture.py tests/data/format_1.tar.xz

`manifest.json` in the archive has each study's command, and the outputs of each saved policy.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

import rlexp
from rlexp.__main__ import main as run_train_command
from rlexp.runner import episodes, keeper

COMMON = "logger=none workers=1 total_steps=1200 eval.period=400 eval.episodes=2 eval.max_steps=50"
DQN = "network.hidden=[8] buffer.capacity=200"
LAKE = "algorithm=sarsa env=frozen_lake"
FINISHED = {
    "greedy": f"algorithm=dqn {DQN} seeds=2",
    "categorical": f"algorithm=rainbow {DQN} algorithm.atoms=5 normalize_observations=true",
    "table": LAKE,
    "double_table": "algorithm=double_q_learning env=cliff_walking",
    "posterior": "algorithm=gp_sarsa network.capacity=8",
    "prediction": "algorithm=td_prediction env=random_walk",
    "softmax": "algorithm=reinforce network.hidden=[8] algorithm.initial_probabilities=[0.2,0.8]",
    "gaussian": "algorithm=ppo env=pendulum network.hidden=[8] algorithm.rollout=200",
    "direct": "algorithm=hill_climbing env=pendulum",
    "image": f"env=minatar {DQN} network.convolutions=[[8,3,2]] algorithm.warmup_steps=1100",
    "variable": f"{LAKE} algorithm.lr=${{oc.env:FIXTURE_LR}} "
    "report.title=${oc.env:FIXTURE_TITLE}",
}
INTERRUPTED = {
    "interrupted_dqn": f"algorithm=per_dqn {DQN} seeds=2 algorithm.warmup_steps=100",
    "interrupted_table": LAKE,
    "interrupted_wrapped": "algorithm=reinforce network.hidden=[8] "
    "env.wrappers=[{_target_:gymnasium.wrappers.NormalizeReward}]",
    "interrupted_search": "algorithm=hill_climbing env=gym env.id=CartPole-v1",
}
SEARCH = f"search=sarsa {LAKE} seeds=1 hydra.sweeper.n_trials=2 hydra.sweeper.fresh_seeds=1"
VARIABLES = {"FIXTURE_LR": "0.25", "FIXTURE_TITLE": "a-secret-title"}
INTERRUPT_STEP = 503


def train_study(name: str, overrides: str) -> list[str]:
    arguments = [*COMMON.split(), *overrides.split(), f"name={name}"]
    with patch.object(sys, "argv", ["rlexp-train", *arguments]):
        try:
            run_train_command()
        except SystemExit as error:
            assert error.code == 130 and name in INTERRUPTED, (name, error.code)
    return arguments


def add_then_interrupt(self, transition, add=episodes.Episodes.add) -> bool:
    has_event = add(self, transition)
    if self.steps.max() == INTERRUPT_STEP:
        signal.raise_signal(signal.SIGINT)
    return has_event


def compute_policy_outputs(name: str) -> list[float]:
    policy = rlexp.load_policy(next(Path("outputs", name).glob("*/seed-0")))
    return policy.outputs(np.ones((1, 1, policy.spec.encoding.size), np.float32)).ravel().tolist()


def write_studies() -> None:
    os.environ |= VARIABLES
    commands = {name: train_study(name, text) for name, text in FINISHED.items()}
    commands["search"] = train_study("search", SEARCH)
    with (
        patch.object(episodes.Episodes, "add", add_then_interrupt),
        patch.object(keeper, "SECONDS_BETWEEN_VISITS", 0),
    ):
        commands |= {name: train_study(name, text) for name, text in INTERRUPTED.items()}
    outputs = {name: compute_policy_outputs(name) for name in FINISHED}
    manifest = {"commands": commands, "policy_outputs": outputs, "variables": VARIABLES}
    Path("manifest.json").write_text(json.dumps(manifest, indent=1))
    for pattern in ("*/.hydra", "*/report", "*/report.html", "*/curves.png"):
        for path in Path("outputs").glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    archive_path = parser.parse_args().archive.resolve()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_studies()
        with tarfile.open(archive_path, "w:xz") as archive:
            for name in ("manifest.json", "outputs"):
                archive.add(name)


if __name__ == "__main__":
    main()
