"""What a saved policy stores of its training wrappers, to get observations as in training."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from rlexp.arrays import Doubles1
from rlexp.core import UsageError
from rlexp.envs.attribute_codec import decode_value, encode_value
from rlexp.envs.wrapper_state import WrapperState, WrapperStateTracker, name_wrappers
from rlexp.envs.wrappers import AnyEnv, keeps_observations


def export_wrappers(
    env: AnyEnv, state: WrapperState, stateful_observations: bool
) -> dict[str, Any]:
    """Return the arguments of `SavedWrappers` as JSON values, or {} if there is nothing to store.

    `stateful_observations` says that the state of one of the user's wrappers changes observations.
    """
    wrappers = name_wrappers(env)
    state = {
        name: attributes
        for name, attributes in state.items()
        if not isinstance(wrappers[name], gymnasium.RewardWrapper | NormalizeReward)
    }
    record: dict[str, Any] = {}
    transform_names = [
        name for name, wrapper in wrappers.items() if not keeps_observations(wrapper)
    ]
    if transform_names and type(last := wrappers[transform_names[-1]]) is NormalizeObservation:
        moments = (last.obs_rms.mean, np.sqrt(last.obs_rms.var + last.epsilon))
        record["normalizer"] = [transform_names[-1], encode_value(moments)]
        state.pop(transform_names[-1], None)
    if state:
        has_statistics = any(isinstance(wrappers[name], NormalizeObservation) for name in state)
        record |= {"state": state, "required": stateful_observations or has_statistics}
    return record


class SavedWrappers:
    """The wrapper state in a policy file.

    Args:
        normalizer: The name and the encoded mean and standard deviation of a
            `NormalizeObservation` that is the last wrapper to change observations. The policy
            applies those itself.
        state: That of the other wrappers at the end of training.
        required: Whether observations are wrong until `restore` has loaded `state`.
    """

    def __init__(
        self,
        normalizer: tuple[str, Any] | None = None,
        state: WrapperState | None = None,
        required: bool = False,
    ) -> None:
        self.normalizer_name = normalizer[0] if normalizer else None
        moments = normalizer[1] if normalizer else None
        self.moments: tuple[Doubles1, Doubles1] | None = decode_value(moments)
        self.state, self.required = state or {}, required

    def restore(self, env: AnyEnv) -> None:
        wrappers = name_wrappers(env)
        if self.required and (missing := self.state.keys() - wrappers.keys()):
            raise UsageError(
                f"The policy was trained under the wrapper {min(missing).rpartition('.')[0]}, "
                "which this environment lacks. Apply the run's wrappers first."
            )
        tracker = WrapperStateTracker(env)
        tracker.set_state(self.state)
        tracker.freeze_statistics()
        if self.normalizer_name in wrappers:
            vars(wrappers[self.normalizer_name])["observation"] = np.asarray  # The identity.
        self.required = False

    def require_restored(self) -> None:
        if self.required:
            names = ", ".join(name.rpartition(".")[0] for name in self.state)
            raise UsageError(
                f"This policy's observations depend on the training state of {names}. Make the "
                "environment with the run's wrappers, and call policy.restore_wrappers(env) first."
            )
