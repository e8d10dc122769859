"""A run's last two checkpoints: arrays and a JSON record, and never anything that is run.

Each is one safetensors file, named by its number and its hash. A large array is cut into chunks
that are named by their hashes, so a replay buffer costs only the chunks that have changed.
"""

import json
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest as digest

from rlexp import formats
from rlexp.tracking.run_folder import RunFolder, StorageError

CHUNK = 2**20
KEPT = 2
SPARE_BYTES = 2**24
"""Left free on the disk, so that the run can still record how it ended."""
RECORD = "record"


class Checkpoint(NamedTuple):
    record: dict[str, Any]
    path: Path

    def arrays(self) -> Iterator[tuple[str, Any]]:
        """Small arrays whole, and large ones as `Chunked`."""
        small = safetensors.numpy.load_file(self.path)
        yield from ((name, array) for name, array in small.items() if name != RECORD)
        for name, layout in self.record["chunked"].items():
            yield name, Chunked(self.path.parent, *layout)


class Chunked(NamedTuple):
    folder: Path
    dtype: str
    shape: list[int]
    hashes: list[str]

    def read_into(self, array: NDArray[Any]) -> None:
        """Chunks that are right already are not touched, so empty replay still takes no memory."""
        for chunk, name in zip(_chunks(array), self.hashes, strict=True):
            if digest(chunk) != name:
                chunk[:] = (self.folder / name).read_bytes()


class Checkpoints:
    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.folder = run.path / formats.CHECKPOINTS

    def write(self, record: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        files: dict[str, memoryview] = {}
        small, chunked = {}, {}
        for name, given in arrays.items():
            array = np.require(given, requirements="C")
            if array.nbytes < CHUNK:
                small[name] = array
                continue
            hashes = [digest(chunk) for chunk in _chunks(array)]
            chunked[name] = (array.dtype.str, array.shape, hashes)
            files |= dict(zip(hashes, _chunks(array), strict=True))
        files = {name: chunk for name, chunk in files.items() if not (self.folder / name).exists()}

        text = json.dumps({"format": formats.FORMAT, **record, "chunked": chunked})
        index = safetensors.numpy.save(small | {RECORD: np.frombuffer(text.encode(), np.uint8)})
        earlier = self._indices()
        number = int(earlier[0].name.partition("-")[0]) + 1 if earlier else 0
        # The index goes last, so a checkpoint exists only once all of it does.
        files[f"{number:08}-{digest(index)}.safetensors"] = memoryview(index)
        self._require_space(sum(map(len, files.values())))
        for name, content in files.items():
            self.run.replace(f"{formats.CHECKPOINTS}/{name}", content)
        self._prune()

    def latest(self) -> Checkpoint | None:
        """The newest that is whole. Any newer one is removed, as the run goes on without it."""
        for path in self._indices():
            if (record := _record(path)) and self._is_whole(record):
                return Checkpoint(record, path)
            print(f"{path} is damaged. The run goes on from before it.", file=sys.stderr)
            path.unlink()
        return None

    def remove(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def _indices(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*-*.safetensors"), reverse=True)

    def _is_whole(self, record: dict[str, Any]) -> bool:
        for path in (self.folder / name for name in _hashes(record)):
            if not path.exists() or digest(path.read_bytes()) != path.name:
                path.unlink(missing_ok=True)  # Or the next checkpoint would take it as written.
                return False
        sizes = self.run.sizes()
        return all(sizes[name] >= size for name, size in record["sizes"].items())

    def _require_space(self, needed: int) -> None:
        free = shutil.disk_usage(self.run.path).free
        if needed + SPARE_BYTES > free:
            raise StorageError(
                f"A checkpoint of {self.run.path} needs {(needed + SPARE_BYTES) / 1e6:,.0f} MB, "
                f"and {free / 1e6:,.0f} MB is free. Make room, or set checkpoint_seconds=null."
            )

    def _prune(self) -> None:
        kept = self._indices()[:KEPT]
        used = {path.name for path in kept}.union(*(_hashes(_record(path)) for path in kept))
        for path in sorted(self.folder.iterdir(), key=lambda path: path.suffix == ""):
            if path.name not in used:
                path.unlink()


def _chunks(array: NDArray[Any]) -> list[memoryview]:
    flat = array.data.cast("B")
    return [flat[first : first + CHUNK] for first in range(0, len(flat), CHUNK)]


def _record(path: Path) -> dict[str, Any]:
    """Empty if the file is damaged."""
    content = path.read_bytes()
    if digest(content) != path.stem.partition("-")[2]:
        return {}
    record: dict[str, Any] = json.loads(safetensors.numpy.load(content)[RECORD].tobytes())
    formats.require_known_format(record, path)
    return record


def _hashes(record: dict[str, Any]) -> set[str]:
    names = {name for *_, hashes in record.get("chunked", {}).values() for name in hashes}
    return {name if name.isalnum() else "missing" for name in names}  # Never a path.
