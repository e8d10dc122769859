"""Components that receive a secret, and user components with bool and None parameters."""

import os
from urllib.parse import quote

from torch import nn
from user_envs import MatchBit

from rlexp.agents.dqn import DQN
from rlexp.replay.uniform import UniformReplay
from rlexp.tracking.loggers import NoLogger


class Authenticated(MatchBit):
    """Requires the value of A_TOKEN, and with `fail` raises an error that quotes it."""

    def __init__(self, token, fail=False):
        assert token == os.environ["A_TOKEN"]
        self.token, self.fail, self.total_step_count = token, fail, 0

    def step(self, action):
        self.total_step_count += 1
        if self.fail and self.total_step_count == 250:
            raise RuntimeError(f"{self.token!r} rejected at /login?key={quote(self.token)}")
        return super().step(action)


class AnyToken(MatchBit):
    def __init__(self, token):
        self.token = token


def build_network(inputs, outputs, token=None, bias: bool = True):
    assert token in (None, os.environ.get("A_TOKEN"))
    return nn.Linear(inputs, outputs, bias=bias)


class Subclass(DQN):
    def __init__(self, task, buffer, **settings):
        super().__init__(task, buffer, **settings)


class Buffer(UniformReplay):
    def __init__(self, spec, seeds, total_steps, batch_size, n_step, gamma, capacity, pin=False):
        super().__init__(spec, seeds, total_steps, batch_size, n_step, gamma, capacity)


class Logger(NoLogger):
    def __init__(self, path=None):
        self.path = path
