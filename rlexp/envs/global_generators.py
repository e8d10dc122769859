"""The process-wide generators of `random`, NumPy and PyTorch, which some environments use."""

import ast
import inspect
import random
import sys
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from rlexp.code_records import is_installed_path
from rlexp.envs.wrappers import AnyEnv, list_layers

TORCH_SAMPLERS = ("bernoulli", "multinomial", "normal", "rand", "randint", "randn", "randperm")
SHARED_CONSTRUCTION_SEED = 0
"""With it, a layout that `__init__` samples is one task for all runs and for evaluation."""


def seed_global_generators(seed: int | None) -> None:
    """None seeds them from entropy, which a forked process needs to differ from its siblings."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(random.getrandbits(63) if seed is None else seed)


def seed_all_generators(env: AnyEnv, seed: int) -> None:
    """Seed what `env.reset(seed=seed)` may leave out. `env` must be its process's only instance."""
    seed_global_generators(seed)
    generator: Any = getattr(env.unwrapped, "_np_random", None)  # For a reset without super().
    if generator is None or isinstance(generator, np.random.Generator):
        gymnasium.Env.reset(env.unwrapped, seed=seed)
    elif isinstance(generator, np.random.RandomState):
        generator.seed(seed)
    for index, layer in enumerate(list_layers(env)):
        for offset, name in enumerate(("action_space", "observation_space"), start=1):
            if hasattr(layer, name):
                getattr(layer, name).seed(seed + 2 * index + offset)


def get_global_states() -> dict[str, Any]:
    """Comparable states, by module name."""
    _, key, *position = np.random.get_state()
    states = {"random": random.getstate(), "numpy.random": (np.asarray(key).tobytes(), position)}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy().tobytes()
    return states


def find_global_generator_calls(env: AnyEnv) -> set[str]:
    """The modules whose generator the uninstalled source of `env` names.

    This finds a call that is too rare for a short rollout. It reads the classes of `env` and of
    its wrappers, and the functions and classes that those refer to by a global name.
    """
    pending: list[Any] = [type(layer) for layer in list_layers(env)]
    visited, module_names = set(), set()
    while pending:
        definition = pending.pop()
        if definition in visited:
            continue
        visited.add(definition)
        for value in _list_referenced_values(definition):
            if module_name := _get_generator_module(value):
                module_names.add(module_name)
            elif inspect.isfunction(value) or inspect.isclass(value):
                pending.append(value)
    return module_names


@cache
def is_installed(definition: Any) -> bool:
    """Whether a class or function is built in, or in the standard library or site-packages."""
    try:
        return is_installed_path(Path(inspect.getfile(definition)))
    except OSError, TypeError:
        return True


def _list_referenced_values(definition: Any) -> Iterator[Any]:
    if is_installed(definition):
        return
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(definition)))
    except OSError, TypeError, SyntaxError:  # It has no source.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            yield _resolve_name(
                sys.modules.get(definition.__module__), ast.unparse(node).split(".")
            )


def _resolve_name(value: Any, attributes: Iterable[str]) -> Any:
    for attribute in attributes:
        value = getattr(value, attribute, None) if inspect.ismodule(value) else None
    return value


def _get_generator_module(value: Any) -> str | None:
    if not inspect.isroutine(value):
        return None
    owner = getattr(value, "__self__", None)
    for module_name, sampler in (("random", random.random), ("numpy.random", np.random.random)):
        if owner is getattr(sampler, "__self__", sampler):
            return module_name
    torch = sys.modules.get("torch")
    is_torch_sampler = torch and any(value is getattr(torch, name) for name in TORCH_SAMPLERS)
    return "torch" if is_torch_sampler else None
