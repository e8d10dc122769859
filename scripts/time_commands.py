"""Time what has no peer, through the commands that users type, and print Markdown tables."""

import argparse
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import gymnasium
import numpy as np
import psutil
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import rlexp

TOOLS = Path(sys.executable).parent
ONE_CORE = ["workers=1", "logger=none"]
SMALL = ["algorithm.train_period=1", "algorithm.batch_size=32", "algorithm.n_step=1"]
FAMILIES = {
    "dqn": ["algorithm=dqn"],
    "rainbow": ["algorithm=rainbow"],
    "reinforce": ["algorithm=reinforce"],
    "actor_critic": ["algorithm=actor_critic"],
    "ppo": ["algorithm=ppo"],
    "cma_es": ["algorithm=cma_es"],
    "finite_difference": ["algorithm=finite_difference"],
    "q_learning, table": ["algorithm=q_learning", "env=cliff_walking"],
    "sarsa, tiles": ["algorithm=sarsa", "env=mountain_car"],
    "lspi": ["algorithm=lspi", "env=mountain_car"],
    "gp_sarsa": ["algorithm=gp_sarsa", "env=mountain_car"],
}
SHAPES = [((64, 64), 32), ((50, 37), 16), ((100, 75, 50), 96), ((256, 256), 128), ((300,), 512)]


def run(tool: str, *arguments: object) -> tuple[float, list[float]]:
    """Its seconds, and the megabytes of all of its processes at each tenth of a second."""
    command, sizes, seen = [str(x) for x in (TOOLS / tool, *arguments)], [], set()
    with tempfile.TemporaryFile("w+") as log:
        began, variables = time.perf_counter(), os.environ | {"WANDB_MODE": "offline"}
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=variables)
        while process.poll() is None:
            try:
                seen |= set(family := [process, *process.children(recursive=True)])
                sizes.append(sum(member.memory_info().rss for member in family) / 1e6)
                process.wait(0.1)
            except psutil.Error:
                pass
        seconds = time.perf_counter() - began
        log.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
    if left := psutil.wait_procs(seen, timeout=5)[1]:
        sys.exit(f"{' '.join(command)} left {left} running.")
    return seconds, sizes


def microseconds(*overrides: str) -> float:
    """For one step of one seed, by the runs' own clocks, which leave out the command's start."""
    with tempfile.TemporaryDirectory() as folder:
        run("rlexp-train", *ONE_CORE, "eval.episodes=0", *overrides, f"output_dir={folder}")
        runs = rlexp.load_runs(folder)
    return 1e6 * runs["own_seconds"].sum() / runs["steps"].sum()


def families() -> list[dict[str, object]]:
    """Steps a second on one core, at each algorithm's defaults."""
    budgets = {1: 20_000, 16: 10_000, 128: 4096}
    return [
        {"algorithm": name}
        | {
            f"seeds={seeds}": round(1e6 / microseconds(*own, f"seeds={seeds}", f"total_steps={n}"))
            for seeds, n in budgets.items()
        }
        for name, own in FAMILIES.items()
    ]


def shapes() -> list[dict[str, object]]:
    """DQN's update with 18 actions and 16 seeds, beside its arithmetic at BLAS's best rate."""
    square = np.ones((1024, 1024), np.float32)
    with threadpool_limits(1):
        rate = 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=10))
    rows = []
    for hidden, batch in SHAPES:
        sizes = [below * above for below, above in pairwise([70, *hidden, 18])]
        # Two passes forward, one for the weights' gradient, and one back to all but the inputs.
        limit = 1e6 * 2 * batch * (4 * sum(sizes) - sizes[0]) / rate
        steps = max(300, round(2e5 / (limit + 10)))
        task = ["env=dueling_corridor", "env.kwargs.actions=18", "algorithm.warmup_steps=0"]
        shape = [f"network.hidden={list(hidden)}", f"algorithm.batch_size={batch}"]
        taken = microseconds(*SMALL, *task, *shape, "seeds=16", f"total_steps={steps}")
        own = {"hidden": list(hidden), "batch": batch, "µs": round(taken, 1)}
        rows.append(own | {f"µs at {rate / 1e9:.0f} GFLOP/s": round(limit, 1)})
    return rows


def buffers() -> list[dict[str, object]]:
    """µs for a step of 4 seeds whose buffers are full, with a batch of 32 at every step."""

    def full(buffer: str, capacity: int) -> float:
        sizes = [f"buffer.capacity={capacity}", f"algorithm.warmup_steps={capacity}"]
        with tempfile.TemporaryDirectory() as folder:
            settings = [*ONE_CORE, *SMALL, *sizes, "eval.episodes=0", "checkpoint_seconds=null"]
            settings += [f"buffer={buffer}", f"total_steps={capacity + 25_000}", "seeds=4"]
            run("rlexp-train", *settings, f"output_dir={folder}")
            times = np.loadtxt(
                next(Path(folder).glob("*/*/*/timings.csv")), delimiter=",", skiprows=1
            )
        (first, began), *_, (last, ended) = times[times[:, 0] >= capacity]
        return round(1e6 * (ended - began) / (last - first), 1)

    sizes = (2000, 10_000, 100_000, 1_000_000)
    kinds = ("uniform", "prioritized", "rank")
    return [{"buffer": kind} | {f"{size:,}": full(kind, size) for size in sizes} for kind in kinds]


def costs() -> list[dict[str, object]]:
    """µs for a step of the `small` workload with 16 seeds, as each cost is switched on."""
    base = [*SMALL, "seeds=16", "total_steps=40000", "checkpoint_seconds=null"]
    extras = {
        "run folders alone": [],
        "W&B, offline": ["logger=wandb"],
        "a checkpoint as often as allowed": ["checkpoint_seconds=0.01"],
        "evaluation": ["eval.episodes=10"],
    }
    return [{"with": name, "µs": round(microseconds(*base, *x), 2)} for name, x in extras.items()]


def cores() -> list[dict[str, object]]:
    """32 seeds of the `small` workload: a command of 100,000 steps, and that less one of 2,048."""
    rows = []
    for count in (1, 2):
        settings = [*SMALL, "seeds=32", "logger=none", f"workers={count}"]
        long, short = (run("rlexp-train", *settings, f"total_steps={n}")[0] for n in (10**5, 2048))
        rate = round(32 * (10**5 - 2048) / (long - short))
        rows.append({"workers": count, "seconds": round(long, 1), "steps/s": rate})
    return rows


def reports() -> list[dict[str, object]]:
    """Real runs of 100,000 steps, copied to more learning rates."""
    run("rlexp-train", "-m", "algorithm=dqn,reinforce", "seeds=10", "name=real", "logger=none")
    rows, originals = [], sorted(Path("outputs/real").glob("*/seed-0/.."))
    for count in (50, 2000):
        for number in range(count // 10):
            copy = shutil.copytree(originals[number % 2], f"{count}/copy-{number}")
            for config in Path(copy).glob("*/config.yaml"):
                rate = f"  lr: {0.001 + number / 1e4:.4f}  #"
                config.write_text(config.read_text().replace("  lr:", rate))
        seconds, sizes = run("rlexp-report", count)
        page = Path(f"{count}/report.html").stat().st_size / 1e6
        figures = {"seconds": round(seconds, 1), "MB of memory": round(max(sizes))}
        rows.append({"runs": count} | figures | {"MB of HTML": round(page, 1)})
    return rows


def policies() -> list[dict[str, object]]:
    """A command that hardly trains, and then its policy."""
    seconds = min(run("rlexp-train", "total_steps=1000", f"name={n}")[0] for n in range(2))
    (folder,) = Path("outputs/0").glob("*/seed-0")
    policy, observation = rlexp.load_policy(folder), gymnasium.make("CartPole-v1").reset()[0]
    taken = {
        "rlexp-train --help": run("rlexp-train", "--help")[0],
        "rlexp-train total_steps=1000": seconds,
        "rlexp-eval": run("rlexp-eval", folder)[0],
        "load_policy, once imported": timeit.timeit(lambda: rlexp.load_policy(folder), number=1),
        "1,000 calls of that policy": timeit.timeit(lambda: policy(observation), number=1000),
    }
    return [{"command": name, "seconds": f"{value:.2g}"} for name, value in taken.items()]


def search() -> list[dict[str, object]]:
    """40 trials of 5 seeds, and the winner on 10 more."""
    return [
        {"command": "rlexp-train search=dqn", "seconds": round(run("rlexp-train", "search=dqn")[0])}
    ]


def jobs() -> list[dict[str, object]]:
    """Memory of all processes over a sweep of 200 jobs, by the share of its runs that had begun."""
    rates = ",".join(f"{n}e-5" for n in range(1, 201))
    began = time.time()
    seconds, sizes = run("rlexp-train", "-m", f"algorithm.lr={rates}", "total_steps=2000", "name=a")
    starts = sorted(
        path.stat().st_mtime - began for path in Path("outputs/a").glob("*/*/config.yaml")
    )
    places = {
        f"MB at job {n}": math.floor(starts[n - 1] / seconds * len(sizes)) for n in (20, 100, 190)
    }
    # Each job starts and ends a W&B service, so one reading would depend on its moment.
    peaks = {name: round(max(sizes[at - 10 : at + 10])) for name, at in places.items()}
    return [{"seconds": round(seconds)} | peaks]


TABLES = [families, shapes, buffers, costs, cores, reports, policies, search, jobs]


def main() -> None:
    tables = {table.__name__: table for table in TABLES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"default: all of {', '.join(tables)}")
    for table in [tables[name] for name in parser.parse_args().tables or tables]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(
                f"\n{table.__doc__}\n\n{tabulate(table(), 'keys', 'pipe', intfmt=',')}", flush=True
            )


if __name__ == "__main__":
    main()
