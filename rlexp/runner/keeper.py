"""Brings the logger, the run folders and the checkpoints up to date, by the clock."""

import math
from collections.abc import Callable
from functools import partial
from time import monotonic

from rlexp.runner import resume
from rlexp.runner.population import Population
from rlexp.runner.stopping import extend_timeout, stop_if_requested

SECONDS_BETWEEN_VISITS = 1.0
WRITING_SHARE, CHECKPOINT_SHARE = 0.01, 0.02


class Chore:
    """Work that is due every `period` seconds, or less often if it would exceed its `share`."""

    def __init__(self, work: Callable[[], None], period: float, share: float) -> None:
        self.work, self.period, self.share = work, period, share
        self.due, self.cost = monotonic() + period, 0.0

    def do(self) -> None:
        began = monotonic()
        self.work()
        earlier, self.cost = self.cost, monotonic() - began
        # One slow time may be a suspended job or a stalled disk, and must not put off the next.
        self.due = monotonic() + max(self.period, min(earlier, self.cost) / self.share)


def save_checkpoints(population: Population) -> None:
    with extend_timeout(math.inf):
        resume.save(population)


class Keeper:
    def __init__(self, population: Population, period: float | None) -> None:
        self.population = population
        self.files = Chore(population.save, 0, WRITING_SHARE)
        save = partial(save_checkpoints, population)
        self.checkpoints = Chore(save, period or math.inf, CHECKPOINT_SHARE)
        self._plan_visit()

    def visit(self) -> None:
        stop_if_requested()
        for run in self.population.live.values():
            run.mirror()
        if monotonic() > self.checkpoints.due:  # This writes the files too.
            self.checkpoints.do()
        elif monotonic() > self.files.due:
            self.files.do()
        self._plan_visit()

    def _plan_visit(self) -> None:
        self.next_visit = min(monotonic() + SECONDS_BETWEEN_VISITS, self.checkpoints.due)
