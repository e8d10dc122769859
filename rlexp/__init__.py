"""Many-seed reinforcement-learning comparisons from one Hydra command."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rlexp.envs.registration import register

if TYPE_CHECKING:
    from rlexp.analysis.load import load_curves, load_runs
    from rlexp.saved_policy import load_policy

__all__ = ["load_curves", "load_policy", "load_runs"]

register()

# Imported on first use, so that reading a study does not wait for PyTorch and Numba.
_HOMES = {
    "load_curves": "rlexp.analysis.load",
    "load_policy": "rlexp.saved_policy",
    "load_runs": "rlexp.analysis.load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlexp' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
