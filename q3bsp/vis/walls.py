"""Which edges of portals run along walls, and which are seams in open space.

A wall is any part of a cell's surface that no portal covers. Across an edge of a portal, the cell's surface
goes on either as another portal or as a wall.
"""

import numpy as np

from q3bsp.geometry.arrays import F64, I64, Bool, offsets, owners
from q3bsp.geometry.kernel import inline, kernel
from q3bsp.geometry.vectors import Vector, dot, length, lerp, minus, times, xyz
from q3bsp.model.tree import Portals
from q3bsp.vis.deadline import NEVER, Deadline

_GAP = 0.01  # Edges this near to each other are taken to meet. More would only find fewer walls.
SEAM_ALLOWANCE = 0.01  # The most of a wall edge that may lie beside other portals, as its ends do.
_BATCH = 1 << 24  # Pairs of edges for one kernel call.


def find_wall_edges(portals: Portals, cells: int, deadline: Deadline = NEVER) -> Bool:
    """For each corner of the portals, whether the edge from it to the next has a wall all along it."""
    polygons = portals.polygons
    tails, heads = polygons.points, polygons.points[polygons.following()]
    portal = owners(polygons.start)

    # Every edge is listed twice, by the cell on either side, and compared with the others of that cell.
    cell = portals.cells[portal].T.ravel()
    order = np.argsort(cell, kind="stable")
    edge, cell = order % len(tails), cell[order]
    start = offsets(np.bincount(cell, minlength=cells))
    listed = tails[edge], heads[edge], portal[edge]
    shared = np.zeros(len(edge))
    first, end = start[cell], start[cell + 1]
    for batch in np.split(np.arange(len(edge)), np.flatnonzero(np.diff(np.cumsum(end - first) // _BATCH))):
        deadline.check()
        _measure_seams(*listed, first, end, batch, shared)

    walled = np.zeros(len(tails), np.bool_)
    walled[edge[shared <= SEAM_ALLOWANCE]] = True
    # An edge that is hardly longer than the allowance would pass with no wall near it at all.
    walled &= np.linalg.norm(heads - tails, axis=1) > 2 * SEAM_ALLOWANCE
    return walled


@kernel
def _measure_seams(
    tails: F64, heads: F64, portal: I64, first: I64, end: I64, batch: I64, shared: F64
) -> None:
    """Add to shared[i] how much of edge i lies along edges first[i]:end[i] of other portals."""
    for i in batch:
        tail = xyz(tails, i)
        edge = minus(xyz(heads, i), tail)
        size = length(edge)
        along = times(edge, 1 / max(size, 1e-30))
        for j in range(first[i], end[i]):
            if portal[j] != portal[i]:
                shared[i] += _overlap(along, size, minus(xyz(tails, j), tail), minus(xyz(heads, j), tail))


@inline
def _overlap(along: Vector, size: float, a: Vector, b: Vector) -> float:
    """The length that segment a-b shares with the one that runs `size` from the origin `along`."""
    at_a, at_b = dot(a, along), dot(b, along)
    low, high = max(min(at_a, at_b), 0.0), min(max(at_a, at_b), size)
    if high <= low:
        return 0.0
    off_low = minus(lerp(a, b, (low - at_a) / (at_b - at_a)), times(along, low))
    off_high = minus(lerp(a, b, (high - at_a) / (at_b - at_a)), times(along, high))
    return high - low if max(dot(off_low, off_low), dot(off_high, off_high)) < _GAP * _GAP else 0.0
