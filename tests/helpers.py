"""Short ways to reach the product from a test."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_dir

from rlexp.core import Spec, Transition
from rlexp.encoding import Encoding, Field
from rlexp.launch.arguments import CONFIG_DIRECTORY
from rlexp.launch.plan import plan
from rlexp.launch.rehearsal import rehearse
from rlexp.runner.workers import train_jobs
from rlexp.train import BUILDERS, build_parts

TESTS = Path(__file__).parent
ALGORITHMS = ["dqn", "double_dqn", "dueling_dqn", "per_dqn", "reinforce"]


def job_of(*overrides):
    with initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        config = compose("config", ["logger=none", *overrides], return_hydra_config=True)
    return plan(config, config.hydra.runtime)


def parts_of(*overrides):
    job = job_of(*overrides)
    return build_parts(job.config, job.seeds)


def train(directory, *overrides):
    """Train in this process, and give the runs' folders."""
    job = job_of(f"output_dir='{directory}'", "name=study", *overrides)
    train_jobs([rehearse(job, BUILDERS)], BUILDERS, processes=1)
    return [job.run_folder(seed) for seed in job.seeds]


def probe(name):
    return ["env=gym", f"env.id=probes:{name}-v0"]


def table(run, name):
    return pd.read_csv(run.path / name)


def content(run, *names):
    return [(run.path / name).read_bytes() for name in names]


def start(directory, *arguments, **variables):
    """rlexp-train as a process of its own. A variable of None is unset."""
    merged = os.environ | {"PYTHONPATH": f"{TESTS}{os.pathsep}{TESTS.parent}"} | variables
    return subprocess.Popen(
        [sys.executable, "-m", "rlexp.train", *arguments],
        cwd=directory,
        env={name: value for name, value in merged.items() if value is not None},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def command(directory, *arguments, **variables):
    process = start(directory, *arguments, **variables)
    output = process.communicate(timeout=240)[0]
    return process.returncode, output


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"The condition was still false after {timeout} s."
        time.sleep(0.05)


def vector_spec(size=1, actions=2):
    return Spec(Encoding((Field((), size),)), actions, 0, None)


def transition(state, reward=0.0, terminated=False, truncated=False, members=1, action=0):
    """From the observation `state` to `state + 1`."""
    step = Transition.empty(members, 1, vector_spec())
    for array, value in zip(
        step, (state, action, reward, state + 1, terminated, truncated), strict=True
    ):
        array[...] = value
    return step


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
