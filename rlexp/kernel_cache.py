"""Cache directories for Numba, Matplotlib and W&B where their defaults are not writable."""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba

XDG_VARIABLES = {
    "MPLCONFIGDIR": "XDG_CONFIG_HOME",
    "WANDB_CACHE_DIR": "XDG_CACHE_HOME",
    "WANDB_DATA_DIR": "XDG_DATA_HOME",
}
"""Libraries' directories that default to the home directory, each with what else moves it."""


def ensure_writable_cache() -> None:
    """Fall back on a temporary directory, through variables that child processes inherit."""
    if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111 (Path.home may raise.)
        for variable, xdg_variable in XDG_VARIABLES.items():
            if not {variable, xdg_variable} & os.environ.keys():
                os.environ[variable] = str(Path(_make_private_directory(), variable.lower()))
    try:
        numba.njit(cache=True)(ensure_writable_cache)  # Locates the cache, and compiles nothing.
    except RuntimeError:
        os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = _make_private_directory()


@cache
def _make_private_directory() -> str:
    """The same for all of a user's commands, unless others could write to it: it holds code."""
    if sys.platform != "win32":
        path = Path(tempfile.gettempdir(), f"rlexp-kernels-{os.getuid()}")
        with suppress(OSError):
            path.mkdir(0o700, exist_ok=True)
            status = path.lstat()
            permissions = stat.S_IMODE(status.st_mode) & 0o777
            if stat.S_ISDIR(status.st_mode) and (status.st_uid, permissions) == (
                os.getuid(),
                0o700,
            ):
                return str(path)
    directory = tempfile.mkdtemp(prefix="rlexp-kernels-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory
