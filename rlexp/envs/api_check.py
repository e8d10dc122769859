"""Rejects an environment that has the old Gym API, or observations that contradict its spaces."""

from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from rlexp.core import UsageError, parameters_of
from rlexp.encoding import Encoding, ObservationError
from rlexp.envs.wrappers import AnyEnv, list_layers, to_scalar_reward

MIGRATION = (
    "In Gymnasium, reset(*, seed=None, options=None) returns (observation, info), and step returns "
    "(observation, reward, terminated, truncated, info). Update it, or wrap it with Shimmy."
)


def require_gymnasium_api(env: AnyEnv, name: str) -> None:
    """Call each layer of `env` from the base upward, as a wrapper fails obscurely on a 4-tuple."""
    for layer in list_layers(env):
        prefix = f"{name}: {type(layer).__name__} uses the old Gym API, as its"
        parameters = parameters_of(layer.reset)
        has_kwargs = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        for keyword in ("seed",) if layer is env else ("seed", "options"):
            if keyword not in parameters and not has_kwargs:
                raise UsageError(f"{prefix} reset has no parameter `{keyword}`. {MIGRATION}")
        result: Any = layer.reset(seed=0)
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not (is_pair and isinstance(result[1], dict | None)):
            raise UsageError(f"{prefix} reset returns no (observation, info) pair. {MIGRATION}")
        result = layer.step(layer.action_space.sample())
        if len(result) != 5:
            raise UsageError(f"{prefix} step returns {len(result)} values. {MIGRATION}")
    try:
        to_scalar_reward(result[1])
    except TypeError as error:
        raise UsageError(f"{name}: {error}. Reduce it to one with a RewardWrapper.") from None


def require_declared_shapes(env: AnyEnv, encoding: Encoding) -> None:
    """An image with its axes in another order has the declared size, and would be scrambled."""
    observation, _ = env.reset(seed=0)
    for field in encoding.fields:
        space: Any = env.observation_space
        declared = np.empty(reduce(getitem, field.path, space).shape, bool)
        actual = field.select(observation)
        if field.image and actual.ndim > 1 and actual.squeeze().shape != declared.squeeze().shape:
            raise ObservationError(
                f"observation_space declares the shape {declared.shape}, but {field.name} has the "
                f"shape {actual.shape}"
            )


def require_declared_range(observations: Any, encoding: Encoding) -> None:
    """`observations` are encoded, `[step, element]`. Networks divide an image by its bound."""
    for field, columns in encoding.field_columns:
        values = observations[:, columns]
        if field.top == 255 and values.max() <= 1 and (values % 1).any():
            raise ObservationError(
                f"observation_space declares values up to 255, but {field.name} is scaled to [0, 1]"
            )
