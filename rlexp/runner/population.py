"""The runs that are trained together: what is recorded of each, and how each one ends."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlexp.arrays import State, Streams
from rlexp.core import Agent, Director, Env, Transition, nest
from rlexp.envs.report import EnvReport
from rlexp.networks.normalized import Moments
from rlexp.objective import Objective
from rlexp.runner.episodes import Episodes
from rlexp.runner.evaluation import Evaluator
from rlexp.runner.turns import Turns
from rlexp.tracking.policy_file import encode_policy
from rlexp.tracking.run import Run

STATEFUL = ("agent", "env", "episodes", "turns", "moments")


@dataclass(frozen=True)
class Parts:
    agent: Agent
    env: Env
    evaluator: Evaluator | None
    objective: Objective
    moments: Moments | None
    code: Mapping[str, Any]
    env_report: EnvReport

    def count_env_processes(self) -> int:
        envs = [self.env, self.evaluator.env] if self.evaluator else [self.env]
        return sum(env.active.size for env in envs if env.isolated)

    def close(self) -> None:
        try:
            self.env.close()
        finally:
            if self.evaluator:
                self.evaluator.env.close()


class Population:
    """A member that ends, well or badly, leaves the others exactly as they would be alone."""

    def __init__(self, parts: Parts, runs: Sequence[Run], config: Mapping[str, Any]) -> None:
        self.agent, self.env, self.evaluator = parts.agent, parts.env, parts.evaluator
        self.moments = parts.moments
        self.live = dict(enumerate(runs))
        counts = (config["total_episodes"], config["metrics_episodes"])
        self.episodes = Episodes(self.env.active, *counts, parts.objective.scale(config["window"]))
        self.turns = None
        if isinstance(self.agent, Director):
            self.turns = Turns(self.agent.wanted, self.episodes)
        self.network = runs[0].public_config["network"]
        self.mark = 0
        """The next step at which all members are measured or evaluated."""
        self.measured, self.evaluated = np.zeros(len(runs), np.int64), np.full(len(runs), -1)
        facts = {
            "population": len(runs),
            "compiled_env": self.env.compiled,
            "isolated_env": self.env.isolated,
            "env_check": parts.env_report.list_findings(),
            "compiled_network": self.agent.policy.approximator.compiled,
            "trained_on": self.agent.policy.approximator.device,
        }
        for run in runs:
            run.result |= facts
            run.begin(parts.code)

    def begin(self, streams: Streams) -> None:
        if not self.turns:  # A director has started its own lanes.
            self.env.reset(streams)
        self._fail_faults(self.env, "The environment")

    def state(self) -> State:
        own = {"measured": self.measured, "evaluated": self.evaluated}
        parts: Any = {name: getattr(self, name) for name in STATEFUL}
        return own | nest(**{name: part for name, part in parts.items() if part})

    def steps_until(self, mark: int) -> Iterable[int]:
        if self.turns:
            return self.turns.until(mark)
        return range(self._step(next(iter(self.live))) + 1, mark + 1)

    def attend(self, transition: Transition) -> None:
        """End the members whose environment or episodes call for it."""
        episodes = self.episodes
        self.collect([])
        self._fail_faults(self.env, "The environment", unfinished=1)
        for member, lane in np.argwhere(~np.isfinite(episodes.returns)).tolist():
            if member in self.live:
                reward = transition.reward[member, lane]
                self._fail(member, f"The reward was {reward} at step {self._step(member)}")
        reached = np.flatnonzero(episodes.counts >= episodes.due).tolist()
        due = [member for member in reached if member in self.live]
        self.measure([member for member in due if episodes.counts[member] < episodes.limit])
        self.finish([member for member in due if episodes.counts[member] >= episodes.limit])
        episodes.due[due] += np.minimum(episodes.period, episodes.limit - episodes.due[due])

    def measure(self, members: Sequence[int]) -> None:
        self.collect(members)
        for member in members:
            if self.measured[member] == (step := self._step(member)):
                continue
            self.measured[member] = step
            metrics = self.agent.metrics(member, step) | self.env.take_metrics(member)
            self.live[member].add_metrics(step, metrics)
            self._require_finite(member, metrics)

    def evaluate(self, members: list[int]) -> None:
        if not self.evaluator:
            return
        members = [member for member in members if self.evaluated[member] != self._step(member)]
        for member in members:
            self.evaluator.env.begin_evaluation(member, self.env.get_wrapper_state(member))
        self._fail_faults(self.env, "The environment")
        members = [member for member in members if member in self.live]
        for step in set(map(self._step, members)):
            group = [member for member in members if self._step(member) == step]
            scores = self.evaluator.evaluate(self.agent.policy, group, step)
            self.evaluated[group] = step
            self._fail_faults(self.evaluator.env, "The evaluation environment")
            for member, score in zip(group, scores, strict=True):
                named = {f"evaluation {name}": value for name, value in score.items()}
                if member in self.live and self._require_finite(member, named):
                    self.live[member].add_evaluation(step, score)

    def finish(self, members: list[int]) -> None:
        self.measure(members)
        for member in members:
            weights = self.agent.policy.approximator.parameters[member]
            if member in self.live:
                self._require_finite(member, {"largest weight": np.abs(weights).max()})
        self.evaluate([member for member in members if member in self.live])
        for member in [member for member in members if member in self.live]:
            wrappers = self.env.export_wrappers(member)
            self._fail_faults(self.env, "The environment")
            if member in self.live:
                spec = self.env.spec
                policy = encode_policy(self.agent.policy, member, spec, self.network, wrappers)
                self._retire(member).finish(policy)

    def collect(self, members: Sequence[int] | None = None) -> None:
        """Bring the live runs, or some of them, up to date in memory."""
        for member, episode in self.episodes.drain():
            self.live[member].add_episode(episode)
        for member in self.live if members is None else members:
            updates = int(self.agent.updates[member])
            self.live[member].result |= {"steps": self._step(member), "updates": updates}

    def save(self) -> None:
        self.collect()
        for run in self.live.values():
            run.save()

    def _step(self, member: int) -> int:
        return int(self.episodes.steps[member])

    def _fail_faults(self, env: Env, what: str, unfinished: int = 0) -> None:
        """A step that raised is `unfinished`, and so not yet on the clock."""
        while env.faults:
            member, error = env.faults.popitem()
            self._fail(member, f"{what} raised at step {self._step(member) + unfinished}", error)

    def _require_finite(self, member: int, values: Mapping[str, float]) -> bool:
        for name, value in values.items():
            if not math.isfinite(value):
                self._fail(member, f"The {name} was {value} by step {self._step(member)}")
                return False
        return True

    def _fail(self, member: int, cause: str, error: BaseException | None = None) -> None:
        self._retire(member).fail(cause, error)

    def _retire(self, member: int) -> Run:
        self.collect([member])
        self.agent.stop(member)
        self.env.active[member] = False
        return self.live.pop(member)
