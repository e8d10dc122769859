"""Config values that come from environment variables, which a report shows as they were written."""

from collections.abc import Mapping
from typing import Any


def is_unresolved(value: Any) -> bool:
    """Whether `value` is or contains an interpolation."""
    return isinstance(value, str | tuple | list | dict) and "${" in str(value)


def redact_config(config: dict[str, Any], concealed: Mapping[str, Any]) -> None:
    """Replaces the resolved values that version 0.1.0 stored. `concealed` is from result.json."""
    for key, written in concealed.items():
        _replace_value(config, key, written)


def _replace_value(node: Any, key: str, written: Any) -> None:
    """A name in `node` may itself contain dots, so `key` cannot simply be split."""
    for name in list(node) if isinstance(node, dict) else ():
        if key == str(name):
            node[name] = written
        elif key.startswith(f"{name}."):
            _replace_value(node[name], key.removeprefix(f"{name}."), written)
