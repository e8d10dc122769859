"""Runs any Gymnasium environment, with one instance for each lane."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from itertools import compress, product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rlexp.arrays import Actions, State, Streams
from rlexp.compiled.random import split
from rlexp.core import Transition
from rlexp.envs.factory import EnvFactory
from rlexp.envs.global_generators import SHARED_CONSTRUCTION_SEED
from rlexp.envs.instance import EnvDescription, EnvInstance
from rlexp.envs.report import EnvReport
from rlexp.envs.subprocess_instance import SubprocessInstance
from rlexp.envs.wrapper_state import WrapperState
from rlexp.slots import Doubling

STEPS_BETWEEN_SEEDS = 2000
"""Seeding can be slow (Atari reloads its ROM), so most resets continue the instance's generator."""

type IsolationMode = Literal["auto"] | bool
type Instance = EnvInstance | SubprocessInstance
type Index = tuple[int, int]


@dataclass(slots=True)
class LaneRecord:
    """What a checkpoint holds of a lane beside its seed and actions."""

    wrapper_state: WrapperState = field(default_factory=dict)
    """As it was just before the last seeded reset."""
    reward_checksum: int | None = None
    """Of the rewards since then. None in a checkpoint that has no records."""
    wrapped_return: float = 0.0
    """Of the current episode. The next two are of the episodes since the last metrics."""
    wrapped_return_sum: float = 0.0
    episode_count: int = 0
    rewards_differ: bool = False
    """Whether a wrapped reward has ever differed from the base reward."""


class Lane:
    """One instance, with views of its rows in the arrays of the batch."""

    def __init__(self, env: GymnasiumEnv, index: Index, instance: Instance) -> None:
        self.index, self.instance, self.record = index, instance, LaneRecord()
        self.flat_index = index[0] * env.active.shape[1] + index[1]
        self.observation = env.observation[index]
        self.next_observation = env.outcome.next_observation[index]
        self.transition_to_repeat: Transition | None = None
        """The last one before a checkpoint from which the episode could not be restored."""


class FlatViews:
    """The `[run, lane]` arrays by flat index. A memoryview sets an element faster than an array."""

    def __init__(self, env: GymnasiumEnv) -> None:
        def flatten(array: NDArray[Any]) -> Any:
            return array.reshape(-1).data

        self.base_reward = flatten(env.outcome.reward)
        self.wrapped_reward = flatten(env.wrapped_reward)
        self.terminated, self.truncated = map(flatten, env.outcome[4:])
        self.learner_reward = flatten(env.learner_transition.reward)
        self.learner_terminated = flatten(env.learner_transition.terminated)
        self.step_count = flatten(env.step_counts)


class GymnasiumEnv:
    """An `Env` over independent instances, so that one that raises fails only its own run.

    An instance's checkpoint is its last seed, its wrappers' state at that time and the actions
    since, because unpickling would run code, and silently loses Atari's state.

    Args:
        report: The result of `check_env(env_factory)`.
        isolate: Whether each instance has its own process. "auto" follows `report`.
        autoreset: Whether `step` starts a new episode when one ends.
        construction_streams: One for each run, used if `report.construction_seed` is "per_run".
    """

    compiled = False

    def __init__(
        self,
        env_factory: EnvFactory,
        num_runs: int,
        lanes: int,
        report: EnvReport,
        isolate: IsolationMode = "auto",
        autoreset: bool = True,
        construction_streams: Streams | None = None,
    ) -> None:
        self.construction_streams = (
            None if construction_streams is None else split(construction_streams, lanes)
        )
        self.env_factory, self.report, self.autoreset = env_factory, report, autoreset
        self.isolated = bool(report.isolation_reason) if isolate == "auto" else isolate
        self.description: EnvDescription | None = None
        shape, instances = (num_runs, lanes), []
        with ExitStack() as close_on_error:
            for flat_index in range(num_runs * lanes):
                instances.append(self._make_instance(flat_index))
                close_on_error.callback(instances[-1].close)
            description = instances[0].get_description()
            close_on_error.pop_all()
        self.spec, self.model = description.spec, description.model
        self.modules = description.modules

        self.faults: dict[int, BaseException] = {}
        self.active = np.ones(shape, bool)
        self.observation = np.zeros((*shape, self.spec.encoding.size), np.float32)
        self.outcome = Transition.empty(num_runs, lanes, self.spec)
        self.learner_transition = self.outcome._replace(
            reward=np.zeros(shape), terminated=np.zeros(shape, bool)
        )
        self.wrapped_reward = np.zeros(shape)
        self.step_counts, self.seeds = np.zeros(shape, np.int64), np.zeros(shape, np.uint64)
        self.action_log = np.stack([self.outcome.action] * 64, axis=1)
        """`[run, step, lane]`: the actions since each lane's seed."""
        indices = product(range(num_runs), range(lanes))
        self.lanes = [Lane(self, *pair) for pair in zip(indices, instances, strict=True)]
        self.views, self.flat_active = FlatViews(self), self.active.reshape(-1).data
        self.flat_actions = self.outcome.action.reshape(-1, *self.outcome.action.shape[2:])
        self.clip_rewards = env_factory.clip_rewards
        self.false_flags = np.zeros(self.active.size, bool).data

    def _make_instance(self, flat_index: int) -> Instance:
        if self.isolated:
            seed = None
            if self.report.construction_seed == "shared":
                seed = SHARED_CONSTRUCTION_SEED
            elif self.report.construction_seed and self.construction_streams is not None:
                seed = int(self.construction_streams[flat_index]) >> 33
            return SubprocessInstance(self.env_factory, self.report, seed)
        instance = EnvInstance(self.env_factory, self.report, description=self.description)
        self.description = instance.description
        return instance

    def reset(self, streams: Streams) -> None:
        seeds = split(streams, self.active.shape[1]).tolist()
        for lane in list(compress(self.lanes, self.flat_active)):
            with self._catch_faults(lane):
                self._seed(lane, seeds[lane.flat_index])

    def restart(self, run_index: int, streams: Streams) -> None:
        for lane, stream in zip(self._get_lanes(run_index), streams.tolist(), strict=False):
            with self._catch_faults(lane):
                self._seed(lane, stream)

    def step(self, actions: Actions) -> Transition:
        self.outcome.observation[...] = self.observation
        self.outcome.action[...] = actions
        # An inactive lane must not seem to end an episode at every step: replay keeps their starts.
        self.views.learner_terminated[:] = self.views.truncated[:] = self.false_flags
        lanes, flat_actions = [*compress(self.lanes, self.flat_active)], self.flat_actions.tolist()
        if self.isolated:
            for lane in lanes:
                if isinstance(lane.instance, SubprocessInstance) and not lane.transition_to_repeat:
                    lane.instance.step_async(flat_actions[lane.flat_index])
        for lane in lanes:
            try:
                if lane.transition_to_repeat:
                    self._repeat_as_truncated(lane)
                else:
                    self._step_lane(lane, flat_actions[lane.flat_index])
            except (Exception, SystemExit) as error:
                self._record_fault(lane, error)
        return self.learner_transition

    def recover(self) -> list[int]:
        """Replay each lane's actions, and cut the episode of one that then differs."""
        truncated_runs = set()
        for lane in self.lanes:
            if self.seeds[lane.index] and not self._replay_lane(lane):
                truncated_runs.add(lane.index[0])
        return sorted(truncated_runs)

    def take_metrics(self, run_index: int) -> dict[str, float]:
        records = [lane.record for lane in self._get_lanes(run_index)]
        total = sum(record.wrapped_return_sum for record in records)
        episode_count = sum(record.episode_count for record in records)
        for record in records:
            record.wrapped_return_sum, record.episode_count = 0.0, 0
        if episode_count and any(record.rewards_differ for record in records):
            return {"wrapped_return": total / episode_count}
        return {}

    def get_wrapper_state(self, run_index: int) -> WrapperState:
        lane = self._get_lanes(run_index)[0]
        with self._catch_faults(lane):
            return lane.instance.get_policy_wrapper_state()
        return {}

    def export_wrappers(self, run_index: int) -> dict[str, Any]:
        lane = self._get_lanes(run_index)[0]
        with self._catch_faults(lane):
            return lane.instance.export_wrappers()
        return {}

    def begin_evaluation(self, run_index: int, wrapper_state: WrapperState) -> None:
        for lane in self._get_lanes(run_index):
            with self._catch_faults(lane):
                self._prepare_evaluation_lane(lane, wrapper_state)

    def state(self) -> State:
        last = {f"last.{name}": x for name, x in self.learner_transition._asdict().items()}
        arrays = {"observation": self.observation, "seeds": self.seeds, "moves": self.step_counts}
        return arrays | last | {"log": Doubling(self, "action_log"), "records": RecordSlot(self)}

    def close(self) -> None:
        with ExitStack() as stack:  # All are closed, also if one raises.
            for lane in self.lanes:
                stack.callback(lane.instance.close)

    def _get_lanes(self, run_index: int) -> list[Lane]:
        lane_count = self.active.shape[1]
        return self.lanes[run_index * lane_count : (run_index + 1) * lane_count]

    @contextmanager
    def _catch_faults(self, lane: Lane) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._record_fault(lane, error)

    def _record_fault(self, lane: Lane, error: BaseException) -> None:
        self.faults.setdefault(lane.index[0], error)
        self.active[lane.index[0]] = False

    def _prepare_evaluation_lane(self, lane: Lane, wrapper_state: WrapperState) -> None:
        # Only a new instance has the same history at every evaluation.
        if self.report.history_dependent and self.report.reproducible and self.seeds[lane.index]:
            lane.instance.close()
            lane.instance = self._make_instance(lane.flat_index)
        lane.instance.set_wrapper_state(wrapper_state, frozen=True)

    def _seed(self, lane: Lane, stream: int) -> None:
        self.seeds[lane.index], self.step_counts[lane.index] = stream, 0
        record = lane.record
        record.wrapper_state = lane.instance.get_wrapper_state()
        record.reward_checksum, record.wrapped_return = 0, 0.0
        # 31 bits, because environments pass seeds on to libraries that take no more.
        lane.instance.reset(stream >> 33, lane.observation)

    def _reseed(self, lane: Lane) -> None:
        self._seed(lane, int(split(self.seeds[lane.index][None], 1)[0]))

    def _step_lane(self, lane: Lane, action: Any, may_reseed: bool = True) -> None:
        run_index, lane_index = lane.index
        index, record, views = lane.flat_index, lane.record, self.views
        step_count = views.step_count[index]
        if step_count == self.action_log.shape[1]:
            Doubling(self, "action_log").double()
        self.action_log[run_index, step_count, lane_index] = action
        views.step_count[index] = step_count + 1

        result = lane.instance.step(action, lane.next_observation)
        base_reward, reward, terminated, truncated, lost_life = result
        views.base_reward[index], views.wrapped_reward[index] = base_reward, reward
        views.terminated[index], views.truncated[index] = terminated, truncated
        views.learner_reward[index] = min(max(reward, -1), 1) if self.clip_rewards else reward
        views.learner_terminated[index] = terminated or lost_life
        # The offset separates -1.0 from -2.0, whose hashes are equal.
        record.reward_checksum = hash((record.reward_checksum, base_reward + 0.1, reward + 0.1))
        record.wrapped_return += reward
        if reward != base_reward:
            record.rewards_differ = True

        if terminated or truncated:
            record.wrapped_return_sum += record.wrapped_return
            record.wrapped_return, record.episode_count = 0.0, record.episode_count + 1
        if not ((terminated or truncated) and self.autoreset):
            lane.observation[...] = lane.next_observation
        elif may_reseed and step_count >= STEPS_BETWEEN_SEEDS:
            self._reseed(lane)
        else:
            lane.instance.reset(None, lane.observation)

    def _replay_lane(self, lane: Lane) -> bool:
        """Return whether the lane has the observation and the rewards that it had."""
        index, saved = lane.index, lane.record
        expected_observation = lane.observation.copy()
        last = Transition(*(array[index].copy() for array in self.learner_transition))
        actions = self.action_log[index[0], : self.step_counts[index], index[1]].tolist()
        lane.record = LaneRecord()
        lane.instance.set_wrapper_state(saved.wrapper_state)
        self._seed(lane, int(self.seeds[index]))
        for action in actions:
            self._step_lane(lane, action, may_reseed=False)
        if saved.reward_checksum is None:
            same_rewards = not actions or last.reward == self.learner_transition.reward[index]
            saved.reward_checksum = lane.record.reward_checksum
        else:
            same_rewards = saved.reward_checksum == lane.record.reward_checksum
        lane.record = saved
        if same_rewards and np.array_equal(lane.observation, expected_observation):
            return True
        if actions and not (last.terminated or last.truncated):
            lane.transition_to_repeat, lane.observation[:] = last, last.observation
        else:
            self._reseed(lane)
        return False

    def _repeat_as_truncated(self, lane: Lane) -> None:
        """End an episode that could not be restored in a way that every agent handles."""
        index = lane.index
        array: Any
        for array, value in zip(
            self.learner_transition, lane.transition_to_repeat or (), strict=True
        ):
            array[index] = value
        lane.transition_to_repeat = None
        self.outcome.reward[index] = self.wrapped_reward[index] = 0
        self.outcome.terminated[index], self.outcome.truncated[index] = False, True
        self._reseed(lane)


class RecordSlot:
    """A `Slot` with the `LaneRecord`s of each run as JSON. A checkpoint may lack it."""

    optional = True
    nbytes = 0

    def __init__(self, env: GymnasiumEnv) -> None:
        self.get_lanes = env._get_lanes

    def __getitem__(self, run_index: int) -> Any:
        text = json.dumps([asdict(lane.record) for lane in self.get_lanes(run_index)])
        return np.frombuffer(text.encode(), np.uint8)

    def __setitem__(self, run_index: int, value: Any) -> None:
        for lane, fields in zip(
            self.get_lanes(run_index), json.loads(value.tobytes()), strict=True
        ):
            lane.record = LaneRecord(**fields)
