import os
import signal
import sys

import pytest
import torch
from hypothesis import settings

from rlexp.processes import STOP_SIGNALS, preload_modules

os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # As in training.
preload_modules("rlexp.train")  # Whichever test starts the fork server, it then suits all.


@pytest.fixture(autouse=True)
def train_in_process(request, monkeypatch):
    """Keeps `workers=1` in the test's process, where patches apply, unless marked `supervised`."""
    if not request.node.get_closest_marker("supervised"):
        monkeypatch.setattr("rlexp.runner.supervision.requires_worker", lambda *_: False)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs rlexp-train in this process and in an empty folder. Gives the exit code and output."""
    from rlexp.__main__ import main
    from rlexp.runner.pool import close_idle_workers

    # Which test is the first to compile a kernel is chance, so the notice is test_wheel's alone.
    monkeypatch.setattr("rlexp.compiled._ANNOUNCER.said", True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    def run(*arguments):
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        monkeypatch.setattr(sys, "argv", ["rlexp-train", *arguments])
        try:
            main()
            code = 0
        except SystemExit as leaving:
            code = leaving.code
        captured = capsys.readouterr()
        return code, captured.err + captured.out

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
    close_idle_workers()


@pytest.fixture
def evaluate(monkeypatch, capsys):
    """Runs rlexp-eval in this process. Returns the exit code and the output."""
    from rlexp.playback.command import main

    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(directory, *arguments):
        monkeypatch.setattr(sys, "argv", ["rlexp-eval", str(directory), *map(str, arguments)])
        try:
            code = main() or 0
        except SystemExit as error:
            code = error.code
        return code, "".join(capsys.readouterr())

    return run
