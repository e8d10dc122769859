"""The state that wrappers keep across episodes, such as the statistics of a normaliser.

It is the numeric leaves of a wrapper's attributes that have changed since construction. The
search descends through containers, closures, PyTorch modules and the user's own objects.
"""

import inspect
import math
import os
import sys
from collections import Counter, deque
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

import gymnasium
from gymnasium import wrappers

from rlexp.envs.attribute_codec import (
    NotDataError,
    TooLargeError,
    assign_in_place,
    decode_value,
    encode_value,
)
from rlexp.envs.global_generators import is_installed
from rlexp.envs.wrappers import AnyEnv, AnyWrapper, list_wrappers

type WrapperState = dict[str, dict[str, Any]]
"""By wrapper name and leaf path: `[encoded value, whether it was modified in place]`, as JSON."""

FUNCTION_WRAPPERS = (
    wrappers.TransformAction,
    wrappers.TransformObservation,
    wrappers.TransformReward,
)
"""Their function may be a closure or an object with state."""
STATISTICS_PACKAGES = ("gymnasium", "sklearn")
"""The installed packages whose objects are searched, beside the wrapper's own."""
MAX_LEAF_BYTES = 2**21
MAX_DEPTH, MAX_CHILDREN = 8, 64
MIN_SECRET_LENGTH = 8


def is_normalizer(wrapper: AnyWrapper) -> bool:
    return isinstance(wrapper, wrappers.NormalizeObservation | wrappers.NormalizeReward)


def may_have_state(wrapper: AnyWrapper) -> bool:
    """Gymnasium's other wrappers keep no state that affects a later episode."""
    is_gymnasium = type(wrapper).__module__.startswith("gymnasium.")
    return is_normalizer(wrapper) or type(wrapper) in FUNCTION_WRAPPERS or not is_gymnasium


def name_wrappers(env: AnyEnv) -> dict[str, AnyWrapper]:
    """Names such as `NormalizeObservation.0`, which count the wrappers of one class."""
    counts: Counter[str] = Counter()
    named = {}
    for wrapper in list_wrappers(env):
        class_name = type(wrapper).__qualname__
        named[f"{class_name}.{counts[class_name]}"] = wrapper
        counts[class_name] += 1
    return named


class Node(NamedTuple):
    """A value, and the container that holds it under `key`."""

    container: Any
    key: Any
    value: Any
    encoded: Any
    is_leaf: bool


class WrapperStateTracker:
    """Gets and sets the state of the wrappers of a new `env`.

    A leaf that never changes, such as a port, stays with its own instance. So does one that the
    base environment also holds, and an integer that replaces None, which is usually a handle.
    """

    def __init__(self, env: AnyEnv) -> None:
        self.env = env
        self.wrappers = {name: x for name, x in name_wrappers(env).items() if may_have_state(x)}
        self.initial_nodes = {name: self._find_nodes(name) for name in self.wrappers}

    def get_state(self) -> WrapperState:
        state = {name: dict(self._list_changes(name)) for name in self.wrappers}
        return {name: changes for name, changes in state.items() if changes}

    def set_state(self, state: WrapperState) -> None:
        for name in self.wrappers:
            changes, initial = state.get(name, {}), self.initial_nodes[name]
            if not self._assign_leaves(name, changes):
                self.env.reset()  # A wrapper may create its objects at the first reset.
                self._assign_leaves(name, changes)
            stale = dict(self._list_changes(name)).keys() - changes.keys()
            stale = {path for path in stale & initial.keys() if initial[path].is_leaf}
            self._assign_leaves(name, {path: [initial[path].encoded, False] for path in stale})

    def freeze_statistics(self) -> None:
        """Stop the updates of each wrapper that has Gymnasium's switch for that."""
        for wrapper in self.wrappers.values():
            if hasattr(wrapper, "update_running_mean"):
                wrapper.update_running_mean = False

    def _list_changes(self, name: str) -> Iterator[tuple[str, Any]]:
        for path, node in self._find_nodes(name).items():
            initial = self.initial_nodes[name].get(path)
            if not node.is_leaf or (
                initial and initial.is_leaf and initial.encoded == node.encoded
            ):
                continue
            is_handle = initial and initial.value is None and type(node.value) is int
            if not (is_handle or _contains_variable(path, node)):
                yield path, [node.encoded, bool(initial and initial.value is node.value)]

    def _assign_leaves(self, name: str, changes: dict[str, Any]) -> bool:
        """Return whether the container of every leaf exists."""
        nodes, is_complete = self._find_nodes(name) if changes else {}, True
        for path, (encoded, in_place) in changes.items():
            value, (parent_path, _, key) = decode_value(encoded), path.rpartition("/")
            if node := nodes.get(path):
                is_assigned = in_place and assign_in_place(node.value, value)
                if not (is_assigned or isinstance(node.container, tuple)):
                    node.container[node.key] = value
            elif not parent_path:
                vars(self.wrappers[name])[key] = value
            elif (parent := nodes.get(parent_path)) and parent.value is not None:
                if isinstance(parent.value, dict):
                    parent.value[key] = value
                elif hasattr(parent.value, "__dict__"):
                    vars(parent.value)[key] = value
            else:
                is_complete = False
        return is_complete

    def _find_nodes(self, name: str) -> dict[str, Node]:
        wrapper, nodes = self.wrappers[name], {}
        max_bytes = math.inf if is_normalizer(wrapper) else MAX_LEAF_BYTES
        packages = (*STATISTICS_PACKAGES, type(wrapper).__module__.partition(".")[0])
        visited = {id(value) for value in vars(self.env.unwrapped).values()}

        def visit(container: Any, prefix: str) -> None:
            is_sequence = isinstance(container, list | tuple)
            for key, value in list(enumerate(container) if is_sequence else container.items()):
                is_shared = id(value) in visited and not isinstance(value, int | float | None)
                if is_shared or key == "_saved_kwargs":
                    continue
                path = f"{prefix}{key}"
                try:
                    nodes[path] = Node(container, key, value, encode_value(value, max_bytes), True)
                except TooLargeError:
                    continue
                except NotDataError, RecursionError:
                    nodes[path] = Node(container, key, value, None, False)
                    visited.add(id(value))
                    if path.count("/") < MAX_DEPTH and (children := _get_children(value, packages)):
                        visit(children, f"{path}/")

        visit(vars(wrapper), "")
        return nodes


class _Closure(MutableMapping[str, Any]):
    """The variables that a function has captured."""

    def __init__(self, function: Any) -> None:
        names, cells = function.__code__.co_freevars, function.__closure__ or ()
        self.cells = dict(zip(names, cells, strict=True))

    def __getitem__(self, name: str) -> Any:
        with suppress(ValueError):  # The variable is not bound yet.
            return self.cells[name].cell_contents

    def __setitem__(self, name: str, value: Any) -> None:
        self.cells[name].cell_contents = value

    def __delitem__(self, name: str) -> None:
        del self.cells[name].cell_contents

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells)

    def __len__(self) -> int:
        return len(self.cells)


def _get_children(value: Any, packages: tuple[str, ...]) -> Any:
    """Return the mapping or sequence to search within `value`, or None."""
    value = value.__self__ if inspect.ismethod(value) else value
    cls: Any = type(value)
    if isinstance(value, dict | list | tuple):
        return value if len(value) <= MAX_CHILDREN else None
    if inspect.isfunction(value):
        return _Closure(value)
    if isinstance(value, gymnasium.Env | gymnasium.Space | type) or hasattr(cls, "__del__"):
        return None
    is_module = "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)
    is_known = is_module or cls is SimpleNamespace or cls.__module__.partition(".")[0] in packages
    return getattr(value, "__dict__", None) if is_known or not is_installed(cls) else None


def _contains_variable(path: str, node: Node) -> bool:
    """Whether a key quotes an environment variable, which may be a secret."""
    has_keys = isinstance(node.value, dict | list | tuple | deque)
    text = f"{path} {node.encoded if has_keys else ''}"
    return any(len(value) >= MIN_SECRET_LENGTH and value in text for value in os.environ.values())
