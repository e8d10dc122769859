"""Episodes of a saved policy in its run's environment, as Gymnasium makes it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import gymnasium
import numpy as np

from rlexp.core import UsageError
from rlexp.envs.factory import EnvFactory
from rlexp.envs.global_generators import (
    SHARED_CONSTRUCTION_SEED,
    seed_all_generators,
    seed_global_generators,
)
from rlexp.envs.spaces import describe
from rlexp.envs.wrappers import BaseRewardRecorder
from rlexp.objective import Objective
from rlexp.runner.job import Config
from rlexp.train import build_env_factory, objective_of
from rlexp.trust import require_trust

BUILDER = "rlexp.envs.build.build_env"
SAFE = re.compile(rf"{re.escape(BUILDER)}|gymnasium\.wrappers\.[A-Z]\w+")


@dataclass(frozen=True)
class Stage:
    """The terms of the run's own evaluation."""

    env_factory: EnvFactory
    objective: Objective
    most_steps: int
    """Where the environment has no time limit."""
    epsilon: float

    @classmethod
    def of(cls, config: Config, trusted: Collection[str]) -> Self:
        require_trust(config["env"], trusted, SAFE.fullmatch, "--trust {}")
        if not (env_factory := build_env_factory(config)):
            raise UsageError("This run has no Gymnasium environment. Play it with load_policy.")
        objective = objective_of(config)
        most_steps = config["eval"]["window" if objective.continuing else "max_steps"]
        return cls(env_factory, objective, most_steps, config["algorithm"].get("eval_epsilon", 0.0))

    def make(self, policy: Any, **kwargs: Any) -> gymnasium.Env[Any, Any]:
        """Return an instance with further `kwargs`, whose wrappers are as `policy` was trained."""
        seed_global_generators(SHARED_CONSTRUCTION_SEED)
        env = replace(self.env_factory, kwargs=self.env_factory.kwargs | kwargs).make()
        policy.restore_wrappers(env)
        return env

    def limit(self, env: gymnasium.Env[Any, Any]) -> int:
        return (
            describe(env, self.env_factory.name, self.env_factory.channels).time_limit
            or self.most_steps
        )

    def episode(
        self, env: gymnasium.Env[Any, Any], policy: Any, seed: int, limit: int
    ) -> Iterator[float]:
        """Yield 0 after the reset, so that it can be rendered, and then each base reward."""
        recorder = BaseRewardRecorder.attach(env)
        seed_all_generators(env, seed)
        observation, _ = env.reset(seed=seed)
        random = np.random.default_rng([seed, 1])  # Not the environment's stream.
        yield 0.0
        for step in count(1):
            action = policy(observation)
            if self.epsilon and random.random() < self.epsilon:
                action = policy.spec.decode(random.integers(policy.spec.actions))
            result, base_reward = recorder.step_wrapped(env, action)
            observation, _, terminated, truncated, _ = result
            yield base_reward
            if terminated or truncated or step == limit:
                return
