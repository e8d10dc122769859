"""Reads Gymnasium's spaces as a `Spec`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from rlexp.controls import UNBOUNDED, Controls
from rlexp.core import Spec, UsageError
from rlexp.encoding import Encoding, Field
from rlexp.envs.wrappers import list_wrappers

Channels = Literal["first", "last"] | None
Bounds = list[tuple[float, float] | None]


def describe(env: gymnasium.Env[Any, Any], name: str, channels: Channels = None) -> Spec:
    if not (hasattr(env, "action_space") and hasattr(env, "observation_space")):
        raise UsageError(f"{name} lacks an action_space or observation_space. Give it both.")
    actions = env.action_space
    fields, ranges = zip(*_fields(env.observation_space, (), name, channels), strict=True)
    if isinstance(env, gymnasium.wrappers.FrameStackObservation) and fields[0].image:
        # The stack's axis is the first, even if it is the longest.
        one, _ = next(_fields(env.env.observation_space, (), name, channels))
        if len(fields) == 1 and one.image:
            image = (env.stack_size * one.image[0], *one.image[1:])
            fields = (replace(one, size=fields[0].size, image=image, frames=env.stack_size),)
    bounds = tuple(bound for field in ranges for bound in field)
    time_limit = _time_limit(env)
    if isinstance(actions, spaces.Discrete):
        return Spec(Encoding(fields), int(actions.n), int(actions.start), time_limit, bounds)
    if isinstance(actions, spaces.Box) and np.issubdtype(actions.dtype, np.floating):
        low, high = (
            tuple(end.ravel().astype(float).clip(-UNBOUNDED, UNBOUNDED).tolist())
            for end in (actions.low, actions.high)
        )
        controls = Controls(low, high, actions.shape, str(actions.dtype))
        return Spec(Encoding(fields), len(low), 0, time_limit, bounds, (), controls)
    raise UsageError(f"{name} has the action space {actions}. Use Discrete, or a Box of floats.")


def _time_limit(env: gymnasium.Env[Any, Any]) -> int | None:
    """The wrappers know it also where there is no registered spec."""
    limits = [x for x in list_wrappers(env) if isinstance(x, gymnasium.wrappers.TimeLimit)]
    return min((limit._max_episode_steps for limit in limits), default=None)


def _fields(
    space: spaces.Space[Any], path: tuple[str | int, ...], name: str, channels: Channels
) -> Iterator[tuple[Field, Bounds]]:
    match space:
        case spaces.Box():
            field = _box(space, path, channels)
            ends: Any = np.empty((2, field.size))
            for end, row in zip((space.low, space.high), ends, strict=True):
                Encoding((replace(field, path=()),)).write(end, row)
            pairs = zip(*ends.tolist(), strict=True)
            known = [(low, high) if high - low < UNBOUNDED else None for low, high in pairs]
            yield field, known
        case spaces.MultiBinary():
            yield from _fields(spaces.Box(0, 1, space.shape, np.uint8), path, name, channels)
        case spaces.Discrete():
            yield Field(path, 1, (int(space.n),), (int(space.start),)), [(0, int(space.n) - 1)]
        case spaces.MultiDiscrete():
            counts, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
            yield (
                Field(path, len(counts), tuple(counts), tuple(starts)),
                [(0, count - 1) for count in counts],
            )
        case spaces.Tuple():
            for index, part in enumerate(space.spaces):
                yield from _fields(part, (*path, index), name, channels)
        case spaces.Dict():
            for key in sorted(space.spaces, key=str):
                yield from _fields(space[key], (*path, key), name, channels)
        case _:
            raise UsageError(
                f"{name} has a {type(space).__name__} space at {Field(path, 0).name}. Use Box, "
                "Discrete, MultiDiscrete or MultiBinary spaces, alone or in a Tuple or Dict, or "
                f"remove that part with a wrapper: 'env.wrappers=[{_suggest_wrapper(space)}]'."
            )


def _box(space: spaces.Box, path: tuple[str | int, ...], channels: Channels) -> Field:
    """A box of two to four axes is an image. Of three, the shorter end is taken as its channels."""
    shape, size = space.shape, int(np.prod(space.shape))
    if not 2 <= len(shape) <= 4:
        return Field(path, size)
    last = len(shape) > 2 and (channels == "last" if channels else shape[-1] <= shape[-3])
    height, width = shape[-3:-1] if last else shape[-2:]
    field = Field(path, size, image=(size // (height * width), height, width), channels_last=last)
    high = float(space.high.max())
    if space.dtype in (np.uint8, np.bool_):
        return replace(field, top=max(int(high), 1))
    if high in range(2, 256) and (space.high == high).all() and not space.low.any():
        return replace(field, top=int(high), float_pixels=True)  # Scaled as it would be in uint8.
    return field


def _suggest_wrapper(space: spaces.Space[Any]) -> str:
    if type(space).__module__.startswith("minigrid."):
        return "{_target_:minigrid.wrappers.ImgObsWrapper}"
    return "{_target_:gymnasium.wrappers.FilterObservation,filter_keys:[KEY]}"
