"""Time Stable-Baselines3's PPO at its own defaults on CartPole-v1, and print one JSON line.

Those are: separate tanh networks of 64 and 64, rollouts of 2,048 steps, 10 epochs, batches of 64.
"""

import argparse
import json
import time

import torch
from stable_baselines3 import PPO


def train(seed: int, steps: int) -> float:
    model = PPO("MlpPolicy", "CartPole-v1", seed=seed, device="cpu")
    start = time.perf_counter()
    model.learn(steps)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=20_480, help="a multiple of 2,048")
    args = parser.parse_args()
    torch.set_num_threads(1)
    train(0, 2048)
    steady = sum(train(seed, args.steps) for seed in range(args.seeds))
    rate = round(args.seeds * args.steps / steady)
    print(json.dumps(vars(args) | {"steady_s": round(steady, 3), "steps_per_s": rate}))
