"""The stages of the conformance check. They run in a child process, and fill in a report."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import psutil

from rlexp.core import UsageError
from rlexp.envs import api_check
from rlexp.envs.factory import EnvFactory
from rlexp.envs.global_generators import find_global_generator_calls, get_global_states
from rlexp.envs.instance import EnvInstance
from rlexp.envs.report import EnvReport
from rlexp.envs.rollout import Rollout
from rlexp.envs.wrapper_state import is_normalizer
from rlexp.envs.wrappers import BaseRewardRecorder

SEED, OTHER_SEED = 1, 2


def run_stages(
    env_factory: EnvFactory, report: EnvReport, send_report: Callable[[], None]
) -> Rollout:
    """Return the first rollout. `send_report` is called before the stage most likely to crash."""
    earlier_children, earlier_states = set(psutil.Process().children()), get_global_states()
    with closing(EnvInstance(env_factory, report)) as instance:
        generator_names = _find_changed_generators(earlier_states)
        instance.recorder = BaseRewardRecorder.attach(instance.env)
        first = _play_first_rollout(instance, env_factory)
        generator_names |= _find_changed_generators(first.initial_global_states)
        generator_names |= find_global_generator_calls(instance.env)
        api_check.require_declared_range(np.array(first.observations), instance.spec.encoding)
        _check_history(instance, first, report)
        api_check.require_declared_shapes(instance.env, instance.spec.encoding)
        if generator_names:
            report.isolation_reason = f"it uses the global generator of {min(generator_names)}"
        elif set(psutil.Process().children()) - earlier_children:
            report.isolation_reason = "it starts a child process"
        else:
            send_report()
            report.isolation_reason = _check_second_instance(env_factory, instance, first)
    return first


def _find_changed_generators(earlier_states: dict[str, Any]) -> set[str]:
    states = get_global_states()
    return {name for name, state in earlier_states.items() if states[name] != state}


def _play_first_rollout(instance: EnvInstance, env_factory: EnvFactory) -> Rollout:
    """If it raises, look for a cause that has a clearer message."""
    try:
        return Rollout(instance, SEED).play_first_episode()
    except Exception as error:
        api_check.require_gymnasium_api(instance.env, env_factory.name)
        api_check.require_declared_shapes(instance.env, instance.spec.encoding)
        if env_factory.life_ends_episode and error.args == ("lives",):
            raise UsageError(
                f"{env_factory.name} has no lives. Drop env.life_ends_episode."
            ) from None
        raise


def _check_history(instance: EnvInstance, first: Rollout, report: EnvReport) -> None:
    """Replay a rollout with the state of all wrappers restored, and then only the normalisers'."""
    tracker, step_count = instance.wrapper_state, first.step_count
    saved_state = tracker.get_state()
    expected = Rollout(instance, SEED).play(step_count) if saved_state else first
    for has_extra_reset in (False, True):  # One count of resets may be a multiple of a cycle.
        if has_extra_reset:
            instance.env.reset()
        tracker.set_state(saved_state)
        if not (actual := Rollout(instance, SEED).play(step_count)).matches(expected):
            report.history_dependent = True
            report.untracked_statistics = actual.transforms_differently(expected)
            return

    normalizers = {name for name, wrapper in tracker.wrappers.items() if is_normalizer(wrapper)}
    for has_extra_reset in (False, True) if saved_state.keys() - normalizers else ():
        if has_extra_reset:
            instance.env.reset()
        state = tracker.get_state() | {x: saved_state.get(x, {}) for x in normalizers}
        tracker.set_state(state)
        if not (actual := Rollout(instance, SEED).play(step_count)).matches(expected):
            report.stateful_wrappers = True
            report.stateful_observations = actual.transforms_differently(expected)
            return
        report.persistent_arrays |= not has_extra_reset and any(
            "'array'" in repr(leaf) and leaf != state.get(name, {}).get(path)
            for name, leaves in tracker.get_state().items()
            for path, leaf in leaves.items()
            if name not in normalizers
        )


def _check_second_instance(
    env_factory: EnvFactory, instance: EnvInstance, first: Rollout
) -> str | None:
    """Replay the first rollout on a new instance, alternating with other steps of `instance`."""
    try:
        second = EnvInstance(env_factory, instance.report, description=instance.description)
    except Exception, SystemExit:
        return "a process cannot hold two instances"
    with closing(second):
        for space in (instance.env.action_space, instance.env.observation_space):
            space.seed()  # A class attribute is shared, and only an isolated one gets a seed.
        actual, other = Rollout(second, SEED, False), Rollout(instance, OTHER_SEED, False)
        for _ in range(first.step_count):
            other.step()
            actual.step()
    return None if actual.matches(first) else "two instances with one seed play different episodes"
