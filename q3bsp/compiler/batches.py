"""Dealing triangles into surfaces that are small enough for the engine."""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import I32, I64
from q3bsp.geometry.kernel import kernel


class Batches(NamedTuple):
    of_triangle: I64  # Rising.
    vertices: I64  # Those that each batch uses, batch after batch.
    first_vertex: I64  # (batches + 1,)
    indexes: I32  # (triangles, 3) counted from the batch's first vertex


def batch_triangles(triangles: I64, group: I64, most_vertices: int) -> Batches:
    """Take triangles in order, starting a batch at each new `group` and whenever one is full."""
    count = len(triangles)
    out = Batches(
        np.empty(count, np.int64),
        np.empty(3 * count, np.int64),
        np.zeros(count + 1, np.int64),
        np.empty((count, 3), np.int32),
    )
    place = np.full(triangles.max(initial=0) + 1, -1)
    batches = _deal(np.ascontiguousarray(triangles), group, most_vertices, place, out)
    first_vertex = out.first_vertex[: batches + 1]
    return out._replace(vertices=out.vertices[: first_vertex[-1]], first_vertex=first_vertex)


@kernel
def _deal(triangles: I64, group: I64, most_vertices: int, place: I64, out: Batches) -> int:
    """`place` is where each vertex last went in `out.vertices`. Returns the number of batches."""
    batches = first = end = first_triangle = 0
    for triangle in range(len(triangles)):
        new = 0
        for corner in range(3):
            new += place[triangles[triangle, corner]] < first
        # The engine allows six indexes for each vertex that it allows.
        is_full = end - first + new > most_vertices or triangle - first_triangle >= 2 * most_vertices
        if triangle == 0 or is_full or group[triangle] != group[triangle - 1]:
            batches, first, first_triangle = batches + 1, end, triangle
        for corner in range(3):
            vertex = triangles[triangle, corner]
            if place[vertex] < first:
                place[vertex] = end
                out.vertices[end] = vertex
                end += 1
            out.indexes[triangle, corner] = place[vertex] - first
        out.of_triangle[triangle] = batches - 1
        out.first_vertex[batches] = end
    return batches
