"""Environments and parts with known answers, written as a user would write their own."""

import json
import os
from pathlib import Path

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from threadpoolctl import threadpool_info
from torch import nn


class Probe(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.time += 1
        reward, terminated = self.respond(action)
        return self.observe(), reward, terminated, False, {}

    def observe(self):
        return np.ones(1, np.float32)

    def respond(self, action):
        return 1.0, False


class Terminating(Probe):
    def respond(self, action):
        return 1.0, self.time == 5


class Counter(Probe):
    """Shows the time, in one array that it reuses."""

    def __init__(self):
        self.array = np.zeros(1, np.float32)

    def observe(self):
        self.array[0] = self.time
        return self.array


class Bandit(Probe):
    def __init__(self, prize=1.0):
        self.prize = prize

    def respond(self, action):
        return self.prize * (action == 1), True


class Delayed(Counter):
    """Pays on the fourth step for the first action."""

    def respond(self, action):
        if self.time == 1:
            self.first = action
        return float(self.time == 4 and self.first == 1), self.time == 4


class ShortOrLong(Probe):
    def respond(self, action):
        return 1.0, self.time == 100 or (self.time == 1 and self.np_random.random() < 0.5)


class Faulty(Probe):
    """Goes wrong on the 50th step of its life, in a share of its copies."""

    def __init__(self, fault="nan", share=1.0):
        if fault == "construct":
            raise RuntimeError("no licence")
        self.fault, self.share, self.age = fault, share, 0

    def respond(self, action):
        self.age += 1
        if self.age == 50 and self.np_random.random() < self.share:
            if self.fault == "raise":
                raise RuntimeError("the wheel came off")
            return float(self.fault), False
        return float(action), False


class Offset(Probe):
    """Pays for the action −1."""

    observation_space = spaces.Discrete(4, start=10)
    action_space = spaces.Discrete(3, start=-1)

    def observe(self):
        return 10 + self.time % 4

    def respond(self, action):
        assert action in (-1, 0, 1)
        return float(action == -1), False


class Aim(Probe):
    """Pays for nearness to a point, whose second entry is out of bounds and last unbounded."""

    action_space = spaces.Box(
        np.array([[2, -0.1, -np.inf]]), np.array([[6, 0.1, np.inf]]), None, float
    )

    def respond(self, action):
        assert action in self.action_space
        return -float(((action - [3, 2, -1]) ** 2).sum()), True


class Spot(Probe):
    """Pays for naming the half of the image that a bright spot is in."""

    SHAPES = {"last": (10, 10, 4), "first": (4, 10, 10), "grey": (40, 40)}  # noqa: RUF012

    def __init__(self, layout="last"):
        self.layout = layout
        self.observation_space = spaces.Box(0, 255, self.SHAPES[layout], np.uint8)

    def observe(self):
        image, (row, self.column) = (
            np.zeros((10, 10, 4), np.uint8),
            self.np_random.integers(10, size=2),
        )
        image[row, self.column, 1] = 255
        if self.layout == "grey":
            return image[:, :, 1].repeat(4, axis=0).repeat(4, axis=1)
        return image if self.layout == "last" else image.transpose(2, 0, 1)

    def respond(self, action):
        return float(action == (self.column >= 5)), True


class Ramp(Probe):
    def __init__(self, shape):
        self.observation_space = spaces.Box(0, 1e4, tuple(shape))

    def observe(self):
        shape = self.observation_space.shape
        return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


class Nested(Bandit):
    def __init__(self, backwards=False):
        super().__init__()
        self.order = -1 if backwards else 1
        inner = [("image", spaces.Box(0, 255, (2, 2), np.uint8)), ("level", spaces.Box(0, 1, ()))]
        outer = [
            ("flags", spaces.MultiBinary(2)),
            ("grid", spaces.MultiDiscrete([2, 3], start=[0, 5])),
            ("inner", spaces.Dict(inner[:: self.order])),
            ("pair", spaces.Tuple([spaces.Discrete(2)])),
        ]
        self.observation_space = spaces.Dict(outer[:: self.order])

    def observe(self):
        inner = [("image", np.array([[0, 255], [0, 255]], np.uint8)), ("level", np.float32(0.5))]
        outer = [
            ("flags", [1, 0]),
            ("grid", [1, 7]),
            ("inner", dict(inner[:: self.order])),
            ("pair", (1,)),
        ]
        return dict(outer[:: self.order])


class Faint(Probe):
    """Pays for naming the side of 100 that the observation is on."""

    def observe(self):
        self.side = self.np_random.integers(2)
        return np.array([99.99 + 0.02 * self.side], np.float32)

    def respond(self, action):
        return float(action == self.side), True


class Wild(Probe):
    """Shows draws that no seed fixes."""

    def observe(self):
        return np.random.default_rng().random(1, np.float32)


class Counted(Probe):
    steps = 0

    def respond(self, action):
        Counted.steps += 1
        return 1.0, False


class Threads(Probe):
    """Leaves a note of the threads that its process may use while it trains."""

    def respond(self, action):
        if self.time == 600:  # Later than the conformance check's rollouts.
            counts = [torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())]
            Path(f"threads-{os.getpid()}.json").write_text(json.dumps(counts))
        return 0.0, False


for kind, limit in [
    (Probe, 5),
    (Terminating, None),
    (Counter, 3),
    (Bandit, None),
    (Delayed, None),
    (ShortOrLong, None),
    (Faulty, 10),
    (Offset, 8),
    (Spot, None),
    (Ramp, None),
    (Nested, None),
    (Faint, None),
    (Wild, 10),
    (Aim, None),
    (Counted, 5),
    (Threads, 1000),
]:
    gymnasium.register(
        f"{kind.__name__}-v0", kind, max_episode_steps=limit, disable_env_checker=True
    )


class Opaque(nn.Module):
    """Hides a module, so that PyTorch has to run it."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, inputs):
        return self.inner(inputs)


class Residual(nn.Module):
    def __init__(self, inputs, outputs, width=16):
        super().__init__()
        self.first, self.second = nn.Linear(inputs, width), nn.Linear(width, width)
        self.norm, self.last = nn.LayerNorm(width), nn.Linear(width, outputs)

    def forward(self, inputs):
        hidden = nn.functional.gelu(self.first(inputs))
        return self.last(nn.functional.silu(self.norm(hidden + self.second(hidden).tanh())))


class Unit(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)

    def forward(self, inputs):
        return super().forward(inputs / inputs.norm(dim=1, keepdim=True))


class Loose(Unit):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.mixing = torch.randn(inputs, inputs)


class Restless(Unit):
    def forward(self, inputs):
        return super().forward(inputs + torch.rand_like(inputs))


class Paired(Unit):
    def forward(self, inputs):
        return super().forward(inputs), None


def regularized(inputs, outputs, width=16):
    layers = [nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.GELU(), nn.Dropout(0.2)]
    return nn.Sequential(*layers, nn.Linear(width, outputs))


class BrokenLogger:
    def open(self, run):
        pass

    def log(self, seed, step, values):
        raise ConnectionError("gone")

    finish = log

    def close(self):
        raise ConnectionError("gone")
