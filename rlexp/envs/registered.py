"""One of rlexp's tasks as a Gymnasium environment, played by the same engine as in training."""

from functools import lru_cache
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import ValidationError, validate_call

from rlexp.core import parameters_of
from rlexp.envs import puck_world, tasks
from rlexp.envs.compiled import CompiledEnv, Dynamics
from rlexp.envs.drawing import draw_grid, draw_puck
from rlexp.envs.finite import dynamics_of


@lru_cache(maxsize=8)
def task_dynamics(task: str, **kwargs: Any) -> Dynamics:
    make = getattr(tasks, task, None) or getattr(puck_world, task)
    try:
        made = validate_call(make)(**kwargs)
        return made if isinstance(made, Dynamics) else dynamics_of(made)
    except ValidationError as error:
        first, known = error.errors()[0], ", ".join(parameters_of(make)) or "none"
        raise ValueError(f"{first['loc'][0]}: {first['msg']}. Its keywords: {known}.") from None


class RegisteredEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **kwargs: Any) -> None:
        self.render_mode = render_mode
        self.engine = CompiledEnv(task_dynamics(task, **kwargs), None, members=1, lanes=1)
        self.finite_mdp, spec = self.engine.model, self.engine.spec
        if self.finite_mdp:
            self.metadata = self.metadata | {"render_fps": 4}
        self.action_space = spaces.Discrete(spec.actions)
        if spec.controls:  # These tasks' bounds are ±1, so an action needs no scaling.
            self.action_space = spaces.Box(-1, 1, spec.controls.shape)
        self.states = spec.encoding.categories[0]
        low, high = np.array(spec.bounds, np.float32).T
        self.observation_space = (
            spaces.Discrete(self.states) if self.states else spaces.Box(low, high)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.engine.reset(self.np_random.integers(2**64, size=1, dtype=np.uint64))
        self.shown: Any = self.engine.states[0].copy()
        return self._observed(self.engine.observation[0, 0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not (self.engine.spec.controls or self.action_space.contains(action)):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        step = self.engine.step(np.array([[action]]))
        # The engine has begun the next episode, which is not to be shown.
        self.shown = None if step.terminated.item() else self.engine.states[0].copy()
        observation = self._observed(step.next_observation[0, 0])
        return observation, step.reward.item(), step.terminated.item(), False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.finite_mdp:
            return draw_grid(self.finite_mdp, None if self.shown is None else int(self.shown[0]))
        return draw_puck(self.shown)

    def _observed(self, row: Any) -> Any:
        return int(row[0]) if self.states else row.copy()
