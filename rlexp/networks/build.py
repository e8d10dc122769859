"""Turns the `network` of a config into an approximator for a population."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from rlexp.arrays import Streams
from rlexp.compiled.random import make_streams
from rlexp.core import Approximator, Spec, UsageError, parameters_of, supply
from rlexp.features.base import FeatureMap
from rlexp.features.linear import Linear
from rlexp.features.sparse import Raw
from rlexp.networks.executors import Placement, execute
from rlexp.networks.modes import set_frozen_to_eval, use_eval_mode
from rlexp.networks.modules import two_streams
from rlexp.networks.noisy import noise_sizes, with_noise
from rlexp.networks.normalized import Moments, Normalized
from rlexp.networks.transforms import Dueling, Masked, OneHot, Pixels, Transformed
from rlexp.optimizer import OptimizerName


@dataclass(frozen=True)
class Network:
    """What all of an agent's approximators are built from."""

    make: Callable[..., Any]
    """Makes a module or features, and may name `inputs`, `shape`, `outputs`, `spec`, `members`."""
    placement: Placement = field(default_factory=Placement)
    moments: Moments | None = None
    """What to normalise observations by."""


def build_approximator(
    network: Network,
    spec: Spec,
    outputs: int,
    seeds: Sequence[int],
    optimizer: OptimizerName | None = None,
    max_grad_norm: float | None = None,
    dueling: bool = False,
    purpose: str = "initialisation",
    fitted: bool = False,
    atoms: int = 1,
    noise: float | None = None,
) -> Approximator:
    """Each member's weights come from its seed and `purpose`. The fastest executor is chosen.

    With no `optimizer`, features take SGD and modules Adam. An agent that `fitted` says solves for
    its weights is the only kind that fills a kernel's dictionary. Each output comes `atoms` times,
    and `noise` is the first scale of noisy layers.
    """
    with torch.random.fork_rng(devices=[]):
        made = make_network(network, spec, outputs, len(seeds))
        if loose := _loose_arrays(made):
            again = _loose_arrays(make_network(network, spec, outputs))
            for name in [name for name in loose if loose[name] != again[name]]:
                raise UsageError(
                    f"network draws {name} at random, but would not save it. Use register_buffer."
                )
    width, encoding = (outputs + dueling) * atoms, spec.encoding
    approximator: Approximator
    if isinstance(made, FeatureMap):
        _check_features(made, network, fitted, noise)
        approximator = Linear(made, len(seeds), width, optimizer or "sgd", max_grad_norm)
    else:
        streams = make_streams(seeds, purpose)
        modules = seeded_modules(network, spec, outputs, dueling, atoms, noise, streams)
        stepping = (optimizer or "adam", max_grad_norm)
        shape = input_shape(network, spec)
        approximator = execute(modules, shape, width, streams, *stepping, network.placement)
        if any(encoding.categories):
            approximator = OneHot(approximator, encoding)
        if any(part.top for part in encoding.fields) and not network.moments:
            approximator = _scaled(approximator, spec)
    if network.moments:
        approximator = Normalized(approximator, network.moments)
    if dueling:
        approximator = Dueling(approximator, atoms)
    return Masked(approximator, spec, atoms) if spec.available and outputs > 1 else approximator


def linear_part(approximator: Approximator) -> Linear | None:
    """The linear approximator whose outputs these are, mask aside."""
    inner = approximator.inner if isinstance(approximator, Masked) else approximator
    return inner if isinstance(inner, Linear) else None


def dense_weights(approximator: Approximator) -> int:
    """Those of a module, which every pass reads. Features read only their active ones."""
    while isinstance(approximator, Transformed):
        approximator = approximator.inner
    return 0 if isinstance(approximator, Linear) else approximator.parameters.shape[1]


def _scaled(executor: Any, spec: Spec) -> Approximator:
    """Most executors scale a lone image as they copy it, so bytes reach a GPU as bytes."""
    if len(spec.encoding.fields) > 1 or not hasattr(executor, "scale"):
        return Pixels(executor, spec.encoding)
    executor.scale = 1 / spec.encoding.fields[0].top
    scaled: Approximator = executor
    return scaled


def _check_features(made: FeatureMap, network: Network, fitted: bool, noise: float | None) -> None:
    if made.from_data and not fitted:
        raise UsageError("This network is for the kernel methods. Use network=rbf or tiles here.")
    if noise:
        raise UsageError("algorithm.noisy needs dense layers. Use network=mlp.")
    if network.moments and (fitted or not isinstance(made, Raw)):
        raise UsageError(
            "normalize_observations is for modules and network=linear, learned by steps. Drop it."
        )


def input_shape(network: Network, spec: Spec) -> tuple[int, ...]:
    asks = "shape" in parameters_of(network.make)
    return spec.encoding.shape if asks else (spec.encoding.inputs,)


def make_network(network: Network, spec: Spec, outputs: int, members: int = 1) -> Any:
    sizes = {"inputs": spec.encoding.inputs, "shape": spec.encoding.shape, "outputs": outputs}
    return supply(network.make, **sizes, spec=spec, members=members)


def _loose_arrays(module: Any) -> dict[str, Any]:
    """Those that are plain attributes, and so in no state dict."""
    parts = module.named_modules() if isinstance(module, nn.Module) else ()
    return {
        f"{prefix}.{name}".lstrip("."): value.tolist()
        for prefix, part in parts
        for name, value in vars(part).items()
        if isinstance(value, torch.Tensor | np.ndarray)
    }


def seeded_modules(
    network: Network,
    spec: Spec,
    outputs: int,
    dueling: bool,
    atoms: int,
    noise: float | None,
    streams: Streams,
) -> list[nn.Module]:
    make, modules = partial(_checked_module, network, spec), []
    with torch.random.fork_rng(devices=[]):
        for stream in streams.tolist():
            torch.default_generator.manual_seed(stream)
            module = two_streams(make, outputs, atoms) if dueling else make(outputs * atoms)
            modules.append(with_noise(module, noise) if noise else module)
    if noise and not noise_sizes(modules[0]):
        raise UsageError(
            "algorithm.noisy needs a trainable nn.Linear with a bias. Give the network one."
        )
    return modules


def _checked_module(network: Network, spec: Spec, outputs: int) -> nn.Module:
    """The kernels trust their shapes, so a module must first show that it has the right ones."""
    inputs = input_shape(network, spec)
    module = make_network(network, spec, outputs)
    if not isinstance(module, nn.Module):
        raise UsageError(f"network._target_ must make an nn.Module, not {type(module).__name__}.")
    wanted = f"network must map [batch, {', '.join(map(str, inputs))}] to [batch, {outputs}]"
    remedy = "Size it from its `inputs` and `outputs` arguments, or take `shape` to get images."
    batch = torch.rand(2, *inputs, generator=torch.Generator().manual_seed(0))
    set_frozen_to_eval(module)
    try:
        with torch.no_grad(), use_eval_mode(module):
            first, second = (module(batch.clone()) for _ in range(2))
    except RuntimeError as error:
        raise UsageError(f"{wanted}, but: {error}. {remedy}") from error
    if not isinstance(first, torch.Tensor):
        raise UsageError(f"{wanted}, but gives a {type(first).__name__}. Return one tensor.")
    if first.shape != (2, outputs):
        raise UsageError(f"{wanted}, but gives {list(first.shape)} for a batch of 2. {remedy}")
    if not torch.allclose(first, second, 0, 0, equal_nan=True):
        raise UsageError(
            "network gives other outputs each time in evaluation mode. Let it be random only while "
            "self.training is set."
        )
    if not any(tensor.requires_grad for tensor in module.parameters()):
        raise UsageError("network has no parameters to learn. Give it at least one layer.")
    return module
