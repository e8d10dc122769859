"""Time one step of a trivial Python environment through rlexp, in process and isolated.

Each figure is the median of three repeats, in microseconds for one step of one instance.
"""

import argparse
import statistics
import time
from contextlib import closing

import gymnasium
import numpy as np

from rlexp.compiled.random import make_streams
from rlexp.envs.build import build_env

FACTORY = "time_env_steps.TrivialEnv"
TOTAL_STEPS = 48_000


class TrivialEnv(gymnasium.Env):
    """Episodes of 50 steps with a constant observation."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, shape):
        dtype = np.uint8 if len(shape) > 1 else np.float32
        self.observation_space = gymnasium.spaces.Box(0, 255, tuple(shape), dtype)
        self.observation = np.ones(shape, dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.observation, {}

    def step(self, action):
        self.step_count += 1
        return self.observation, 1.0, self.step_count == 50, False, {}


def time_steps(run_count: int, shape: list[int], **options) -> float:
    with closing(
        build_env(run_count, 1, None, {"shape": shape}, False, factory=FACTORY, **options)
    ) as env:
        env.reset(make_streams(range(run_count), "environment"))
        actions, durations = np.zeros((run_count, 1), np.int64), []
        for _ in range(3):
            start = time.perf_counter()
            for _ in range(TOTAL_STEPS // run_count):
                env.step(actions)
            durations.append(time.perf_counter() - start)
    return 1e6 * statistics.median(durations) / TOTAL_STEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--in-process-only", action="store_true")
    modes = {"in process": {}, "isolated": {"isolate": True}}
    if parser.parse_args().in_process_only:
        del modes["isolated"]
    for shape in ([8], [4, 84, 84]):
        for run_count in (1, 16):
            figures = [
                f"{name} {time_steps(run_count, shape, **options):.1f} µs"
                for name, options in modes.items()
            ]
            print(f"observation {shape}, seeds={run_count}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
