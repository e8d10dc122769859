"""Lets the lanes of a `Director` step in turn, so that every clock stops exactly on a mark."""

from collections.abc import Iterator

import numpy as np

from rlexp.arrays import Flags2, Ints1, State
from rlexp.compiled import kernel
from rlexp.runner.episodes import Episodes


class Turns:
    """A round of the lanes that a mark cuts short goes on from there, so marks change no result."""

    def __init__(self, wanted: Flags2, episodes: Episodes) -> None:
        self.wanted = wanted
        self.episodes = episodes
        self.next_lanes = np.zeros(len(wanted), np.int64)

    def until(self, mark: int) -> Iterator[int]:
        """Members that reach the mark wait for the others."""
        episodes = self.episodes
        clocks = (episodes.steps, mark, episodes.counts, episodes.due)
        while _admit(self.wanted, self.next_lanes, *clocks, episodes.active):
            yield mark

    def state(self) -> State:
        return {"next_lanes": self.next_lanes}


@kernel
def _admit(
    wanted: Flags2,
    next_lanes: Ints1,
    steps: Ints1,
    mark: int,
    counts: Ints1,
    due: Ints1,
    active: Flags2,
) -> bool:
    """Choose the lanes of the next step, and say whether there is any."""
    admitted = False
    for member in range(len(steps)):
        # Any lane may end an episode, so a count of episodes is a mark too.
        room = min(mark - steps[member], due[member] - counts[member])
        first, next_lanes[member] = next_lanes[member], 0
        active[member] = False
        for lane in range(first, wanted.shape[1]):
            if wanted[member, lane]:
                if room <= 0:
                    next_lanes[member] = lane
                    break
                active[member, lane] = admitted = True
                room -= 1
    return admitted
