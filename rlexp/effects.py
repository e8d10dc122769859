"""Lets a component declare the conditions under which a config key has no effect."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlexp.core import parameters_of

ATTRIBUTE = "_no_effect_rules"


@dataclass(frozen=True)
class NoEffect:
    """A decorator for a component: `keys` have no effect, whatever their values, if `when` holds.

    A key without a dot is the component's own. `when` receives what its parameters name: a key
    of the component, of `algorithm`, of the top level or of `eval` (as `eval_episodes`), or None
    for an absent one; the `buffer` class; or the built `spec`, `model` or `agent`. `reason`
    completes the sentence "KEY has no effect ...".
    """

    keys: str
    """Separated by spaces."""
    when: Callable[..., object]
    reason: str

    def __call__[Target](self, target: Target) -> Target:
        setattr(target, ATTRIBUTE, (self, *vars(target).get(ATTRIBUTE, ())))
        return target

    @property
    def inputs(self) -> list[str]:
        return list(parameters_of(self.when))


def list_rules(target: Callable[..., Any]) -> list[NoEffect]:
    """A class in another package inherits no rules, since it may use any key in its own way."""
    package = getattr(target, "__module__", "").partition(".")[0]
    return [
        rule
        for owner in (target.__mro__ if inspect.isclass(target) else [target])
        for rule in getattr(owner, "__dict__", {}).get(ATTRIBUTE, ())
        if owner.__module__.partition(".")[0] == package
    ]
