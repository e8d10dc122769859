"""The result of the conformance check, which decides how an environment's instances are run."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class EnvReport:
    isolation_reason: str | None = None
    """Why instances cannot share a process, if they cannot."""
    history_dependent: bool = False
    """`reset(seed)` does not determine the episode, even with the wrappers' state restored."""
    reproducible: bool = True
    """Two new instances with one seed play the same episodes, if need be in two processes."""
    construction_seed: Literal["shared", "per_run"] | None = None
    """What the global generators are seeded with for a constructor whose samples matter."""
    stateful_wrappers: bool = False
    """One of the user's wrappers has state that changed a later episode."""
    stateful_observations: bool = False
    """That state changed how the base environment's observations were transformed."""
    persistent_arrays: bool = False
    """One of the user's wrappers accumulates an array, which may be a statistic for later use."""
    untracked_statistics: bool = False
    """Equal base observations were transformed differently, with all tracked state restored."""
    samples_own_task: bool = False
    """Each instance is a different task, whatever generators are seeded."""
    imports_torch: bool = False
    written_path_keys: set[str] = field(default_factory=set)
    """The config keys that name a path to which the environment wrote. The caller sets them."""

    @property
    def needs_sequential_evaluation(self) -> bool:
        """Whether parallel instances, one for each episode, might all play the same one."""
        return bool(self.isolation_reason or self.history_dependent or self.stateful_wrappers)

    def list_findings(self) -> list[str]:
        findings = {
            str(self.isolation_reason): bool(self.isolation_reason),
            "reset(seed) does not determine the episode": self.history_dependent,
            "a wrapper keeps state across episodes": self.stateful_wrappers,
            "each instance samples its own task": self.samples_own_task,
        }
        return [finding for finding, applies in findings.items() if applies]
