"""One Gymnasium environment, with encoded and validated observations."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlexp.arrays import Floats1
from rlexp.core import Spec
from rlexp.encoding import ObservationError
from rlexp.envs.factory import EnvFactory
from rlexp.envs.global_generators import seed_all_generators
from rlexp.envs.report import EnvReport
from rlexp.envs.saved_wrappers import export_wrappers
from rlexp.envs.spaces import describe
from rlexp.envs.wrapper_state import WrapperState, WrapperStateTracker
from rlexp.envs.wrappers import (
    BaseRewardRecorder,
    is_modified,
    keeps_rewards,
    list_layers,
    to_scalar_reward,
)
from rlexp.mdp import FiniteMDP

type StepResult = tuple[float, float, bool, bool, bool]
"""The base reward, the wrapped reward, terminated, truncated, and whether a life was lost."""

BYTE_DTYPES = (np.dtype(np.uint8), np.dtype(np.bool_))


@dataclass(frozen=True)
class EnvDescription:
    spec: Spec
    model: FiniteMDP | None
    modules: tuple[str, ...]


class EnvInstance:
    """Steps one environment with an agent's actions, and encodes its observations.

    Args:
        env_factory: Makes the environment.
        report: The result of its conformance check.
        owns_process: Whether it is the only instance in its process, and so may have the global
            generators seeded at each seeded reset.
        description: That of another instance, since it is slow to compute for an image.
    """

    def __init__(
        self,
        env_factory: EnvFactory,
        report: EnvReport,
        owns_process: bool = False,
        description: EnvDescription | None = None,
    ) -> None:
        self.report = report
        self.env, self.owns_process = env_factory.make(), owns_process
        self.description = description or self._describe(env_factory)
        self.spec = self.description.spec
        self.wrapper_state, self.last_observation = WrapperStateTracker(self.env), None
        self.recorder = None if keeps_rewards(self.env) else BaseRewardRecorder.attach(self.env)
        self.counts_lives, self.lives, self.episode_step = env_factory.life_ends_episode, 0, 0
        encoding = self.spec.encoding
        self.has_bytes = any(field.in_bytes for field in encoding.fields)
        self.has_floats = any(not (field.in_bytes or field.categories) for field in encoding.fields)
        self.zeros = np.zeros(encoding.size, np.float32)

    def _describe(self, env_factory: EnvFactory) -> EnvDescription:
        spec, base = describe(self.env, env_factory.name, env_factory.channels), self.env.unwrapped
        model = None if is_modified(self.env) else getattr(base, "finite_mdp", None)
        modules = dict.fromkeys(type(x).__module__ for x in list_layers(self.env))
        spec = replace(spec, available=model.available) if model else spec
        return EnvDescription(spec, model, tuple(modules))

    def reset(self, seed: int | None, out: Floats1) -> None:
        """Start an episode, and write its first observation to `out`."""
        if seed is not None and self.owns_process:
            seed_all_generators(self.env, seed)
        observation, info = self.env.reset(seed=seed)
        self.episode_step = 0
        if self.counts_lives:
            self.lives = info["lives"]
        self._encode(observation, out)

    def step(self, action: Any, out: Floats1) -> StepResult:
        """Take an agent's `action`, and write the next observation to `out`."""
        action, base_reward = self.spec.decode(action), None
        if self.recorder:
            result, base_reward = self.recorder.step_wrapped(self.env, action)
            self.last_observation = result[0]
        else:
            result = self.env.step(action)
        observation, reward, terminated, truncated, info = result
        self.episode_step += 1
        try:
            self._encode(observation, out)
        except ObservationError, FloatingPointError:
            if not terminated:
                raise
            out[:] = 0  # No update reads the observation after termination.
        reward, lost_life = reward if type(reward) is float else to_scalar_reward(reward), False
        if self.counts_lives:
            lost_life, self.lives = bool(info["lives"] < self.lives), info["lives"]
        if base_reward is None:
            base_reward = reward
        elif math.isfinite(base_reward) and not math.isfinite(reward):
            raise FloatingPointError(f"a wrapper turned the reward {base_reward} into {reward}")
        return base_reward, reward, bool(terminated), bool(truncated), lost_life

    def _encode(self, observation: Any, out: Floats1) -> None:
        self.spec.encoding.write(observation, out)
        if self.has_bytes and getattr(observation, "dtype", None) not in BYTE_DTYPES:
            self._require_bytes(observation)
        if self.has_floats and out.dot(self.zeros):  # NaN if any element is not finite.
            index = int(np.flatnonzero(~np.isfinite(out))[0])
            raise FloatingPointError(
                f"element {index} of the observation is {out[index]} at step {self.episode_step} "
                "of its episode"
            )

    def _require_bytes(self, observation: Any) -> None:
        """Replay stores such an image as uint8, which would round any other value."""
        for field in self.spec.encoding.fields:
            values = field.select(observation)
            is_cast = field.in_bytes and values.dtype not in BYTE_DTYPES
            if is_cast and (values != values.round().clip(0, 255)).any():
                raise ObservationError(
                    f"observation_space declares the dtype uint8, but {field.name} has the dtype "
                    f"{values.dtype}, with values from {values.min():.3g} to {values.max():.3g}"
                )

    def get_description(self) -> EnvDescription:
        return self.description

    def get_wrapper_state(self) -> WrapperState:
        return self.wrapper_state.get_state()

    def get_policy_wrapper_state(self) -> WrapperState:
        """The state that evaluation needs: none of wrappers that only log, which may be large."""
        recorder = self.recorder
        is_unchanged = recorder and self.last_observation is recorder.last_observation
        return (
            {} if is_unchanged and not self.report.stateful_wrappers else self.get_wrapper_state()
        )

    def set_wrapper_state(self, state: WrapperState, frozen: bool = False) -> None:
        self.wrapper_state.set_state(state)
        if frozen:
            self.wrapper_state.freeze_statistics()

    def export_wrappers(self) -> dict[str, Any]:
        required = self.report.stateful_observations or self.report.persistent_arrays
        return export_wrappers(self.env, self.get_policy_wrapper_state(), required)

    def close(self) -> None:
        self.env.close()
