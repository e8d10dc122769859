"""Expands a sweep into jobs. Each override applies to the jobs that it fits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from rlexp.core import UsageError
from rlexp.launch.arguments import as_meant
from rlexp.launch.errors import explain, misfit
from rlexp.launch.ignored_keys import (
    PartsBuilder,
    find_ignored_keys,
    get_override_key,
    map_key_sources,
)
from rlexp.launch.plan import plan
from rlexp.runner.job import Job

MOST_POINTS = 10_000
CUSTOM_ONLY = ("network._target_=", "+network.", "++network.")


def params(config: DictConfig) -> list[str]:
    """The sweep that a config holds, as it was written."""
    sweeper: Any = OmegaConf.to_container(config.hydra.sweeper)
    return [as_meant(f"{key}={values}") for key, values in (sweeper["params"] or {}).items()]


def expand_grid(arguments: list[str], context: HydraContext) -> list[list[str]]:
    overrides = OverridesParser.create(context.config_loader).parse_overrides(arguments)
    points = 1
    for override in {override.key_or_group: override for override in overrides}.values():
        if override.is_interval_sweep():
            raise UsageError(
                f"{override.input_line} needs a search sweeper. Here, list its values."
            )
        if override.is_discrete_sweep():
            values = zip(override.sweep_iterator(), range(MOST_POINTS + 1), strict=False)
            points *= sum(1 for _ in values)
    if not 0 < points <= MOST_POINTS:
        raise UsageError(
            f"A sweep must have from 1 to {MOST_POINTS:,} points. Check its ranges, and give many "
            "seeds as seeds=N."
        )
    return BasicSweeper.split_arguments(overrides, None)[0]


def compose_jobs(
    grid: list[list[str]], master: DictConfig, context: HydraContext, build_parts: PartsBuilder
) -> list[Job]:
    """Points that come to the same configuration become one job, with all of their seeds.

    An override is dropped from the jobs that lack its key or ignore it. A value that applies to
    no job is an error, except in the trials of a search, which checks its own space.
    """
    jobs: dict[tuple[Path, str], Job] = {}
    errors: dict[tuple[str, str], str] = {}
    used: set[tuple[str, str]] = set()
    is_search = "n_trials" in master.hydra.sweeper
    offers_custom = any("network=custom" in point for point in grid)
    for point in grid:
        if offers_custom and "network=custom" not in point:
            point = [text for text in point if not text.startswith(CUSTOM_ONLY)]
        while True:
            job, composed, misfits = compose_point(point, master, context)
            errors |= misfits
            runtime = composed.hydra.runtime
            sources = map_key_sources(job.overrides, runtime)
            ignored = find_ignored_keys(job, composed, runtime, sources, build_parts)
            if not is_search:
                errors |= {(entry.key, entry.source): entry.message for entry in ignored}
            ignored_sources = {entry.source for entry in ignored}
            if ignored_sources.isdisjoint(job.overrides):
                break
            point = [text for text in job.overrides if text not in ignored_sources]
        sources = {str(key): "" for key in composed} | sources
        used |= sources.items() - {(entry.key, entry.source) for entry in ignored}

        identity = (job.study, job.folder.name.rpartition("-")[2])
        earlier = jobs.get(identity, job)
        for key in job.public_config.keys() - job.config.keys():
            if job.public_config[key] != earlier.public_config.get(key):
                raise UsageError(
                    f"{key} is an annotation, so a sweep over it gives identical jobs. Give it one "
                    "value."
                )
        # The plainest name is the true one: per_dqn with a uniform buffer is dqn.
        plainest = min(earlier, job, key=lambda one: len(one.config["choices"]["algorithm"]))
        jobs[identity] = replace(plainest, seeds=tuple(sorted({*earlier.seeds, *job.seeds})))

    for key_and_source, message in errors.items():
        if key_and_source not in used:
            raise UsageError(message)
    return list(jobs.values())


def compose_point(
    point: list[str], master: DictConfig, context: HydraContext
) -> tuple[Job, DictConfig, dict[tuple[str, str], str]]:
    """Compose a job without the overrides whose keys its config lacks.

    Returns the job, its composed config, and an error message by each such key and override.
    """
    overrides = {get_override_key(override): override for override in point}
    misfits = {}
    while True:
        try:
            composed = context.config_loader.load_sweep_config(master, [*overrides.values()])
            break
        except ConfigCompositionException as error:
            if (key := misfit(error)) is None or key not in overrides:
                raise
            misfits[key, overrides.pop(key)] = explain(error)
    if params(composed) != params(master):
        raise UsageError(
            f"{overrides.get('experiment', 'One job')} holds a sweep of its own, which Hydra "
            "would ignore inside another. Give it its own command, with the same name=."
        )
    HydraConfig.instance().set_config(composed)
    job = replace(plan(composed, composed.hydra.runtime), overrides=tuple(overrides.values()))
    return job, composed, misfits
