"""Loads a stored config with its environment variables resolved and converted to their types.

A stored config is untrusted. Nothing here imports a user's module, so check trust on the result.
"""

import sys
from pathlib import Path
from typing import Any

import yaml

from rlexp import formats
from rlexp.runner import schema
from rlexp.runner.job import Config
from rlexp.tracking.run_folder import RunFolder
from rlexp.tracking.variables import hash_concealed, is_concealed, resolve_variables

KEY_TYPES = schema.TOP_LEVEL | schema.SECTIONS
EVALUATION_KEYS = [key for key in KEY_TYPES if key not in formats.INCIDENTAL_KEYS]


def read_stored_config(run_directory: Path) -> Config:
    """Return a run's config.yaml as it is stored."""
    try:
        config = yaml.safe_load((run_directory / formats.CONFIG).read_bytes())
    except yaml.YAMLError as error:
        raise formats.damaged(run_directory, error) from error
    if not isinstance(config, dict):
        raise formats.damaged(run_directory, TypeError(f"{formats.CONFIG} holds no mapping"))
    return config


def load_run_config(run_directory: Path) -> Config:
    """Return a run's config for evaluation, and warn of each variable that has changed.

    Keys such as `name`, `logger` and `report` stay unresolved, so their variables may be unset.
    """
    config = _resolve_concealed(read_stored_config(run_directory), EVALUATION_KEYS)
    for key in list_changed_keys(run_directory, config):
        print(f"Warning: {key} reads a variable that has changed since training.", file=sys.stderr)
    return config


def resolve_section(part: str, section: Config) -> Config:
    """Resolve a section that is stored alone, such as the `network` of a policy file."""
    resolved: Config = _resolve_concealed({part: section}, [part])[part]
    return resolved


def convert_config(resolved: Config) -> Config:
    """Convert values to the types that they have in training, since a variable is always text."""
    return {key: _convert_section(key, value) for key, value in resolved.items()}


def list_changed_keys(run_directory: Path, resolved: Config) -> list[str]:
    """Return the concealed keys whose values in `resolved` differ from those in training."""
    result = RunFolder(run_directory).result()
    concealed = result.get("concealed", {})
    expected = result.get("concealed_hashes")
    if expected is None:  # Version 0.1 stored the resolved values.
        expected = hash_concealed(read_stored_config(run_directory), concealed)
    actual = hash_concealed(resolved, concealed)
    return [key for key in expected if actual.get(key) != expected[key]]


def _resolve_concealed(stored: Config, keys: list[str]) -> Config:
    concealed = {key: stored[key] for key in keys if is_concealed(stored.get(key))}
    return stored | convert_config(resolve_variables(concealed, stored))


def _convert_section(key: str, section: Any) -> Any:
    if not isinstance(section, dict):
        return schema.convert_value(key, section, KEY_TYPES.get(key, Any))
    types = schema.EVALUATION if key == "eval" else {}
    if schema.is_builtin(section):
        # A search's `method` may be a user's class, which must not be imported.
        method = section.get("method")
        is_custom = isinstance(method, dict) and not schema.is_builtin(method)
        placeholder = {"method": {"_target_": "builtins.object"}} if is_custom else {}
        types = schema.get_parameter_types(key, section | placeholder)
    return {
        name: schema.convert_value(f"{key}.{name}", value, types.get(name, Any))
        for name, value in section.items()
    }
