"""The process around Hydra: its signals, its messages and its exit code."""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import hydra
from omegaconf import DictConfig

from rlexp.core import UsageError
from rlexp.launch.arguments import CONFIG_DIRECTORY, prepare
from rlexp.launch.errors import COMPOSITION_ERRORS, explain, misfit
from rlexp.launch.study import RunsFailed
from rlexp.processes import STOP_SIGNALS
from rlexp.refusals import BAD_INPUT, INTERRUPTED
from rlexp.standard_streams import ignore_broken_pipes

FAILED = 1

WANTS_TRACEBACK = os.environ.get("HYDRA_FULL_ERROR") == "1"


def run_command(task: Callable[[DictConfig], float]) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then hands its errors on, and prints none.
    sys.path.append(str(Path.cwd()))  # For the user's own modules. Workers inherit it.
    ignore_broken_pipes()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with exiting_in_one_line():
        sys.argv[1:] = prepare(sys.argv[1:])
        _run_deferring_misfits(hydra.main(str(CONFIG_DIRECTORY), "config", "1.3")(task))


@contextmanager
def exiting_in_one_line() -> Iterator[None]:
    """A traceback is left for what is a fault in the code."""
    try:
        yield
    except KeyboardInterrupt:
        _leave(INTERRUPTED, "Interrupted. With the same name=, the command goes on from here.")
    except RunsFailed as error:
        if WANTS_TRACEBACK and error.__cause__:
            raise
        _leave(FAILED, str(error))
    except SystemExit as error:
        frames = traceback.extract_tb(error.__traceback__)
        if not (imports := [frame for frame in frames if frame.name == "<module>"]):
            raise
        _leave(
            BAD_INPUT,
            f"Error: {imports[-1].filename} raised {error!r} on import, at line "
            f'{imports[-1].lineno}. Move that code under `if __name__ == "__main__":`.',
        )
    except (UsageError, *COMPOSITION_ERRORS) as error:
        if WANTS_TRACEBACK:
            raise
        _leave(BAD_INPUT, f"Error: {explain(error)}")
    except OSError as error:
        if WANTS_TRACEBACK:
            raise
        _leave(FAILED, f"Error: {error}")


def _run_deferring_misfits(hydra_main: Callable[[], None]) -> None:
    """Hydra applies a sweep's fixed overrides to the default config, which may lack their keys.

    Written as a sweep over one value, such an override goes to the sweeper instead.
    """
    refusal = None
    while True:
        try:
            return hydra_main()
        except COMPOSITION_ERRORS as error:
            if refusal and "requires --multirun" in str(error):
                raise refusal from refusal.__cause__
            fixed = f"{misfit(error)}="
            places = [place for place, text in enumerate(sys.argv) if text.startswith(fixed)]
            if not places or sys.argv[places[-1]].startswith(f"{fixed}choice("):
                raise
            refusal = refusal or error
            for place in places:
                sys.argv[place] = f"{fixed}choice({sys.argv[place].removeprefix(fixed)})"


def _leave(code: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)
