"""Random streams whose whole state is one integer, cheap to use in a kernel and to save.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). Passing NumPy generators into a kernel
would cost more than a whole environment step.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from rlexp.arrays import Streams
from rlexp.compiled import helper


def make_streams(seeds: Sequence[int], purpose: str, index: int = 0) -> Streams:
    """One stream for each seed, keyed by what it is for and never by its position."""
    key = (zlib.crc32(purpose.encode()), index)
    sequences = [np.random.SeedSequence(seed, spawn_key=key) for seed in seeds]
    return np.concatenate([sequence.generate_state(1, np.uint64) for sequence in sequences])


def split(streams: Streams, count: int) -> Streams:
    """`count` independent streams from each of `streams`, flattened member by member."""
    sequences = [np.random.SeedSequence(int(stream)) for stream in streams]
    return np.concatenate([sequence.generate_state(count, np.uint64) for sequence in sequences])


@helper
def uniform(streams: Streams, index: int) -> float:
    """A draw from [0, 1)."""
    streams[index] += np.uint64(0x9E3779B97F4A7C15)
    bits = streams[index]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(bits >> np.uint64(11)) * 2.0**-53


@helper
def below(streams: Streams, index: int, count: int) -> int:
    """A draw from 0 .. count − 1."""
    return int(uniform(streams, index) * count)


@helper
def between(streams: Streams, index: int, low: float, high: float) -> float:
    return low + (high - low) * uniform(streams, index)


@helper
def normal(streams: Streams, index: int) -> float:
    """A standard normal draw, by Box and Muller's method."""
    radius = math.sqrt(-2 * math.log(1 - uniform(streams, index)))
    return radius * math.cos(2 * math.pi * uniform(streams, index))
