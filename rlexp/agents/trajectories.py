"""Each member's latest episodes, kept until it has as many as an update needs."""

import numpy as np

from rlexp.arrays import Actions, Doubles2, Flags2, Floats3, Ints1, Ints2, State
from rlexp.compiled import kernel
from rlexp.core import Spec, Transition
from rlexp.memory import require_memory
from rlexp.slots import Doubling

READY, FULL = 1, 2
GROWING = ("observations", "actions", "rewards", "times")


class Trajectories:
    """Arrays are `[member, row]`, with episodes end to end, and double when one is full."""

    def __init__(self, members: int, spec: Spec, episodes: int = 1) -> None:
        self.episodes = episodes
        self.observations = np.zeros((members, 64, spec.encoding.size), np.float32)
        self.actions = spec.no_actions(members, 64)
        self.rewards = np.zeros((members, 64))
        self.times = np.zeros((members, 64), np.int64)
        """The steps since a row's episode began."""
        self.cursors = np.zeros((members, 3), np.int64)
        """The rows in use, the row at which the current episode began, and the episodes ended."""
        self.complete = np.zeros(members, np.int64)
        """The rows of the episodes that the last step completed, or else zero."""

    def add(self, transition: Transition, live: Ints1) -> bool:
        """Keep a step of the `live` members, and say whether any is now complete."""
        events = _append(
            self.observations,
            self.actions,
            self.rewards,
            self.times,
            self.cursors,
            self.complete,
            self.episodes,
            live,
            *transition[:3],
            *transition[4:],
        )
        if events & FULL:
            what = f"Holding episodes of {self.rewards.shape[1]:,} steps and more"
            require_memory(3 * self.observations.nbytes, what, "Set env.kwargs.max_episode_steps.")
            for name in GROWING:
                Doubling(self, name).double()
        return bool(events & READY)

    def state(self) -> State:
        own: State = {"cursors": self.cursors}
        return own | {name: Doubling(self, name) for name in GROWING}


@kernel
def _append(
    observations: Floats3,
    actions: Actions,
    rewards: Doubles2,
    times: Ints2,
    cursors: Ints2,
    complete: Ints1,
    episodes: int,
    live: Ints1,
    observation: Floats3,
    action: Actions,
    reward: Doubles2,
    terminated: Flags2,
    truncated: Flags2,
) -> int:
    events = 0
    for member in range(len(live)):
        complete[member] = 0
        if not live[member]:
            continue
        row, began, ended = cursors[member, 0], cursors[member, 1], cursors[member, 2]
        for entry in range(observation.shape[2]):
            observations[member, row, entry] = observation[member, 0, entry]
        actions[member, row] = action[member, 0]
        rewards[member, row], times[member, row] = reward[member, 0], row - began
        row += 1
        if terminated[member, 0] or truncated[member, 0]:
            began, ended = row, ended + 1
        if ended == episodes:
            complete[member], row, began, ended = row, 0, 0, 0
            events |= READY
        elif row == rewards.shape[1]:
            events |= FULL
        cursors[member, 0], cursors[member, 1], cursors[member, 2] = row, began, ended
    return events
