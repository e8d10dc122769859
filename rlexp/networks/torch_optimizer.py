"""The steps of `rlexp.compiled.optimizers` for weights that live on a GPU.

`torch.optim` has no count, norm or rest for each member of a stacked tensor.
"""

import math

import numpy as np
import torch

from rlexp.arrays import Ints1, State
from rlexp.compiled import optimizers as constants
from rlexp.compiled.optimizers import ADAM, NATURE_RMSPROP, RMSPROP, SGD
from rlexp.networks.stack import TensorSlot
from rlexp.optimizer import METHODS_AND_MOMENTS, OptimizerName


class TorchOptimizer:
    def __init__(self, flat: torch.Tensor, name: OptimizerName, max_norm: float | None) -> None:
        self.flat = flat
        self.method, moments = METHODS_AND_MOMENTS[name]
        self.max_norm = max_norm or math.inf
        self.moments = flat.new_zeros(len(flat), moments, flat.shape[1])
        self.counts = np.zeros(len(flat), np.int64)
        self.factors = torch.zeros(4, len(flat), 1, pin_memory=flat.is_cuda)

    def prepare(self, rows: Ints1, lr: float) -> None:
        """Put what changes from step to step where a recorded `ascend` finds it."""
        busy = rows > 0
        self.counts += busy
        counts, unbias = np.maximum(self.counts, 1), np.ones(len(rows))
        mean_decay = square_decay = constants.CENTERED_DECAY
        if self.method == RMSPROP:
            square_decay = constants.RMSPROP_DECAY
        rate = lr * busy
        if self.method == ADAM:
            mean_decay, square_decay = constants.ADAM_MEAN_DECAY, constants.ADAM_SQUARE_DECAY
            rate, unbias = rate / (1 - mean_decay**counts), (1 - square_decay**counts) ** -0.5
        shares = ((1 - mean_decay) * busy, (1 - square_decay) * busy)
        self.factors.numpy()[:, :, 0] = (rate, unbias, *shares)

    def ascend(self, members: slice, gradient: torch.Tensor) -> None:
        factors = self.factors.to(self.flat.device, non_blocking=True)
        rate, unbias, mean_share, square_share = factors[:, members]
        flat, mean, square = self.flat[members], self.moments[members, 0], self.moments[members, -1]
        if self.max_norm < math.inf:
            gradient *= (self.max_norm / (gradient.norm(dim=1, keepdim=True) + 1e-6)).clamp(max=1)
        if self.method == SGD:
            flat.addcmul_(gradient, rate)
            return

        square.lerp_(gradient * gradient, square_share)
        if self.method != RMSPROP:
            mean.lerp_(gradient, mean_share)
        if self.method in (ADAM, RMSPROP):
            root = square.sqrt().mul_(unbias).add_(float(constants.EPSILON))
        elif self.method == NATURE_RMSPROP:
            root = square.addcmul(mean, mean, value=-1).abs_().add_(constants.INSIDE_ROOT).sqrt_()
        else:
            root = square.addcmul(mean, mean, value=-1).abs_().sqrt_().add_(constants.OUTSIDE_ROOT)
        flat.addcmul_((mean if self.method == ADAM else gradient) / root, rate)

    def state(self) -> State:
        return {"moments": TensorSlot(self.moments), "counts": self.counts}
