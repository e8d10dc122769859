"""How the final score follows each swept key."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from rlexp.analysis.compare import Entry, Panel
from rlexp.analysis.labels import spell
from rlexp.analysis.settings import find_swept_keys, get_settings
from rlexp.analysis.statistics import Estimate

Point = tuple[Any, Estimate]

WORTH_A_LOG_SCALE = 20
MOST_LINES = 7


@dataclass(frozen=True)
class Sensitivity:
    key: str
    lines: dict[str, list[Point]]
    """Each joins configurations that differ in no other swept key."""
    loose: list[Point]
    """The others, as from a search, in which every key changes at once."""
    scale: str
    """linear, log or category."""


def sensitivities(panel: Panel) -> list[Sensitivity]:
    families = defaultdict(list)
    for entry in panel.entries:
        if entry.scores:
            families[entry.settings.get("algorithm")].append(entry)
    swept = {name: find_swept_keys([x.settings for x in own]) for name, own in families.items()}

    found = []
    for key in sorted({key for keys in swept.values() for key in keys}):
        groups: dict[str, list[Entry]] = defaultdict(list)
        for name in [name for name in families if key in swept[name]]:
            for entry in families[name]:
                if key in (settings := get_settings(entry.settings)):
                    rest = [f"{x}={settings[x]}" for x in swept[name] if x != key and x in settings]
                    line = " ".join([str(entry.settings.get("variant", name)), *rest])
                    groups[line.replace(" algorithm.", " ")].append(entry)
        found.append(_sensitivity(panel, key, groups))
    return found


def _sensitivity(panel: Panel, key: str, groups: dict[str, list[Entry]]) -> Sensitivity:
    values = [entry.settings.get(key) for own in groups.values() for entry in own]
    numeric = all(type(value) in (int, float) for value in values)

    def points(entries: list[Entry]) -> list[Point]:
        places = [x.settings[key] if numeric else spell(x.settings.get(key)) for x in entries]
        return sorted(zip(places, map(panel.estimate, entries), strict=True), key=lambda x: x[0])

    joined = [name for name, own in groups.items() if len({place for place, _ in points(own)}) > 1]
    joined = joined if len(joined) <= MOST_LINES else []
    loose = [entry for name, own in groups.items() if name not in joined for entry in own]
    wide = numeric and 0 < WORTH_A_LOG_SCALE * min(values) <= max(values)
    scale = "log" if wide else "linear" if numeric else "category"
    return Sensitivity(key, {name: points(groups[name]) for name in joined}, points(loose), scale)
