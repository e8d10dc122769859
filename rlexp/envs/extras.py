"""The families of environments whose packages are optional."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from rlexp.refusals import require_extra

IDS_AND_MODULES = {
    "atari": (r"ALE/|\w+NoFrameskip-", ("ale_py", "cv2")),
    "box2d": (r"LunarLander|BipedalWalker|CarRacing", ("Box2D", "pygame")),
    "minatar": (r"MinAtar/", ("minatar",)),
}
FIRST = {"box2d": "pip install swig setuptools && pip install --no-build-isolation box2d-py && "}
"""What comes before the install command of an extra that has no wheel."""


def find_extra(name: str) -> str | None:
    return next((key for key, (ids, _) in IDS_AND_MODULES.items() if re.match(ids, name)), None)


def find_entry_point(name: str) -> Callable[..., Any] | None:
    """Register the id's family or module, and return what makes its base environment, if known."""
    _register_family(name)
    module, _, env_id = name.rpartition(":")
    if module:
        import_module(module)
    entry_point = getattr(gymnasium.registry.get(env_id), "entry_point", None)
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def make(name: str, **kwargs: Any) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, after `find_entry_point(name)`."""
    if find_extra(name) != "minatar":
        return gymnasium.make(name, **kwargs)
    # Through its spec, since Gymnasium takes -v0, with all six actions, for an outdated -v1.
    return _Unstuck(gymnasium.make(gymnasium.spec(name), disable_env_checker=True, **kwargs))


def _register_family(name: str) -> None:
    if extra := find_extra(name):
        modules = IDS_AND_MODULES[extra][1]
        require_extra(f"env.id={name}", extra, *modules, first=FIRST.get(extra, ""))
    if extra == "atari":
        ale = import_module("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # Or each copy prints a banner.
    if extra == "minatar" and "MinAtar/Breakout-v0" not in gymnasium.registry:
        import_module("minatar.gym").register_envs()


class _Unstuck(gymnasium.Wrapper[Any, Any, Any, Any]):
    """MinAtar's sticky action outlives a reset, so a seed alone would not fix an episode."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.get_wrapper_attr("game").last_action = 0
        return super().reset(seed=seed, options=options)
