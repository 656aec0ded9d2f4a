"""What one search has learnt: "no line inside these edges gets from this cell to the goal".

In open, finely split space, many routes reach a cell past the same few corners. All but the first stop there.
"""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import I32, I64
from q3bsp.geometry.kernel import inline
from q3bsp.vis.intrinsics import first_bit
from q3bsp.vis.stack import CAPACITY, NO_CONFLICT, NO_EDGE, Stack

EMPTY = 1  # The length of the store when it holds nothing: position 0 ends every list.


class DeadEnds(NamedTuple):
    search: I64  # (cells,) the search to which `newest` belongs, so that nothing needs clearing
    newest: I32  # (cells,) where a cell's list starts in `store`
    store: I32  # Entries of: where the next entry is, rows of graph.lines, NO_EDGE.


def new_dead_ends(cells: int) -> DeadEnds:
    return DeadEnds(np.zeros(cells, np.int64), np.zeros(cells, np.int32), np.zeros(1 << 18, np.int32))


@inline
def learn(known: DeadEnds, used: int, search: int, cell: int, stack: Stack, conflict: int) -> int:
    """Add `conflict` to the cell's list, if store[used:] has room. Returns how much is used then."""
    if used + CAPACITY + 2 > len(known.store):
        return used
    known.store[used] = known.newest[cell] if known.search[cell] == search else 0
    known.search[cell], known.newest[cell] = search, used
    while conflict:
        used += 1
        known.store[used] = stack.edges[first_bit(conflict)]
        conflict &= conflict - 1
    known.store[used + 1] = NO_EDGE
    return used + 2


@inline
def recall(known: DeadEnds, search: int, cell: int, stack: Stack) -> int:
    """A conflict in the cell's list whose edges are all stacked now, or NO_CONFLICT."""
    entry = known.newest[cell] if known.search[cell] == search else 0
    while entry:
        i, conflict = entry + 1, 0
        while known.store[i] != NO_EDGE and stack.height[known.store[i]] != NO_EDGE:
            conflict |= 1 << stack.height[known.store[i]]
            i += 1
        if known.store[i] == NO_EDGE:
            return conflict
        entry = known.store[entry]
    return NO_CONFLICT
