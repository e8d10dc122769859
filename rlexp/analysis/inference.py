"""Whether one sample of seeds is better than another.

A comparison is a list of strata, one for each task, and seeds are compared only within a stratum.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from rlexp.analysis.statistics import Estimate, Numbers, draws

Strata = Sequence[tuple[Numbers, Numbers]]

LEVEL = 0.05
SHUFFLES = 40_000
"""Enough to pass Holm's correction for all the comparisons that a report makes of one task."""


def improvement(strata: Strata) -> Estimate:
    """The chance that a seed of the first beats one of the second on a task. A tie is half."""
    middles, resamples = [], []
    for task, (first, second) in enumerate(strata):
        wins = (1 + np.sign(first[:, None] - second)) / 2
        paired = (draws(len(first), 2 * task) @ wins) * draws(len(second), 2 * task + 1)
        middles.append(wins.mean())
        resamples.append(paired.sum(axis=1) / wins.size)
    fewest = min(len(sample) for pair in strata for sample in pair)
    return Estimate.of(np.mean(middles), np.mean(resamples, axis=0), fewest)


def permutation_p(strata: Strata) -> float:
    """The share of relabellings of the seeds whose `improvement` is at least as far from a half.

    All are tried where they are few. Unlike SciPy's, these are made once for a report's many tests.
    """
    observed, shuffled = 0.0, np.zeros(1)
    sizes = [(len(first), len(first) + len(second)) for first, second in strata]
    exact = math.prod(math.comb(total, count) for count, total in sizes) <= SHUFFLES
    for task, (pair, (count, total)) in enumerate(zip(strata, sizes, strict=True)):
        pooled = np.concatenate(pair)
        # Wins less losses against everyone. Those within one's own side cancel.
        margins = np.sign(pooled[:, None] - pooled).sum(axis=1) / (count * (total - count))
        observed += margins[:count].sum()
        sums = np.einsum("rs,s->r", _sides(count, total, None if exact else task), margins)
        shuffled = np.add.outer(shuffled, sums).ravel() if exact else shuffled + sums
    extreme = int((np.abs(shuffled) >= abs(observed) - 1e-9).sum())
    # The labels as they are count as one of the random ones (Phipson and Smyth, 2010).
    return extreme / len(shuffled) if exact else (extreme + 1) / (SHUFFLES + 1)


@lru_cache(maxsize=32)
def _sides(count: int, total: int, stream: int | None) -> NDArray[np.bool_]:
    """`[relabelling, seed]`: who is on the first side. With no stream, each choice comes once."""
    if stream is None:
        chosen = np.array(list(combinations(range(total), count)))
        return np.asarray(np.eye(total, dtype=bool)[chosen].any(axis=1))
    sides = np.tile(np.arange(total) < count, (SHUFFLES, 1))
    return np.random.default_rng(stream).permuted(sides, axis=1, out=sides)


def holm(chances: Numbers, family: int) -> Numbers:
    """Holm's adjusted p-values. Any of the `family` that were not tested count as 1."""
    order = np.argsort(chances, kind="stable")
    adjusted = np.empty(len(chances))
    adjusted[order] = np.maximum.accumulate(chances[order] * (family - np.arange(len(chances))))
    return np.minimum(adjusted, 1)


def seeds_needed(family: int) -> int:
    """With fewer on each side, even two samples that do not overlap would pass no test."""
    return next(n for n in range(2, 100) if 2 / math.comb(2 * n, n) * family <= LEVEL)
