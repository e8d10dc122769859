"""Says in one line what is wrong with a command, where Hydra would take many."""

import difflib
import re
from collections.abc import Iterable, Iterator

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from rlexp.core import UsageError
from rlexp.refusals import unknown
from rlexp.tracking.variables import redact_message

COMPOSITION_ERRORS = (HydraException, OmegaConfBaseException, YAMLError, UnicodeDecodeError)

NO_BUFFER = "does not apply to this algorithm. Drop it, or use DQN or a variant: algorithm=dqn."
MIN_SIMILARITY = 0.75
"""Accepts one wrong letter in four. difflib's default suggests lr_decay for weight_decay."""


def misfit(error: BaseException) -> str | None:
    """The key or group of an override that the config does not have."""
    found = re.match(r"Could not override '([^']+)'", str(error))
    return found and found[1]


def find_similar_key(key: str, valid_keys: Iterable[str]) -> str | None:
    """Return the dotted key whose last component `key` equals or misspells."""
    by_name = {valid.rpartition(".")[2]: valid for valid in reversed(list(valid_keys))}
    names = difflib.get_close_matches(key.rpartition(".")[2], by_name, 1, MIN_SIMILARITY)
    return by_name[names[0]] if names else None


def describe_unknown_key(key: str, section_keys: Iterable[object]) -> str:
    valid_keys = [str(name) for name in section_keys if not str(name).startswith("_")]
    part, _, name = key.rpartition(".")
    text = f"{key} is not a key here."
    if similar := find_similar_key(key, valid_keys):
        text += f" Did you mean {similar}?"
    elif part in ("algorithm", "network", "buffer"):
        text += (
            f" This {part} has no parameter {name}, and + cannot add one: that needs your own "
            f"{part}._target_ that takes it."
        )
    return f"{text} Choose from: {', '.join(valid_keys)}." if valid_keys else f"{text} Remove it."


def describe_added_group(group: str, option: str) -> str:
    return (
        f"{group} is already in the defaults list, so it cannot be added. Write "
        f"{group}={option} without a +, or 'override /{group}: {option}' in a file."
    )


def explain(error: BaseException) -> str:
    return " ".join(redact_message(str(_translate(error))).split())


def _translate(error: BaseException) -> BaseException | str:
    if isinstance(error, UsageError):
        return error
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        return unknown(f"{group}={option}", "an option", error.options)
    if key := misfit(error):
        return _explain_misfit(key, getattr(error.__cause__, "parent_node", None))
    if added := re.match(r"Multiple values for ([\w/]+)\. .* 'override \S+: (.*)'", str(error)):
        return describe_added_group(*added.groups())
    if isinstance(error, OverrideParseException):
        return (
            f"{error.override} cannot be read. Check its brackets, and quote text: key=\"'a b'\"."
        )
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} needs a value. Add {error.full_key}=... to the command."
    for cause in _chain(error):
        if isinstance(cause, UnicodeDecodeError):
            return f"A config file is not UTF-8 ({cause}). Save it as UTF-8."
    text = re.split(r"\n(?:Config search path|See https|    full_key)", str(error))[0]
    key = getattr(error, "full_key", None)
    detail = str(error.__cause__ or "").partition("\n")[0]
    return ": ".join(filter(None, [key, text, detail if detail not in text else ""]))


def _explain_misfit(key: str, node: DictConfig | None) -> str:
    """`node` is the deepest part of the config that the key leads into."""
    if key.partition(".")[0] == "buffer" and (node is None or "_target_" not in node):
        return f"{key} {NO_BUFFER}"
    if node is None:
        return f"{key} does not apply to this config. Drop it."
    if not str(node.get("_target_", "rlexp.")).startswith("rlexp."):
        return f"{key} is not in the config yet. Write +{key} to add it."
    for section in ("algorithm", "network", "buffer", "eval"):
        if section in node and key in node[section]:
            return f"{key} is not a key here. Did you mean {section}.{key}?"
    hint = "" if "." in key else f" To add a key of your own, write +{key}."
    return describe_unknown_key(key, [name for name in node if name != "hydra"]) + hint


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
