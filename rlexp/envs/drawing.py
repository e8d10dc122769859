"""Frames of rlexp's own tasks, which need no display."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from rlexp.arrays import Doubles1
from rlexp.envs.puck_world import PLACE, RADIUS, TARGET
from rlexp.mdp import FiniteMDP

Frame = NDArray[np.uint8]

AGENT, GOAL, TRAP, FLOOR = "#0072B2", "#009E73", "#D55E00", "#EEEEEE"
WIDEST = 960
PUCK_WORLD_SIDE = 400
STATES_IN_A_ROW = 50


def draw_grid(model: FiniteMDP, state: int | None) -> Frame:
    """`state` is None once the episode has ended."""
    cells = model.cells or tuple(divmod(at, STATES_IN_A_ROW) for at in range(len(model.start)))
    colours = {
        cell: colour
        for group, colour in ((cells, FLOOR), (model.goals, GOAL), (model.traps, TRAP))
        for cell in group
    }
    rows, columns = (max(places) + 1 for places in zip(*colours, strict=True))
    side = min(80, WIDEST // columns // 2 * 2)
    image = Image.new("RGB", (columns * side, rows * side), "white")
    pen = ImageDraw.Draw(image)
    for (row, column), colour in colours.items():
        corners = (column * side, row * side, (column + 1) * side - 1, (row + 1) * side - 1)
        pen.rectangle(corners, colour, outline="gray")
    if state is not None:
        row, column = cells[state]
        pen.circle(((column + 0.5) * side, (row + 0.5) * side), 0.3 * side, AGENT)
    return np.array(image)


def draw_puck(state: Doubles1) -> Frame:
    image = Image.new("RGB", (PUCK_WORLD_SIDE, PUCK_WORLD_SIDE), FLOOR)
    for first, radius, colour in ((PLACE, RADIUS, AGENT), (TARGET, RADIUS / 3, GOAL)):
        centre = (PUCK_WORLD_SIDE * state[first : first + 2]).tolist()
        ImageDraw.Draw(image).circle(centre, PUCK_WORLD_SIDE * radius, colour)
    return np.array(image)
