"""Keeps the values of environment variables out of stored files, and reads them back.

A stored string is an interpolation if and only if it contains `${oc.env:`. It is called concealed.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from hashlib import sha256
from operator import getitem
from typing import Any
from urllib.parse import quote, quote_plus

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.grammar_parser import parse
from omegaconf.grammar_visitor import GrammarVisitor
from omegaconf.resolvers import oc

from rlexp.core import UsageError
from rlexp.formats import INCIDENTAL_KEYS

VARIABLE_MARKER = "${oc.env:"
MIN_REDACTED_LENGTH = 4
"""A shorter value would match line numbers and parts of words."""
_DEFERRED = "\0{"
"""Stands for the `${` of a deferred interpolation, to distinguish it from a literal `${`."""


_variable_references: set[str] = set()
"""Of the configs that this process has planned."""


def register_variables(written: Any) -> None:
    """Make `redact_message` hide the variables that the config `written` reads."""
    _variable_references.update(re.findall(r"\$\{\s*oc\.(?:decode|env\s*:\W*\w+)", str(written)))


def redact_message(text: str) -> str:
    """For an error message, which a cluster or a CI service writes to a log file."""
    return redact_variables(text, sorted(_variable_references))


def map_strings(function: Callable[[str], Any], node: Any) -> Any:
    if isinstance(node, dict):
        return {key: map_strings(function, value) for key, value in node.items()}
    if isinstance(node, list):
        return [map_strings(function, value) for value in node]
    return function(node) if isinstance(node, str) else node


def is_concealed(node: Any) -> bool:
    return VARIABLE_MARKER in str(node)


def conceal_variables(config: dict[str, Any], composed: DictConfig) -> dict[str, Any]:
    """Return `config` with an interpolation for each value that depends on a variable.

    `config` is `composed`, resolved and checked. References to other keys are inlined, so that
    each section of the result can be resolved alone.
    """
    written: Any = OmegaConf.to_container(composed)
    if "oc.env" not in str(written):
        return config
    defer = partial(re.sub, r"(?<!\\)\$\{\s*oc\.(env|decode)\s*:", r"${rlexp.defer:\1,")
    symbolic = OmegaConf.create(map_strings(defer, written))
    OmegaConf.copy_cache(composed, symbolic)  # Holds the value of `${now:...}`.

    def restore_interpolations(value: Any, parent: Any, written_parent: Any, key: Any) -> Any:
        try:
            node = parent[key]
        except OmegaConfBaseException, LookupError:  # A variable is part of a key, or no such key.
            text = written_parent.get(key) if isinstance(written_parent, dict) else None
            return text if is_concealed(text) else value
        if isinstance(node, str) and (_DEFERRED in node or is_concealed(node)):
            return _escape(node).replace(_DEFERRED, "${")
        raw = OmegaConf.to_container(node) if OmegaConf.is_config(node) else node
        if isinstance(value, dict):
            return {
                name: restore_interpolations(child, node, raw, name)
                for name, child in value.items()
            }
        if isinstance(value, list):
            return [
                restore_interpolations(child, node, raw, index) for index, child in enumerate(value)
            ]
        return value

    return {
        key: restore_interpolations(value, symbolic, written, key) for key, value in config.items()
    }


def _defer_resolver(name: str, *arguments: Any, _parent_: Any, _node_: Any) -> Any:
    if name == "decode" and not (isinstance(arguments[0], str) and _DEFERRED in arguments[0]):
        return oc.decode(arguments[0], _parent_, _node_)
    return f"{_DEFERRED}oc.{name}:{','.join(map(_format_argument, arguments))}}}"


OmegaConf.register_new_resolver("rlexp.defer", _defer_resolver, replace=True)


def _format_argument(argument: Any) -> str:
    if argument is None:
        return "null"
    text = str(argument)
    is_word = text.isidentifier() and text.lower() not in ("null", "true", "false", "nan", "inf")
    is_number = type(argument) in (int, float)
    if is_word or is_number or re.fullmatch(r"\0\{[^{}]*\}", text):
        return text
    return f'"{text}"' if "'" in text else f"'{text}'"


def _escape(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def escape_literals(stored: Any) -> Any:
    """Return a stored config in which OmegaConf resolves only the concealed values."""
    return map_strings(lambda text: text if is_concealed(text) else _escape(text), stored)


def resolve_variables(stored: Any, root: Mapping[str, Any]) -> Any:
    """Resolve the concealed values of `stored`, which is untrusted and a part of `root`.

    OmegaConf only parses them, so that no resolver that the process has registered can run.
    """

    def evaluate(text: str, *grammar: str) -> Any:
        visitor: Any = GrammarVisitor(select_key, call_resolver, memo=None)
        return visitor.visit(parse(text, *grammar))

    def select_key(key: str, memo: object) -> Any:
        return resolve_variables(reduce(getitem, key.split("."), root), root)

    def call_resolver(name: str, args: tuple[Any, ...], args_str: object) -> Any:
        if name == "oc.decode":
            return None if args[0] is None else evaluate(args[0], "singleElement", "VALUE_MODE")
        if name != "oc.env":
            raise UsageError(
                f"This run's config calls the resolver {name}. Only oc.env and oc.decode are "
                "resolved in a stored config."
            )
        if len(args) == 1 and args[0] not in os.environ:
            raise UsageError(
                f"This run's config reads the environment variable {args[0]}, which is not set. "
                "Set it as it was in training."
            )
        return oc.env(*args)

    def resolve(text: str) -> Any:
        try:
            return evaluate(text) if is_concealed(text) else text
        except (OmegaConfBaseException, LookupError, TypeError, RecursionError) as error:
            raise UsageError(
                f"This run's config holds {text}, which cannot be resolved: {type(error).__name__}."
            ) from error

    return map_strings(resolve, stored)


def list_concealed(public: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the stored form of each concealed value. A list is one value."""
    for key, value in public.items():
        if isinstance(value, dict):
            yield from list_concealed(value, f"{prefix}{key}.")
        elif is_concealed(value):
            # As JSON, which has no NaN or infinity for the other elements of a list.
            yield f"{prefix}{key}", json.loads(json.dumps(value, default=str), parse_constant=str)


def hash_concealed(config: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, str]:
    """Hash the resolved value of each of `keys` that is part of the config hash."""
    hashes = {}

    def visit(node: Any, key: str) -> None:
        if key in keys:
            hashes[key] = sha256(json.dumps(node, default=str).encode()).hexdigest()[:10]
        elif isinstance(node, dict):
            for name, child in node.items():
                visit(child, f"{key}.{name}")

    for name, section in config.items():
        if name not in INCIDENTAL_KEYS:
            visit(section, name)
    return hashes


def redact_variables(text: str, concealed: Any) -> str:
    """Replace in `text` the value of each variable that `concealed` reads by its interpolation.

    Also replaced are its escaped and URL-encoded forms, and the strings that it decodes to.
    """
    replacements: dict[str, str] = {}

    def add_secret(interpolation: str, secret: str) -> None:
        if len(secret) >= MIN_REDACTED_LENGTH:
            escaped = (repr(secret)[1:-1], ascii(secret)[1:-1], json.dumps(secret)[1:-1])
            encoded = (quote(os.fsencode(secret)), quote_plus(os.fsencode(secret)))
            for form in (secret, secret.strip(), *escaped, *encoded):
                replacements.setdefault(form or secret, interpolation)

    for name in re.findall(r"\$\{\s*oc\.env\s*:\W*(\w+)", str(concealed)):
        interpolation = f"{VARIABLE_MARKER}{name}}}"
        add_secret(interpolation, os.environ.get(name, ""))
        if "oc.decode" in str(concealed):
            with suppress(UsageError):
                decoded = resolve_variables(f"${{oc.decode:{interpolation}}}", {})
                map_strings(partial(add_secret, interpolation), decoded)
    if not replacements:
        return text
    # An interpolation maps to itself, so that redacting twice changes nothing.
    replacements |= {interpolation: interpolation for interpolation in replacements.values()}
    pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(pattern, lambda match: replacements[match[0]], text)
