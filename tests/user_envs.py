"""Small environments of the kinds that users bring.

Unless a docstring says otherwise, the optimal return is 10 and a random policy gets 5.
"""

import os
import subprocess
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class MatchBit(gymnasium.Env):
    """Ten steps. Each shows a bit, and the action equal to that bit has reward 1."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(0, 1, (2,), np.float32)

    def get_observation(self):
        return np.eye(2, dtype=np.float32)[self.bit]

    def sample_bit(self):
        return int(self.np_random.integers(2))

    def compute_reward(self, action):
        return float(action == self.bit)

    def get_info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count, self.episode_return, self.bit = 0, 0.0, self.sample_bit()
        return self.get_observation(), self.get_info()

    def step(self, action):
        reward = self.compute_reward(action)
        self.step_count, self.bit = self.step_count + 1, self.sample_bit()
        self.episode_return += float(np.sum(reward))
        return self.get_observation(), reward, self.step_count >= 10, False, self.get_info()


class RoundRobinDatasets(MatchBit):
    """Each reset loads the next of five datasets. Dataset k has reward k for any action."""

    dataset_index = -1

    def reset(self, *, seed=None, options=None):
        self.dataset_index = (self.dataset_index + 1) % 5
        return super().reset(seed=seed)

    def compute_reward(self, action):
        return float(self.dataset_index)


class PrivateGenerator(MatchBit):
    """Seeds its own generator in the constructor and ignores the seed passed to reset."""

    def __init__(self):
        self.generator = np.random.default_rng(0)

    def sample_bit(self):
        return int(self.generator.integers(2))


class GlobalGenerator(MatchBit):
    """Samples from NumPy's global generator."""

    def sample_bit(self):
        return int(np.random.randint(2))


class SharedSimulator(MatchBit):
    """All instances in a process share one state."""

    shared_state = {}  # noqa: RUF012

    def __init__(self):
        self.__dict__ = self.shared_state


class SingleInstance(MatchBit):
    """A process can hold only one open instance."""

    in_use = False

    def __init__(self):
        if SingleInstance.in_use:
            raise RuntimeError("the simulator is in use")
        SingleInstance.in_use = True

    def close(self):
        SingleInstance.in_use = False


class ChildSimulator(MatchBit):
    """Its simulator is a child process, which a terminal's Ctrl-C also terminates."""

    child = None

    def step(self, action):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.child = self.child or subprocess.Popen(["cat"], **pipes)
        self.child.stdin.write(b"x")
        if self.child.stdout.read(1) != b"x":
            raise EOFError("the simulator exited")
        return super().step(action)


class Faulty(MatchBit):
    """Fails at its 2,500th step while the file `fault_enabled` exists."""

    total_step_count = 0

    def __init__(self, mode):
        self.mode = mode

    def step(self, action):
        self.total_step_count += 1
        if self.total_step_count == 2500 and Path("fault_enabled").exists():
            if self.mode == "crash":
                os.abort()
            if self.mode == "hang":
                time.sleep(1e6)
            raise {"connection": ConnectionError, "memory": MemoryError, "exit": SystemExit}[
                self.mode
            ]
        return super().step(action)


class DataFile(MatchBit):
    """Reads its reward scale from a file."""

    def __init__(self, path):
        self.scale = float(Path(path).read_text())

    def compute_reward(self, action):
        return self.scale * super().compute_reward(action)


class Image(MatchBit):
    """A noisy image in 0..255 whose bright patch encodes the bit."""

    def __init__(self, dtype="uint8"):
        self.observation_space = spaces.Box(0, 255, (10, 10, 3), np.dtype(dtype))

    def get_observation(self):
        pixels = self.np_random.integers(100, 200, (10, 10, 3))
        pixels[2:5, 6 * self.bit : 6 * self.bit + 3] = 250
        return pixels.astype(self.observation_space.dtype)


class DivideBy255(gymnasium.ObservationWrapper):
    """Scales pixels to [0, 1] without updating the uint8 observation space."""

    def observation(self, observation):
        return observation.astype(np.float32) / 255


class NanObservation(MatchBit):
    """Element 0 of the sixth observation is NaN."""

    def get_observation(self):
        observation = super().get_observation()
        if self.step_count == 5:
            observation[0] = np.nan
        return observation


class ArrayReward(MatchBit):
    """Its reward has shape (1,)."""

    def compute_reward(self, action):
        return np.array([super().compute_reward(action)])


class OldStepApi(MatchBit):
    """step returns old Gym's 4-tuple."""

    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        return observation, reward, done, info


class OldResetApi(MatchBit):
    """reset returns only the observation."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class TerminalOutsideSpace(MatchBit):
    """Only the observation after termination, which no update reads, is outside its space."""

    observation_space = spaces.Dict(bit=spaces.Discrete(2), step=spaces.Discrete(10))

    def get_observation(self):
        return {"bit": self.bit, "step": self.step_count}
