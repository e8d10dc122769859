"""Separates the runs that different code or data trained, and says what differs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rlexp.analysis.redaction import is_unresolved
from rlexp.code_records import (
    DATA,
    ENV_PREFIXES,
    OBJECTIVE,
    TASK,
    CodeRecord,
    find_output_keys,
    format_names,
    get_name,
    is_legacy,
    select_env_keys,
)

Run = dict[str, Any]
CODE_KEY_SUFFIXES = ("_target_", ".factory", "env.id", "env.wrappers")


def assign_code_versions(runs: Sequence[Run], accept_changed_code: bool) -> None:
    """Sets each run's `code` and `output_keys`, and appends its environment's version to `task`.

    `code` is its record without the `output_keys`, which name paths that the runs write to.
    """
    for run in runs:
        run["code"] = {key[5:]: run.pop(key) for key in list(run) if key.startswith("code.")}
    for task_runs in group_runs(runs, "task"):
        env_outputs = find_output_keys(run["code"] for run in task_runs)
        env_outputs = {key for key in env_outputs if key.startswith(ENV_PREFIXES)}
        for config_runs in group_runs(task_runs, "config_hash"):
            output_keys = env_outputs | find_output_keys(run["code"] for run in config_runs)
            for run in config_runs:
                run["code"] = {key: x for key, x in run["code"].items() if key not in output_keys}
                run["output_keys"] = output_keys
        if not accept_changed_code:
            _split_task(sorted(task_runs, key=lambda run: run["started"]))


def group_runs(runs: Iterable[Run], key: str) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run[key]].append(run)
    return list(groups.values())


def _split_task(runs: Sequence[Run]) -> None:
    """A compiled environment and a legacy record have no version, and match a task's only one."""
    records = [select_env_keys(run["code"]) for run in runs]
    versions = list(dict.fromkeys(frozenset(x.items()) for x in records if x))
    if len(versions) < 2:
        return
    changed = {key for key, _ in frozenset.union(*versions) - frozenset.intersection(*versions)}
    changes = _describe_keys(changed, runs)
    number = 1
    for run, record in zip(runs, records, strict=True):
        if record:
            number = versions.index(frozenset(record.items())) + 1
        # A run that failed while it was being built has no record. It joins the preceding run.
        version = number if record or not run["code"] else "unknown"
        run |= {"task": f"{run['task']} (code version {version})", "env_changes": changes}


def describe_code_differences(
    configurations: Mapping[str, Sequence[Mapping[str, Any]]],
) -> list[str]:
    """Sentences about the finished runs of one task's configurations, which are given by label."""
    runs = [run for config_runs in configurations.values() for run in config_runs]
    sentences = [
        f"This task's code versions differ in {changes}, so each is reported separately. "
        "rlexp-report --accept-changed-code compares them."
        for changes in {run["env_changes"] for run in runs if "env_changes" in run}
    ]
    for label, config_runs in configurations.items():
        if keys := _find_differing_keys(run["code"] for run in config_runs):
            names = _describe_keys(keys, config_runs)
            sentences.append(f"The pooled runs of {label} differ in {names}.")
        if any(run.get("code_changed_at") for run in config_runs):
            sentences.append(f"The code or data changed during a run of {label}.")
    first_records = [
        config_runs[0]["code"] for config_runs in configurations.values() if config_runs
    ]
    # Two configurations may give different paths under one key, unless it is the environment's.
    keys = _find_differing_keys(first_records)
    if keys := {key for key in keys if key.startswith(ENV_PREFIXES) or not _is_path_key(key)}:
        sentences.append(f"The compared configurations differ in {_describe_keys(keys, runs)}.")
    if any(is_legacy(run["code"]) for run in runs) and any(TASK in run["code"] for run in runs):
        sentences.append("Some runs are from rlexp 0.1.0, so their code cannot be compared.")
    if output_keys := {get_name(key) for run in runs for key in run["output_keys"]}:
        sentences.append(
            f"The contents of {format_names(output_keys)} are not compared between runs, as the "
            "runs appear to write there."
        )
    return sentences


def _is_path_key(key: str) -> bool:
    return key.startswith((DATA, "algorithm."))  # The second is a legacy record's given policy.


def _find_differing_keys(records: Iterable[CodeRecord]) -> set[str]:
    """Among the records that have each key."""
    digests = defaultdict(set)
    for record in records:
        for key, digest in record.items():
            digests[key].add(digest)
    return {key for key, values in digests.items() if len(values) > 1} - {TASK, OBJECTIVE}


def _describe_keys(keys: Iterable[str], runs: Sequence[Mapping[str, Any]]) -> str:
    """Files and packages are not named if an environment variable chose a module."""
    is_secret = any(
        key.endswith(CODE_KEY_SUFFIXES) and is_unresolved(run.get(key))
        for run in runs
        for key in run["config_keys"]
    )
    data = [f"the contents of {get_name(key)}" for key in keys if _is_path_key(key)]
    code = [get_name(key) for key in keys if not _is_path_key(key)]
    return format_names([*data, *(["source code"] if is_secret and code else code)])
