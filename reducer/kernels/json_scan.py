# cython: initializedcheck=False, cdivision=True
"""Checking JSON records, and noting where each value stands. Holds twelve bytes a value.

A *node* is a place in the records: the record itself (node 0), a key of the objects at a node, or the items of its
lists. Nodes are found as the scan goes, so it needs no schema. Each has a chain of the values that stand there.
"""

import mmap
from typing import Any

import cython
import numpy as np

from reducer.kernels.json_tokens import ALL, KIND_BITS, LIST, OBJECT, STRING, Tokens

KINDS = KIND_BITS  # For Python, to which the constants of compiled code are hidden.
MOST_LEVELS = cython.declare(cython.int, 256)


def _resized(old: Any, count: int, make: Any = np.zeros) -> Any:
    """A mapping takes memory only where it is written, and gives it back at once."""
    memory = make(4 * count, np.uint8) if count < 1 << 20 else mmap.mmap(-1, 4 * count, mmap.MAP_PRIVATE)
    new = memoryview(memory).cast("i")
    new[: len(old)] = memoryview(old)
    return new


@cython.final
@cython.cclass
class Scan(Tokens):
    """Values are noted down to `levels` below a record, and under a nested node only for its first `most_keys` keys.

    A node of -1 stands for a place that is not noted.
    """

    levels: cython.int
    most_keys: cython.int
    lists: cython.bint  # Whether to note their items.
    values: cython.long
    starts: cython.int[::1]
    stops: cython.int[::1]
    following: cython.int[::1]  # The next value at the same node.
    nodes: cython.int
    buckets: cython.int[::1]  # A hash table of nodes, by parent and key.
    collided: cython.int[::1]
    parents: cython.int[::1]
    key_starts: cython.int[::1]
    key_sizes: cython.int[::1]  # With the quotation marks. Zero for the items of lists.
    kinds: cython.int[::1]
    counts: cython.int[::1]
    firsts: cython.int[::1]
    lasts: cython.int[::1]
    keys: cython.int[::1]  # How many nodes are its keys.
    widest: cython.int[::1]  # The most keys in one object.
    items: cython.int[::1]
    opener: cython.int[::1]  # The key that came first last time, which is likely to again.
    successor: cython.int[::1]  # The key that came next last time.
    # The model is a record whose values' insides are not noted. Most records differ from it in their values alone. A
    # gap is its text before a value, or after the last.
    model_members: cython.int  # Zero if there is no model.
    model_nodes: cython.int[64]
    gap_starts: cython.long[64]
    gap_sizes: cython.long[64]
    gap_words: cython.ulong[64]
    gap_masks: cython.ulong[64]
    seen_starts: cython.long[64]  # Of the values of the record in hand.
    seen_stops: cython.long[64]
    seen_kinds: cython.int[64]
    seen_nodes: cython.int[64]
    seen_members: cython.int  # Zero if it cannot be a model.

    def __init__(self, data: cython.const[cython.uchar][::1], levels: int, most_keys: int, lists: bool) -> None:
        self.data, self.levels, self.most_keys, self.lists = data, levels, most_keys, lists
        self.values, self.nodes, self.doubtful = 1, 1, False  # Value 0 starts every chain.
        self.model_members = self.seen_members = 0
        self.model_nodes, self.seen_nodes, self.seen_kinds = [0] * 64, [0] * 64, [0] * 64
        self.gap_starts, self.gap_sizes, self.gap_words, self.gap_masks = [0] * 64, [0] * 64, [0] * 64, [0] * 64
        self.seen_starts, self.seen_stops = [0] * 64, [0] * 64
        none = memoryview(bytearray(4)).cast("i")
        self.starts = self.stops = self.following = self.collided = self.parents = self.key_starts = none
        self.key_sizes = self.kinds = self.counts = self.firsts = self.lasts = self.keys = self.widest = none
        self.items = self.opener = self.successor = none
        self.buckets = _resized(none, 1 << (len(data) * bool(levels) >> 8).bit_length())
        self._hold_nodes(64)
        self._hold_values(64 + len(data) * bool(levels) // 64)

    def _hold_values(self, count: int) -> None:
        self.starts = _resized(self.starts, count, np.empty)
        self.stops = _resized(self.stops, count, np.empty)
        self.following = _resized(self.following, count, np.empty)

    def _hold_nodes(self, count: int) -> None:
        self.collided, self.parents = _resized(self.collided, count), _resized(self.parents, count)
        self.key_starts, self.key_sizes = _resized(self.key_starts, count), _resized(self.key_sizes, count)
        self.kinds, self.counts = _resized(self.kinds, count), _resized(self.counts, count)
        self.firsts, self.lasts = _resized(self.firsts, count), _resized(self.lasts, count)
        self.keys, self.widest = _resized(self.keys, count), _resized(self.widest, count)
        self.opener, self.successor = _resized(self.opener, count), _resized(self.successor, count)
        self.items = _resized(self.items, count)

    def records(self, offsets: cython.const[cython.int][::1], refused: cython.uchar[::1]) -> int:
        """Mark and count the records that are not one JSON object. After any, the nodes are of no use."""
        row: cython.long
        count: cython.long = 0
        misses: cython.long = 0  # Where records differ in their keys, trying the model would scan each twice.
        with cython.nogil:
            for row in range(offsets.shape[0] - 1):
                self.stop = offsets[row + 1]
                start: cython.long = self.space(offsets[row])
                at: cython.long = self.like_model(start) if self.model_members else 0
                if not at and self.byte(start) == ord("{"):
                    at = self.value(start, 0 if self.levels else -1, 0)
                    misses += 1
                    self.model_members = self.seen_members if at and 8 * misses < row + 32 else 0
                    self.take_model(start, at)
                refused[row] = not at or self.space(at) != self.stop
                count += refused[row]
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def take_model(self, at: cython.long, stop: cython.long) -> cython.void:
        member: cython.int
        for member in range(self.model_members + (self.model_members > 0)):
            size: cython.long = (self.seen_starts[member & 63] if member < self.model_members else stop) - at
            self.gap_starts[member & 63], self.gap_sizes[member & 63] = at, size
            self.gap_words[member & 63], self.gap_masks[member & 63] = self.word(at), ALL >> 64 - 8 * min(size, 8)
            self.model_nodes[member & 63], at = self.seen_nodes[member & 63], self.seen_stops[member & 63]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def like_model(self, start: cython.long) -> cython.long:
        """As `value` for a record, but 0 with nothing noted unless it has the model's gaps."""
        at: cython.long = start
        members: cython.int = self.model_members
        member: cython.int
        for member in range(members + 1):
            size: cython.long = self.gap_sizes[member & 63]
            if (self.word(at) ^ self.gap_words[member & 63]) & self.gap_masks[member & 63]:
                return 0
            if size > 8 and not self.same(at + 8, self.gap_starts[member & 63] + 8, size - 8):
                return 0
            at += size
            if member < members:
                self.seen_starts[member & 63] = at
                if not (at := self.value(at, -1, 1)) or (self.levels > 1 and self.kind & (LIST | OBJECT)):
                    return 0
                self.seen_stops[member & 63], self.seen_kinds[member & 63] = at, self.kind
        if self.levels:
            for member in range(members):
                self.kind = self.seen_kinds[member & 63]
                self.note(self.model_nodes[member & 63], self.seen_starts[member & 63], self.seen_stops[member & 63])
            self.kind = OBJECT
            self.note(0, start, at)
        return at

    def facts(self) -> list[tuple[int, bytes, int, int, int]]:
        """Each node's parent, key as it is spelled, kinds, number of values and most keys in one object."""
        node: cython.int
        found = []
        for node in range(self.nodes):
            start: cython.long = self.key_starts[node]
            key = bytes(self.data[start : start + self.key_sizes[node]])
            found.append((self.parents[node], key, self.kinds[node], self.counts[node], self.widest[node]))
        return found

    def spans(self, node: cython.int, value: cython.long, starts: cython.int[::1], stops: cython.int[::1]) -> int:
        """Where a node's values start and stop, from the first if `value` is 0. Gives the `value` to go on from."""
        at: cython.long
        value = value or self.firsts[node]
        all_starts, all_stops, following = self.starts, self.stops, self.following
        with cython.nogil:
            for at in range(starts.shape[0]):
                starts[at], stops[at] = all_starts[value], all_stops[value]
                value = following[value]
        return value

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def value(self, at: cython.long, node: cython.int, level: cython.int) -> cython.long:
        byte: cython.int = self.byte(at)
        stop: cython.long
        if byte == ord('"'):
            stop, self.kind = self.string(at), STRING
        elif ord("-") <= byte <= ord("9"):  # One test, since a number's sign cannot be predicted.
            stop = self.number(at)
        elif byte == ord("{") or byte == ord("["):
            inner: cython.int = node if level < self.levels else -1
            if level >= MOST_LEVELS:
                return 0
            stop = self.members(at, inner, level + 1) if byte == ord("{") else self.elements(at, inner, level + 1)
            self.kind = OBJECT if byte == ord("{") else LIST
        else:
            stop = self.literal(at)
        return self.note(node, at, stop) if node >= 0 and stop else stop

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note(self, node: cython.int, at: cython.long, stop: cython.long) -> cython.long:
        value: cython.long = self.values
        if value == self.starts.shape[0]:
            with cython.gil:  # As many as the data so far suggests, and some more.
                self._hold_values(value * self.data.shape[0] // stop + value // 4)
        self.values = value + 1
        self.starts[value], self.stops[value] = at, stop
        if not self.counts[node]:
            self.firsts[node] = value
        self.following[self.lasts[node]] = value
        self.lasts[node] = value
        self.counts[node] += 1
        self.kinds[node] |= self.kind
        return stop

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def members(self, at: cython.long, node: cython.int, level: cython.int) -> cython.long:
        first: cython.long = self.values
        count: cython.int = 0
        before: cython.int = -1
        flat: cython.bint = True
        at = self.space(at + 1)
        while count or self.byte(at) != ord("}"):
            key: cython.int = -1
            if node >= 0:
                key = self.opener[node] if before < 0 else self.successor[before]
            size: cython.long = self.key_sizes[key] if key > 0 else 0
            if not (size and self.same(at, self.key_starts[key], size)):
                size = self.string(at) - at if self.byte(at) == ord('"') else 0
                if size <= 0:
                    return 0
                key = self.node_of(node, at, size) - 1 if node >= 0 else -1
                if key > 0 and before < 0:
                    self.opener[node] = key
                elif key > 0:
                    self.successor[before] = key
            if key > 0:
                self.doubtful |= self.lasts[key] >= first
            before, count, at = key, count + 1, self.space(at + size)
            start: cython.long = self.space(at + 1)
            if self.byte(at) != ord(":") or not (at := self.value(start, key, level)):
                return 0
            if level == 1:
                flat &= count < 64 and not (self.levels > 1 and self.kind & (LIST | OBJECT))
                self.seen_starts[count - 1 & 63], self.seen_stops[count - 1 & 63] = start, at
                self.seen_nodes[count - 1 & 63] = key
            at = self.space(at)
            if self.byte(at) != ord(","):
                break
            at = self.space(at + 1)
        if level == 1:
            self.seen_members = count if flat else 0
        if node >= 0:
            self.widest[node] = max(self.widest[node], count)
        return at + 1 if self.byte(at) == ord("}") else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def elements(self, at: cython.long, node: cython.int, level: cython.int) -> cython.long:
        item: cython.int = -1
        if node >= 0 and self.lists:
            item = self.items[node] or self.new_node(node, 0, 0)
            self.items[node] = item
        at = self.space(at + 1)
        if self.byte(at) == ord("]"):
            return at + 1
        while at := self.value(at, item, level):
            at = self.space(at)
            if self.byte(at) != ord(","):
                return at + 1 if self.byte(at) == ord("]") else 0
            at = self.space(at + 1)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def node_of(self, parent: cython.int, at: cython.long, size: cython.long) -> cython.int:
        """One more than the node of this key, so 0 if it gets none."""
        mixed: cython.ulong = parent
        place: cython.long
        for place in range(at, at + size):
            mixed = (mixed ^ self.data[place]) * 16777619 & 0x7FFFFFFF
        bucket: cython.long = (mixed ^ mixed >> 15) & (self.buckets.shape[0] - 1)
        node: cython.int = self.buckets[bucket]
        while node:
            alike: cython.bint = self.parents[node] == parent and self.key_sizes[node] == size
            if alike and self.same(at, self.key_starts[node], size):
                return node + 1
            node = self.collided[node]
        if parent and self.keys[parent] >= self.most_keys:
            return 0
        node = self.new_node(parent, at, size)
        self.keys[parent] += 1
        self.collided[node], self.buckets[bucket] = self.buckets[bucket], node
        return node + 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def new_node(self, parent: cython.int, at: cython.long, size: cython.long) -> cython.int:
        node: cython.int = self.nodes
        if node == self.parents.shape[0]:
            with cython.gil:
                self._hold_nodes(4 * node)
        self.nodes += 1
        self.parents[node], self.key_starts[node], self.key_sizes[node] = parent, at, size
        return node
