"""The scaling of observations that feature kernels share."""

from rlexp.arrays import Doubles2
from rlexp.compiled import helper


@helper
def unit(value: float, ranges: Doubles2, entry: int) -> float:
    """Where `value` lies in its entry's range, clipped to [0, 1]. NaN passes through."""
    scaled = (value - ranges[entry, 0]) * ranges[entry, 1]
    return 0.0 if scaled < 0 else 1.0 if scaled > 1 else scaled
