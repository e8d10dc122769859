"""Checks config values against the signature of a user's function, which no schema describes."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_origin

from hydra.utils import instantiate

from rlexp.core import UsageError, parameters_of

BOOLEAN_WORDS = {"true", "false", "yes", "no", "y", "n", "on", "off", "0", "1"}


def instantiate_partial(section: Mapping[str, Any], key: str) -> Callable[..., Any]:
    """Bind the values of the config section at `key` to its `_target_`."""
    bound: partial[Any] = instantiate(section, _partial_=True, _convert_="all")
    if section["_target_"].startswith("rlexp."):  # Its values have been validated and converted.
        return bound
    return partial(bound, **convert_arguments(bound.func, bound.keywords, f"{key}."))


def convert_arguments(
    target: Callable[..., Any], arguments: Mapping[str, Any], key_prefix: str
) -> dict[str, Any]:
    """Return `arguments` with a tuple in place of each list whose parameter is a tuple.

    A parameter's type is read from its annotation or its default. Raises `UsageError` for a string
    that stands for a bool or for None, which `target` would treat as true.
    """
    parameters = _collect_parameters(target)
    return {
        name: _convert_value(f"{key_prefix}{name}", value, parameters.get(name))
        for name, value in arguments.items()
    }


def _collect_parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Includes those of the base classes to which a constructor may pass `**kwargs`."""
    parameters: dict[str, inspect.Parameter] = {}
    for function in target.__mro__ if inspect.isclass(target) else [target]:
        try:
            parameters = {**parameters_of(function), **parameters}
        except ValueError:  # Extension types may have no signature.
            break
    return parameters


def _convert_value(key: str, value: Any, parameter: inspect.Parameter | None) -> Any:
    if parameter is None:
        return value
    annotation, default = parameter.annotation, parameter.default
    # As text, because annotations are strings under `from __future__ import annotations`.
    type_text = str(getattr(get_origin(annotation) or annotation, "__name__", "")) + str(annotation)
    if isinstance(value, str):
        is_bool = isinstance(default, bool) or "bool" in type_text
        accepts_text = "str" in type_text or "Literal" in type_text
        if is_bool and not accepts_text and value.lower() in BOOLEAN_WORDS:
            raise UsageError(
                f"{key}={value} is a string, but the parameter is a bool. Write true or false, or "
                "wrap an environment variable in ${oc.decode:...}."
            )
        if value == "None" and default is None:
            raise UsageError(
                f"{key}=None is the string 'None'. Write {key}=null for Python's None."
            )
    is_tuple = isinstance(default, tuple) or type_text.lower().startswith("tuple")
    return tuple(value) if is_tuple and isinstance(value, list) else value
