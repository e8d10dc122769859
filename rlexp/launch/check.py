"""Checks a config against the annotations of the functions that will receive its values."""

from collections.abc import Iterable
from typing import Any

from rlexp.core import UsageError, parameters_of
from rlexp.launch.errors import NO_BUFFER, describe_unknown_key
from rlexp.runner.job import Config
from rlexp.runner.schema import (
    EVALUATION,
    PARTS,
    REPORT,
    SECTIONS,
    TOP_LEVEL,
    convert_value,
    get_parameter_types,
    import_target,
    is_builtin,
)
from rlexp.signatures import convert_arguments

HYDRAS = ("_target_", "_args_", "_convert_", "_partial_", "_recursive_")
EVALUATIONS = 20
LONGEST_NAME = 200


def check(config: Config) -> Config:
    """The config with each value in its proper type, so that 1e5 and 100_000 are one run."""
    config = config | {"isolate_env": config.get("isolate_env", "auto")}  # Format 1 may lack it.
    checked = _check_section("", config, TOP_LEVEL | SECTIONS, optional=("buffer", "choices"))
    checked["eval"] = _check_section("eval.", checked["eval"], EVALUATION)
    checked["report"] = _check_section("report.", checked["report"], REPORT)
    if checked["eval"]["period"] is None:
        checked["eval"]["period"] = -(-checked["total_steps"] // EVALUATIONS)
    for part in PARTS:
        if part in checked:
            checked[part] = _check_part(part, checked[part])

    for place, wrapper in enumerate(checked["env"].get("wrappers", ())):
        if not isinstance(wrapper, dict) or "_target_" not in wrapper:
            raise UsageError(
                f"env.wrappers.{place} has no _target_. Write {{_target_: module.Name}}."
            )
        import_target(f"env.wrappers.{place}", wrapper)

    name = checked["name"]
    if name in ("", ".", "..") or set(name) & set("/\\\0") or len(name.encode()) > LONGEST_NAME:
        raise UsageError(
            f"name={name} is not a folder's name. Use up to {LONGEST_NAME} bytes without a slash, "
            "and put any path in output_dir."
        )
    algorithm = import_target("algorithm", checked["algorithm"])
    if "buffer" in checked and "buffer" not in parameters_of(algorithm):
        raise UsageError(f"buffer {NO_BUFFER}")
    return checked


def _check_part(part: str, section: Config) -> Config:
    hints = get_parameter_types(part, section) | dict.fromkeys(HYDRAS, Any)
    method = section.get("method")
    if not is_builtin(section):
        target = import_target(part, section)
        convert_arguments(target, section, f"{part}.")
        if any(entry.kind is entry.VAR_KEYWORD for entry in parameters_of(target).values()):
            return section
        if part == "network" and (strays := [key for key in section if key not in hints]):
            raise UsageError(
                f"network.{strays[0]} is not an argument of {section['_target_']}. Start from "
                "network=custom, and add its arguments as +network.key=value."
            )
    elif isinstance(method, dict) and not is_builtin(method):
        convert_arguments(import_target(f"{part}.method", method), section, f"{part}.")
    return _check_section(f"{part}.", section, hints, optional=hints)


def _check_section(
    prefix: str, section: Config, hints: dict[str, Any], optional: Iterable[str] = ()
) -> Config:
    for key in section:
        if key not in hints:
            valid_keys = [name for name in section if name in hints]
            raise UsageError(describe_unknown_key(f"{prefix}{key}", valid_keys))
    for key in hints:
        if key not in section and key not in optional:
            raise UsageError(f"{prefix}{key} is missing. Give it a value.")
    return {
        key: convert_value(f"{prefix}{key}", value, hints[key]) for key, value in section.items()
    }
