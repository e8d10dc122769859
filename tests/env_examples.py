"""Further environments and wrappers of the kinds that users bring. It does not import PyTorch."""

import os
import random
import time
from collections import deque
from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from user_envs import DivideBy255, Image, MatchBit, RoundRobinDatasets

MODULE_GENERATOR = np.random.default_rng(0)


class PythonGenerator(MatchBit):
    def sample_bit(self):
        return random.randrange(2)


class TorchGenerator(MatchBit):
    def __init__(self):
        self.randint = import_module("torch").randint

    def sample_bit(self):
        return int(self.randint(2, ()))


class ModuleGenerator(MatchBit):
    def sample_bit(self):
        return int(MODULE_GENERATOR.integers(2))


class SpaceSampler(MatchBit):
    def sample_bit(self):
        return int(self.action_space.sample())


class NoSuperReset(MatchBit):
    def reset(self, *, seed=None, options=None):
        return super().reset()


def sample_bonus():
    return np.random.rand()


class RareGlobalGenerator(MatchBit):
    """Samples from NumPy's global generator only after a perfect episode."""

    def compute_reward(self, action):
        return sample_bonus() if self.episode_return == 9 else super().compute_reward(action)


class RandomLayout(MatchBit):
    """Its constructor samples which action is right."""

    def __init__(self):
        self.flips = np.random.randint(2, size=11)

    def compute_reward(self, action):
        return float(action == self.bit ^ self.flips[self.step_count])


class CrashesWithSecondInstance(MatchBit):
    count = 0

    def __init__(self):
        CrashesWithSecondInstance.count += 1
        if self.count > 1:
            os._exit(3)


class ThreeDatasets(RoundRobinDatasets):
    """A rollout of the check has three resets."""

    def compute_reward(self, action):
        return float(self.dataset_index % 3)

    def reset(self, *, seed=None, options=None):
        self.dataset_index += 1
        return MatchBit.reset(self, seed=seed)


class FourDatasets(ThreeDatasets):
    """Two resets for each episode would skip half of them."""

    def compute_reward(self, action):
        return float(self.dataset_index % 4)


class UnpicklableError(Exception):
    def __init__(self, code, reason):
        super().__init__(f"{code} {reason}")


class FailsForOneSeed(MatchBit):
    """Fails in its 50th episode if that begins with bit 1."""

    episode_count = 0

    def __init__(self, mode):
        self.mode = mode

    def step(self, action):
        self.episode_count += self.step_count == 0
        if (self.episode_count, self.step_count, self.bit) == (50, 0, 1):
            if self.mode == "crash":
                os.kill(os.getpid(), 9)
            if self.mode == "chained":
                raise RuntimeError("no simulator") from ConnectionError()
            raise SystemExit(4) if self.mode == "exit" else UnpicklableError(7, "bad state")
        return super().step(action)


class Constant(MatchBit):
    """Reward 1 at every step, until a time limit."""

    def step(self, action):
        return np.ones(2, np.float32), 1.0, False, False, {}

    def get_observation(self):
        return np.ones(2, np.float32)


class OffsetBit(MatchBit):
    """Observations near 100, which a network separates only after normalisation."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)

    def get_observation(self):
        return 100 + super().get_observation()


class Moments:
    def __init__(self):
        self.count, self.mean = 0, 0.0


class CenteringFunction(Moments):
    def __call__(self, observation):
        self.count += 1
        self.mean += (observation - self.mean) / self.count
        return observation - self.mean


class CenterObservation(gymnasium.Wrapper):
    """A user's normaliser, with its statistics in an object, a deque and a late attribute."""

    def __init__(self, env):
        super().__init__(env)
        self.moments, self.recent, self.process_id = Moments(), deque(maxlen=3), os.getpid()

    def center(self, observation):
        assert self.process_id == os.getpid()
        self.recent.append(observation)
        self.last_observation, moments = observation, self.moments
        moments.count += 1
        moments.mean += (observation - moments.mean) / moments.count
        return (observation - moments.mean).astype(np.float32)

    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        return self.center(observation), info

    def step(self, action):
        observation, *rest = self.env.step(action)
        return self.center(observation), *rest


class CenterAfterWarmup(CenterObservation):
    """Its statistics have no effect for longer than the check's rollouts."""

    def center(self, observation):
        centered = super().center(observation)
        return centered if self.moments.count > 300 else np.zeros(2, np.float32)


class SlottedMoments:
    __slots__ = ("count", "mean")

    def __init__(self):
        self.count, self.mean = 0, 0.0


class CallsOwnStep(Constant):
    def step(self, action, is_substep=False):
        observation, reward, *rest = super().step(action)
        return observation, reward + (0 if is_substep else self.step(action, True)[1]), *rest


class LateDatasetReward(RoundRobinDatasets):
    """Episodes differ only in the reward of step 50."""

    def step(self, action):
        self.step_count += 1
        is_done = self.step_count == 50
        return self.get_observation(), 10.0 * self.dataset_index * is_done, is_done, False, {}


class SeedsPrivateGenerator(MatchBit):
    """Its rewards are noise from a generator that it seeds from the global one."""

    def __init__(self):
        self.generator = np.random.default_rng(np.random.randint(2**31))

    def compute_reward(self, action):
        return self.generator.random()


class RandomPort(MatchBit):
    def __init__(self):
        Path(f"port-{random.getrandbits(60)}").mkdir()


class UnseededLayout(MatchBit):
    def __init__(self):
        self.bonus = np.random.default_rng().random()

    def compute_reward(self, action):
        return self.bonus


class LegacyRandomState(MatchBit):
    def __init__(self):
        self.np_random = np.random.RandomState(0)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.np_random.seed(seed)
        return super().reset()

    def sample_bit(self):
        return self.np_random.randint(2)


class HangsInReset(MatchBit):
    def reset(self, **kwargs):
        time.sleep(1e6)


class CycleSeeds(gymnasium.Wrapper):
    index = 0

    def reset(self, *, seed=None, options=None):
        self.index += 1
        return self.env.reset(seed=self.index % 5)


class RepeatAction(gymnasium.Wrapper):
    """Takes each action twice, and returns only the second reward."""

    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


class VectorReward(MatchBit):
    def compute_reward(self, action):
        return np.array([super().compute_reward(action), 2.0])


class TransposedImage(Image):
    def get_observation(self):
        return super().get_observation().transpose(2, 0, 1)


class NoSeedParameter(MatchBit):
    def reset(self):
        return super().reset()


class TextObservation(MatchBit):
    observation_space = spaces.Dict(bit=spaces.Discrete(2), mission=spaces.Text(5))


class Options(MatchBit):
    def __init__(self, verbose=False, limit=None, size=(1, 1), config=None):
        assert (2, *size) == (2,) + size  # noqa: RUF005
        self.shape = (2,) + (config or {"shape": ()})["shape"]


class RendersWithDisplay(MatchBit):
    """As with highway-env, its observations are black under SDL's dummy video driver."""

    def get_observation(self):
        return super().get_observation() * (os.environ.get("SDL_VIDEODRIVER") != "dummy")


def make_scaled_reward():
    return wrappers.TransformReward(MatchBit(), lambda reward: 3 * reward - 1)


def make_scalarized_reward():
    return wrappers.TransformReward(VectorReward(), lambda reward: reward.sum())


def make_nan_reward():
    return wrappers.TransformReward(MatchBit(), lambda reward: np.nan)


def make_repeated_action():
    return RepeatAction(Constant())


def make_clipped_normalization():
    """The chain of CleanRL's continuous-action PPO."""
    env = wrappers.NormalizeObservation(OffsetBit())
    env = wrappers.TransformObservation(env, lambda x: x.clip(-10, 10), env.observation_space)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda x: np.clip(x, -10, 10))


def make_centered():
    return CenterObservation(OffsetBit())


def make_centered_by_function():
    env = OffsetBit()
    return wrappers.TransformObservation(env, CenteringFunction(), env.observation_space)


def make_centered_by_closure():
    env, function = OffsetBit(), CenteringFunction()
    return wrappers.TransformObservation(env, lambda x: function(x), env.observation_space)


def make_centered_after_warmup():
    return CenterAfterWarmup(OffsetBit())


def make_untracked_statistics():
    env = make_centered()
    env.moments = SlottedMoments()
    return env


def make_recursive_step():
    return wrappers.NormalizeReward(CallsOwnStep())


def make_lake(**kwargs):
    return gymnasium.make("FrozenLake-v1", **kwargs)


def make_cycled_seeds():
    return CycleSeeds(MatchBit())


def make_divided_image(dtype="uint8"):
    return DivideBy255(Image(dtype))
