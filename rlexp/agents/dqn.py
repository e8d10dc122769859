"""DQN (Mnih et al., 2015), and with it every mix of Rainbow's parts (Hessel et al., 2018)."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from rlexp.agents.averages import Averages
from rlexp.agents.heads import Categorical, Scalar
from rlexp.agents.policies import Greedy, epsilon_greedy
from rlexp.agents.shared_effects import CONSTANT_EPSILON, INSTANT_EPSILON
from rlexp.agents.task import Task
from rlexp.agents.truth import Overestimation
from rlexp.arrays import Floats3, Ints2, State
from rlexp.compiled.random import make_streams
from rlexp.core import (
    Buffer,
    Count,
    CountOrZero,
    Fraction,
    Positive,
    Transition,
    nest,
    parameters_of,
    supply,
)
from rlexp.effects import NoEffect
from rlexp.networks.build import build_approximator
from rlexp.networks.remembered import target_of
from rlexp.networks.transforms import Noiseless
from rlexp.optimizer import OptimizerName
from rlexp.schedules import Ramp


@NoEffect(
    "epsilon_start epsilon_end epsilon_fraction", lambda noisy: noisy, "with algorithm.noisy=true"
)
@NoEffect("noise_scale", lambda noisy: not noisy, "with algorithm.noisy=false")
@NoEffect("loss", lambda categorical: categorical, "with algorithm.categorical=true")
@NoEffect(
    "atoms value_min value_max",
    lambda categorical: not categorical,
    "with algorithm.categorical=false",
)
@NoEffect(
    "target_rate double", lambda target_period: target_period == 0, "with algorithm.target_period=0"
)
@NoEffect(
    "batch_size",
    lambda buffer: "batch_size" not in parameters_of(buffer),
    "with a buffer that takes no batch_size, such as buffer=none",
)
@NoEffect(
    "n_step",
    lambda buffer: "n_step" not in parameters_of(buffer),
    "with a buffer that takes no n_step",
)
@INSTANT_EPSILON
@CONSTANT_EPSILON
class DQN:
    """conf/algorithm/dqn.yaml explains the settings."""

    def __init__(
        self,
        task: Task,
        buffer: Callable[..., Buffer],
        *,
        double: bool,
        dueling: bool,
        noisy: bool,
        noise_scale: Positive,
        categorical: bool,
        atoms: Annotated[int, Ge(2), Le(1001)],
        value_min: float,
        value_max: float,
        gamma: Fraction,
        n_step: Count,
        loss: Literal["huber", "squared"],
        optimizer: OptimizerName,
        lr: Positive,
        lr_decay: Fraction,
        max_grad_norm: Positive | None,
        batch_size: Count,
        warmup_steps: CountOrZero,
        train_period: Count,
        gradient_steps: Count,
        target_period: CountOrZero,
        target_rate: Annotated[Fraction, Gt(0)],
        epsilon_start: Fraction,
        epsilon_end: Fraction,
        epsilon_fraction: Fraction,
        eval_epsilon: Fraction,
    ) -> None:
        spec, seeds, total_steps = task.spec, task.seeds, task.total_steps
        spec.require_discrete()
        self.head = Categorical(atoms, value_min, value_max) if categorical else Scalar(loss)
        form: dict[str, Any] = {"dueling": dueling, "noise": noise_scale if noisy else None}
        self.online = build_approximator(
            task.network,
            spec,
            spec.actions,
            seeds,
            optimizer,
            max_grad_norm,
            atoms=self.head.atoms,
            **form,
        )
        self.target = self.online
        if target_period:
            outputs = spec.actions * self.head.atoms
            self.target = target_of(self.online, task.network, outputs, noisy)
        self.values = self.head.values(self.online)
        judged = Noiseless(self.values) if noisy else self.values
        self.policy = Greedy(judged, form | self.head.form, eval_epsilon)
        self.truth = Overestimation(task.model, gamma)
        self.buffer = supply(
            buffer,
            spec=spec,
            seeds=seeds,
            total_steps=total_steps,
            batch_size=batch_size,
            train_period=train_period,
            n_step=n_step,
            gamma=gamma,
        )
        self.double = double
        self.noisy = noisy
        self.lr = Ramp(lr, lr * (1 - lr_decay), total_steps)
        self.exploration = Ramp(epsilon_start, epsilon_end, epsilon_fraction * total_steps)
        self.warmup_steps = warmup_steps
        self.train_period = train_period
        self.gradient_steps = gradient_steps
        self.target_period = target_period
        self.target_rate = target_rate

        self.streams = make_streams(seeds, "exploration")
        self.noise = make_streams(seeds, "noise")
        self.live = np.ones(len(seeds), np.int64)
        self.updates = np.zeros(len(seeds), np.int64)
        self.averages = Averages(len(seeds), *self.head.diagnostics)

    def epsilon(self, step: int) -> float:
        if step <= self.warmup_steps:
            return 1.0
        return 0.0 if self.noisy else self.exploration.at(step)

    def act(self, observations: Floats3, step: int) -> Ints2:
        if self.noisy:
            self.online.set_noise(self.noise)
        values = self.values.predict(observations, self.live)
        return epsilon_greedy(values, self.epsilon(step), self.streams)

    def observe(self, transition: Transition, step: int) -> None:
        self.buffer.add(transition, step)
        if step > self.warmup_steps and step % self.train_period == 0:
            for _ in range(self.gradient_steps):
                self.learn(step)
        if self.target_period and step % self.target_period == 0:
            self.target.track(self.online, self.target_rate)

    def learn(self, step: int) -> None:
        batch = self.buffer.sample(step)
        rows = self.live * batch.action.shape[1]
        if self.noisy:
            self.target.set_noise(self.noise)
            self.online.set_noise(self.noise)
        evaluate = self.target.predict(batch.next_observation, rows)
        select = self.online.predict(batch.next_observation, rows) if self.double else evaluate
        outputs = self.online.forward(batch.observation, rows)

        errors, deltas = self.head.errors(batch, outputs, select, evaluate, self.averages.totals)
        self.online.update(errors, rows, self.lr.at(step))
        self.buffer.reprioritize(batch, deltas, step)
        self.updates += self.live

    def metrics(self, member: int, step: int) -> dict[str, float]:
        own = self.averages.take(member) | {"epsilon": self.epsilon(step)}
        return own | self.truth.metrics(self.policy.approximator, member)

    def stop(self, member: int) -> None:
        self.live[member] = 0

    def state(self) -> State:
        own: State = {"streams": self.streams, "noise": self.noise, "updates": self.updates}
        parts = nest(online=self.online, target=self.target, buffer=self.buffer)
        return own | parts | nest(averages=self.averages)
