"""Which errors leave a run `interrupted`, as opposed to `failed`."""

from subprocess import SubprocessError

TRANSIENT_ERRORS = (OSError, EOFError, MemoryError, SubprocessError, SystemExit)


def is_transient(error: BaseException | None) -> bool:
    """Whether `error` concerns the machine or a process, and so says nothing of the algorithm."""
    cause = error.__cause__ if error else None
    return any(isinstance(candidate, TRANSIENT_ERRORS) for candidate in (error, cause))
