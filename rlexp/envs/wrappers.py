"""What an environment's chain of wrappers does to its rewards and observations."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

type AnyEnv = gymnasium.Env[Any, Any]
type AnyWrapper = gymnasium.Wrapper[Any, Any, Any, Any]

PASSIVE_WRAPPERS = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)
_PASS_THROUGH_CLASSES = (gymnasium.Wrapper, gymnasium.ActionWrapper, *PASSIVE_WRAPPERS)
_STEPS_THAT_KEEP_REWARDS = {
    cls.step for cls in (*_PASS_THROUGH_CLASSES, gymnasium.ObservationWrapper)
}
_STEPS_THAT_KEEP_OBSERVATIONS = {
    cls.step for cls in (*_PASS_THROUGH_CLASSES, gymnasium.RewardWrapper, wrappers.NormalizeReward)
}


def list_wrappers(env: AnyEnv) -> list[AnyWrapper]:
    """From the innermost to the outermost, whether a config or a factory applied them."""
    return [*list_wrappers(env.env), env] if isinstance(env, gymnasium.Wrapper) else []


def list_layers(env: AnyEnv) -> list[AnyEnv]:
    return [env.unwrapped, *list_wrappers(env)]


def is_modified(env: AnyEnv) -> bool:
    """Whether a wrapper may change the base environment's observations, actions or rewards."""
    return any(type(wrapper) not in PASSIVE_WRAPPERS for wrapper in list_wrappers(env))


def keeps_rewards(env: AnyEnv) -> bool:
    return {type(wrapper).step for wrapper in list_wrappers(env)} <= _STEPS_THAT_KEEP_REWARDS


def keeps_observations(wrapper: AnyWrapper) -> bool:
    return type(wrapper).step in _STEPS_THAT_KEEP_OBSERVATIONS


def to_scalar_reward(reward: Any) -> float:
    """Accepts any number, and an array or tensor with one element."""
    try:
        return float(reward)
    except TypeError:
        values = np.asarray(reward)
    if values.size != 1 or values.dtype.kind not in "biuf":
        raise TypeError(f"step returned the reward {reward!r}, which is not a single number")
    return float(values.item())


class BaseRewardRecorder:
    """Replaces the `step` method of `env.unwrapped`, to sum the rewards beneath all wrappers.

    An inserted wrapper would hide the base environment's attributes from the wrapper above it.
    """

    def __init__(self, env: AnyEnv) -> None:
        base: Any = env.unwrapped
        self.base_step, base.step = base.step, self
        self.reward_sum: float | None = 0.0
        """None if the base reward is no scalar, such as a vector that a wrapper reduces."""
        self.last_observation: Any = None
        self.is_stepping = False

    @classmethod
    def attach(cls, env: AnyEnv) -> BaseRewardRecorder:
        """Return the recorder of `env`, which is new unless it has one."""
        step = env.unwrapped.step
        return step if isinstance(step, cls) else cls(env)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.is_stepping:  # The base environment calls its own step, and returns the total.
            return self.base_step(*args, **kwargs)
        self.is_stepping = True
        try:
            result = self.base_step(*args, **kwargs)
        finally:
            self.is_stepping = False
        self.last_observation = result[0]
        if self.reward_sum is not None:
            try:
                self.reward_sum += to_scalar_reward(result[1])
            except TypeError:
                self.reward_sum = None
        return result

    def step_wrapped(self, env: AnyEnv, action: Any) -> tuple[Any, float]:
        """Return the result of `env.step(action)`, and the sum of base rewards during that call.

        If the base reward is no scalar, the second value is the wrapped reward.
        """
        self.reward_sum = 0.0
        result = env.step(action)
        return result, to_scalar_reward(result[1]) if self.reward_sum is None else self.reward_sum
