"""The vocabulary that all parts share.

Arrays are `[member, lane or row, ...]`. A member is one seed of a population, and a lane is one
of that member's copies of the environment.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from annotated_types import Ge, Gt, Le
from numpy.typing import NDArray

from rlexp.arrays import (
    Actions,
    Doubles2,
    Flags2,
    Floats2,
    Floats3,
    Inputs,
    Ints1,
    Ints2,
    State,
    Streams,
)
from rlexp.controls import Controls
from rlexp.encoding import Encoding
from rlexp.mdp import FiniteMDP

# A config value is checked against the annotation of the argument that receives it.
Count = Annotated[int, Ge(1), Le(2**53)]
CountOrZero = Annotated[int, Ge(0), Le(2**53)]
Positive = Annotated[float, Gt(0)]
NotNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Ge(0), Le(1)]


class UsageError(Exception):
    """Bad input. The message is one line that names the cause and the remedy."""


@dataclass(frozen=True)
class Spec:
    """What an agent needs to know about an environment."""

    encoding: Encoding
    actions: int
    """How many there are, which agents number from zero, or a continuous action's entries."""
    first_action: int
    time_limit: int | None
    bounds: tuple[tuple[float, float] | None, ...] = ()
    """The range of each column of an encoded observation, where it is known."""
    available: tuple[int, ...] = ()
    """If the states of a Discrete space differ in their actions, how many each one has."""
    controls: Controls | None = None
    """The range of the actions, if they are continuous."""

    def no_actions(self, members: int, rows: int) -> Actions:
        if self.controls:
            return np.zeros((members, rows, self.actions), np.float32)
        return np.zeros((members, rows), np.int64)

    def decode(self, action: Any) -> Any:
        """An agent's action as the environment takes it."""
        return self.controls.decode(action) if self.controls else int(action) + self.first_action

    def require_discrete(self) -> None:
        if self.controls:
            raise UsageError(
                "This environment has continuous actions, and value methods need discrete ones. "
                "Use algorithm=ppo, reinforce or cma_es, or env=puck_world_discrete."
            )


class Transition(NamedTuple):
    """One step of every lane. The arrays are reused, so copy what you keep."""

    observation: Floats3
    action: Actions
    """As the agent gave it, before any clipping."""
    reward: Doubles2
    next_observation: Floats3
    """The true successor, also where the episode ended and the lane was reset."""
    terminated: Flags2
    truncated: Flags2

    @classmethod
    def empty(cls, members: int, lanes: int, spec: Spec) -> Self:
        shape, size = (members, lanes), spec.encoding.size
        return cls(
            observation=np.zeros((*shape, size), np.float32),
            action=spec.no_actions(members, lanes),
            reward=np.zeros(shape),
            next_observation=np.zeros((*shape, size), np.float32),
            terminated=np.zeros(shape, bool),
            truncated=np.zeros(shape, bool),
        )


class Batch(NamedTuple):
    """Replayed experience, whose target is `reward + discount * V(next_observation)`."""

    observation: Inputs
    action: Ints2
    reward: Floats2
    discount: Floats2
    """γ to the number of steps summed in `reward`, or zero after termination."""
    next_observation: Inputs
    weight: Floats2
    slot: Ints2


class Stateful(Protocol):
    def state(self) -> State:
        """Live views of all that changes in training: copy from them to save, into them to load."""


class Env(Stateful, Protocol):
    """Lanes of one environment for each member. A lane resets itself when its episode ends."""

    spec: Spec
    compiled: bool
    isolated: bool
    model: FiniteMDP | None
    """The dynamics as tables, if they are known, against which values can be judged."""
    modules: tuple[str, ...]
    """Where its code is, beyond what its config names."""
    observation: Floats3
    outcome: Transition
    """The last step with the base reward, which is reported. `step` returns the learner's."""
    wrapped_reward: Doubles2
    """The last reward of the outermost wrapper, before `clip_rewards`."""
    active: Flags2
    """Clear a lane's flag to make it sit out; its entries in a transition then mean nothing."""
    faults: dict[int, BaseException]
    """What each member's environment has raised, if anything. Its lanes then sit out."""

    def reset(self, streams: Streams) -> None:
        """Start every active lane afresh, with randomness from its member's stream."""

    def restart(self, member: int, streams: Streams) -> None:
        """Start a member's first lanes afresh, one for each stream. Equal streams play alike."""

    def step(self, actions: Actions) -> Transition: ...

    def recover(self) -> list[int]:
        """Catch up with a state that was put back. Give the members whose episodes were cut."""

    def take_metrics(self, run_index: int) -> dict[str, float]:
        """Return the run's metrics since the last call."""

    def get_wrapper_state(self, run_index: int) -> dict[str, Any]:
        """Return the state of the wrappers of the run's first lane that evaluation needs."""

    def begin_evaluation(self, run_index: int, wrapper_state: dict[str, Any]) -> None:
        """Give each of the run's lanes the `wrapper_state` of training."""

    def export_wrappers(self, run_index: int) -> dict[str, Any]:
        """Return what the run's saved policy needs of its wrappers, as JSON values."""

    def close(self) -> None: ...


class Approximator(Stateful, Protocol):
    """A function with parameters for each member.

    Member `m` uses its first `rows[m]` rows and is left alone if that is zero. Its other rows of
    the output are zero.
    """

    compiled: bool
    device: str

    @property
    def parameters(self) -> Floats2:
        """Each member's as one row. Here and in `tensors`, a GPU gives copies."""

    def predict(self, inputs: Inputs, rows: Ints1) -> Floats3:
        """Outputs to act or bootstrap on."""

    def forward(self, inputs: Inputs, rows: Ints1) -> Floats3:
        """Outputs to learn from. The inputs must stay unchanged until `update`."""

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        """Take an optimiser step up `Σ error · ∇output`, for the last `forward`."""

    def set_noise(self, streams: Streams | None) -> None:
        """Draw the noise of any noisy layers anew, or switch it off. It holds until `update`."""

    def copy(self) -> Self:
        """An independent twin that only predicts."""

    def track(self, source: Self, rate: float) -> None:
        """Move the fraction `rate` of the way to `source`."""

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        """Live views of one member's weights, named and shaped as in its PyTorch module."""


class Buffer(Stateful, Protocol):
    """Experience for each member. `step` counts the transitions added, from one."""

    def add(self, transition: Transition, step: int) -> None: ...

    def sample(self, step: int) -> Batch: ...

    def reprioritize(self, batch: Batch, td_errors: Floats2, step: int) -> None: ...


class Policy(Protocol):
    """How a learner acts when it is evaluated, and all that is saved of it."""

    approximator: Approximator

    def act(self, observations: Floats3, rows: Ints1, streams: Streams) -> Actions:
        """An action for each lane, drawn with the member's stream if it is random."""

    def describe(self) -> dict[str, Any]:
        """What `load_policy` needs beside the weights, as plain JSON values."""


class Agent(Stateful, Protocol):
    """A population of learners. `step` counts from one, and all schedules are functions of it."""

    policy: Policy
    updates: Ints1

    def act(self, observations: Floats3, step: int) -> Actions: ...

    def observe(self, transition: Transition, step: int) -> None: ...

    def metrics(self, member: int, step: int) -> dict[str, float]:
        """Diagnostics since the last call. One that is not finite fails the member's run."""

    def stop(self, member: int) -> None:
        """Spend no more work on a member whose run has ended."""


@runtime_checkable
class Director(Protocol):
    """An agent that plays several lanes, and says when each plays. Its `step` is only nominal."""

    wanted: Flags2
    """`[member, lane]`: the lanes that should go on. A live member always has one."""

    def direct(self, env: Env) -> None:
        """Take the lanes to `restart`. In `observe`, those that are `active` have just stepped."""


@dataclass(frozen=True)
class RunInfo:
    """How a run presents itself to a logger. Values from environment variables are left out."""

    study: str
    group: str
    seed: int
    config: Mapping[str, Any]
    id: str = ""
    """It stays the same when a run is resumed, whose rows then come again from the first."""


@dataclass(frozen=True)
class Summary:
    """A study's report, for a logger that has a method `summarize(summary)`."""

    study: str
    id: str
    """It stays the same as the study grows."""
    runs: int
    score: float | None
    """That of the command's job, if it had just one."""
    tables: Mapping[str, Any]
    """DataFrames."""
    pictures: Mapping[str, Path]


class Logger(Protocol):
    """A mirror of the run folders. A run is known by its seed."""

    def open(self, run: RunInfo) -> None: ...

    def log(self, seed: int, step: int, values: Mapping[str, float]) -> None: ...

    def finish(self, seed: int, result: Mapping[str, Any]) -> None: ...

    def close(self) -> None:
        """Wait for whatever is still being written."""


def nest(**parts: Stateful) -> State:
    """The states of several parts as one, with dotted names."""
    return {
        f"{prefix}.{name}": array
        for prefix, part in parts.items()
        for name, array in part.state().items()
    }


def predict_member(approximator: Approximator, member: int, observations: Floats2) -> Floats2:
    """One member's outputs `[observation, output]`, while the others sit out."""
    members = len(approximator.parameters)
    inputs, rows = np.zeros((members, *observations.shape), np.float32), np.zeros(members, np.int64)
    inputs[member], rows[member] = observations, len(observations)
    outputs: Floats2 = approximator.predict(inputs, rows)[member]
    return outputs


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A user's annotations may name what only a type checker imports, so none has to resolve."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def supply[Part](factory: Callable[..., Part], **offered: Any) -> Part:
    """Call a factory with the offered arguments that it names: a part asks for what it uses."""
    named = parameters_of(factory)
    for name in offered.keys() & getattr(factory, "keywords", {}).keys():
        raise UsageError(f"rlexp itself gives {name} to this part. Remove it from the config.")
    return factory(**{name: value for name, value in offered.items() if name in named})
