"""Top-level keys that a user adds: annotations such as `notes`, and helpers for `${base_lr}`."""

import re
from typing import Any

from rlexp.core import UsageError
from rlexp.launch.errors import find_similar_key
from rlexp.runner.job import Config
from rlexp.runner.schema import SECTIONS, TOP_LEVEL

RESERVED_KEYS = {
    *("config", "configuration", "path", "searched", "study", "task", "variant"),
    *("code", "concealed", "episodes", "error", "eval_capped", "eval_return", "format", "id"),
    *("git_commit", "metrics", "population", "seconds", "started", "status", "steps"),
    *("compiled_env", "compiled_network", "env_check", "isolated_env", "task_hash"),
    *("traceback", "train_return", "trained_on", "updates", "versions"),
}
"""Columns of `load_runs` and keys of W&B's config, which an annotation would overwrite."""


def list_custom_keys(written: Config) -> list[str]:
    for group in ("experiment", "variant"):
        if isinstance(written.get(group), dict):
            raise UsageError(f"The {group}'s file must begin with the line: # @package _global_")
    return [key for key in written if key not in TOP_LEVEL | SECTIONS]


def is_referenced(key: str, written: Any) -> bool:
    """Whether an interpolation anywhere in `written` reads the top-level `key`."""
    pattern = rf"\$\{{\s*(oc\.[\w.]+\s*:\s*['\"]?)?\.*{re.escape(str(key))}(?![\w-])(?!\s*:)"
    return bool(re.search(pattern, str(written)))


def is_annotation(key: str, written: Config) -> bool:
    """Text that no interpolation reads, under a name that is no misspelling of another key."""
    values = written[key] if isinstance(written[key], list) else [written[key]]
    return (
        all(isinstance(value, str) for value in values)
        and key not in RESERVED_KEYS
        and not is_referenced(key, written)
        and not _find_intended_key(key, written)
    )


def describe_unused_key(key: str, written: Config) -> str:
    if intended := _find_intended_key(key, written):
        return f"{key} is not a key here. Did you mean {intended}?"
    if key in RESERVED_KEYS:
        return f"{key} is not a key here, and load_runs has a column of that name. Rename it."
    return (
        f"{key} is not a key here, and no interpolation reads it. Refer to it as ${{{key}}}, give "
        "it a text value to store it as an annotation, or remove it."
    )


def _find_intended_key(key: str, written: Config) -> str | None:
    nested_keys = [
        f"{section}.{name}"
        for section in SECTIONS
        if section != "choices" and isinstance(written.get(section), dict)
        for name in written[section]
    ]
    return find_similar_key(str(key), [*TOP_LEVEL, *SECTIONS, *nested_keys])
