"""Draws slots in proportion to priority^α."""

import numpy as np

from rlexp.arrays import Doubles2, Floats2, Ints2, State, Streams, aligned_zeros
from rlexp.compiled import helper, kernel
from rlexp.compiled.intrinsics import prefetch
from rlexp.compiled.random import uniform
from rlexp.core import Batch

# A node's children fill one cache line, and a walk is a third as long as in a binary tree.
CHILDREN = 8
ROOT = CHILDREN - 1
"""The last node of the first line, so that each later line is one node's children."""


class SumTree:
    """Each inner node holds the sum of its children.

    A parent is always summed afresh, never adjusted by a difference, so that rounding errors
    cannot build up.
    """

    def __init__(self, members: int, capacity: int, alpha: float) -> None:
        self.alpha = alpha
        self.first_leaf = ROOT + 1
        leaves = CHILDREN
        while leaves < capacity:
            self.first_leaf += leaves
            leaves *= CHILDREN
        nodes = self.first_leaf + -(-capacity // CHILDREN) * CHILDREN
        self.sums = aligned_zeros(members, 2 * nodes).view(np.float64)

    def set(self, slots: Ints2, priorities: Doubles2) -> None:
        _set(self.sums, self.first_leaf, slots, priorities, self.alpha)

    def draw(self, streams: Streams, filled: int, beta: float, batch: Batch) -> None:
        _draw(self.sums, self.first_leaf, streams, beta, batch.slot, batch.weight)

    def state(self) -> State:
        return {"sums": self.sums}


@helper
def _first_child(node: int) -> int:
    return CHILDREN * (node - ROOT + 1)


@kernel
def _set(sums: Doubles2, first_leaf: int, slots: Ints2, priorities: Doubles2, alpha: float) -> None:
    nodes = np.empty(slots.shape[1], np.int64)
    for member in range(len(slots)):
        for row in range(len(nodes)):
            nodes[row] = first_leaf + slots[member, row]
            sums[member, nodes[row]] = priorities[member, row] ** alpha
        # Level by level. Stratified draws are in order, so a shared parent is summed only once.
        count = len(nodes)
        while nodes[0] > ROOT:
            parents = 0
            for row in range(count):
                parent = nodes[row] // CHILDREN + ROOT - 1
                if parents and nodes[parents - 1] == parent:
                    continue
                nodes[parents] = parent
                parents += 1
                total, children = 0.0, sums[member, _first_child(parent) :]
                for child in range(CHILDREN):
                    total += children[child]
                sums[member, parent] = total
            count = parents


@kernel
def _draw(
    sums: Doubles2, first_leaf: int, streams: Streams, beta: float, slots: Ints2, weights: Floats2
) -> None:
    count = slots.shape[1]
    masses, before = np.empty(count), np.zeros(CHILDREN + 1)
    for member in range(len(slots)):
        for row in range(count):
            masses[row] = (row + uniform(streams, member)) / count * sums[member, ROOT]
            slots[member, row] = ROOT
        # All draws descend together, so that their cache misses overlap.
        while slots[member, 0] < first_leaf:
            for row in range(count):
                first, total = _first_child(slots[member, row]), 0.0
                for child in range(CHILDREN):
                    total += sums[member, np.uint64(first + child)]
                    before[child + 1] = total
                # Rounding can carry a draw past the end, to a child that has no mass.
                mass, chosen = min(masses[row], total * (1 - 2.0**-52)), 0
                for child in range(1, CHILDREN):  # A CPU would guess a branch wrong.
                    chosen += before[child] <= mass
                slots[member, row], masses[row] = first + chosen, mass - before[chosen]
                if first < first_leaf:
                    prefetch(sums[member, _first_child(first + chosen) :])
        least = np.inf
        for row in range(count):
            masses[row] = sums[member, slots[member, row]]
            least = min(least, masses[row])
            slots[member, row] -= first_leaf
        for row in range(count):
            weights[member, row] = np.float32(least / masses[row]) ** np.float32(beta)
