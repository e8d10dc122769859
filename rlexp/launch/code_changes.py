"""Rejects a job whose code or data differs from that of stored runs that it is compared with."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from rlexp import formats
from rlexp.code_records import (
    DATA,
    RLEXP,
    TASK,
    CodeRecord,
    find_changes,
    find_output_keys,
    format_names,
    get_name,
    select_env_keys,
)
from rlexp.core import UsageError
from rlexp.runner.job import Job
from rlexp.runner.source_digests import find_changed_rlexp_files
from rlexp.tracking.checkpoints import Checkpoints
from rlexp.tracking.run_folder import RunFolder


def require_same_code(job: Job, code: CodeRecord) -> None:
    """Checks all of `code` within the configuration, and its environment keys within the task."""
    if job.config["accept_changed_code"]:
        return
    same_config = dict(_read_config_records(job))
    output_keys = find_output_keys([code, *same_config.values()])
    same_task = dict(_read_task_records(job, code)) if select_env_keys(code) else {}
    output_keys |= find_output_keys(map(_select_task_keys, [code, *same_task.values()]))
    for run, record in (same_config | same_task).items():
        pair = (record, code) if run in same_config else map(_select_task_keys, (record, code))
        if keys := [key for key in find_changes(*pair) if key not in output_keys]:
            names = [name for key in keys for name in _describe_change(job, key, record, code)]
            raise UsageError(
                f"{format_names(names)} {'has' if len(set(names)) == 1 else 'have'} changed since "
                f"{run} was trained. Choose another name=, or add accept_changed_code=true to "
                "continue in this study."
            )


def _select_task_keys(record: CodeRecord) -> CodeRecord:
    return select_env_keys(record) | {TASK: record.get(TASK, "")}


def _read_config_records(job: Job) -> Iterator[tuple[Path, CodeRecord]]:
    """Of the runs in the job's directory that are finished or can be resumed."""
    for run in map(RunFolder, sorted(job.folder.glob("seed-*"))):
        result = run.result()
        if not result and (checkpoint := Checkpoints(run).latest()):  # result.json was lost.
            result = checkpoint.record["result"]
        has_results = (
            result.get("status") == "finished" or (run.path / formats.CHECKPOINTS).exists()
        )
        if has_results and "code" in result:
            yield run.path, result["code"]


def _read_task_records(job: Job, code: CodeRecord) -> Iterator[tuple[Path, CodeRecord]]:
    """Of the same runs in the study's other configurations on the job's task."""
    for directory in sorted(set(job.study.glob("*/")) - {job.folder}):
        for path in sorted(directory.glob(f"seed-*/{formats.RESULT}")):
            stat = path.stat()
            status, record = _read_status_and_code(path.parent, (stat.st_mtime_ns, stat.st_size))
            if record.get(TASK, code[TASK]) != code[TASK]:
                break
            is_resumable = status != "failed" and (path.parent / formats.CHECKPOINTS).exists()
            # A compiled environment and a legacy record have no environment keys.
            if select_env_keys(record) and (status == "finished" or is_resumable):
                yield path.parent, record


@cache
def _read_status_and_code(run: Path, _file_version: tuple[int, int]) -> tuple[str, CodeRecord]:
    """Cached, as every job of a sweep reads every run."""
    try:
        result = formats.read_result(run)
    except formats.DamagedFile:  # That run's own job resumes it or reports the error.
        return "", {}
    return result.get("status", ""), result.get("code", {})


def _describe_change(job: Job, key: str, before: CodeRecord, after: CodeRecord) -> list[str]:
    name = get_name(key)
    if key == RLEXP:
        return find_changed_rlexp_files(before.get(key, ""), after.get(key, "")) or [name]
    if key.startswith(DATA):
        value: Any = job.public_config
        for component in name.split("."):
            if isinstance(value, dict):
                value = {str(key): child for key, child in value.items()}.get(component, "a path")
            elif isinstance(value, list | tuple):
                value = value[int(component)]
        return [f"{value} ({name})"]
    old, new = (record.get(key, "").partition(" ")[0] for record in (before, after))
    return [f"{name} ({old} to {new})" if "." in old and "." in new and old != new else name]
