"""The logger that does nothing, and the guard that keeps any logger from costing a run."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from rlexp.core import Logger, RunInfo, Summary


class NoLogger:
    def open(self, run: RunInfo) -> None:
        pass

    def log(self, seed: int, step: int, values: Mapping[str, float]) -> None:
        pass

    def finish(self, seed: int, result: Mapping[str, Any]) -> None:
        pass

    def close(self) -> None:
        pass


class Guarded:
    """A `Logger` that reports the first error of another, and calls it no more but to close it."""

    def __init__(self, make: Callable[[], Logger]) -> None:
        self.working = True
        self.logger: Logger = NoLogger()
        try:
            self.logger = make()
        except (Exception, SystemExit) as error:
            self._give_up(error)

    def open(self, run: RunInfo) -> None:
        self._call(self.logger.open, run)

    def log(self, seed: int, step: int, values: Mapping[str, float]) -> None:
        self._call(self.logger.log, seed, step, values)

    def finish(self, seed: int, result: Mapping[str, Any]) -> None:
        self._call(self.logger.finish, seed, result)

    def summarize(self, summary: Summary) -> None:
        logger: Any = self.logger
        self._call(lambda: logger.summarize(summary))

    def close(self) -> None:
        try:
            self.logger.close()
        except (Exception, SystemExit) as error:
            self._give_up(error)

    def _call(self, method: Callable[..., None], *arguments: Any) -> None:
        try:
            if self.working:
                method(*arguments)
        except (Exception, SystemExit) as error:
            self._give_up(error)

    def _give_up(self, error: BaseException) -> None:
        if self.working:
            print(
                f"The logger failed ({error!r}). The run folders keep everything.", file=sys.stderr
            )
        self.working = False
