"""Environments and networks that fail, block or print. The working directory controls them."""

import ctypes
import os
import signal
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces
from user_envs import MatchBit


def trigger_fault(mode):
    if mode == "exit":
        raise SystemExit(0)
    if mode == "os_exit":
        os._exit(0)
    if mode == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if mode == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if mode.endswith("hang"):
        Path(f"hanging-{os.getpid()}").touch()
    if mode == "hang":
        time.sleep(1e6)
    if mode == "native_hang":  # Holds the GIL, and runs no Python signal handler.
        mutex = ctypes.create_string_buffer(64)
        for _ in range(2):
            ctypes.PyDLL(None).pthread_mutex_lock(mutex)
    raise RuntimeError("the input is out of range")


class RareInput(MatchBit):
    """Element 2 of an observation is 1 within 300 steps for seeds 0 and 1, but not for 2 to 5."""

    observation_space = spaces.Box(0, 1, (3,), np.float32)

    def get_observation(self):
        return np.append(super().get_observation(), np.float32(self.np_random.random() < 0.002))


class FaultyConstructor(MatchBit):
    def __init__(self, mode):
        if mode != "none":
            trigger_fault(mode)


class Hanging(MatchBit):
    """Blocks at its 2,500th step."""

    total_step_count = 0

    def step(self, action):
        self.total_step_count += 1
        if self.total_step_count == 2500:
            trigger_fault("hang")
        return super().step(action)


class Verbose(MatchBit):
    def step(self, action):
        print("step", self.step_count, flush=True)
        return super().step(action)


class Gated(MatchBit):
    """While the file `gate` exists, every step of a training run takes 10 ms."""

    def __init__(self, variant=0):
        pass

    def step(self, action):
        if Path("gate").exists():
            time.sleep(0.01)
        return super().step(action)


def build_fragile_network(inputs, outputs, mode):
    """Triggers the fault `mode` on `RareInput`'s rare observation."""
    from torch import nn

    class FragileNetwork(nn.Linear):
        def forward(self, observations):
            if (observations[:, 2] == 1).any():
                trigger_fault(mode)
            return super().forward(observations)

    return FragileNetwork(inputs, outputs)


class SlowClosingLogger:
    """Creates the file `logger_closed` after a delay."""

    def __init__(self, seconds):
        self.seconds = seconds

    def open(self, *_):
        pass

    log = finish = open

    def close(self):
        time.sleep(self.seconds)
        Path("logger_closed").touch()
