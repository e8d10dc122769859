"""From a composed config to a checked `Job` and its folder."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from rlexp.formats import CONFIG, INCIDENTAL_KEYS
from rlexp.launch.check import check
from rlexp.launch.custom_keys import is_annotation, list_custom_keys
from rlexp.runner.job import Config, Job
from rlexp.tracking.variables import conceal_variables, redact_variables, register_variables

GROUPS = ("algorithm", "env", "network", "buffer", "variant")

SHARE = "share"
"""The key through which a sweep tells a job which seeds it is to train."""


def plan(composed: DictConfig, runtime: Any) -> Job:
    """`runtime` is Hydra's: the options that were chosen, and where the command was given."""
    choices = runtime.choices
    written = cast(Config, OmegaConf.to_container(composed))
    written = {key: value for key, value in written.items() if key not in ("hydra", SHARE)}
    register_variables(written)
    custom_keys = list_custom_keys(written)
    resolved = {key: _plain(composed[key]) for key in written if key not in custom_keys}
    location = {}
    if hydra_directory := find_hydra_directory(runtime):
        path = Path(os.path.normpath(Path(runtime.cwd) / Path(hydra_directory[1]).expanduser()))
        location = {"name": path.name, "output_dir": str(path.parent)}
    chosen = {group: choices[group] for group in GROUPS if choices.get(group)}
    config = check(resolved | location | {"choices": resolved.get("choices", chosen)})

    if not config["network"]["_target_"].startswith("rlexp."):
        config["choices"]["network"] = "custom"

    # Annotations are in the stored config alone, so they change neither the hash nor training.
    annotations = {key: _plain(composed[key]) for key in custom_keys if is_annotation(key, written)}
    public = conceal_variables(config | annotations, composed)
    if location:
        sources = [written, OmegaConf.to_container(runtime._get_parent())]
        public |= {key: redact_variables(text, sources) for key, text in location.items()}

    study = Path(runtime.cwd) / Path(config["output_dir"]).expanduser() / config["name"]
    digest = _digest(config)
    # Two spellings of one configuration, such as per_dqn and dqn with a prioritised buffer, meet.
    known = sorted(study.glob(f"*-{digest}"))
    folder = known[0] if known else study / f"{_label(public)}-{digest}"
    if earlier := next(folder.glob(f"seed-*/{CONFIG}"), None):
        names = {"choices": yaml.safe_load(earlier.read_bytes())["choices"]}
        config, public = config | names, public | names
    seeds = composed.get(SHARE) or range(config["seed"], config["seed"] + config["seeds"])
    return Job(config, public, folder, tuple(seeds))


def find_hydra_directory(runtime: Any) -> tuple[str, str] | None:
    """Return the key and value of `hydra.run.dir` or `hydra.sweep.dir`, if the user has set one.

    It is then the study's directory. With both set, Hydra's mode selects one.
    """
    hydra = runtime._get_parent()
    for kind in ("sweep", "run") if hydra.mode == RunMode.MULTIRUN else ("run", "sweep"):
        written: Any = OmegaConf.to_container(hydra[kind])
        if written["dir"] != "." and "/.hydra/" not in str(written["dir"]):
            return f"hydra.{kind}.dir", str(hydra[kind].dir)
    return None


def _plain(value: Any) -> Any:
    if OmegaConf.is_config(value):
        return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
    return value


def _digest(config: Config) -> str:
    def canonical(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: canonical(entry) for key, entry in value.items()}
        return int(value) if isinstance(value, float) and value.is_integer() else value

    decisive = {key: value for key, value in config.items() if key not in INCIDENTAL_KEYS}
    text = yaml.safe_dump(canonical(decisive), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _label(config: Config) -> str:
    named = config["env"].get("id") or config["env"].get("factory")
    words = config["choices"] | {"env": named or config["choices"].get("env")}
    parts = [re.sub(r"[^A-Za-z0-9_-]+", "_", str(word))[:24] for word in words.values()]
    return "-".join(parts)[:60].strip("-")
