"""Time DQN on pixels as a careful PyTorch user writes it for one seed, and print one JSON line.

The work is that of `time_dqn.py`. Replay is on the host, in bytes, and the network on `--device`.
"""

import argparse
import copy
import json
import time

import gymnasium
import numpy as np
import torch
from time_dqn import LEARNING_RATE, TARGET_PERIOD, WARMUP_STEPS, WORKLOADS
from torch import nn


def build(workload: str) -> tuple[gymnasium.Env, nn.Module, float]:
    name, wrappers = WORKLOADS[workload].env, gymnasium.wrappers
    if workload == "minatar":
        import minatar.gym

        minatar.gym.register_envs()
        env = wrappers.TransformObservation(
            gymnasium.make(name), lambda x: x.transpose(2, 0, 1), None
        )
        torso, sizes, top = [nn.Conv2d(4, 16, 3), nn.ReLU()], (1024, 128), 1.0
    else:
        import ale_py  # noqa: F401  (registers the games)

        env = wrappers.FrameStackObservation(wrappers.AtariPreprocessing(gymnasium.make(name)), 4)
        shapes = [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)]
        torso = [layer for shape in shapes for layer in (nn.Conv2d(*shape), nn.ReLU())]
        sizes, top = (3136, 512), 255.0
    head = [nn.Flatten(), nn.Linear(*sizes), nn.ReLU(), nn.Linear(sizes[1], env.action_space.n)]
    return env, nn.Sequential(*torso, *head), top


def train(workload: str, steps: int, device: str) -> float:
    work, random = WORKLOADS[workload], np.random.default_rng(0)
    env, online, top = build(workload)
    target = copy.deepcopy(online.to(device))
    optimizer = torch.optim.Adam(online.parameters(), LEARNING_RATE, fused=True)
    observation, _ = env.reset(seed=0)
    seen, following = np.zeros((2, work.capacity, *observation.shape), np.uint8)
    actions, (rewards, going) = np.zeros(work.capacity, int), np.zeros((2, work.capacity), "f4")

    def moved(array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=device)

    start = time.perf_counter()
    for step in range(steps):
        if step < WARMUP_STEPS or random.random() < 0.1:
            action = env.action_space.sample()
        else:
            with torch.no_grad():
                action = online(moved(observation[None]) / top).argmax().item()
        slot = step % work.capacity
        seen[slot], actions[slot] = observation, action
        observation, rewards[slot], terminated, truncated, _ = env.step(action)
        following[slot], going[slot] = observation, not terminated
        if terminated or truncated:
            observation, _ = env.reset()

        if step >= WARMUP_STEPS and step % work.steps_per_update == 0:
            drawn = random.integers(min(step + 1, work.capacity), size=work.batch_size)
            with torch.no_grad():
                best = target(moved(following[drawn]) / top).amax(1)
                targets = moved(rewards[drawn]) + 0.99 * moved(going[drawn]) * best
            values = online(moved(seen[drawn]) / top).gather(1, moved(actions[drawn, None]))
            optimizer.zero_grad()
            nn.functional.huber_loss(values[:, 0], targets).backward()
            optimizer.step()
        if step % TARGET_PERIOD == 0:
            target.load_state_dict(online.state_dict())
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["minatar", "atari"])
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(json.dumps(vars(args) | {"steady_s": train(args.workload, args.steps, args.device)}))
