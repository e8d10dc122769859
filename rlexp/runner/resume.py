"""Saves a population run by run, and puts any runs that stopped at one point back together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlexp.core import UsageError
from rlexp.runner.population import Population
from rlexp.tracking.checkpoints import Checkpoint, Checkpoints, Chunked


def save(population: Population) -> None:
    population.save()
    state = population.state()
    for member, run in population.live.items():
        # Lanes that take turns let members be anywhere on their way to the same mark.
        step = None if population.turns else run.result["steps"]
        point = {"point": [population.mark, step, run.result["trained_on"]]}
        arrays = {name: np.asarray(slot[member]) for name, slot in state.items()}
        Checkpoints(run.folder).write(run.record() | point, arrays)


def point_of(checkpoint: Checkpoint | None) -> tuple[Any, ...]:
    """The mark ahead, the step and the device. Runs that agree in these can train together."""
    return tuple(checkpoint.record["point"]) if checkpoint else ()


def restore(population: Population, checkpoints: Sequence[Checkpoint]) -> None:
    state = population.state()
    for member, checkpoint in enumerate(checkpoints):
        saved = dict(checkpoint.arrays())
        optional = {name for name, slot in state.items() if getattr(slot, "optional", False)}
        if strays := sorted((saved.keys() ^ state.keys()) - optional):
            raise _misfit(checkpoint, strays[0])
        for name, array in saved.items():
            if not _put(state[name], member, array):
                raise _misfit(checkpoint, name)
    population.mark = point_of(checkpoints[0])[0]
    for member in population.env.recover():
        result = population.live[member].result
        result["episodes_cut_at"] = [*result["episodes_cut_at"], result["steps"]]


def _put(slot: Any, member: int, saved: Any) -> bool:
    sized = hasattr(slot, "shape")
    if sized and (tuple(saved.shape), np.dtype(saved.dtype)) != (slot.shape[1:], slot.dtype):
        return False
    if isinstance(saved, Chunked):
        if isinstance(slot, np.ndarray) and slot[member].flags.c_contiguous:
            saved.read_into(slot[member])
            return True
        saved.read_into(saved := np.zeros(saved.shape, saved.dtype))
    slot[member] = saved
    return True


def _misfit(checkpoint: Checkpoint, name: str) -> UsageError:
    return UsageError(
        f"{checkpoint.path} does not fit the parts as they are built now, at {name}. Restore the "
        "code, or remove that folder to start the run over."
    )
