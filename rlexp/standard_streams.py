"""Standard streams that discard their output once the reader has gone, as with `| head`."""

import io
import os
import sys
from typing import Any


class _PipeWriter(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            # Redirecting the descriptor also covers native code and later child processes.
            null_descriptor = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null_descriptor, self.fileno())
            os.close(null_descriptor)
            return super().write(data)


def ignore_broken_pipes() -> None:
    """Replace `sys.stdout` and `sys.stderr`, unless they are terminals or already replaced."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream.flush()
            replacement = io.TextIOWrapper(
                io.BufferedWriter(_PipeWriter(stream.fileno(), "w", closefd=False)),
                stream.encoding,
                stream.errors,
                line_buffering=stream.line_buffering or stream.write_through,
            )
            setattr(sys, name, replacement)
