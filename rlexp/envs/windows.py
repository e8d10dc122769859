"""A continuing task, cut into stretches that the rest of rlexp treats as episodes."""

from dataclasses import replace
from typing import Any

import numpy as np

from rlexp.arrays import Actions, Flags1, Flags2, Ints2, State, Streams
from rlexp.compiled import kernel
from rlexp.core import Env, Transition, UsageError, nest


class Windows:
    """An `Env` that flags every `window`-th step of a lane as truncated, and resets nothing."""

    def __init__(self, inner: Env, window: int) -> None:
        self.inner = inner
        self.window = window
        self.spec = replace(inner.spec, time_limit=window)
        self.compiled, self.model, self.modules = inner.compiled, inner.model, inner.modules
        self.isolated = inner.isolated
        self.cut: list[int] = []
        self.observation, self.active, self.faults = inner.observation, inner.active, inner.faults
        self.outcome, self.wrapped_reward = inner.outcome, inner.wrapped_reward
        self.elapsed = np.zeros(inner.active.shape, np.int64)
        self.ended = np.zeros(len(inner.active), bool)

    def reset(self, streams: Streams) -> None:
        self.elapsed[:] = 0
        self.inner.reset(streams)

    def restart(self, member: int, streams: Streams) -> None:
        self.elapsed[member, : len(streams)] = 0
        self.inner.restart(member, streams)

    def step(self, actions: Actions) -> Transition:
        transition = self.inner.step(actions)
        if self.cut:  # That is no end of the environment's own.
            self.outcome.truncated[self.cut], self.cut = False, []
        if _mark(self.elapsed, self.window, self.active, self.ended, *self.outcome[4:]):
            for member in np.flatnonzero(self.ended).tolist():
                self.active[member] = False
                self.faults[member] = UsageError(
                    "An episode ended, so the task is not continuing. Use objective=start_value."
                )
        return transition

    def recover(self) -> list[int]:
        self.cut = self.inner.recover()
        return self.cut

    def take_metrics(self, run_index: int) -> dict[str, float]:
        return self.inner.take_metrics(run_index)

    def get_wrapper_state(self, run_index: int) -> dict[str, Any]:
        return self.inner.get_wrapper_state(run_index)

    def begin_evaluation(self, run_index: int, wrapper_state: dict[str, Any]) -> None:
        self.inner.begin_evaluation(run_index, wrapper_state)

    def export_wrappers(self, run_index: int) -> dict[str, Any]:
        return self.inner.export_wrappers(run_index)

    def state(self) -> State:
        return {"elapsed": self.elapsed} | nest(inner=self.inner)

    def close(self) -> None:
        self.inner.close()


@kernel
def _mark(
    elapsed: Ints2,
    window: int,
    active: Flags2,
    ended: Flags1,
    terminated: Flags2,
    truncated: Flags2,
) -> bool:
    """Say whether the environment itself ended any member's episode."""
    for member in range(len(ended)):
        ended[member] = False
        for lane in range(active.shape[1]):
            if active[member, lane]:
                ended[member] |= terminated[member, lane] or truncated[member, lane]
                elapsed[member, lane] += 1
                truncated[member, lane] = elapsed[member, lane] % window == 0
    return bool(ended.any())
