"""Runs a population of any PyTorch modules as one stacked computation, on the CPU or a GPU."""

import copy
import gc
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

from rlexp.arrays import Floats2, Floats3, Inputs, Ints1, State, Streams
from rlexp.core import nest
from rlexp.networks.noisy import draw_noise
from rlexp.networks.stack import Stack, TensorSlot
from rlexp.networks.torch_optimizer import TorchOptimizer
from rlexp.optimizer import Optimizer, OptimizerName

EVERYONE = slice(None)
PLAIN_CALLS = 3

ROW_MULTIPLE = 32
"""PyTorch rounds the last few numbers of a tensor otherwise than those in its vector registers.
With rows padded to this there are none, so a member's bits do not depend on its company."""


class StackedNetwork:
    """An `Approximator`. Only observations, outputs and errors cross to its device."""

    compiled = False

    def __init__(
        self,
        modules: Sequence[nn.Module],
        shape: tuple[int, ...],
        outputs: int,
        optimizer: OptimizerName,
        max_grad_norm: float | None,
        device: str,
    ) -> None:
        self.device, self.shape, self.outputs = device, shape, outputs
        self.scale = 1.0
        """What the inputs are multiplied by, once they have crossed."""
        self._adopt(Stack(modules, device))
        self.optimizer: Optimizer | TorchOptimizer
        if device == "cpu":
            self.optimizer = Optimizer(self.parameters, optimizer, max_grad_norm)
        else:
            self.optimizer = TorchOptimizer(self.stack.flat, optimizer, max_grad_norm)

    def _adopt(self, stack: Stack) -> None:
        self.stack = stack
        self.noise = self.staging(len(stack.flat), sum(stack.noise_sizes.values()))
        self.passes: dict[Any, Pass] = {}
        self.pending: list[Pass] = []

    def staging(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """Host memory that the device can read and write by itself."""
        return torch.zeros(shape, dtype=dtype, pin_memory=self.device != "cpu")

    @property
    def parameters(self) -> Floats2:
        return self.stack.flat.cpu().numpy()

    def set_noise(self, streams: Streams | None) -> None:
        draw_noise(self.noise.numpy(), streams)

    def predict(self, inputs: Inputs, rows: Ints1) -> Floats3:
        return self._run([self._whole(inputs, training=False)], inputs, rows)

    def forward(self, inputs: Inputs, rows: Ints1) -> Floats3:
        """Uneven batches run member by member, as statistics must see each one's rows alone."""
        full = rows == inputs.shape[1]
        if full.all() or (not self.stack.fixed and (full | (rows == 0)).all()):
            self.pending = [self._whole(inputs, training=True)]
        else:
            busy = [(slice(at, at + 1), count) for at, count in enumerate(rows.tolist()) if count]
            self.pending = [Pass(self, *share, inputs.dtype, training=True) for share in busy]
        return self._run(self.pending, inputs, rows)

    def _whole(self, inputs: Inputs, training: bool) -> Pass:
        key = (inputs.shape[1], inputs.dtype, training)
        if key not in self.passes:
            self.passes[key] = Pass(self, EVERYONE, *key)
        return self.passes[key]

    def _run(self, passes: list[Pass], inputs: Inputs, rows: Ints1) -> Floats3:
        outputs = np.zeros((*inputs.shape[:2], self.outputs), np.float32)
        for one in passes:
            outputs[one.used] = one.forward(inputs[one.used], rows[one.members])
        if rows.min() < inputs.shape[1]:
            outputs[np.arange(inputs.shape[1]) >= rows[:, None]] = 0
        return outputs

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        if isinstance(self.optimizer, TorchOptimizer):
            self.optimizer.prepare(rows, lr)
            for one in self.pending:
                one.backward(errors[one.used], self.optimizer.ascend)
            return
        gradients = np.empty_like(self.parameters)
        for one in self.pending:
            one.backward(errors[one.used], torch.from_numpy(gradients).__setitem__)
        self.optimizer.ascend(self.parameters, gradients, rows, lr)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._adopt(self.stack.copy())
        return twin

    def track(self, source: Self, rate: float) -> None:
        self.stack.track(source.stack, rate)

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        return {name: tensor.cpu().numpy() for name, tensor in self.stack.tensors(member).items()}

    def state(self) -> State:
        own: State = {f"buffers.{name}": TensorSlot(x) for name, x in self.stack.fixed.items()}
        return {"parameters": TensorSlot(self.stack.flat), **own} | nest(optimizer=self.optimizer)


class Pass:
    """Batches of one shape through some members, by way of fixed places in host memory.

    A pass that keeps coming back is recorded. On a GPU that gives CUDA graphs, each one launch in
    place of dozens, and on the CPU a plain list of operations, free of `vmap`'s bookkeeping.
    """

    def __init__(
        self, network: StackedNetwork, members: slice, count: int, dtype: Any, training: bool
    ) -> None:
        self.network, self.members, self.training = network, members, training
        self.used = (members, slice(count))
        self.on_gpu = network.stack.flat.is_cuda
        rows = count if self.on_gpu else -(-count // ROW_MULTIPLE) * ROW_MULTIPLE
        shape = (len(network.stack.flat[members]), rows)
        self.inputs = network.staging(*shape, *network.shape, dtype=getattr(torch, str(dtype)))
        self.outputs, self.errors = (network.staging(*shape, network.outputs) for _ in range(2))
        self.views = [
            x.numpy().reshape(*shape, -1)[:, :count]
            for x in (self.inputs, self.outputs, self.errors)
        ]
        self.run: Callable[..., torch.Tensor] = lambda *tensors: network.stack.run(
            members, *tensors
        )
        self.calls = 0
        self.graphs: dict[str, torch.cuda.CUDAGraph] = {}

    def forward(self, inputs: Inputs, rows: Ints1) -> Floats3:
        self.views[0][:] = inputs
        if rows.min() < self.inputs.shape[1]:
            # Other rows have no error, but 0 · NaN is NaN, which a module may make of zeros.
            staged = self.inputs.numpy()
            for member, count in enumerate(rows.tolist()):
                staged[member, count:] = staged[member if count else rows.argmax(), 0]
        self.calls += 1
        self._launch("forward", self._forward)
        if self.on_gpu:
            torch.cuda.synchronize()
        return self.views[1]

    def _forward(self) -> None:
        network = self.network
        batch, noise = (
            x.to(network.device, non_blocking=True) for x in (self.inputs, network.noise)
        )
        # Taken anew, as autograd ties them to a stream, and a recording has its own.
        self.weights = network.stack.weights(self.members, self.training)
        # The product is also a copy, in which a module may work in place.
        arguments = (self.weights, batch * network.scale, noise)
        if self.calls == PLAIN_CALLS + 1 and not self.on_gpu:
            self.run = make_fx(self.run)(self.weights, arguments[1].clone(), noise).forward
        self.result = self.run(*arguments)
        self.outputs.copy_(self.result.detach(), non_blocking=True)

    def backward(self, errors: Floats3, take: Callable[[slice, torch.Tensor], None]) -> None:
        """A GPU goes on with this until the host next asks for outputs."""

        def work() -> None:
            slopes = self.errors.to(self.network.device, non_blocking=True)
            # A recorded forward pass writes to its saved tensors again, so they must stay.
            (gradient,) = torch.autograd.grad(
                self.result, self.weights, slopes, retain_graph=bool(self.graphs)
            )
            take(self.members, gradient)

        self.views[2][:] = errors
        self._launch("backward", work)

    def _launch(self, name: str, work: Callable[[], None]) -> None:
        if not self.on_gpu or self.calls <= PLAIN_CALLS:
            return work()
        if name not in self.graphs:
            gc.collect()  # To free an earlier network's graphs in mid-recording would spoil it.
            self.graphs[name] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graphs[name]):
                work()
        self.graphs[name].replay()
