"""Lets a new algorithm state its rule as an ordinary PyTorch loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rlexp.arrays import Doubles1, Floats3, Ints1


def loss_errors(
    loss: Callable[..., torch.Tensor], outputs: Floats3, rows: Ints1, *arrays: NDArray[Any]
) -> tuple[Floats3, Doubles1]:
    """The errors with which `Approximator.update` descends a loss, and each member's loss.

    `loss` sees one member: its rows of the outputs, and then of each array, as tensors.
    """
    errors, losses = np.zeros_like(outputs), np.zeros(len(rows))
    for member in np.flatnonzero(rows).tolist():
        own = (member, slice(rows[member]))
        leaf = torch.tensor(outputs[own], requires_grad=True)
        value = loss(leaf, *(torch.tensor(array[own]) for array in arrays))
        errors[own], losses[member] = -torch.autograd.grad(value, leaf)[0].numpy(), value.item()
    return errors, losses
