"""Imported by the fork server alone, before the modules that it preloads."""

import atexit
import io
import os
import sys


def _restore_stderr() -> None:
    if sys.stderr is _preload_output:
        sys.stderr = sys.__stderr__


os.setsid()  # A terminal's signals are for the command.
os.chdir("/")  # Each child changes to its parent's working directory.
# The parent imports the same modules, and prints their notices and errors.
sys.stderr = _preload_output = io.StringIO()
os.register_at_fork(after_in_child=_restore_stderr)
# Finalising PyTorch takes half a second, during which the command's output pipes stay open.
atexit.register(os._exit, 0)
