"""The one number by which a policy is judged (Silver's lecture 7)."""

from dataclasses import dataclass
from typing import Literal

from rlexp.arrays import Doubles2
from rlexp.core import UsageError
from rlexp.mdp import FiniteMDP

ObjectiveName = Literal["start_value", "average_reward", "average_value"]

NEARLY_ONE = 1 - 1e-9


@dataclass(frozen=True)
class Objective:
    name: ObjectiveName
    gamma: float

    def __post_init__(self) -> None:
        if self.name == "average_value" and self.gamma == 1:
            raise UsageError(
                "objective=average_value is unbounded at γ = 1. Set algorithm.gamma below 1."
            )

    @property
    def continuing(self) -> bool:
        return self.name != "start_value"

    @property
    def discount(self) -> float:
        """The average value is the average reward over 1 − γ, so neither discounts anything."""
        return 1.0 if self.continuing else self.gamma

    def scale(self, window: int | None) -> float:
        """What turns an episode's or a window's sum of rewards into the objective's units."""
        if not self.continuing:
            return 1.0
        assert window
        return 1 / window / (1 - self.gamma if self.name == "average_value" else 1)

    def exact(self, model: FiniteMDP, policy: Doubles2) -> float:
        """With no time limit. A policy that may never end gets a huge value, and not none."""
        if self.continuing:
            return self.scale(1) * float(model.visits(policy) @ model.mean_rewards(policy))
        values = model.values(policy, min(self.gamma, NEARLY_ONE))
        assert values is not None
        return float(model.start @ values)
