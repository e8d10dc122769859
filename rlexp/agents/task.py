"""What the runner offers an agent, whole as `task` or field by field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rlexp.core import Spec
from rlexp.mdp import FiniteMDP
from rlexp.networks.build import Network
from rlexp.objective import Objective


@dataclass(frozen=True)
class Task:
    spec: Spec
    model: FiniteMDP | None
    seeds: Sequence[int]
    total_steps: int
    total_episodes: int | None
    objective: Objective
    network: Network
    load_policy: Callable[[str], Any]
