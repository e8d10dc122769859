"""What code a stored config names, since building from it runs that code."""

import json
from collections.abc import Callable, Collection, Iterator
from typing import Any

from rlexp.core import UsageError


def named_code(node: Any) -> Iterator[str]:
    """The dotted name of each target and factory, and the module of an id `module:Name-v0`."""
    if isinstance(node, dict):
        yield from (
            str(node[key]).replace(":", ".") for key in ("_target_", "factory") if node.get(key)
        )
        if ":" in str(node.get("id")):
            yield str(node["id"]).replace(":", ".")
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from named_code(child)


def require_trust(
    section: Any, trusted: Collection[str], is_safe: Callable[[str], Any], remedy: str
) -> None:
    """Check `section`, whose variables must already be resolved.

    `remedy` says how to name a module, which takes the place of its braces.
    """
    if "${" in json.dumps(section):  # An interpolation could make a `_target_` of its own.
        raise UsageError(
            "This run's config holds an interpolation that reads no environment variable, or a "
            "variable whose value holds `${`. Neither is resolved in a stored config."
        )
    for name in named_code(section):
        if not is_safe(name) and not any(name.startswith(f"{module}.") for module in trusted):
            how = remedy.format(name.rpartition(".")[0])
            raise UsageError(f"This run is built by {name}. If you trust that code, pass {how}.")
