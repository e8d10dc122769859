"""What every learner of values has, short of DQN."""

from typing import Any

import numpy as np

from rlexp.agents.averages import Averages
from rlexp.agents.goals import Control, Prediction
from rlexp.agents.shared_effects import CONSTANT_EPSILON, INSTANT_EPSILON
from rlexp.agents.task import Task
from rlexp.arrays import Floats3, Ints2, State
from rlexp.core import Approximator, UsageError, nest
from rlexp.effects import NoEffect
from rlexp.features.linear import Linear
from rlexp.mdp import FiniteMDP
from rlexp.networks.build import linear_part
from rlexp.schedules import Ramp

NETWORK_RATE = 1e-3
SHARE_OF_ERROR = 0.1


def _is_behaviour_uniform(
    behaviour: str | None, policy: str | None, model: FiniteMDP | None
) -> bool:
    name = behaviour or policy or ("env" if model else "uniform")
    if name == "env" and model:
        return not np.ptp(model.behaviour if behaviour else model.policy)
    return name == "uniform"


@NoEffect(
    "error_weighting", lambda model: model is None, "without the exact values of a finite task"
)
@NoEffect("epsilon", _is_behaviour_uniform, "on a behaviour that is already uniform")
@INSTANT_EPSILON
@CONSTANT_EPSILON
class ValueAgent:
    """A subclass adds `observe`."""

    def __init__(
        self, task: Task, goal: Control | Prediction, values: Approximator, **form: Any
    ) -> None:
        self.goal = goal
        self.values = values
        self.policy = goal.policy(values, form)
        self.live = np.ones(len(task.seeds), np.int64)
        self.updates = np.zeros(len(task.seeds), np.int64)
        self.averages = Averages(len(task.seeds), "loss", "mean_value")

    def act(self, observations: Floats3, step: int) -> Ints2:
        if isinstance(self.goal, Prediction):
            return self.goal.act(observations, None, step)
        return self.goal.act(observations, self.values.predict(observations, self.live), step)

    def require_linear(self, what: str, remedy: str = "") -> Linear:
        if (linear := linear_part(self.values)) is None:
            raise UsageError(
                f"{what} needs values that are linear in features. Use network=table, tiles, "
                f"fourier or rbf{remedy}."
            )
        return linear

    def rate(self, task: Task, lr: float | None, decay: float, memory: float = 0.0) -> Ramp:
        """With no `lr`, a step on features removes a tenth of its error (S&B, eq. 9.19).

        Traces that decay by `memory` add up, so the rate shrinks with them.
        """
        if lr is None:
            linear = linear_part(self.values)
            lr = NETWORK_RATE
            if linear and linear.sparse:
                lr = SHARE_OF_ERROR * max(1 - memory, 0.1) / linear.features.squared_length
        return Ramp(lr, lr * (1 - decay), task.total_steps)

    def metrics(self, member: int, step: int) -> dict[str, float]:
        return self.averages.take(member) | self.goal.metrics(
            self.policy.approximator, member, step
        )

    def stop(self, member: int) -> None:
        self.live[member] = 0

    def state(self) -> State:
        own: State = {"streams": self.goal.streams, "updates": self.updates}
        return own | nest(values=self.values, averages=self.averages)
