"""Draws slots in proportion to rank^−α, where rank 1 has the largest priority."""

import numpy as np

from rlexp.arrays import Doubles1, Doubles2, Floats2, Ints1, Ints2, Ints3, State, Streams
from rlexp.compiled import helper, kernel
from rlexp.compiled.intrinsics import prefetch
from rlexp.compiled.random import uniform
from rlexp.core import Batch

ABSENT = -1
SLOT_BITS = 32
KEYS_IN_LINE, KEYS_IN_BLOCK = 8, 48
STRETCH = 64
LAST_KEY = np.iinfo(np.int64).max


class Ranking:
    """Exact ranks at all times, where the paper sorts a heap now and then.

    A key packs a priority and a slot into one integer that sorts by rank. Keys lie in short sorted
    blocks with room to spare, and a full block shares with its neighbours: a packed-memory array
    (Itai, Konheim and Rodeh, 1981).
    """

    def __init__(self, members: int, capacity: int, alpha: float) -> None:
        blocks = 1 << (capacity // KEYS_IN_BLOCK).bit_length()
        room = 2 * (capacity // blocks + 2)
        self.alpha = alpha
        self.cumulative = np.cumsum(np.arange(1, capacity + STRETCH) ** -float(alpha))
        self.milestones = self.cumulative[STRETCH - 1 :: STRETCH].copy()
        """A search starts among these, which stay in cache."""
        self.keys = np.full((members, capacity), ABSENT, np.int64)
        self.blocks = np.zeros((members, blocks, room), np.int64)
        self.lengths = np.zeros((members, 2 * blocks), np.int64)
        """A tree whose node n sums nodes 2n and 2n + 1, and whose leaves are the blocks'."""
        self.bounds = np.full((members, blocks), LAST_KEY, np.int64)
        """The largest key that each block may hold."""

    def set(self, slots: Ints2, priorities: Doubles2) -> None:
        _set(self.keys, self.blocks, self.lengths, self.bounds, slots, priorities)

    def draw(self, streams: Streams, filled: int, beta: float, batch: Batch) -> None:
        masses, exponent = (self.cumulative, self.milestones, filled), self.alpha * beta
        _draw(self.blocks, self.lengths, *masses, streams, exponent, batch.slot, batch.weight)

    def state(self) -> State:
        names = ("keys", "blocks", "lengths", "bounds")
        return {name: getattr(self, name) for name in names}


@helper
def _count_below(ordered: Ints1 | Doubles1, keys: Ints1 | Doubles1, counts: Ints1) -> None:
    """Binary searches for keys up to the last of `ordered`, in step so that their loads overlap."""
    counts[:] = 0
    _count_on(ordered, keys, counts, len(ordered))


@helper
def _count_on(
    ordered: Ints1 | Doubles1, keys: Ints1 | Doubles1, counts: Ints1, length: int
) -> None:
    while length > 1:
        half = length // 2
        for row in range(len(keys)):
            counts[row] += half * (ordered[np.uint64(counts[row] + half - 1)] < keys[row])
        length -= half


@helper
def _remove(held: Ints1, size: int, key: int) -> None:
    # One pass with no branch is quicker than a search and a shift.
    for place in range(size - 1):
        here, after = held[place], held[place + 1]
        held[place] = here if here < key else after


@helper
def _insert(held: Ints1, size: int, key: int) -> None:
    held[size] = LAST_KEY
    for place in range(size, 0, -1):
        before, here = held[np.uint64(place - 1)], held[np.uint64(place)]
        held[np.uint64(place)] = max(before, min(here, key))
    held[0] = min(held[0], key)


@kernel
def _deal(blocks: Ints2, lengths: Ints1, bounds: Ints1, full: int) -> None:
    """Spread keys evenly over the smallest subtree around a full block that has enough room.

    The larger it is, the more room it must have, which makes large deals rare.
    """
    count, room = blocks.shape
    node, span = count + full, 1
    while node > 1 and lengths[node] > span * (room - 1) * (1 - np.log2(span) / np.log2(count) / 2):
        node, span = node // 2, 2 * span
    first, keys, taken = node * span - count, np.empty(lengths[node], np.int64), 0
    for block in range(first, first + span):
        for place in range(lengths[count + block]):
            keys[taken] = blocks[block, place]
            taken += 1
    for index in range(span):
        start, end = index * taken // span, (index + 1) * taken // span
        for place in range(end - start):
            blocks[first + index, place] = keys[start + place]
        lengths[count + first + index] = end - start
        if index < span - 1:
            bounds[first + index] = keys[end - 1]
    while span > 1:
        span //= 2
        for parent in range(node * span, (node + 1) * span):
            lengths[parent] = lengths[2 * parent] + lengths[2 * parent + 1]


@kernel
def _set(
    keys: Ints2, blocks: Ints3, lengths: Ints2, bounds: Ints2, slots: Ints2, priorities: Doubles2
) -> None:
    # Positive floats sort as their bits do. Inverting the bits puts the largest first.
    bits = priorities.astype(np.float32).view(np.int32)
    moves = np.empty(2 * slots.shape[1], np.int64)  # Each row's old key, and then its new one.
    homes = np.empty_like(moves)
    for member in range(len(slots)):
        own, tree, sizes = blocks[member], lengths[member], lengths[member, blocks.shape[1] :]
        for row, slot in enumerate(slots[member]):
            key = (0x7FFFFFFF - np.int64(bits[member, row])) << SLOT_BITS | slot
            moves[2 * row], moves[2 * row + 1] = keys[member, slot], key
            keys[member, slot] = key
        _count_below(bounds[member], moves, homes)
        for block in homes:
            for place in range(0, sizes[block] + 1, KEYS_IN_LINE):
                prefetch(own[block, place:])
        for move, key in enumerate(moves):
            block = homes[move]
            if key == ABSENT:
                continue
            if move % 2:
                _insert(own[block], sizes[block], key)
            else:
                _remove(own[block], sizes[block], key)
            node = np.uint64(len(own) + block)
            while node:
                tree[node] += 1 if move % 2 else -1
                node >>= np.uint64(1)
            if sizes[block] == own.shape[1]:
                _deal(own, tree, bounds[member], block)
                _count_below(bounds[member], moves, homes)


@kernel
def _draw(
    blocks: Ints3,
    lengths: Ints2,
    cumulative: Doubles1,
    milestones: Doubles1,
    filled: int,
    streams: Streams,
    exponent: float,
    slots: Ints2,
    weights: Floats2,
) -> None:
    count = slots.shape[1]
    masses, ahead, places = np.empty(count), np.empty(count, np.int64), np.empty(count, np.int64)
    for member in range(len(slots)):
        for row in range(count):
            masses[row] = (row + uniform(streams, member)) / count * cumulative[filled - 1]
        _count_below(milestones, masses, ahead)
        ahead *= STRETCH
        _count_on(cumulative, masses, ahead, STRETCH)
        nodes, tree = slots[member], lengths[member]
        for row in range(count):
            nodes[row], places[row] = 1, ahead[row]
        while nodes[0] < blocks.shape[1]:
            for row in range(count):
                left = tree[np.uint64(2 * nodes[row])]
                beyond = places[row] >= left
                nodes[row], places[row] = 2 * nodes[row] + beyond, places[row] - left * beyond
        for row in range(count):
            nodes[row] -= blocks.shape[1]
            prefetch(blocks[member, nodes[row], places[row] :])
        for row in range(count):  # The last draw has the lowest priority.
            share = np.float32((ahead[row] + 1) / (ahead[-1] + 1))
            weights[member, row] = share ** np.float32(exponent)
            key = blocks[member, nodes[row], places[row]]
            slots[member, row] = key & (2**SLOT_BITS - 1)
