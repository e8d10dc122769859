"""Digests of Python source: rlexp's own, a user's files, and installed packages."""

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.machinery import all_suffixes
from importlib.util import find_spec, resolve_name
from pathlib import Path

from xxhash import xxh3_64_hexdigest as hash_bytes

from rlexp.code_records import is_installed_path
from rlexp.runner.digest_cache import Digests, get_or_compute, read_cached, write_cached

RLEXP_DIRECTORY = Path(__file__).parents[1]
NOT_TRAINING = {"analysis", "conf", "launch", "playback", "tracking"}
GENERAL_LIBRARIES = {"gymnasium", "matplotlib", "numba", "numpy", "pandas", "scipy", "torch"}
"""Importing one of these does not make its version part of an environment."""


@dataclass(frozen=True)
class SourceFile:
    digest: str
    imports: frozenset[str] = frozenset()
    """Dotted names, each of a module or of an attribute in one."""
    imports_dynamically: bool = False


_loaded_files: dict[Path, tuple[object, SourceFile]] = {}


def hash_sources(names: Iterable[str], with_dependencies: bool = False) -> Digests:
    """Digests by file or package, for dotted `names` and the local modules that they import.

    `with_dependencies` adds the versions of the installed packages that those modules import.
    """
    digests: Digests = {}
    pending, visited = set(names), set()
    for name in [name for name in pending if _is_installed(name)]:
        digests |= _hash_package(name.partition(".")[0])
        if name.startswith("gymnasium.envs."):  # A family such as mujoco is named for its engine.
            digests |= _get_version(name.split(".")[2])
    while pending:
        visited.add(name := pending.pop())
        package = name.partition(".")[0]
        if _is_installed(name):
            if with_dependencies and package not in GENERAL_LIBRARIES:
                digests = _get_version(package) | digests
            continue
        for module, relative_path, path in _locate_files(name):
            source = _read_source(module, path)
            digests[relative_path] = source.digest
            pending |= source.imports - visited
            if source.imports_dynamically:
                pending |= set(_list_submodules(package)) - visited
    return digests


@cache
def hash_rlexp() -> str:
    """One digest of rlexp's training code, which is parsed once for each edit or upgrade."""
    paths = [x for x in sorted(RLEXP_DIRECTORY.rglob("*.py")) if x.parent.name not in NOT_TRAINING]
    contents = {x.relative_to(RLEXP_DIRECTORY.parent).as_posix(): x.read_bytes() for x in paths}

    def compute() -> Digests:
        files = {name: _parse_source(content, "").digest for name, content in contents.items()}
        write_cached(f"files-{(digest := hash_bytes(repr(files).encode()))}", files)
        return {"digest": digest}

    key = hash_bytes(b"\0".join([repr((sys.version, *contents)).encode(), *contents.values()]))
    return get_or_compute(f"rlexp-{key}", compute)["digest"]


def find_changed_rlexp_files(before: str, after: str) -> list[str]:
    """For two results of `hash_rlexp`. Empty unless the disk cache still has both."""
    old, new = read_cached(f"files-{before}"), read_cached(f"files-{after}")
    return sorted({name for name, _ in old.items() ^ new.items()}) if old and new else []


def _find_roots(package: str) -> list[Path]:
    """The directories or the file of a top-level module, which is not imported."""
    if package in ("__main__", "rlexp", *sys.stdlib_module_names) or not package.isidentifier():
        return []
    try:
        spec = find_spec(package)
    except ValueError:  # A module in `sys.modules` that has no `__spec__`.
        return []
    if spec is None:
        return []
    return [Path(x) for x in spec.submodule_search_locations or [spec.origin or ""] if x]


def _is_installed(name: str) -> bool:
    roots = _find_roots(name.partition(".")[0])
    return bool(roots) and all(
        {"site-packages", "dist-packages"} & set(root.parts) or is_installed_path(root)
        for root in roots
    )


def _locate_files(name: str) -> Iterator[tuple[str, str, Path]]:
    """The module name, relative path and path of each file that importing `name` would run."""
    package, *components = name.split(".")
    for root in _find_roots(package):
        if root.is_file():
            yield package, root.name, root
            continue
        for depth in range(len(components) + 1):
            stem = root.joinpath(*components[:depth])
            modules = [stem.with_name(stem.name + suffix) for suffix in all_suffixes() if depth]
            for path in [x for x in (stem / "__init__.py", *modules) if x.is_file()][:1]:
                relative_path = f"{package}/{path.relative_to(root).as_posix()}"
                yield ".".join([package, *components[:depth]]), relative_path, path


def _list_submodules(package: str) -> Iterator[str]:
    for root in _find_roots(package):
        for path in root.rglob("*.py"):
            yield ".".join([package, *path.relative_to(root).with_suffix("").parts])


def _read_source(module: str, path: Path) -> SourceFile:
    """An imported module keeps its first digest, since the process keeps running that code."""
    spec = getattr(sys.modules.get(module), "__spec__", None)
    if spec is None or _loaded_files.get(path, (None,))[0] is not spec:
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        _loaded_files[path] = spec, _parse_source(path.read_bytes(), package)
    return _loaded_files[path][1]


@cache
def _parse_source(content: bytes, package: str) -> SourceFile:
    """The digest is of the syntax tree without docstrings, so formatting does not affect it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
    except SyntaxError, ValueError:  # An extension module, or a file that nothing imports.
        return SourceFile(hash_bytes(content))
    imports, is_dynamic = set(), False
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                imports |= {alias.name for alias in aliases}
            case ast.ImportFrom(module=module, names=aliases, level=level):
                with suppress(ImportError):
                    parent = resolve_name("." * level + (module or ""), package)
                    imports |= {f"{parent}.{alias.name}" for alias in aliases}
            case ast.Call(
                func=ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module")
            ):
                match node.args:
                    case [ast.Constant(str(name))] if not name.startswith("."):
                        imports.add(name)
                    case _:
                        is_dynamic = True
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    with suppress(RecursionError):
        content = ast.unparse(tree).encode(errors="backslashreplace")
    return SourceFile(hash_bytes(content), frozenset(imports), is_dynamic)


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


@cache
def _get_version(package: str) -> Digests:
    """Empty unless a distribution has the package's name, as a search of all of them is slow."""
    try:
        return {package: metadata.version(package)}
    except metadata.PackageNotFoundError:
        return {}


@cache
def _hash_package(package: str) -> Digests:
    """An installed package's version, and a digest of its Python files as bytes."""
    roots = _find_roots(package)
    paths = [x for root in roots for x in (sorted(root.rglob("*.py")) if root.is_dir() else [root])]
    digest = hash_bytes(b"\0".join(path.read_bytes().replace(b"\r\n", b"\n") for path in paths))
    return {package: " ".join([*_get_version(package).values(), digest])}
