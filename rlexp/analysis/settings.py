"""The settings in which configurations differ, and which of those the user swept."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rlexp.analysis.labels import Settings, spell
from rlexp.analysis.redaction import is_unresolved

CHOICES = ("algorithm", "network", "buffer")
TASK_KEYS = ("env.id", "env.factory", "env.kwargs", "env.wrappers")
DEFAULT_EVALUATION_COUNT = 20


def get_settings(run: Settings) -> dict[str, str]:
    """A run's options and config keys as text, without those that define its task."""
    keys = [*(key for key in CHOICES if key in run), *run["config_keys"]]
    return {key: spell(run.get(key)) for key in keys if not key.startswith(TASK_KEYS)}


def find_differing_keys(configs: Sequence[dict[str, str]], shared_only: bool = False) -> list[str]:
    """For results of `get_settings`. An unresolved key is included, as its value is unknown.

    `shared_only` leaves out a key that has one value and that only one kind of part has.
    """

    def differs(key: str) -> bool:
        values = {config.get(key) for config in configs}
        choice = key.partition(".")[0]
        values_by_choice = defaultdict(set)
        for config in configs:
            values_by_choice[config.get(choice)].add(config.get(key))
        follows_choice = key != choice and all(len(x) == 1 for x in values_by_choice.values())
        if key == f"{choice}._target_" and follows_choice:
            return False
        if len(configs) > 1 and any(map(is_unresolved, values)):
            return True
        return len(values - {None} if shared_only and follows_choice else values) > 1

    keys = dict.fromkeys(key for config in configs for key in config)
    return sorted(filter(differs, keys), key=lambda key: (key not in CHOICES, key))


def number_unresolved_values(runs: Sequence[dict[str, Any]]) -> None:
    """Appends #1, #2 and so on to an interpolation whose value differed between `runs`."""
    # Without a hash of the value, it is known to differ where nothing else explains a config hash.
    config_hashes: dict[str, dict[str, int]] = defaultdict(dict)
    hash_indices = []
    for run in runs:
        indices = config_hashes[str(sorted(get_settings(run).items()))]
        hash_indices.append(indices.setdefault(run["config_hash"], len(indices)))
    for key in {key for run in runs for key in get_settings(run) if is_unresolved(run.get(key))}:
        selected = {index: run for index, run in enumerate(runs) if is_unresolved(run.get(key))}
        values = [run.get(f"concealed_hashes.{key}") for run in selected.values()]
        if None in values and key == "total_steps" and all(map(_used_budget, selected.values())):
            values = [run["steps"] for run in selected.values()]
        elif None in values:
            values = [hash_indices[index] for index in selected]
        distinct = list(dict.fromkeys(values))
        for run, value in zip(selected.values(), values, strict=True):
            if len(distinct) > 1:
                run[key] = f"{spell(run[key])}#{distinct.index(value) + 1}"


def _used_budget(run: Settings) -> bool:
    return run["status"] == "finished" and "total_episodes" not in run


def find_swept_keys(runs: Sequence[Settings]) -> list[str]:
    """For runs of one algorithm, the keys that vary while the other chosen options are equal.

    An option, such as `network=mlp` or a variant, may set further keys. Those are not swept.
    """
    options = ("network", "buffer", "env", "variant")
    values: dict[tuple[Any, ...], set[str]] = defaultdict(set)
    for run in runs:
        for key, value in get_settings(run).items():
            if key == "eval.period" and _has_default_period(run):
                value = "null"
            fixed = ("variant",) if key in CHOICES else options
            values[key, *map(run.get, fixed)].add(value)
    return sorted({key for (key, *_), distinct in values.items() if len(distinct) > 1})


def _has_default_period(run: Settings) -> bool:
    budget = run["total_steps"]
    if is_unresolved(budget):
        return True
    return bool(run.get("eval.period") == -(-budget // DEFAULT_EVALUATION_COUNT))
