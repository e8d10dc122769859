"""Turns the `env` of a config into lanes for a population."""

from dataclasses import replace
from typing import Any, TypedDict, Unpack

from rlexp.arrays import Streams
from rlexp.core import Env, UsageError
from rlexp.envs.acrobot import ACROBOT
from rlexp.envs.adapter import GymnasiumEnv, IsolationMode
from rlexp.envs.cartpole import CARTPOLE
from rlexp.envs.compiled import CompiledEnv
from rlexp.envs.conformance import check_env
from rlexp.envs.factory import LIMIT, NO_LIMIT, EnvFactory
from rlexp.envs.mountain_car import MOUNTAIN_CAR
from rlexp.envs.pendulum import PENDULUM
from rlexp.envs.registered import task_dynamics
from rlexp.envs.registration import TASKS_AND_TIME_LIMITS
from rlexp.envs.report import EnvReport
from rlexp.envs.spaces import Channels

DYNAMICS_AND_TIME_LIMITS = {
    "Acrobot-v1": (ACROBOT, 500),
    "CartPole-v0": (CARTPOLE, 200),
    "CartPole-v1": (CARTPOLE, 500),
    "MountainCar-v0": (MOUNTAIN_CAR, 200),
    "Pendulum-v1": (PENDULUM, 200),
}


class GymnasiumSettings(TypedDict, total=False):
    factory: str | None
    wrappers: list[Any]
    channels: Channels
    clip_rewards: bool
    life_ends_episode: bool


def make_env_factory(
    id: str | None, kwargs: dict[str, Any], continuing: bool, **settings: Unpack[GymnasiumSettings]
) -> EnvFactory:
    """A `continuing` environment loses its time limit."""
    limit = _checked_limit(kwargs.get(LIMIT))
    if continuing and limit not in (None, NO_LIMIT):
        raise UsageError(f"A continuing objective has no time limit. Drop env.kwargs.{LIMIT}.")
    limit = NO_LIMIT if continuing else limit
    kwargs = {key: value for key, value in kwargs.items() if key != LIMIT}
    return EnvFactory(id, kwargs | ({LIMIT: limit} if limit else {}), **settings)


def build_env(
    members: int,
    lanes: int,
    id: str | None,
    kwargs: dict[str, Any],
    compiled: bool,
    endless: bool = False,
    report: EnvReport | None = None,
    isolate: IsolationMode = "auto",
    autoreset: bool = True,
    construction_streams: Streams | None = None,
    **settings: Unpack[GymnasiumSettings],
) -> Env:
    """Compiled dynamics are used only where they are what `gymnasium.make` would give.

    `GymnasiumEnv` describes the arguments from `report` on. `report=None` runs the check.
    """
    env_factory = make_env_factory(id, kwargs, endless, **settings)
    task_kwargs = dict(env_factory.kwargs)
    limit = task_kwargs.pop(LIMIT, None)
    compiled = compiled and not any(settings.values())
    default_limit: int | None
    if compiled and id in TASKS_AND_TIME_LIMITS:
        task, default_limit = TASKS_AND_TIME_LIMITS[id]
        try:
            dynamics = task_dynamics(task, **task_kwargs)
        except (TypeError, ValueError) as error:
            raise UsageError(f"env.kwargs={task_kwargs} does not suit {id}: {error}") from error
    elif compiled and id in DYNAMICS_AND_TIME_LIMITS and not task_kwargs:
        dynamics, default_limit = DYNAMICS_AND_TIME_LIMITS[id]
    else:
        env = GymnasiumEnv(
            env_factory,
            members,
            lanes,
            report or check_env(env_factory),
            isolate,
            autoreset,
            construction_streams,
        )
        if id in DYNAMICS_AND_TIME_LIMITS and not env_factory.wrappers:
            env.spec = replace(env.spec, bounds=DYNAMICS_AND_TIME_LIMITS[id][0].spec.bounds)
        return env
    if isolate is True:
        raise UsageError(
            f"isolate_env=true does not apply to the compiled {id}. Drop it, or add "
            "env.compiled=false."
        )
    if endless and dynamics.terminates:
        raise UsageError(f"{id} has episodes that end. Use objective=start_value.")
    time_limit = None if limit == NO_LIMIT else limit or default_limit
    return CompiledEnv(dynamics, time_limit, members, lanes)


def _checked_limit(limit: Any) -> int | None:
    if limit is None:
        return None
    if type(limit) in (int, float) and limit % 1 == 0 and (limit == NO_LIMIT or 0 < limit < 2**63):
        return int(limit)
    raise UsageError(
        f"env.kwargs.{LIMIT}={limit} is not valid. Give a whole number above 0, or -1 for no limit."
    )
