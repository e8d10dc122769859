"""Varies one config key at a time, to compare its effect with what the components declare.

`PYTHONPATH=tests python tests/key_variation.py` checks every key of every algorithm in minutes.
"""

import copy
import csv
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args, get_origin

import safetensors.numpy
from helpers import job_of

from rlexp.core import UsageError
from rlexp.launch.arguments import CONFIG_DIRECTORY
from rlexp.launch.check import check
from rlexp.launch.ignored_keys import apply_rules
from rlexp.runner.schema import get_parameter_types
from rlexp.runner.workers import train_jobs
from rlexp.train import BUILDERS

TOP_LEVEL_KEYS = [
    "window",
    "normalize_observations",
    "eval.period",
    "eval.max_steps",
    "eval.window",
]
ALTERNATIVES = {
    "algorithm.behaviour": ["uniform"],
    "algorithm.policy": ["uniform"],
    "algorithm.clip": [1e-4],
    "algorithm.fixed_batch": [150],
    "algorithm.initial_probabilities": [[0.9, 0.1], [0.7, 0.1, 0.1, 0.1]],
    "algorithm.max_grad_norm": [1e-4],
    "algorithm.optimizer": ["rmsprop"],
    "algorithm.summed": [True],
    "network.hidden": [[5]],
    "network.low": [[-1.0], [-1.0] * 4],
    "network.high": [[2.0], [2.0] * 4],
}
SHORT_RUN = [
    "total_steps=400",
    "eval.period=200",
    "eval.max_steps=50",
    "eval.window=40",
    "window=20",
]


def list_alternatives(config, key):
    section_name, _, name = key.rpartition(".")
    section = config[section_name] if section_name else config
    value = section[name]
    hint = "_target_" in section and get_parameter_types(section_name, section)[name]
    if key in ALTERNATIVES:
        candidates = ALTERNATIVES[key]
    elif isinstance(value, bool):
        candidates = [not value]
    elif get_origin(hint) is Literal:
        candidates = get_args(hint)
    else:
        candidates = [5, 1, 30] if type(value) is int else [0.5, 0.03, 2]
    return [candidate for candidate in candidates if candidate != value]


def train_and_summarize(job, key=None, value=None):
    """Return the episodes, evaluations, value errors and weights of a run with `key` set."""
    config = copy.deepcopy(job.config)
    if key:
        section_name, _, name = key.rpartition(".")
        (config[section_name] if section_name else config)[name] = value
    config = check(config)
    BUILDERS.parts(config, [0]).close()
    with tempfile.TemporaryDirectory() as directory:
        job = replace(job, config=config, public_config=config, folder=Path(directory, "job"))
        train_jobs([job], BUILDERS, processes=1)
        run = job.run_folder(0)
        if run.status() != "finished":
            return run.result()["error"]
        evaluations = csv.DictReader((run.path / "eval.csv").read_text().splitlines())
        weights = safetensors.numpy.load_file(run.path / "policy.safetensors")
        return (
            (run.path / "episodes.csv").read_text(),
            [(row["step"], row["return"]) for row in evaluations],
            run.result()["metrics"].get("value_error"),
            {
                name: array.tobytes()
                for name, array in weights.items()
                if "observation_" not in name
            },
        )


def list_keys(config):
    keys = [
        f"{part}.{name}"
        for part in ("algorithm", "network", "buffer")
        for name in config.get(part, ())
    ]
    return [key for key in keys if not key.endswith(("_target_", "method"))] + TOP_LEVEL_KEYS


def list_declared_keys(job):
    sources = dict.fromkeys(list_keys(job.config), "")
    return {ignored.key for ignored in apply_rules(job, sources, BUILDERS.parts)}


def list_ineffective_keys(job, keys, max_alternatives=None):
    """Return those of `keys` for which no valid alternative value gives a different run."""
    expected, ineffective = train_and_summarize(job), set()
    assert not isinstance(expected, str), expected
    for key in keys:
        valid_count = 0
        for value in list_alternatives(job.config, key):
            try:
                actual = train_and_summarize(job, key, value)
            except UsageError:
                continue
            if actual != expected:
                break
            valid_count += 1
            if valid_count == max_alternatives:
                ineffective.add(key)
                break
        else:
            ineffective.add(key)
    return ineffective


def compose_short_job(command):
    overrides = command.split()
    if any(name in command for name in ("dqn", "rainbow")):
        overrides.insert(0, "algorithm.warmup_steps=20")
        overrides.insert(0, "algorithm.target_period=40")
    if "ppo" in command:
        overrides.insert(0, "algorithm.rollout=128")
    return job_of(*SHORT_RUN, *overrides)


def print_disagreements(commands):
    for command in commands:
        try:
            job = compose_short_job(command)
            declared = list_declared_keys(job)
            ineffective = list_ineffective_keys(job, list_keys(job.config))
        except UsageError:
            continue
        print(f"{command}: undeclared {sorted(ineffective - declared)}, ", end="")
        print(f"wrongly declared {sorted(declared - ineffective)}", flush=True)


if __name__ == "__main__":
    print_disagreements(
        f"algorithm={path.stem} env={env}"
        for path in sorted(CONFIG_DIRECTORY.glob("algorithm/*.yaml"))
        for env in ("cartpole", "chain_walk", "puck_world")
    )
