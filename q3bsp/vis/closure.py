"""One round of growing the visible relation, for a band of source cells.

Every piece of a sight line is a sight line. So if one runs from S by way of N and M to T, then N sees T and S
sees M. The pair (S, T) is therefore due for a test only once both of those are known, and its test may use
only cells known to see both S and T. A test that fails for want of such a cell waits, and runs again when the
cell qualifies. When a round finds nothing, no sight line is missing, by induction on the cells that it crosses.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import U32, U64, Bool
from q3bsp.geometry.kernel import inline, kernel
from q3bsp.vis.facing import APART, STACKED, relate
from q3bsp.vis.graph import Graph
from q3bsp.vis.intrinsics import first_bit
from q3bsp.vis.matrix import add, empty_matrix, has, join
from q3bsp.vis.search import Workspace, new_workspace, search

_STEPS_A_CALL = 100_000  # About 30 ms.
_HEADER = 3  # A waiting test is: its first portal, its last, a count, and that many denied cells.


class Knowledge(NamedTuple):
    """What is known to be visible. Nothing writes to it during a round."""

    seen: U64  # A symmetric matrix.
    fresh: U64  # The part of it that the last round found.
    changed: Bool  # (cells,) whether a row of `fresh` has any bit


class Scratch:
    """One thread's buffers."""

    def __init__(self, graph: Graph) -> None:
        cells = len(graph.exits) - 1
        self.work = new_workspace(graph)
        self.targets = empty_matrix(1, cells)
        self.tests = np.empty((1 << 14, 2), np.uint32)
        self.found = np.empty((1 << 14, 2), np.uint32)
        self.waiting = np.empty((1 << 18) + cells, np.uint32)


class Band:
    """The sources first:end and their waiting tests. Bands share nothing that a round writes."""

    def __init__(self, first: int, end: int) -> None:
        self.first, self.end = first, end
        self.waiting = np.empty(0, np.uint32)

    def advance(self, graph: Graph, known: Knowledge, scratch: Scratch) -> Iterator[U32]:
        """Run the tests that are due. Yields (n, 2) visible pairs after each short spell of work."""
        woken = np.empty((len(self.waiting) // (_HEADER + 1), 2), np.uint32)
        kept, count = _wake(graph, known, self.waiting, woken)
        waiting = [self.waiting[:kept]]
        settled = empty_matrix(self.end - self.first, len(known.seen))
        for tests in self._due(graph, known, scratch, woken[:count]):
            while len(tests):
                ran, found, used = _run_tests(
                    graph,
                    scratch.work,
                    known.seen,
                    tests,
                    self.first,
                    settled,
                    scratch.found,
                    scratch.waiting,
                )
                tests = tests[ran:]
                waiting.append(scratch.waiting[:used].copy())
                yield scratch.found[:found].copy()
        self.waiting = np.concatenate(waiting)

    def _due(self, graph: Graph, known: Knowledge, scratch: Scratch, woken: U32) -> Iterator[U32]:
        yield woken
        source = self.first
        while source < self.end:
            reached, count = _list_tests(graph, known, source, self.end, scratch.targets, scratch.tests)
            if reached == source:
                scratch.tests = np.empty((2 * count, 2), np.uint32)
            else:
                yield scratch.tests[:count]
            source = reached


@kernel
def record(pairs: U32, matrix: U64) -> None:
    for i in range(len(pairs)):
        join(matrix, pairs[i, 0], pairs[i, 1])


@kernel
def _wake(graph: Graph, known: Knowledge, waiting: U32, woken: U32) -> tuple[int, int]:
    """Move to `woken` the tests that may now enter a cell they were denied, and close up the rest.

    Returns the length of what still waits, and the number woken.
    """
    at = kept = count = 0
    while at < len(waiting):
        first, last, end = waiting[at], waiting[at + 1], at + _HEADER + waiting[at + 2]
        source, target = graph.behind[first], graph.ahead[last]
        keep = not has(known.seen, source, target)
        if keep and (known.changed[source] or known.changed[target]):
            for i in range(at + _HEADER, end):
                if has(known.seen, source, waiting[i]) and has(known.seen, target, waiting[i]):
                    woken[count, 0], woken[count, 1] = first, last
                    count += 1
                    keep = False
                    break
        if keep:
            for i in range(at, end):
                waiting[kept] = waiting[i]
                kept += 1
        at = end
    return kept, count


@kernel
def _list_tests(
    graph: Graph, known: Knowledge, source: int, end: int, targets: U64, tests: U32
) -> tuple[int, int]:
    """List the pairs of portals that have just fallen due, for as many of sources source:end as fit.

    Returns the next source and the number listed or, if not even one source fits, the room that it needs.
    """
    seen, fresh = known.seen, known.fresh
    count = 0
    while source < end:
        listed = count
        if _mark_targets(graph, known, source, targets):
            for word in range(targets.shape[1]):
                bits = np.int64(targets[0, word] & ~seen[source, word])
                targets[0, word] = 0
                while bits:
                    target = 64 * word + first_bit(bits)
                    bits &= bits - 1
                    if not _owns(source, target):
                        continue
                    for back in range(graph.exits[target], graph.exits[target + 1]):
                        if not has(seen, source, graph.ahead[back]):
                            continue
                        trigger = seen if has(fresh, source, graph.ahead[back]) else fresh
                        for first in range(graph.exits[source], graph.exits[source + 1]):
                            if has(trigger, graph.ahead[first], target):
                                if count < len(tests):
                                    tests[count, 0], tests[count, 1] = first, graph.reverse[back]
                                count += 1
        if count > len(tests):
            return source, listed if listed else count
        source += 1
    return source, count


@inline
def _mark_targets(graph: Graph, known: Knowledge, source: int, targets: U64) -> bool:
    """Mark what the source's neighbours newly see, and the neighbours of what it newly sees. False if none."""
    any_change = known.changed[source]
    for portal in range(graph.exits[source], graph.exits[source + 1]):
        if known.changed[graph.ahead[portal]]:
            any_change = True
            for word in range(targets.shape[1]):
                targets[0, word] |= known.fresh[graph.ahead[portal], word]
    if known.changed[source]:
        for word in range(targets.shape[1]):
            bits = np.int64(known.fresh[source, word])
            while bits:
                cell = 64 * word + first_bit(bits)
                bits &= bits - 1
                for portal in range(graph.exits[cell], graph.exits[cell + 1]):
                    beyond = np.uint64(graph.ahead[portal])
                    targets[0, beyond >> np.uint64(6)] |= np.uint64(1) << (beyond & np.uint64(63))
    return bool(any_change)


@inline
def _owns(source: int, target: int) -> bool:
    """Which end tests a pair. Going by parity gives every source about the same share."""
    return (source < target) == ((source ^ target) & 1 == 0)


@kernel
def _run_tests(
    graph: Graph, work: Workspace, seen: U64, tests: U32, base: int, settled: U64, found: U32, waiting: U32
) -> tuple[int, int, int]:
    """Run `tests` for a short while. Returns how many ran, and the lengths of `found` and `waiting`.

    Row i of `settled` holds the targets that source `base + i` has been found to see in this round.
    """
    ran = hits = used = steps = 0
    room = len(waiting) - _HEADER - len(seen)
    while ran < len(tests) and steps < _STEPS_A_CALL and hits < len(found) and used <= room:
        first, last = tests[ran, 0], tests[ran, 1]
        ran += 1
        source, target = graph.behind[first], graph.ahead[last]
        if has(settled, source - base, target):
            continue
        relation = relate(graph, first, last)
        if relation == APART:
            continue
        visible, denied, taken = (
            (True, 0, 1) if relation == STACKED else search(graph, work, seen, first, last)
        )
        steps += taken
        if visible:
            add(settled, source - base, target)
            found[hits, 0], found[hits, 1] = source, target
            hits += 1
        elif denied:
            waiting[used], waiting[used + 1], waiting[used + 2] = first, last, denied
            for i in range(denied):
                waiting[used + _HEADER + i] = work.denied[i]
            used += _HEADER + denied
    return ran, hits, used
