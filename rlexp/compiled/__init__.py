"""How Python functions become machine code, and the compiled helpers that kernels share.

Numba's cache notices a change only in a kernel's own file. So a kernel may call into one other
place alone, this package, whose source is part of every kernel's cache key.
"""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast, get_args, get_type_hints

import numba
from numba.core import event

from rlexp.kernel_cache import ensure_writable_cache

SCALARS = {int: "int64", float: "float64", bool: "boolean"}

# Sums may be reordered, so that loops vectorise. The flags that assume away NaN and infinity stay
# off, or a diverged run could pass for a healthy one.
REORDER = {"contract", "reassoc", "nsz"}

FINGERPRINT = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:8]


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait. Numba raises this event only when its cache has no answer."""

    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            print("Compiling rlexp's kernels. This happens once.", file=sys.stderr, flush=True)
        self.said = True

    def on_end(self, _: Any) -> None:
        pass


_ANNOUNCER = _Announcer()
ensure_writable_cache()


def _compile[Function: Callable[..., Any]](function: Function, **choices: Any) -> Function:
    hints = get_type_hints(function, include_extras=True)
    del hints["return"]
    types = [[SCALARS[hint]] if hint in SCALARS else get_args(hint)[1:] for hint in hints.values()]
    # Arguments with several spellings take their first together, and then their second.
    signatures = [
        f"({', '.join(spellings[form % len(spellings)] for spellings in types)},)"
        for form in range(max(map(len, types)))
    ]
    function.__qualname__ += f"_{FINGERPRINT}"
    options = {"cache": True, "error_model": "numpy", **choices}
    with event.install_listener("numba:compile", _ANNOUNCER):
        return cast(Function, numba.njit(signatures, **options)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile for the annotated types, once for all shapes, with exact IEEE arithmetic."""
    return _compile(function, fastmath=False)


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that may reorder sums. It still gives the same bits every time on one CPU model."""
    return _compile(function, fastmath=REORDER)


def leaf_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A vector kernel that allocates nothing, and so need not count references to its views."""
    return _compile(function, fastmath=REORDER, _nrt=False)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function for kernels to call, compiled into each of them."""
    return cast(Function, numba.njit(error_model="numpy", inline="always")(function))
