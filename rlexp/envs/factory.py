"""How one copy of a Gymnasium environment is made."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import Any

import gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, TimeLimit

from rlexp.core import UsageError
from rlexp.envs import extras
from rlexp.envs.spaces import Channels
from rlexp.signatures import convert_arguments

LIMIT, NO_LIMIT = "max_episode_steps", -1
PRESET_MODULES = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text", "rlexp.envs.")
PRESET_WRAPPERS = (AtariPreprocessing, FrameStackObservation)


@dataclass(frozen=True)
class EnvFactory:
    """conf/env/shared/keys.yaml explains the fields."""

    id: str | None
    kwargs: dict[str, Any] = field(default_factory=dict)
    factory: str | None = None
    wrappers: Sequence[Callable[..., Any]] = ()
    channels: Channels = None
    clip_rewards: bool = False
    life_ends_episode: bool = False

    @property
    def name(self) -> str:
        return f"env.factory={self.factory}" if self.factory else f"env.id={self.id}"

    @property
    def is_preset(self) -> bool:
        """Whether it runs only the code of the shipped `env` options, which is self-contained."""
        if self.factory or self.id is None:
            return False
        if self.kwargs.get("map_name", "") is None:  # FrozenLake then samples a map.
            return False
        extra = extras.find_extra(self.id)
        entry_point = str(getattr(gymnasium.registry.get(self.id), "entry_point", None))
        return (
            (bool(extra) or entry_point.startswith(PRESET_MODULES))
            and (extra == "atari" or not self.life_ends_episode)
            and all(getattr(wrapper, "func", None) in PRESET_WRAPPERS for wrapper in self.wrappers)
        )

    def make(self) -> gymnasium.Env[Any, Any]:
        try:
            env = self._call_factory() if self.factory else self._look_up()
        except (AssertionError, KeyError, TypeError, ValueError) as error:
            if not self.kwargs:
                raise
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise UsageError(
                f"env.kwargs={self.kwargs} does not suit {self.factory or self.id}: {cause}"
            ) from error
        for index, wrapper in enumerate(self.wrappers):
            target, keywords = getattr(wrapper, "func", wrapper), getattr(wrapper, "keywords", {})
            keywords = convert_arguments(target, keywords, f"env.wrappers.{index}.")
            try:
                env = _call_retrying_with_tuples(partial(wrapper, env), keywords)
            except (
                AssertionError,
                AttributeError,
                TypeError,
                ValueError,
                gymnasium.error.Error,
            ) as error:
                raise UsageError(
                    f"env.wrappers.{index} does not suit {self.name}: {error!r}. Change either."
                ) from error
        return env

    def _look_up(self) -> gymnasium.Env[Any, Any]:
        if self.id is None:
            raise UsageError("env.id needs a value. Add env.id=... or env.factory=module.function.")
        try:
            entry_point, kwargs = extras.find_entry_point(self.id), copy.deepcopy(self.kwargs)
            if entry_point and kwargs:
                kwargs = convert_arguments(entry_point, kwargs, "env.kwargs.")
            return _call_retrying_with_tuples(partial(extras.make, self.id), kwargs)
        except (gymnasium.error.Error, ImportError) as error:
            raise UsageError(
                f"{self.name} cannot be made: {error} Give a registered id, or module:Name-v0 for "
                "a module that registers one."
            ) from error

    def _call_factory(self) -> gymnasium.Env[Any, Any]:
        if self.id is not None:
            raise UsageError(
                f"{self.name} and env.id={self.id} are both set. Use env=gym with one."
            )
        try:
            factory = resolve_name(str(self.factory))
        except (AttributeError, ImportError, ValueError) as error:
            raise UsageError(
                f"{self.name} cannot be imported: {error}. Give it as module.function."
            ) from error
        kwargs = convert_arguments(factory, copy.deepcopy(self.kwargs), "env.kwargs.")
        limit = kwargs.pop(LIMIT, NO_LIMIT)
        env = _call_retrying_with_tuples(factory, kwargs)
        if not isinstance(env, gymnasium.Env):
            raise UsageError(
                f"{self.name} must make a gymnasium.Env, not {type(env).__name__}. Subclass that, "
                "or wrap an environment of the old Gym API with Shimmy."
            )
        convert_arguments(type(env.unwrapped), kwargs, "env.kwargs.")  # A factory may pass them on.
        return env if limit == NO_LIMIT else TimeLimit(env, limit)


def _call_retrying_with_tuples[T](function: Callable[..., T], kwargs: dict[str, Any]) -> T:
    """YAML has no tuples, and a nested option such as a shape has no signature to ask for one."""
    try:
        return function(**kwargs)
    except AssertionError, TypeError, ValueError:
        if (converted := _convert_lists(kwargs)) is not kwargs:
            with suppress(AssertionError, TypeError, ValueError):
                return function(**converted)
        raise


def _convert_lists(value: Any) -> Any:
    """Replace each list with a tuple. Returns `value` itself if it contains no list."""
    if isinstance(value, list):
        return tuple(map(_convert_lists, value))
    if isinstance(value, dict):
        converted = {key: _convert_lists(item) for key, item in value.items()}
        return value if all(converted[key] is value[key] for key in value) else converted
    return value
