"""One display for a whole study, read from the run folders, so that it works with any launcher."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlexp.runner.job import Job
from rlexp.runner.run_records import read_stall

MOST_ROWS = 12
SECONDS_BETWEEN_FRAMES = 0.5
SECONDS_BETWEEN_LINES = 10.0


class Progress:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.began = time.monotonic()
        self.finished: dict[Path, dict[str, Any]] = {}

    def results(self, job: Job) -> list[dict[str, Any]]:
        results = []
        for folder in map(job.run_folder, job.seeds):
            results.append(self.finished.get(folder.path) or folder.result())
            if results[-1].get("status") == "finished":
                self.finished[folder.path] = results[-1]
        return results

    def rows(self) -> list[tuple[str, float, str]]:
        """A name, the share of the work that is done, and a remark: for each job, and for all."""
        rows = []
        done = work = ended = 0
        for job in self.jobs:
            results, budget = self.results(job), job.config["total_steps"]
            over = [r for r in results if r.get("status") in ("finished", "failed")]
            steps = sum(
                r["steps"] for r in results if r.get("status") in ("running", "interrupted")
            )
            steps += budget * len(over)
            returns = [r["train_return"] for r in results if r.get("train_return") is not None]
            remark = f"training return {fmean(returns):.1f}" if returns else ""
            rows.append((job.folder.name, steps / (budget * len(results)), remark))
            done, work, ended = done + steps, work + budget * len(results), ended + len(over)
        if len(rows) > MOST_ROWS:
            rows = [row for row in rows if 0 < row[1] < 1][:MOST_ROWS]
        runs = sum(len(job.seeds) for job in self.jobs)
        remark = f"{ended} of {runs} runs, {time.monotonic() - self.began:.0f} s"
        return [*rows, ("all", done / work, remark)]

    def get_stalls(self) -> list[str]:
        """One line for each stalled worker."""
        stalls = {
            f"{job.folder.name}: {message}"
            for job in self.jobs
            for directory in map(job.run_folder, job.seeds)
            if directory.path not in self.finished and (message := read_stall(directory))
        }
        return sorted(stalls)

    def table(self) -> Group:
        table = Table.grid(padding=(0, 1))
        for name, share, remark in self.rows():
            bar = ProgressBar(total=1, completed=share, width=16)
            table.add_row(
                Text(name, no_wrap=True), bar, f"{share:4.0%}", Text(remark, no_wrap=True)
            )
        return Group(table, *(Text(stall, "yellow") for stall in self.get_stalls()))

    def line(self) -> str:
        _, share, remark = self.rows()[-1]
        return "\n".join([f"{share:4.0%}  {remark}", *self.get_stalls()])


@contextmanager
def watch(jobs: Sequence[Job]) -> Iterator[None]:
    """Bars on a terminal, and else a plain line now and then."""
    progress, console = Progress(jobs), Console(stderr=True)
    if console.is_terminal:
        rate = 1 / SECONDS_BETWEEN_FRAMES
        with Live(console=console, get_renderable=progress.table, refresh_per_second=rate):
            yield
        return

    def narrate() -> None:
        while not over.wait(SECONDS_BETWEEN_LINES):
            console.out(progress.line())

    over = threading.Event()
    narrator = threading.Thread(target=narrate, daemon=True)
    narrator.start()
    try:
        yield
    finally:
        over.set()
        narrator.join()
        console.out(progress.line())
