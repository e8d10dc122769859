"""A trained network on its own: PyTorch alone runs it, and gradients pass through."""

import numpy as np
import torch
from torch import nn

from rlexp.arrays import Floats1
from rlexp.core import Spec, UsageError
from rlexp.features.base import FeatureMap
from rlexp.networks.build import Network, input_shape, make_network, seeded_modules
from rlexp.networks.normalized import LARGEST_DEVIATIONS
from rlexp.tracking.policy_file import StoredPolicy


class Preprocess(nn.Module):
    """From encoded observations to inputs, as `Normalized`, `Pixels` and `OneHot` do."""

    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(
        self, spec: Spec, shape: tuple[int, ...], moments: tuple[torch.Tensor, ...]
    ) -> None:
        super().__init__()
        self.shape, self.categories = shape, spec.encoding.categories
        self.limit = LARGEST_DEVIATIONS if moments else torch.inf
        tops = torch.cat([torch.full((x.size,), x.top or 1.0) for x in spec.encoding.fields])
        centre, scale = moments or (torch.zeros(len(tops)), tops)
        self.register_buffer("centre", centre)
        self.register_buffer("scale", scale)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        rows = observations.reshape(len(observations), -1)
        inputs = ((rows - self.centre) / self.scale).clamp(-self.limit, self.limit)
        if any(self.categories):
            columns = [
                nn.functional.one_hot(rows[:, at].long(), count) if count else inputs[:, at, None]
                for at, count in enumerate(self.categories)
            ]
            inputs = torch.cat(columns, dim=1).float()
        return inputs.reshape(-1, *self.shape)


class Standardize(nn.Module):
    """What Gymnasium's `NormalizeObservation` computes from fixed statistics."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, mean: Floats1, std: Floats1) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("std", torch.tensor(std))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return (observations.reshape(len(observations), -1) - self.mean) / self.std


class JoinStreams(nn.Module):
    def __init__(self, atoms: int) -> None:
        super().__init__()
        self.atoms = atoms

    def forward(self, outputs: torch.Tensor) -> torch.Tensor:
        streams = outputs.reshape(len(outputs), -1, self.atoms)
        value, advantages = streams[:, :1], streams[:, 1:]
        return (value + advantages - advantages.mean(dim=1, keepdim=True)).flatten(1)


def as_module(network: Network, stored: StoredPolicy) -> nn.Module:
    """The module itself if the agent put nothing around it. Noisy layers become their means."""
    spec, form, outputs = stored.spec, stored.description, stored.outputs
    if isinstance(make_network(network, spec, outputs), FeatureMap):
        raise UsageError("This policy is features and no network. Use .values or its weights.")
    support, dueling = torch.tensor(form.get("support", [0.0])), form.get("dueling", False)
    shape, atoms = input_shape(network, spec), len(support)
    (module,) = seeded_modules(network, spec, outputs, dueling, atoms, None, np.ones(1, np.uint64))
    tensors = {name: torch.tensor(array) for name, array in stored.tensors.items()}
    module.load_state_dict({name: tensors[name] for name in module.state_dict()})

    moments = tuple(tensors[x] for x in ("observation_mean", "observation_std") if x in tensors)
    layers = [module]
    if moments or any(field.categories or field.image for field in spec.encoding.fields):
        layers.insert(0, Preprocess(spec, shape, moments))
    if dueling:
        layers.append(JoinStreams(atoms))
    if atoms > 1:
        layers += [nn.Unflatten(1, (-1, atoms)), nn.Softmax(2), _fixed(support[None]), nn.Flatten()]
    if form.get("halves"):
        layers.append(_fixed(torch.eye(outputs // 2).repeat(1, 2) / 2))
    if form.get("offsets"):
        layers.append(_fixed(torch.eye(outputs), torch.tensor(form["offsets"])))
    return (nn.Sequential(*layers) if len(layers) > 1 else module).eval()


def _fixed(weight: torch.Tensor, bias: torch.Tensor | float = 0.0) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight)).requires_grad_(False)
    layer.weight.copy_(weight)
    layer.bias[:] = bias
    return layer
