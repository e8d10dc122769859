"""The policies that are learned directly: softmax, Gaussian and deterministic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlexp.agents import policy_rules
from rlexp.agents.policies import Greedy, sample_from, softmax
from rlexp.agents.task import Task
from rlexp.arrays import Floats3, Ints1, Ints2, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import normal
from rlexp.core import Approximator, UsageError
from rlexp.networks.build import build_approximator
from rlexp.networks.spread import Spread
from rlexp.networks.transforms import Shifted
from rlexp.optimizer import OptimizerName


class Softmax:
    """Samples in proportion to exp(output + offset)."""

    logs = staticmethod(policy_rules.softmax_logs)
    errors = staticmethod(policy_rules.softmax_errors)

    def __init__(self, approximator: Approximator, offsets: list[float]) -> None:
        self.approximator = Shifted(approximator, offsets) if offsets else approximator
        self.offsets = offsets

    def act(self, observations: Floats3, rows: Ints1, streams: Streams) -> Ints2:
        return sample_from(softmax(self.approximator.predict(observations, rows)), streams)

    def describe(self) -> dict[str, Any]:
        return {"kind": "softmax", "offsets": self.offsets}


class Gaussian:
    """Samples each entry of a continuous action by itself. The environment clips it."""

    logs = staticmethod(policy_rules.gaussian_logs)
    errors = staticmethod(policy_rules.gaussian_errors)

    def __init__(self, approximator: Approximator) -> None:
        self.approximator = approximator

    def act(self, observations: Floats3, rows: Ints1, streams: Streams) -> Floats3:
        outputs = self.approximator.predict(observations, rows)
        return _draw(outputs, policy_rules.gaussian_stds(outputs), streams)

    def describe(self) -> dict[str, Any]:
        return {"kind": "gaussian"}


class Direct:
    """The outputs are the continuous action."""

    def __init__(self, approximator: Approximator) -> None:
        self.approximator = approximator

    def act(self, observations: Floats3, rows: Ints1, streams: Streams) -> Floats3:
        return self.approximator.predict(observations, rows)

    def describe(self) -> dict[str, Any]:
        return {"kind": "direct"}


def stochastic_policy(
    task: Task,
    initial_std: float,
    initial_probabilities: Sequence[float] | None,
    optimizer: OptimizerName | None = None,
    max_grad_norm: float | None = None,
) -> Softmax | Gaussian:
    """`initial_probabilities` are the policy's where the network's outputs are zero."""
    spec = task.spec
    if initial_probabilities and (spec.controls or len(initial_probabilities) != spec.actions):
        remedy = "Drop it" if spec.controls else f"Give {spec.actions} numbers"
        raise UsageError(f"algorithm.initial_probabilities does not fit the actions. {remedy}.")
    stepping = (optimizer, max_grad_norm)
    outputs = build_approximator(task.network, spec, spec.actions, task.seeds, *stepping)
    if spec.controls:
        return Gaussian(Spread(outputs, spec, initial_std, *stepping))
    return Softmax(outputs, [math.log(chance) for chance in initial_probabilities or []])


def deterministic_policy(task: Task) -> Greedy | Direct:
    outputs = build_approximator(task.network, task.spec, task.spec.actions, task.seeds)
    return Direct(outputs) if task.spec.controls else Greedy(outputs, {"values": False})


@kernel
def _draw(means: Floats3, stds: Floats3, streams: Streams) -> Floats3:
    actions = np.empty_like(stds)
    for member, lane, entry in np.ndindex(stds.shape):
        noise = stds[member, lane, entry] * normal(streams, member)
        actions[member, lane, entry] = means[member, lane, entry] + noise
    return actions
