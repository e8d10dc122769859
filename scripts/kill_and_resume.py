"""Kill a sweep with SIGKILL at random moments, and check that it ends as one never killed does."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

SWEEP = [
    "--multirun",
    "algorithm=per_dqn,reinforce,cma_es,sarsa",
    "algorithm.n_step=3",
    "seeds=3",
    "workers=2",
    "total_steps=200000",
    "checkpoint_seconds=0.2",
    "logger=none",
]


def start(folder: Path, name: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "rlexp.train", *SWEEP, f"output_dir={folder}", f"name={name}"]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdout=quiet, stderr=quiet, start_new_session=True)


def records(study: Path) -> dict[tuple[str, ...], bytes]:
    files = [*study.glob("*/seed-*/*.csv"), *study.glob("*/seed-*/policy.safetensors")]
    return {path.parts[-3:]: path.read_bytes() for path in files if path.name != "timings.csv"}


def last_change(study: Path) -> float:
    return max((path.stat().st_mtime for path in study.glob("*/seed-*/result.json")), default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, moments = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for kill in range(kills):
            before, process = last_change(folder / "killed"), start(folder, "killed")
            while last_change(folder / "killed") == before and process.poll() is None:
                time.sleep(0.02)  # A kill during the imports would test nothing.
            time.sleep(moments.uniform(0, 1.5))
            if process.poll() is not None:
                sys.exit(f"The sweep ended after only {kill} kills. Ask for fewer.")
            # Workers have their own process groups, and would save if only the command died.
            for victim in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
            process.wait()
        codes = [start(folder, name).wait() for name in ("killed", "whole")]
        killed, whole = records(folder / "killed"), records(folder / "whole")
    same = sum(killed.get(name) == content for name, content in whole.items())
    print(f"After {kills} kills, {same} of {len(whole)} files are the same. Exit codes: {codes}.")
    sys.exit(any(codes) or killed != whole)


if __name__ == "__main__":
    main()
