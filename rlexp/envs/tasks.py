"""Textbook tasks as tables. S&B is Sutton and Barto's Reinforcement Learning, 2nd edition."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from rlexp.arrays import Doubles1
from rlexp.mdp import END, FiniteMDP

# The exact solution takes time in the cube of the number of states.
States = Annotated[int, Ge(2), Le(2000)]
Actions = Annotated[int, Ge(1), Le(1000)]

Outcomes = list[tuple[float, int, float]]
"""Each is a chance, a successor and a reward."""


def tabulate(
    start: Doubles1, actions: int, outcomes: Callable[[int, int], Outcomes], **more: Any
) -> FiniteMDP:
    """Unless `more` says otherwise, the task's policy is uniform and its rewards are exact."""
    listed = [[outcomes(state, action) for action in range(actions)] for state in range(len(start))]
    longest = max(len(cell) for row in listed for cell in row)
    padded = [[cell + [(0, END, 0)] * (longest - len(cell)) for cell in row] for row in listed]
    chances, successors, rewards = np.moveaxis(np.array(padded, float), 3, 0).copy()
    even = np.full((len(start), actions), 1 / actions)
    usual: dict[str, Any] = {"policy": even, "behaviour": even, "noise": np.zeros_like(even)}
    return FiniteMDP(chances, successors.astype(np.int64), rewards, start, **usual | more)


def _only(state: int, states: int) -> Doubles1:
    return np.asarray(np.arange(states) == state, np.float64)


def random_walk(states: States = 19, jump: Annotated[int, Ge(1), Le(200)] = 1) -> FiniteMDP:
    """From the middle, jump up to `jump` either way. Leaving pays −1 or +1 (S&B 7.1 and 9.1)."""

    def outcomes(state: int, _: int) -> Outcomes:
        landings = [state + offset for offset in range(-jump, jump + 1) if offset]
        return [
            (0.5 / jump, to, 0) if 0 <= to < states else (0.5 / jump, END, 1 if to > 0 else -1)
            for to in landings
        ]

    return tabulate(_only((states - 1) // 2, states), 1, outcomes)


def boyan_chain(features: bool = True) -> FiniteMDP:
    """From 12 down to 0 in steps of one or two (Boyan, 2002). State `i` is his `i + 1`."""

    def outcomes(state: int, _: int) -> Outcomes:
        return [(0.5, state - 1, -3), (0.5, state - 2, -3)] if state > 1 else last[state]

    last: list[Outcomes] = [[(1, END, -2)], [(0.5, 0, -3), (0.5, END, -3)]]
    nearness = 1 - np.abs(np.arange(1, 13)[:, None] - [12, 8, 4, 0]) / 4
    seen = nearness.clip(0).astype(np.float32) if features else None
    return tabulate(_only(11, 12), 1, outcomes, features=seen)


def baird(features: bool = True) -> FiniteMDP:
    """Action 0 goes to one of six upper states, and action 1 to the lower one (S&B 11.2)."""

    def outcomes(_: int, action: int) -> Outcomes:
        return [(1, 6, 0)] if action else [(1 / 6, upper, 0) for upper in range(6)]

    seen = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]]).astype(np.float32)
    return tabulate(
        np.full(7, 1 / 7),
        2,
        outcomes,
        policy=np.tile([0.0, 1.0], (7, 1)),
        behaviour=np.tile([6 / 7, 1 / 7], (7, 1)),
        features=seen if features else None,
    )


def chain_walk() -> FiniteMDP:
    """Four states, of which the middle two pay. A move slips the other way one time in ten."""

    def outcomes(state: int, action: int) -> Outcomes:
        step, reward = 2 * action - 1, float(state in (1, 2))
        moves = ((0.9, state + step), (0.1, state - step))
        return [(chance, min(max(to, 0), 3), reward) for chance, to in moves]

    return tabulate(np.full(4, 0.25), 2, outcomes)


COMPASS = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""Up, right, down and left, as rows and columns."""


def cliff_walking() -> FiniteMDP:
    """Four rows of twelve, numbered as in Gymnasium. The cliff costs 100 (S&B 6.6)."""

    def outcomes(state: int, action: int) -> Outcomes:
        row = min(max(state // 12 + COMPASS[action][0], 0), 3)
        to = 12 * row + min(max(state % 12 + COMPASS[action][1], 0), 11)
        return [(1, END, -1) if to == 47 else (1, 36, -100) if to > 36 else (1, to, -1)]

    cells = tuple(divmod(state, 12) for state in range(48))
    return tabulate(_only(36, 48), 4, outcomes, cells=cells, goals=cells[47:], traps=cells[37:47])


def aliased_gridworld() -> FiniteMDP:
    """Five cells, seen by their walls, so that two look alike (Silver's lecture 7, our rewards).

    Below the middle cell is the goal, and below each end a trap.
    """
    below = {0: -50, 2: -1, 4: -50}

    def outcomes(state: int, action: int) -> Outcomes:
        down, right = COMPASS[action]
        if down > 0 and state in below:
            return [(1, END, below[state])]
        return [(1, min(max(state + right, 0), 4), -1)]

    walls = np.array([[1, state == 4, state not in below, state == 0] for state in range(5)], "f4")
    drawn = {"goals": ((1, 2),), "traps": ((1, 0), (1, 4))}
    return tabulate(np.full(5, 0.2), 4, outcomes, features=walls, **drawn)


def short_corridor() -> FiniteMDP:
    """Three cells that look alike. The second swaps left (0) and right (1) (S&B 13.1)."""

    def outcomes(state: int, action: int) -> Outcomes:
        to = max(state + (2 * action - 1) * (-1 if state == 1 else 1), 0)
        return [(1, END if to == 3 else to, -1)]

    return tabulate(_only(0, 3), 2, outcomes, features=np.ones((3, 1), "f4"), goals=((0, 3),))


def maximization_bias(actions: Annotated[Actions, Ge(2)] = 10) -> FiniteMDP:
    """State 0 can go left (0) or end (1). Each action of state 1 pays N(−0.1, 1) (S&B 6.7)."""

    def outcomes(state: int, action: int) -> Outcomes:
        return [(1, END, -0.1) if state else (1, END if action % 2 else 1, 0)]

    even = np.array([[0.5] * 2 + [0] * (actions - 2), [1 / actions] * actions])
    noise = np.array([[0.0] * actions, [1.0] * actions])
    more = {"policy": even, "behaviour": even, "noise": noise, "available": (2, actions)}
    return tabulate(_only(0, 2), actions, outcomes, **more)


def blind_cliffwalk(states: States = 10) -> FiniteMDP:
    """The right action alternates, the wrong one ends it, the last pays (Schaul et al., 2016)."""

    def outcomes(state: int, action: int) -> Outcomes:
        if action != state % 2:
            return [(1, END, 0)]
        return [(1, state + 1, 0) if state + 1 < states else (1, END, 1)]

    return tabulate(_only(0, states), 2, outcomes)


def dueling_corridor(actions: Annotated[Actions, Ge(5)] = 5) -> FiniteMDP:
    """Corridors of 10, 50 and 10 cells in the shape of an H, after Wang et al. (2016), 4.1.

    Actions past the four moves do nothing. Going up from the top left cell pays 0.1, and from the
    top right 1. The task's policy is the optimal one for γ = 0.99, with ε = 0.001.
    """
    cells = [(row, column) for column in (0, 51) for row in range(10)]
    cells += [(5, column) for column in range(1, 51)]

    def outcomes(state: int, action: int) -> Outcomes:
        (row, column), (down, right) = cells[state], COMPASS[action] if action < 4 else (0, 0)
        if row + down < 0:
            return [(1, END, 1 if column else 0.1)]
        to = (row + down, column + right)
        return [(1, cells.index(to) if to in cells else state, 0)]

    model = tabulate(np.full(70, 1 / 70), actions, outcomes, cells=tuple(cells))
    best = model.optimal_values(0.99)
    assert best is not None
    greedy = np.eye(actions)[model.backup(best, 0.99).argmax(axis=1)]
    return replace(model, policy=0.999 * greedy + 0.001 / actions)
