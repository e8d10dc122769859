"""Run folders as pandas tables."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from rlexp import formats
from rlexp.analysis.csv_tables import Columns, parse_table, require_steps, verify_table
from rlexp.analysis.labels import task_of
from rlexp.analysis.redaction import is_unresolved, redact_config
from rlexp.code_records import TASK, hash_task
from rlexp.core import UsageError

Place = str | PathLike[str]

CURVE_FILES = {formats.EPISODES: "train", formats.METRICS: "train", formats.EVALUATIONS: "eval"}
IDENTITY = ["study", "config", "algorithm", "env", "seed"]


def load_runs(path: Place) -> pd.DataFrame:
    """One row for each run under `path`, with its result and its config's dotted keys as columns.

    `algorithm`, `env`, `network` and `buffer` hold the chosen options, `config` the name of the
    configuration's folder, and `path` the run's own.
    """
    return load_studies([path])


def load_studies(paths: Iterable[Place], redact: bool = False) -> pd.DataFrame:
    """`load_runs` of all `paths`. With `redact`, no value is from an environment variable."""
    rows = []
    for root in [Path(path).expanduser() for path in paths]:
        directories = [result.parent for result in root.glob(f"**/{formats.RESULT}")]
        found = [_read_run(x, redact) for x in directories if (x / formats.CONFIG).exists()]
        if not found:
            raise UsageError(
                f"{root} holds no runs. Give a folder that rlexp-train has written to."
            )
        rows += sorted(found, key=lambda row: (row["study"], row["config"], row["seed"]))
    runs = pd.DataFrame(rows)
    # A run that failed before its parts were built has no task hash, unless its siblings do.
    config_hashes = runs["config"].str.rpartition("-")[2]
    task_hashes = runs.pop("task_hash").groupby(config_hashes).transform("first")
    task_hashes = task_hashes.astype(object).fillna(config_hashes)
    numbers = task_hashes.groupby(runs["task"]).transform(lambda x: pd.factorize(x)[0] + 1)
    is_ambiguous = numbers.groupby(runs["task"]).transform("max") > 1
    variants = runs["task"] + " (variant " + numbers.astype(str) + ")"
    return runs.assign(task=runs["task"].mask(is_ambiguous, variants))


def load_curves(path: Place, metrics: Collection[str] | str | None = None) -> pd.DataFrame:
    """One row for each recorded number: which run, `step`, `metric` and `value`.

    Metrics are named as in W&B: `eval/return`, `train/return` (of each episode), `train/loss`.
    """
    runs = load_runs(path)
    wanted = {metrics} if isinstance(metrics, str) else metrics
    sizes, owners, names, steps, values = [], [], [], [np.empty(0, np.int64)], [np.empty(0)]
    for index, run in enumerate(as_records(runs)):
        for file, phase in CURVE_FILES.items():
            if wanted is None or any(name.startswith(phase) for name in wanted):
                is_metrics = file == formats.METRICS
                table = read_metrics_and_timings(run)[0] if is_metrics else read_columns(run, file)
                for column in [name for name in table if name not in ("step", "episode")]:
                    if wanted is None or f"{phase}/{column}" in wanted:
                        known = ~np.isnan(table[column])
                        steps.append(table["step"][known].astype(np.int64))
                        values.append(table[column][known])
                        sizes.append(len(steps[-1]))
                        owners.append(index)
                        names.append(f"{phase}/{column}")

    if missing := sorted(set(wanted or ()) - set(names)):
        options = ", ".join(load_curves(runs["path"][0])["metric"].cat.categories)
        raise UsageError(f"No run has the metric {missing[0]}. Choose from: {options}.")

    labels = runs.reindex(columns=IDENTITY).iloc[owners].assign(metric=names)
    labels = labels.astype(dict.fromkeys(labels.columns.drop("seed"), "category"))
    curves = labels.iloc[np.repeat(np.arange(len(sizes)), sizes)].reset_index(drop=True)
    curves.insert(len(IDENTITY), "step", np.concatenate(steps))
    return curves.assign(value=np.concatenate(values))


def as_records(runs: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows of `load_runs`, each without its null values."""
    return [
        {str(key): value for key, value in row.items() if value is not None and value == value}
        for row in runs.to_dict("records")
    ]


def read_table(path: Path) -> pd.DataFrame:
    """`read_columns` for the path of a run's CSV file."""
    return pd.DataFrame(read_columns(_read_run(path.parent, redact=False), path.name))


def read_columns(run: Mapping[str, Any], file_name: str) -> Columns:
    """One CSV file of `run`, a row of `load_runs`. It must match a finished run's result."""
    directory, is_finished = Path(run["path"]), run["status"] == "finished"
    try:
        columns = parse_table((directory / file_name).read_bytes(), file_name, is_finished)
        if is_finished:
            verify_table(columns, file_name, run)
    except FileNotFoundError as error:
        raise formats.damaged(directory, ValueError("it is missing"), file_name) from error
    except ValueError as error:
        raise formats.damaged(directory, error, file_name) from error
    return columns


def read_metrics_and_timings(run: Mapping[str, Any]) -> tuple[Columns, Columns]:
    """A finished run has a row of each at the same steps."""
    tables = {name: read_columns(run, name) for name in (formats.METRICS, formats.TIMINGS)}
    all_steps = np.union1d(*(columns["step"] for columns in tables.values()))
    for name, columns in tables.items() if run["status"] == "finished" else ():
        try:
            require_steps(columns["step"], all_steps)
        except ValueError as error:
            raise formats.damaged(Path(run["path"]), error, name) from error
    return tables[formats.METRICS], tables[formats.TIMINGS]


def _read_run(directory: Path, redact: bool) -> dict[str, Any]:
    result = formats.read_result(directory)
    try:
        config = yaml.load((directory / formats.CONFIG).read_bytes(), yaml.CSafeLoader)
        is_resolved = not is_unresolved(config["env"])
        task_hash = hash_task(config) if is_resolved else result.get("code", {}).get(TASK)
        if redact:
            redact_config(config, result.get("concealed", {}))
        choices = config.pop("choices") | {"task": task_of(config["env"]), "task_hash": task_hash}
    except (AttributeError, KeyError, TypeError, yaml.YAMLError) as error:
        raise formats.damaged(directory, error, formats.CONFIG) from error
    if redact and result.get("error") and is_unresolved(config):  # It may quote a resolved value.
        result |= {"error": "See result.json.", "traceback": None}
    study, config_directory = directory.resolve().parents[1], directory.resolve().parent
    row: dict[str, Any] = {"study": study.name, "config": config_directory.name}
    if redact and is_unresolved(config.get("name")):
        row["study"] = config["name"]
    row["searched"] = (study / formats.SEARCH).exists()
    hashed = {key: value for key, value in config.items() if _is_hashed(key, value)}
    row |= choices | dict(_flatten(result)) | dict(_flatten(config))
    row["seed"] = result.get("seed", row.get("seed"))  # The config's may be unresolved.
    return row | {"config_keys": tuple(key for key, _ in _flatten(hashed)), "path": str(directory)}


def _is_hashed(key: str, value: Any) -> bool:
    """Whether a top-level key identifies a configuration. Text such as `notes` does not."""
    is_annotation = (
        isinstance(value, str | list) and key != "objective" and not is_unresolved(value)
    )
    return key not in formats.INCIDENTAL_KEYS and not is_annotation


def _flatten(node: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Lists become tuples, so that a column such as `network.hidden` can be grouped by."""
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", tuple(value) if isinstance(value, list) else value
