"""A disk cache for digests that are slow to compute. Without a writable directory it is off."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

Digests = dict[str, str]


def _list_directories() -> list[Path]:
    """The candidates for Numba's kernel cache, in the same order."""
    if configured := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(configured, "rlexp-digests")]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [Path(__file__).parent / "__pycache__/digests", Path(user_cache, "rlexp-digests")]


def read_cached(key: str) -> Digests | None:
    for directory in _list_directories():
        with suppress(OSError, ValueError):  # A partial write is invalid JSON.
            return dict(json.loads((directory / key).read_bytes()))
    return None


def write_cached(key: str, digests: Digests) -> None:
    for directory in _list_directories():
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            (directory / key).write_text(json.dumps(digests))
            return


def get_or_compute(key: str, compute: Callable[[], Digests]) -> Digests:
    if (digests := read_cached(key)) is None:
        write_cached(key, digests := compute())
    return digests
