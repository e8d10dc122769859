"""A short, repeatable rollout of one instance, for the conformance check to compare."""

import pickle
import time
from contextlib import suppress
from hashlib import sha256
from typing import Any, Self

import numpy as np

from rlexp.envs.global_generators import get_global_states, seed_all_generators
from rlexp.envs.instance import EnvInstance

MIN_STEPS, MAX_STEPS = 24, 500
EPISODE_SECONDS = 0.05
"""The first rollout continues to the end of an episode, unless that takes longer."""


class Rollout:
    """The record of an instance under actions that depend on `seed` alone, across episodes.

    With `seed_all`, the instance is seeded as an isolated one is.
    """

    def __init__(self, instance: EnvInstance, seed: int, seed_all: bool = True) -> None:
        self.instance, self.generator = instance, np.random.default_rng(seed)
        self.observation = np.zeros(instance.spec.encoding.size, np.float32)
        if seed_all:
            seed_all_generators(instance.env, seed)
        self.initial_global_states = get_global_states()
        instance.reset(seed, self.observation)
        self.observations = [self.observation.copy()]
        self.base_observations = sha256()
        self.results: list[str] = []
        self.episode_count = 0

    def step(self) -> None:
        instance, spec = self.instance, self.instance.spec
        if spec.controls:
            action: Any = self.generator.uniform(-1, 1, spec.actions)
        else:
            action = self.generator.integers(spec.actions)
        result = instance.step(action, self.observation)
        self.results.append(repr(result))  # As text, in which NaN equals itself.
        self.observations.append(self.observation.copy())
        if instance.recorder:
            with suppress(Exception):  # A base observation can be any object.
                self.base_observations.update(pickle.dumps(instance.recorder.last_observation))
        if any(result[2:4]):
            self.episode_count += 1
            instance.reset(None, self.observation)
            self.observations.append(self.observation.copy())

    def play(self, step_count: int) -> Self:
        for _ in range(step_count):
            self.step()
        return self

    def play_first_episode(self) -> Self:
        deadline = time.process_time() + EPISODE_SECONDS
        self.play(MIN_STEPS)
        while not self.episode_count and self.step_count < MAX_STEPS:
            if time.process_time() > deadline:
                break
            self.step()
        return self

    @property
    def step_count(self) -> int:
        return len(self.results)

    def compute_digest(self) -> bytes:
        return sha256(np.array(self.observations).tobytes() + str(self.results).encode()).digest()

    def matches(self, other: Rollout) -> bool:
        return self.compute_digest() == other.compute_digest()

    def transforms_differently(self, other: Rollout) -> bool:
        """Whether the wrappers turned the same base observations into different ones."""
        same_inputs = self.base_observations.digest() == other.base_observations.digest()
        return same_inputs and not np.array_equal(self.observations, other.observations)
