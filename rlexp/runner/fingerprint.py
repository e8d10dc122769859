"""Builds the record of the code and data that a job's parts are made from."""

from collections.abc import Iterable, Mapping

from rlexp import formats
from rlexp.code_records import (
    DATA,
    ENV_SOURCE,
    OBJECTIVE,
    RLEXP,
    SOURCE,
    TASK,
    hash_objective,
    hash_task,
)
from rlexp.runner.data_digests import FileStats, hash_named_paths
from rlexp.runner.job import Config
from rlexp.runner.source_digests import hash_rlexp, hash_sources
from rlexp.trust import named_code

GENERIC_MODULES = {"gymnasium.core", "gymnasium.wrappers.common"}
"""The wrappers that `gymnasium.make` and a time limit put around any environment."""


def fingerprint(
    config: Config, modules: Iterable[str], paths_before: Mapping[str, FileStats] | None = None
) -> dict[str, str]:
    """`modules` define the environment and its wrappers.

    `paths_before` is `stat_named_paths(config)` from before the parts were built. It identifies
    the paths that building them wrote to.
    """
    other_parts = [x for key, x in config.items() if key not in ("env", *formats.INCIDENTAL_KEYS)]
    env_names = {*modules, *named_code(config["env"])} - GENERIC_MODULES
    digests = {
        ENV_SOURCE: hash_sources(env_names, with_dependencies=True),
        SOURCE: hash_sources(named_code(other_parts)),
        DATA: hash_named_paths(config, paths_before),
    }
    record = {kind + name: x for kind, named in digests.items() for name, x in named.items()}
    record |= {RLEXP: hash_rlexp(), TASK: hash_task(config), OBJECTIVE: hash_objective(config)}
    return dict(sorted(record.items()))
