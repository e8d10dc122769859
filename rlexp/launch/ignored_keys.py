"""Finds the values that a user has set and that have no effect on a job."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from rlexp.core import UsageError
from rlexp.effects import NoEffect, list_rules
from rlexp.launch.arguments import read_header
from rlexp.launch.custom_keys import (
    describe_unused_key,
    is_annotation,
    is_referenced,
    list_custom_keys,
)
from rlexp.launch.plan import find_hydra_directory
from rlexp.runner.job import Config, Job
from rlexp.runner.population import Parts
from rlexp.runner.schema import PARTS, import_target

PartsBuilder = Callable[[Config, Sequence[int], None], Parts]

BUILT_INPUTS = {"spec", "model", "agent"}
TOP_LEVEL_RULES = (
    NoEffect(
        "window eval.window",
        lambda objective: objective == "start_value",
        "with objective=start_value",
    ),
    NoEffect("eval.period", lambda eval_episodes: eval_episodes == 0, "with eval.episodes=0"),
    NoEffect(
        "eval.max_steps",
        lambda objective, spec: objective != "start_value" or spec.time_limit,
        "where episodes end at env.kwargs.max_episode_steps or eval.window",
    ),
    NoEffect(
        "normalize_observations",
        lambda spec: all(spec.encoding.categories),
        "on discrete observations",
    ),
)


@dataclass(frozen=True)
class IgnoredKey:
    key: str
    source: str
    """The override that sets it, the path of a file, or "" for a custom key of unknown origin."""
    message: str
    depends_on: frozenset[str] = frozenset()
    """The groups and the last components of the keys whose values make it ineffective."""


def get_override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def require_effect(job: Job, composed: DictConfig, hydra: Any, build_parts: PartsBuilder) -> None:
    """Reject a single job that ignores a value which the user has set."""
    overrides: Any = OmegaConf.to_container(hydra.overrides.task)
    sources = map_key_sources(overrides, hydra.runtime)
    for ignored in find_ignored_keys(job, composed, hydra.runtime, sources, build_parts):
        raise UsageError(ignored.message)


def map_key_sources(overrides: Iterable[str], runtime: Any) -> dict[str, str]:
    """Map each key that the user has set to its override, or to its experiment or variant file."""
    sources: dict[str, str] = {}
    for path in _list_user_files(runtime):
        content = yaml.safe_load(path.read_text("utf-8-sig")) or {}
        # A whole config, such as a search's winner.yaml, lists every key.
        is_whole_config = "_target_" in (content.get("algorithm") or {}) and "eval" in content
        if read_header(path)["package"] == "_global_" and not is_whole_config:
            sources |= dict.fromkeys(_list_dotted_keys(content), str(path))
    for override in overrides:
        key = get_override_key(override)
        sources[key] = override
        if override.partition("=")[2].startswith("{"):  # Its keys cannot be dropped one by one.
            value = OverridesParser.create().parse_override(override).value()
            if isinstance(value, dict):
                sources |= dict.fromkeys(_list_dotted_keys(value, f"{key}."), f"the value of {key}")
    return sources


def find_ignored_keys(
    job: Job, composed: DictConfig, runtime: Any, sources: dict[str, str], build_parts: PartsBuilder
) -> list[IgnoredKey]:
    """Return those keys of `sources` that have no effect, and any custom key that nothing reads.

    All of them can be removed at once: none has a condition that depends on an earlier one.
    A job that already has runs keeps its keys, since removing one would change its directory.
    """
    found: dict[str, IgnoredKey] = {}
    for ignored in apply_rules(job, sources, build_parts):
        if any(job.folder.glob("seed-*")):
            print(f"Warning: {ignored.key} has no effect on {job.folder.name}.", file=sys.stderr)
        elif ignored.depends_on.isdisjoint(key.rpartition(".")[2] for key in found):
            found.setdefault(ignored.key, ignored)

    written = cast(Config, OmegaConf.to_container(composed))
    written.pop("hydra", None)
    hydra: Any = OmegaConf.to_container(runtime._get_parent())
    directories = [hydra["run"], hydra["sweep"]]
    for key in list_custom_keys(written):
        # An override may have replaced the interpolation that a file uses its helper key in.
        texts = [
            written,
            directories,
            *(x.read_text("utf-8-sig") for x in _list_user_files(runtime)),
        ]
        if not (is_referenced(key, texts) or is_annotation(key, written)):
            found[key] = IgnoredKey(key, sources.get(key, ""), describe_unused_key(key, written))
    if hydra_directory := find_hydra_directory(runtime):
        texts = [written, hydra[hydra_directory[0].split(".")[1]]]
        for key in {"name", "output_dir"} & sources.keys():
            if get_override_key(sources[key]) == key and not is_referenced(key, texts):
                reason = f"with {hydra_directory[0]}, which is the study's directory"
                found[key] = IgnoredKey(key, sources[key], _describe(key, sources[key], reason))
    return list(found.values())


def apply_rules(
    job: Job, sources: dict[str, str], build_parts: PartsBuilder
) -> Iterator[IgnoredKey]:
    config = job.config

    @cache
    def build_inputs() -> dict[str, Any]:
        try:
            with closing(build_parts(config | {"device": "cpu"}, job.seeds[:1], None)) as parts:
                return {"spec": parts.env.spec, "model": parts.env.model, "agent": parts.agent}
        except Exception, SystemExit:  # The job's dry run or its training reports the error.
            return {}

    for part, rule in _list_job_rules(config):
        keys = [key if "." in key or not part else f"{part}.{key}" for key in rule.keys.split()]
        if not (keys := [key for key in keys if key in sources]):
            continue
        values = {f"eval_{name}": value for name, value in config["eval"].items()}
        values |= config | config["algorithm"] | config.get(part, {})
        if "buffer" in config:
            values["buffer"] = import_target("buffer", config["buffer"])
        if BUILT_INPUTS.intersection(rule.inputs):
            if not build_inputs():
                continue
            values |= build_inputs()
        if rule.when(*map(values.get, rule.inputs)):
            inputs = {name.removeprefix("eval_") for name in rule.inputs}
            if "agent" in inputs:
                inputs |= {"network", "optimizer"}
            depends_on = frozenset({"algorithm", "variant", part, *inputs})
            for key in keys:
                message = _describe(key, sources[key], rule.reason)
                yield IgnoredKey(key, sources[key], message, depends_on)


def _list_job_rules(config: Config) -> Iterator[tuple[str, NoEffect]]:
    yield from (("", rule) for rule in TOP_LEVEL_RULES)
    sections = [(part, config[part]) for part in PARTS if part in config]
    sections.append(("algorithm", config["algorithm"].get("method")))
    for part, section in sections:
        if isinstance(section, dict) and "_target_" in section:
            yield from ((part, rule) for rule in list_rules(import_target(part, section)))


def _describe(key: str, source: str, reason: str) -> str:
    origin = "" if get_override_key(source) == key else f" from {source}"
    return f"{key} has no effect {reason}. Remove it{origin}."


def _list_user_files(runtime: Any) -> Iterator[Path]:
    """The built-in experiments are presets, like conf/tuned, and apply to any algorithm."""
    for source in runtime.config_sources:
        if source.schema == "file" and source.provider != "main":
            for group in ("experiment", "variant"):
                path = Path(source.path, group, f"{runtime.choices.get(group)}.yaml")
                if path.is_file():
                    yield path


def _list_dotted_keys(node: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in node.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from _list_dotted_keys(value, f"{prefix}{key}.")
