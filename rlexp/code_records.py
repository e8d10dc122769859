"""The record of a run's code and data, `code` in result.json, and how records compare.

A record maps `kind:name` to a digest. A legacy record, written by version 0.1.0, maps top-level
modules to digests of their bytes, so it is comparable only with other legacy records.
"""

import hashlib
import json
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

CodeRecord = Mapping[str, str]

RLEXP = "rlexp"
TASK, OBJECTIVE = "config:task", "config:objective"
"""Digests of resolved values, which config.yaml lacks if they come from environment variables."""
SOURCE, ENV_SOURCE, DATA = "source:", "env_source:", "data:"
ENV_PREFIXES = (ENV_SOURCE, f"{DATA}env.")
OUTPUT = "output"
"""The value of a `DATA` key whose path the run writes to."""
MAX_NAMES_SHOWN = 8
INSTALL_DIRECTORIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]


def is_installed_path(path: Path) -> bool:
    """Whether `path` is in the standard library or in site-packages."""
    return any(map(path.is_relative_to, INSTALL_DIRECTORIES))


def hash_task(config: Mapping[str, Any]) -> str:
    keys = ("id", "factory", "kwargs", "wrappers")
    env = config["env"]
    is_builtin = str(env.get("_target_")).startswith("rlexp.")
    return _hash_values([env.get(key) or None for key in keys] if is_builtin else env)


def hash_objective(config: Mapping[str, Any]) -> str:
    """An average value is comparable only at one discount."""
    objective = config["objective"]
    return _hash_values([objective, objective == "average_value" and config["algorithm"]["gamma"]])


def _hash_values(values: Any) -> str:
    def canonicalize(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): canonicalize(child) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return list(map(canonicalize, value))
        return int(value) if isinstance(value, float) and value.is_integer() else value

    text = json.dumps(canonicalize(values), sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def is_legacy(record: CodeRecord) -> bool:
    return bool(record) and TASK not in record


def select_env_keys(record: CodeRecord) -> dict[str, str]:
    return {key: digest for key, digest in record.items() if key.startswith(ENV_PREFIXES)}


def find_output_keys(records: Iterable[CodeRecord]) -> set[str]:
    """The `DATA` keys to leave out when comparing `records`, which must share the keys' values.

    A path that did not exist for one run is taken to be created by the runs, as a log file is.
    """
    current = [record for record in records if TASK in record]
    keys = {key for record in current for key in record if key.startswith(DATA)}
    return {key for key in keys if any(record.get(key, OUTPUT) == OUTPUT for record in current)}


def find_changes(before: CodeRecord, after: CodeRecord) -> list[str]:
    """The keys that differ between two records of one configuration."""
    if is_legacy(before) != is_legacy(after):
        return [RLEXP]
    changed = {key for key, _ in before.items() ^ after.items()}
    return sorted(changed - find_output_keys([before, after]))


def get_name(key: str) -> str:
    """The file, package or config key that a record's key stands for."""
    return key.partition(":")[2] or key


def format_names(names: Iterable[str]) -> str:
    unique = sorted(set(names))
    remainder = len(unique) - MAX_NAMES_SHOWN
    return ", ".join(unique[:MAX_NAMES_SHOWN]) + f" and {remainder} more" * (remainder > 0)
