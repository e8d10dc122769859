"""What a result was made with."""

import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

PACKAGES = ("rlexp", "gymnasium", "hydra-core", "numba", "numpy", "scipy", "torch", "wandb")


@cache
def provenance() -> dict[str, Any]:
    """The commit is the working directory's, and null outside a repository."""
    commit = ""
    with suppress(OSError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        commit = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    return {"versions": versions, "git_commit": commit or None}
