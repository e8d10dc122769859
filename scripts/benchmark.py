"""Time rlexp-train beside its peers on one core, and print a Markdown table.

Each rate is that of a long run less a short one, so start-up and warm-up count for neither side.
rlexp is timed as a whole command, with evaluation, run folders and offline W&B on.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from peers.time_dqn import LEARNING_RATE, TARGET_PERIOD, WARMUP_STEPS, WORKLOADS

PEERS = Path(__file__).parent / "peers"
ENVIRONMENTS = {"CartPole-v1": "cartpole", "Acrobot-v1": "acrobot"}
# The peers do not evaluate, and these evaluations would outlast the short runs that are timed.
PIXELS = {
    "minatar": ["env=minatar", "eval.episodes=0"],
    "atari": ["env=atari", "env.id=PongNoFrameskip-v4", "eval.episodes=0"],
}
CUSTOM = ["network=custom", "network._target_=custom_network.Dense"]
REINFORCE = [
    "algorithm=reinforce",
    "algorithm.baseline=false",
    "algorithm.gamma=0.98",
    "algorithm.lr=1e-3",
    "algorithm.entropy_bonus=0",
    "network.hidden=[128]",
]
SARSA = [
    "algorithm=sarsa",
    "env=mountain_car",
    "network.tilings=10",
    "network.tiles=10",
    "algorithm.traces=accumulating",
    "algorithm.trace_decay=0.9",
    "algorithm.lr=0.01",
]
PPO = [
    "algorithm=ppo",
    "algorithm.rollout=2048",
    "algorithm.lr=3e-4",
    "algorithm.critic_lr=3e-4",
    "algorithm.lr_decay=0",
    "network.activation=tanh",
]
SETTINGS = {
    "reinforce": [*REINFORCE, "algorithm.lr_decay=0"],
    "sarsa": [*SARSA, "algorithm.lr_decay=0"],
    "ppo": PPO,
    "search": ["algorithm=cross_entropy"],
}
SCRIPTS = {
    "sarsa": "time_sarsa.py",
    "reinforce": "time_reinforce.py",
    "search": "time_reinforce.py",
    "ppo": "time_ppo.py",
}
SHORT_STEPS = 2048
IN_TURN = {"mushroom": 1, "plain": 1, "sb3": 1, "tianshou": 1, "rejax": 4}
"""These train one seed after another, so this many seeds give the rate."""


@dataclass(frozen=True)
class Case:
    workload: str
    seeds: int
    steps: int
    peer_steps: int
    peers: tuple[str, ...]
    device: str = "cpu"
    fill: bool = False
    """Fill rlexp's buffer first. In a short run its target would meet the same rows too often."""


CASES = [
    Case("small", 16, 60_000, 5_000, ("rejax", "rejax-vmap")),
    Case("sparse", 16, 60_000, 16_000, ("rejax", "rejax-vmap")),
    Case("wide", 16, 5_000, 3_500, ("rejax", "rejax-vmap"), fill=True),
    Case("small", 1, 400_000, 22_000, ("rejax", "sb3")),
    Case("prioritized", 16, 60_000, 4_000, ("tianshou",)),
    Case("rank", 16, 60_000, 0, ()),
    Case("custom", 16, 12_000, 10_000, ("sb3",)),
    Case("minatar", 1, 80_000, 12_000, ("sb3",)),
    Case("atari", 1, 4_000, 4_000, ("sb3",)),
    Case("reinforce", 16, 500_000, 25_000, ("pytorch",)),
    Case("reinforce", 1, 700_000, 25_000, ("pytorch",)),
    Case("ppo", 16, 30 * 2048, 12 * 2048, ("sb3",)),
    Case("search", 16, 5_000_000, 25_000, ("pytorch",)),
    Case("sarsa", 16, 500_000, 22_000, ("mushroom",)),
    Case("sarsa", 1, 600_000, 22_000, ("mushroom",)),
]
GPU_CASES = [
    Case("minatar", 32, 12_000, 12_000, ("plain",), "cuda"),
    Case("atari", 1, 14_000, 10_000, ("plain",), "cuda"),
]


def peer_workload(workload: str) -> str:
    return {"custom": "small", "rank": "prioritized"}.get(workload, workload)


def overrides(workload: str, capacity: int) -> list[str]:
    if workload in SETTINGS:
        return SETTINGS[workload]
    work = WORKLOADS[peer_workload(workload)]
    network = CUSTOM if workload == "custom" else [f"network.hidden=[{work.width},{work.width}]"]
    return [
        *(PIXELS.get(workload) or [f"env={ENVIRONMENTS[work.env]}", *network]),
        *["algorithm=double_dqn", f"buffer={workload}"] * work.prioritized,
        "algorithm.optimizer=adam",
        f"buffer.capacity={capacity}",
        f"algorithm.batch_size={work.batch_size}",
        f"algorithm.train_period={work.steps_per_update}",
        f"algorithm.lr={LEARNING_RATE}",
        f"algorithm.warmup_steps={WARMUP_STEPS}",
        f"algorithm.target_period={TARGET_PERIOD}",
        "algorithm.gradient_steps=1",
        "algorithm.n_step=1",
        "algorithm.lr_decay=0",
    ]


def run(command: list[str]) -> str:
    environment = os.environ | {"WANDB_MODE": "offline", "JAX_PLATFORMS": "cpu"}
    paths = filter(None, [str(PEERS.parent), environment.get("PYTHONPATH")])
    environment["PYTHONPATH"] = os.pathsep.join(paths)
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def time_rlexp(case: Case, capacity: int, steps: int) -> float:
    filling = max(capacity - WARMUP_STEPS, 0) * case.fill
    with tempfile.TemporaryDirectory() as folder:
        settings = [
            *[f"algorithm.warmup_steps={WARMUP_STEPS + filling}"] * case.fill,
            f"seeds={case.seeds}",
            f"total_steps={steps + filling}",
            f"output_dir={folder}",
            f"device={case.device}",
        ]
        settings += ["logger=none"] * (case.device == "cuda")
        start = time.perf_counter()
        run([sys.executable, "-m", "rlexp.train", *overrides(case.workload, capacity), *settings])
        return time.perf_counter() - start


def time_peer(python: str, peer: str, case: Case, capacity: int, steps: int) -> float:
    script = [
        str(PEERS / "time_dqn.py"),
        peer,
        peer_workload(case.workload),
        f"--capacity={capacity}",
    ]
    if case.workload in SCRIPTS:
        script = [str(PEERS / SCRIPTS[case.workload])]
    if peer == "plain":
        script = [str(PEERS / "time_plain_dqn.py"), case.workload]
    seeds = min(case.seeds, IN_TURN.get(peer, case.seeds))
    output = run([python, *script, *[f"--seeds={seeds}"] * (seeds > 1), f"--steps={steps}"])
    return case.seeds / seeds * float(json.loads(output.splitlines()[-1])["steady_s"])


def rate(seconds: Callable[[int], float], seeds: int, steps: int, repeats: int) -> float:
    """Steps a second, summed over seeds."""
    gaps = [seconds(steps) - seconds(SHORT_STEPS) for _ in range(repeats)]
    return seeds * (steps - SHORT_STEPS) / statistics.median(gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: all")
    parser.add_argument("--peer-python", help="a Python with the peers (default: time rlexp alone)")
    parser.add_argument("--capacity", type=int, default=50_000, help="replay buffer size")
    parser.add_argument("--repeats", type=int, default=1, help="take the median of this many")
    parser.add_argument("--cuda", action="store_true", help="time the GPU's workloads instead")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    capacity, repeats = arguments.capacity, arguments.repeats
    offered = GPU_CASES if arguments.cuda else CASES
    cases = [case for case in offered if case.workload in (arguments.workloads or [case.workload])]
    for case in cases:
        time_rlexp(case, capacity, 100)  # Compiles what is not yet compiled.

    print("| Workload | Seeds | rlexp, steps/s | Peer | Peer, steps/s | Ratio |")
    print("|---|--:|--:|---|--:|--:|")
    for case in cases:
        ours = rate(partial(time_rlexp, case, capacity), case.seeds, case.steps, repeats)
        row = f"| `{case.workload}` | {case.seeds} | {ours:,.0f} |"
        if not (arguments.peer_python and case.peers):
            print(f"{row} | | |", flush=True)
            continue
        for peer in case.peers:
            seconds = partial(time_peer, arguments.peer_python, peer, case, capacity)
            theirs = rate(seconds, case.seeds, case.peer_steps, repeats)
            print(f"{row} {peer} | {theirs:,.0f} | {ours / theirs:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
