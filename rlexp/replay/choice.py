"""Chooses how a buffer stores its transitions."""

from typing import TYPE_CHECKING

from rlexp.core import Spec
from rlexp.replay.storage import Storage

if TYPE_CHECKING:
    from rlexp.replay.frames import Frames


def make_storage(
    spec: Spec, members: int, capacity: int, n_step: int, gamma: float
) -> Storage | Frames:
    if not spec.encoding.has_image:
        return Storage(spec, members, capacity, n_step, gamma)
    from rlexp.replay.frames import Frames  # Late, since importing it compiles its kernels.

    return Frames(spec, members, capacity, n_step, gamma)
