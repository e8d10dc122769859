"""The names and the version of what is stored. docs/results.md describes the files."""

import json
from pathlib import Path
from typing import Any

from rlexp.core import UsageError

FORMAT = 1

CHECKPOINTS = "checkpoints"
CONFIG = "config.yaml"
EPISODES = "episodes.csv"
EVALUATIONS = "eval.csv"
METRICS = "metrics.csv"
POLICY = "policy.safetensors"
RESULT = "result.json"
SEARCH = "search.db"
TIMINGS = "timings.csv"

RECENT_EPISODES = 10
"""How many episodes `train_return` in result.json is the mean of."""

INCIDENTAL_KEYS = (
    "seed",
    "seeds",
    "name",
    "output_dir",
    "workers",
    "device",
    "isolate_env",
    "checkpoint_seconds",
    "accept_changed_code",
    "logger",
    "report",
    "choices",
)
"""The top-level config keys that do not tell one configuration from another."""


class DamagedFile(UsageError):
    """A run's file cannot be read, and not because its format is newer."""


def damaged(run: Path, cause: Exception, file_name: str = "") -> DamagedFile:
    resumable = (run / CHECKPOINTS).exists()
    remedy = (
        "Give its training command again."
        if resumable
        else "Restore the file, or remove that run's directory."
    )
    return DamagedFile(f"{run / file_name} is damaged: {str(cause).strip().rstrip('.')}. {remedy}")


def require_known_format(record: dict[str, Any], path: Path) -> None:
    if record.get("format") != FORMAT:
        raise UsageError(
            f"{path} has format {record.get('format')}, and this rlexp reads format {FORMAT}. "
            "Upgrade rlexp."
        )


def read_result(run: Path) -> dict[str, Any]:
    path = run / RESULT
    try:
        result: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise damaged(run, error, RESULT) from error
    require_known_format(result, path)
    return result
