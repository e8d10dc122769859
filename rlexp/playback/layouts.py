"""The states of a grid or a two-dimensional task, and where each lies on a map."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from rlexp.core import Spec
from rlexp.envs.tasks import COMPASS
from rlexp.mdp import FiniteMDP

Cell = tuple[int, int]

POINTS = 150
AXES = {"MountainCar": ("position", "velocity"), "Pendulum": ("angle", "angular velocity")}


@dataclass(frozen=True)
class Grid:
    observations: NDArray[Any]
    """Encoded, for each state."""
    cells: list[Cell]
    moves: tuple[Cell, ...]
    """The step in rows and columns of each of the first actions."""
    ends: dict[Cell, str] = field(default_factory=dict)
    """Cells in which nothing is chosen: each a goal or a trap."""


@dataclass(frozen=True)
class Chain:
    observations: NDArray[Any]


@dataclass(frozen=True)
class Plane:
    observations: NDArray[Any]
    """Row by row, from the lowest of the second axis upward."""
    places: tuple[NDArray[Any], ...]
    names: tuple[str, str]


Layout = Grid | Chain | Plane


def layout_of(env: gymnasium.Env[Any, Any], spec: Spec, is_wrapped: bool) -> Layout | None:
    """A wrapper may change what the observations mean, which leaves only their bounds to go by."""
    core: Any = env.unwrapped
    kind = "" if is_wrapped else type(core).__name__.removesuffix("Env")
    if kind and (model := getattr(core, "finite_mdp", None)):
        return _of_model(model, spec)
    if kind == "FrozenLake":
        ends = {"G": "goal", "H": "trap"}
        letters = np.ndenumerate(core.desc.astype(str))
        found: Any = {cell: ends[letter] for cell, letter in letters if letter in ends}
        return _numbered(core.desc.shape, ((0, -1), (1, 0), (0, 1), (-1, 0)), found)
    if kind == "CliffWalking":
        found = {(3, column): "trap" for column in range(1, 11)} | {(3, 11): "goal"}
        return _numbered(core.shape, COMPASS, found)
    if kind == "Pendulum":
        places = (np.linspace(-np.pi, np.pi, POINTS), np.linspace(-8, 8, POINTS))
        angle, speed = (axis.ravel() for axis in np.meshgrid(*places))
        return Plane(np.column_stack([np.cos(angle), np.sin(angle), speed]), places, AXES[kind])
    if spec.encoding.size == 2 and len(bounds := [bound for bound in spec.bounds if bound]) == 2:
        pairs = zip(bounds, spec.encoding.categories, strict=True)
        axes = tuple(np.linspace(low, high, count or POINTS) for (low, high), count in pairs)
        observations = np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)])
        names = AXES.get(kind.removeprefix("Continuous_"), ("observation 0", "observation 1"))
        return Plane(observations, axes, names)
    return None


def _of_model(model: FiniteMDP, spec: Spec) -> Grid | Chain:
    if not (model.cells or model.traps):
        return Chain(model.observations)
    cells = list(model.cells or ((0, state) for state in range(len(model.start))))
    ends = dict.fromkeys(model.goals, "goal") | dict.fromkeys(model.traps, "trap")
    return Grid(model.observations, cells, COMPASS[: spec.actions], ends)


def _numbered(shape: Cell, moves: tuple[Cell, ...], ends: dict[Cell, str]) -> Grid:
    cells = [(row, column) for row in range(shape[0]) for column in range(shape[1])]
    return Grid(np.arange(len(cells))[:, None], cells, moves, ends)
