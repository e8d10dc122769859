"""Short names for configurations, made of what tells them apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rlexp.analysis.redaction import is_unresolved

Settings = Mapping[str, Any]

SECTIONS = (
    "algorithm.",
    "network.",
    "buffer.",
    "env.",
    "eval.",
    "window",
    "objective",
    "normalize_observations",
)


def task_of(env: Settings) -> str:
    """The environment with its keywords and wrappers. Returns compare only within one task."""
    words = [str(env.get("id") or env.get("factory") or env["_target_"])]
    words += _assignments(env.get("kwargs", {}))
    wrappers = env.get("wrappers", ())
    for wrapper in [wrappers] if isinstance(wrappers, str) else wrappers:
        if isinstance(wrapper, str):  # An unresolved interpolation.
            words.append(wrapper)
        else:
            target = wrapper["_target_"]
            name = target if is_unresolved(target) else target.rpartition(".")[2]
            words.append(f"{name}({', '.join(_assignments(wrapper))})")
    return " ".join(words)


def _assignments(settings: Settings | str) -> list[str]:
    if isinstance(settings, str):  # An unresolved interpolation.
        return [settings]
    return sorted(f"{key}={spell(value)}" for key, value in settings.items() if key != "_target_")


def label(configs: Sequence[Settings]) -> list[str]:
    """The algorithm; then, among those still alike, the options and then the keys that differ."""
    labels = [str(settings.get("algorithm", settings["config"])) for settings in configs]
    variants = [settings.get("variant") for settings in configs]
    if all(variants):  # An experiment has named its own settings.
        labels = [str(variant).rpartition("/")[2] for variant in variants]
    for key in ("total_steps", "total_episodes"):  # No comparison may hide unequal budgets.
        budgets = [spell(settings.get(key)) for settings in configs]
        if len(set(budgets)) > 1:
            labels = [
                f"{name} {key}={budget}" for name, budget in zip(labels, budgets, strict=True)
            ]
    tests: list[Callable[[str], bool]] = [
        lambda key: key in ("network", "buffer"),
        lambda key: key.startswith(SECTIONS) and key != "eval.period",
        lambda key: key == "eval.period",
        lambda key: key in configs[0]["config_keys"],
        lambda key: key == "study",  # Other code trained it, or a search chose it.
        lambda key: key == "config",
    ]
    for is_telling in tests:
        alike = defaultdict(list)
        for index, name in enumerate(labels):
            alike[name].append(index)
        for indices in alike.values():
            keys = dict.fromkeys(key for i in indices for key in configs[i] if is_telling(key))
            for key in keys:
                shown = [spell(configs[index].get(key)) for index in indices]
                if len(set(shown)) > 1:
                    for index, value in zip(indices, _shortened(shown), strict=True):
                        labels[index] += f" {key.removeprefix('algorithm.')}={value}"
    return [
        f"{name} #{labels[: index + 1].count(name)}" if labels.count(name) > 1 else name
        for index, name in enumerate(labels)
    ]


def is_also_called(label: str, settings: Settings, name: str) -> bool:
    """Whether `name` is `label` and then only more of what is true of `settings`."""
    more = (word.partition("=") for word in name.removeprefix(label).split())
    return name.startswith(f"{label} ") and all(
        spell(settings.get(key, settings.get(f"algorithm.{key}"))) == value
        for key, _, value in more
    )


def _shortened(shown: list[str]) -> list[str]:
    """A search's long decimals, to the fewest digits from three that still tell them apart."""
    long = {text for text in shown if re.fullmatch(r"-?\d+\.\d{9,}(e-\d+)?", text)}
    for digits in range(3, 10):
        short = [f"{float(text):.{digits}g}" if text in long else text for text in shown]
        if len(set(short)) == len(set(shown)):
            return short
    return shown


def spell(value: Any) -> str:
    """As on the command line."""
    if isinstance(value, tuple | list):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return {"None": "null", "nan": "null", "True": "true", "False": "false"}.get(
        str(value), str(value)
    )
