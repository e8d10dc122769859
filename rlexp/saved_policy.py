"""A trained policy, back from its file."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from torch import nn

from rlexp import formats
from rlexp.agents.distributions import Gaussian
from rlexp.agents.policies import sample_from, softmax
from rlexp.agents.policy_rules import gaussian_stds
from rlexp.arrays import Floats3
from rlexp.compiled.random import make_streams
from rlexp.core import Approximator, UsageError
from rlexp.envs.saved_wrappers import SavedWrappers
from rlexp.exported import Standardize, as_module
from rlexp.networks.build import Network, build_approximator, linear_part
from rlexp.networks.expected import Expected
from rlexp.networks.normalized import Moments
from rlexp.networks.posterior import Posterior
from rlexp.networks.spread import Spread
from rlexp.networks.transforms import Halves, Shifted
from rlexp.runner.stored_config import resolve_section
from rlexp.signatures import instantiate_partial
from rlexp.tracking.policy_file import StoredPolicy, read_policy
from rlexp.trust import require_trust

OWN_NETWORKS = {
    "rlexp.networks.modules.cnn",
    "rlexp.networks.modules.mlp",
    *(f"rlexp.features.sparse.{name}" for name in ("Raw", "aggregation", "table", "tiles")),
    *(f"rlexp.features.bases.{name}" for name in ("automatic", "fourier", "polynomial", "rbf")),
    *(f"rlexp.features.dictionary.{name}" for name in ("Dictionary", "Smoother")),
}


class Saved:
    """Methods take one observation, as the environment gives it."""

    acts = True

    def __init__(self, approximator: Approximator, stored: StoredPolicy, seed: int) -> None:
        self.spec, self._stored = stored.spec, stored
        self.has_values = isinstance(self, SavedValues) and stored.description.get("values", True)
        self._approximator = approximator
        self._streams = make_streams([seed], "saved policy")
        self._wrappers, self._normalizer = SavedWrappers(**stored.wrappers), None
        self.uses_wrapper_statistics = bool(self._wrappers.moments) or self._wrappers.required
        if self._wrappers.moments:
            self._normalizer = np.empty((2, self.spec.encoding.size), np.float32)
            for moment, row in zip(self._wrappers.moments, self._normalizer, strict=True):
                self.spec.encoding.write(moment, row)

    def restore_wrappers(self, env: gymnasium.Env[Any, Any]) -> None:
        """Give `env`'s wrappers their state from the end of training, and freeze its statistics.

        A final `NormalizeObservation` is switched off, as the policy applies its statistics itself.
        """
        self._wrappers.restore(env)

    def module(self) -> nn.Module:
        """A copy of the network, from a batch of observations to values, logits or means."""
        module = as_module(_network(self._stored), self._stored)
        if self._normalizer is None:
            return module
        return nn.Sequential(Standardize(*self._normalizer), module).eval()

    def _encode(self, observation: Any) -> Floats3:
        self._wrappers.require_restored()
        inputs = np.empty((1, 1, self.spec.encoding.size), np.float32)
        self.spec.encoding.write(observation, inputs[0, 0])
        if self._normalizer is not None:
            inputs = (inputs - self._normalizer[0]) / self._normalizer[1]
        return inputs

    def outputs(self, inputs: Floats3) -> Floats3:
        """For encoded observations `[any, any, entry]`."""
        rows = inputs.reshape(1, -1, inputs.shape[2])
        outputs = self._approximator.predict(rows, np.array([rows.shape[1]]))
        return outputs.reshape(*inputs.shape[:2], -1)


class SavedValues(Saved):
    acts = False

    def __call__(self, observation: Any) -> int:
        raise UsageError("A prediction run learns values and no actions. Use .values(observation).")

    def values(self, observation: Any) -> NDArray[np.float32]:
        """The value of each action from the lowest upward, or the state's one value."""
        return self.outputs(self._encode(observation)).reshape(-1)

    def variances(self, observation: Any) -> NDArray[np.float64]:
        """The posterior variance of each of `values`."""
        if not isinstance(self._approximator, Posterior):
            raise UsageError("Only gptd and gp_sarsa have a posterior variance.")
        return self._approximator.variances(0, self._encode(observation)[0]).reshape(-1)


class GreedyPolicy(SavedValues):
    acts = True

    def __call__(self, observation: Any) -> int:
        return int(self.values(observation).argmax()) + self.spec.first_action

    def chances(self, inputs: Floats3) -> Floats3:
        best = self.outputs(inputs).argmax(axis=2, keepdims=True)
        chances: Floats3 = (np.arange(self.spec.actions) == best).astype(np.float32)
        return chances


class StochasticPolicy(Saved):
    def __call__(self, observation: Any) -> int:
        action = sample_from(self.chances(self._encode(observation)), self._streams)
        return int(action[0, 0]) + self.spec.first_action

    def probabilities(self, observation: Any) -> NDArray[np.float64]:
        """The probability of each action, from the lowest action upward."""
        chances = self.chances(self._encode(observation)).reshape(-1).astype(np.float64)
        return chances / float(chances.sum())

    def chances(self, inputs: Floats3) -> Floats3:
        return softmax(self.outputs(inputs))


class DirectPolicy(Saved):
    def __call__(self, observation: Any) -> NDArray[Any]:
        action: NDArray[Any] = self.spec.decode(self.outputs(self._encode(observation))[0, 0])
        return action


class GaussianPolicy(Saved):
    def __call__(self, observation: Any) -> NDArray[Any]:
        policy, rows = Gaussian(self._approximator), np.ones(1, np.int64)
        drawn = policy.act(self._encode(observation), rows, self._streams)
        action: NDArray[Any] = self.spec.decode(drawn[0, 0])
        return action

    def mean_and_std(self, observation: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Of the Gaussian, in the environment's units, before its draw is clipped to the bounds."""
        assert self.spec.controls
        outputs, shape = self.outputs(self._encode(observation)), self.spec.controls.shape
        centre, reach = self.spec.controls.centre_and_reach
        mean = centre + reach * outputs[0, 0, : self.spec.actions]
        return mean.reshape(shape), (reach * gaussian_stds(outputs)).reshape(shape)


KINDS = {
    "direct": DirectPolicy,
    "gaussian": GaussianPolicy,
    "greedy": GreedyPolicy,
    "prediction": SavedValues,
    "softmax": StochasticPolicy,
}


def load_policy(
    run: str | PathLike[str], *, trust: str | Collection[str] = (), seed: int = 0
) -> Any:
    """The final policy of a run's folder, to call with an observation. `seed` fixes its draws.

    Building a network runs its code, so one of your own needs its module named in `trust`.
    """
    path = Path(run).expanduser()
    stored = read_policy(path / formats.POLICY if path.is_dir() else path)
    stored = stored._replace(network=resolve_section("network", stored.network))
    trusted = [trust] if isinstance(trust, str) else trust
    require_trust(stored.network, trusted, OWN_NETWORKS.__contains__, "trust={!r}")
    approximator = _rebuild(stored)

    views = approximator.tensors(0)
    # Version 0.1.0 also gave frozen layers noise, which a saved policy never uses.
    saved = {x: t for x, t in stored.tensors.items() if x in views or not x.endswith("_sigma")}
    shapes = [{name: t.shape for name, t in tensors.items()} for tensors in (views, saved)]
    if shapes[0] != shapes[1]:
        raise UsageError(
            f"The weights in {path} do not fit {stored.network['_target_']} as it is now. "
            "Restore the code that the run was trained with."
        )
    for name, view in views.items():
        view[...] = stored.tensors[name]
    return KINDS[stored.description["kind"]](approximator, stored, seed)


def _network(stored: StoredPolicy, moments: Moments | None = None) -> Network:
    return Network(instantiate_partial(stored.network, "network"), moments=moments)


def _rebuild(stored: StoredPolicy) -> Approximator:
    form = stored.description
    moments = Moments(1, stored.spec.encoding) if "observation_mean" in stored.tensors else None
    support = np.array(form.get("support", [0]), np.float32)
    approximator = build_approximator(
        _network(stored, moments),
        stored.spec,
        stored.outputs,
        [0],
        dueling=form.get("dueling", False),
        fitted=not moments,
        atoms=len(support),
        noise=form.get("noise"),
    )
    if "support" in form:
        return Expected(approximator, support)
    if "prior_std" in form and (linear := linear_part(approximator)):
        return Posterior(approximator, linear, form["prior_std"])
    if form["kind"] == "gaussian":
        return Spread(approximator, stored.spec)
    if form.get("offsets"):
        return Shifted(approximator, form["offsets"])
    return Halves(approximator) if form.get("halves") else approximator
