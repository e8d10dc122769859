"""The type of each config key. A component's are the annotations of its constructor."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_type_hints

from annotated_types import Le, MinLen
from hydra.utils import get_object
from pydantic import ConfigDict, StringConstraints, TypeAdapter, ValidationError

from rlexp.core import Count, CountOrZero, Positive, UsageError, parameters_of
from rlexp.networks.executors import Device
from rlexp.objective import ObjectiveName
from rlexp.runner.job import Config

PARTS = ("algorithm", "network", "buffer", "env", "logger")

TOP_LEVEL: dict[str, Any] = {
    "seed": CountOrZero,
    "seeds": Annotated[Count, Le(100_000)],
    "total_steps": Count,
    "total_episodes": Count | None,
    "objective": ObjectiveName,
    "window": Count,
    "checkpoint_seconds": Positive | None,
    "accept_changed_code": bool,
    "metrics_episodes": Count | None,
    "name": str,
    "output_dir": Annotated[str, MinLen(1)],
    "workers": Annotated[Count, Le(1024)] | None,
    "device": Device,
    "isolate_env": Literal["auto"] | bool,
    "normalize_observations": bool,
}
EVALUATION: dict[str, Any] = {
    "period": Count | None,
    "episodes": Annotated[CountOrZero, Le(100_000)],
    "max_steps": Count,
    "window": Count,
}
REPORT: dict[str, Any] = {
    "metric": Annotated[str, StringConstraints(pattern="^(train|eval)/")] | None,
    "axis": Literal["steps", "episodes"],
    "statistic": Literal["iqm", "mean", "median"],
    "threshold": float | None,
    "title": str | None,
    "offset": float,
    "floor": float | None,
    "log": bool,
}
SECTIONS: dict[str, Any] = dict.fromkeys([*PARTS, "eval", "report", "choices"], dict[str, Any])


def is_builtin(section: Config) -> bool:
    return str(section.get("_target_")).startswith("rlexp.")


def import_target(part: str, section: Config) -> Callable[..., Any]:
    try:
        target: Callable[..., Any] = get_object(section["_target_"])
    except KeyError:
        raise UsageError(f"{part}._target_ is missing. Choose an option with {part}=.") from None
    except (ImportError, ValueError, AttributeError) as error:
        raise UsageError(
            f"{part}._target_={section['_target_']} cannot be imported: "
            f"{error.__cause__ or error}. Give it as module.Name, for a module that is installed "
            "or in the working directory."
        ) from error
    if not callable(target):
        raise UsageError(f"{part}._target_={section['_target_']} is not a class or a function.")
    return target


def get_parameter_types(part: str, section: Config) -> dict[str, Any]:
    """Those of a user's own component are `Any`, as its annotations may mean anything."""
    target = import_target(part, section)
    parameters = parameters_of(target)
    types: dict[str, Any] = dict.fromkeys(parameters, Any)
    if not is_builtin(section):
        return types
    function = target.__init__ if inspect.isclass(target) else target
    types |= get_type_hints(function, include_extras=True)
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            packed = types.pop(name)
            if "method" in section:  # A search passes its other keys on to its `method`.
                types["method"] = dict[str, Any]
                types |= get_parameter_types(f"{part}.method", section["method"])
            else:  # Annotated as Unpack[SomeTypedDict].
                types |= get_type_hints(get_args(packed)[0], include_extras=True)
    return types


@cache
def _get_adapter(hint: Any) -> TypeAdapter[Any]:
    config = ConfigDict(
        allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True
    )
    return TypeAdapter(hint, config=config)


def convert_value(key: str, value: Any, hint: Any) -> Any:
    try:
        converted = _get_adapter(hint).validate_python(value)
    except ValidationError as error:
        rule = error.errors()[0]["msg"].replace("Input should", "It should")
        raise UsageError(f"{key}={value} is not valid. {rule}.") from None
    if value == "None" and type(None) in get_args(hint):
        raise UsageError(f"{key}=None is the string 'None'. Write {key}=null for Python's None.")
    if isinstance(value, bool) and not isinstance(converted, bool):
        raise UsageError(f"{key}={str(value).lower()} is not valid. It should be a number.")
    return converted
