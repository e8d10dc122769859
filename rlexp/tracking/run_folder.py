"""A run's folder, which is the record of it. A reader may look in at any time."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import yaml

from rlexp import formats
from rlexp.core import UsageError
from rlexp.tracking.variables import redact_variables

HEADERS = {
    formats.EPISODES: ("step", "episode", "return", "length"),
    formats.EVALUATIONS: (
        "step",
        "return",
        "return_std",
        "length",
        "capped",
        "discounted_return",
        "predicted_return",
    ),
    formats.TIMINGS: ("step", "seconds"),
    formats.METRICS: ("step",),
}
APPENDED = (formats.EPISODES, formats.EVALUATIONS, formats.TIMINGS)


class StorageError(OSError):
    """A full disk or an unwritable folder, which is no fault of the run."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def lock(self) -> AbstractContextManager[object]:
        """The system frees this lock when its process ends, however that happens."""
        with self._writing():
            with suppress(filelock.Timeout):
                return filelock.FileLock(self.path / ".lock").acquire(blocking=False)
            raise UsageError(
                f"{self.path} is being trained by another process. Wait for it, or choose "
                "another name."
            )

    def result(self) -> dict[str, Any]:
        """Empty if the run has not begun, or if a power cut took it and a checkpoint has it."""
        try:
            return formats.read_result(self.path)
        except FileNotFoundError, NotADirectoryError:
            return {}
        except formats.DamagedFile:
            if (self.path / formats.CHECKPOINTS).exists():
                return {}
            raise

    def status(self) -> str | None:
        return self.result().get("status")

    def begin(self, config: Mapping[str, Any], sizes: Mapping[str, int]) -> None:
        """A table that has a size in `sizes` is cut back to it, and the others start empty."""
        text = yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
        self.replace(formats.CONFIG, text.encode())
        for name, header in HEADERS.items():
            if name in sizes:
                with self._writing():
                    os.truncate(self.path / name, sizes[name])
            else:
                self.replace(name, _csv([header]))

    def sizes(self) -> dict[str, int]:
        paths = [self.path / name for name in APPENDED]
        return {path.name: path.stat().st_size if path.exists() else 0 for path in paths}

    def append(self, name: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._writing(), (self.path / name).open("ab") as file:
            file.write(_csv(rows))

    def write_metrics(self, rows: Sequence[Mapping[str, float]]) -> None:
        """The whole table, which is short, because a later row may bring a new column."""
        columns = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[row.get(name, "") for name in columns] for row in rows]
        self.replace(formats.METRICS, _csv([columns, *cells]))

    def write_result(self, result: Mapping[str, Any]) -> None:
        """An exception may quote a secret, so `error` and `traceback` are redacted."""
        record = {"format": formats.FORMAT, **result}
        for key in ("error", "traceback"):
            if record.get(key):
                record[key] = redact_variables(record[key], record.get("concealed"))
        text = json.dumps(record, indent=2, allow_nan=False)
        self.replace(formats.RESULT, f"{text}\n".encode())

    def replace(self, name: str, content: bytes | memoryview) -> None:
        path = self.path / name
        draft = path.with_name(f".{path.name}.draft")
        with self._writing():
            path.parent.mkdir(exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"{self.path} cannot be written: {error.strerror}. Mend that, and give the same "
                "command with the same name= to go on."
            ) from error


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
