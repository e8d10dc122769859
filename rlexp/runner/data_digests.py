"""Digests of the files and directories that a config's values name."""

import glob
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64, xxh3_64_hexdigest

from rlexp import formats
from rlexp.code_records import OUTPUT
from rlexp.runner.digest_cache import Digests, get_or_compute

CACHE_THRESHOLD_BYTES = 2**24
"""Above this size, contents are read again only after a file's metadata has changed."""
NOT_PATH_KEY = re.compile(r"(^|[._])(_target_|mode)$")
OUTPUT_KEY = re.compile(
    r"[._]((log|out|output|save|cache|tmp|temp)s?(_?(dir|directory|file|filename|folder|path|to))?"
    r"|video_(dir|folder))$"
)
GLOB_PATTERN = re.compile(r"^[^*?]*\w/.*[*?]|[*?].*\.\w+$")
"""A wildcard beneath a named directory, or before a file extension."""
POLICY_KEYS = ("algorithm.policy", "algorithm.behaviour")


class FileStat(NamedTuple):
    relative_path: str
    size: int
    mtime_ns: int
    ctime_ns: int


FileStats = dict[Path, FileStat]


def stat_named_paths(config: Mapping[str, Any]) -> dict[str, FileStats]:
    """The files under each existing path in `config`, by dotted key. An output has none."""
    output_directory = Path(config["output_dir"]).expanduser().resolve()
    study = output_directory / config["name"]
    found: dict[str, FileStats] = {}
    for key, text in _list_strings(config):
        try:
            path = Path(text).expanduser().resolve(strict=True)
        except OSError, RuntimeError, ValueError:
            if GLOB_PATTERN.search(text) and not OUTPUT_KEY.search(key):
                found |= {key: stats} if (stats := _stat_matches(text, study)) else {}
            continue
        if (path / formats.RESULT).is_file() and (path / formats.POLICY).is_file():  # A run.
            path /= formats.POLICY
        if Path.cwd().is_relative_to(path) and not re.search("dir|folder|path|root", key):
            continue  # Such as separator="/".
        if (
            OUTPUT_KEY.search(key)
            or path.suffix == ".log"
            or any(directory.is_relative_to(path) for directory in (Path.cwd(), study))
            or (path.is_relative_to(study) and path.name != formats.POLICY)
        ):
            found[key] = {}
        elif stats := dict(_stat_files(path)):
            found[key] = stats
    return found


def hash_named_paths(config: Mapping[str, Any], before: Mapping[str, FileStats] | None) -> Digests:
    """A path whose files differ from `before`, a result of `stat_named_paths`, is an output."""
    return {
        key: _hash_files(stats)
        if stats and (before is None or before.get(key) == stats)
        else OUTPUT
        for key, stats in stat_named_paths(config).items()
    }


def _list_strings(node: Any, key: str = "", is_builtin: bool = False) -> Iterator[tuple[str, str]]:
    """The strings that reach a user's code. Those of rlexp's own parts are options, not paths."""
    if isinstance(node, dict):
        is_builtin = not key or str(node.get("_target_")).startswith("rlexp.")
        for name, child in node.items():
            if key or (isinstance(child, dict) and name not in formats.INCIDENTAL_KEYS):
                yield from _list_strings(child, f"{key}.{name}".lstrip("."), is_builtin)
    elif isinstance(node, list | tuple):
        for index, child in enumerate(node):
            yield from _list_strings(child, f"{key}.{index}", is_builtin)
    elif isinstance(node, str) and node and not NOT_PATH_KEY.search(key):
        is_policy = key in POLICY_KEYS and node not in ("env", "uniform")
        if is_policy or not is_builtin:
            yield key, node


def _stat_matches(pattern: str, study: Path) -> FileStats:
    """Of the files outside `study` that a glob `pattern` matches, named as it matched them."""
    names = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
    return {
        path: stat._replace(relative_path=f"{Path(name).name}/{stat.relative_path}")
        for name in sorted(names)
        if not Path(name).resolve().is_relative_to(study)
        for path, stat in _stat_files(Path(name).resolve())
    }


def _stat_files(root: Path) -> Iterator[tuple[Path, FileStat]]:
    """Of the readable, non-empty files, without hidden ones and Python's bytecode."""
    paths, visited = [root], set()
    for directory, subdirectories, names in os.walk(root, followlinks=True):
        if (real_path := os.path.realpath(directory)) in visited:  # Links can form a cycle.
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(x for x in subdirectories if x[0] != "." and x != "__pycache__")
        paths += [Path(directory, name) for name in sorted(names) if name[0] != "."]
    for path in paths:
        with suppress(FileNotFoundError):  # Another process may remove its temporary files.
            if path.is_file() and os.access(path, os.R_OK) and (stat := path.stat()).st_size:
                name = path.relative_to(root).as_posix()
                yield path, FileStat(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def _hash_files(stats: FileStats) -> str:
    def compute() -> Digests:
        total = xxh3_64()
        for path, stat in stats.items():
            total.update(os.fsencode(stat.relative_path))
            with suppress(FileNotFoundError), path.open("rb") as file:
                total.update(hashlib.file_digest(file, xxh3_64).digest())
        return {"digest": total.hexdigest()}

    if sum(stat.size for stat in stats.values()) < CACHE_THRESHOLD_BYTES:
        return compute()["digest"]
    return get_or_compute(f"data-{xxh3_64_hexdigest(ascii(stats).encode())}", compute)["digest"]
