"""Seed rays: a line that is walked through the cells proves every pair along it."""

import math

import numpy as np

from q3bsp.geometry.arrays import U32, U64
from q3bsp.geometry.kernel import inline, kernel
from q3bsp.geometry.vectors import Vector, cross, dot, minus, plus, times, xyz
from q3bsp.vis.graph import Graph, Six, side, six
from q3bsp.vis.matrix import has, join
from q3bsp.vis.tolerances import HAIR

RAYS = 48  # For each directed portal.
LONGEST_PATH = 256  # Cells. A ray is not followed further, as marking its pairs costs the square.


@kernel
def shoot_rays(graph: Graph, first: int, end: int, path: U32, seen: U64) -> None:
    """Mark in `seen` the pairs along random lines through portals first:end. Threads may share `seen`."""
    for portal in range(first, end):
        state = np.uint64(portal) * np.uint64(0x2545F4914F6CDD1D)
        size = 0
        for ray in range(RAYS):
            # Aiming at the cell where the last ray ended makes rays longer, and long rays prove the most.
            cell = path[size - 1] if size and ray % 4 else graph.ahead[portal]
            state, share = _random(state)
            aim = graph.exits[cell] + int(share * (graph.exits[cell + 1] - graph.exits[cell]))
            state, a = _random_point(graph, portal, state)
            state, b = _random_point(graph, aim, state)
            line = line_through(a, b)
            if crosses(graph, portal, line):
                size = walk(graph, graph.behind[portal], backwards(line), path[: len(path) // 2], 0)
                size = walk(graph, graph.ahead[portal], line, path, size)
                for i in range(size):
                    for j in range(i):
                        if not has(seen, path[i], path[j]):
                            join(seen, path[i], path[j])


@inline
def line_through(a: Vector, b: Vector) -> Six:
    along = minus(b, a)
    along = times(along, 1 / math.sqrt(dot(along, along) + 1e-30))
    moment = cross(a, along)
    return along[0], along[1], along[2], moment[0], moment[1], moment[2]


@inline
def backwards(line: Six) -> Six:
    return -line[0], -line[1], -line[2], -line[3], -line[4], -line[5]


@inline
def crosses(graph: Graph, portal: int, line: Six) -> bool:
    """Whether `line` goes through `portal` the right way, touching no edge."""
    if dot(xyz(graph.planes, portal), (line[0], line[1], line[2])) <= 0:
        return False
    for i in range(graph.start[portal], graph.start[portal + 1]):
        if side(six(graph.lines, graph.edges[i]), line) < HAIR:
            return False
    return True


@inline
def walk(graph: Graph, cell: int, line: Six, path: U32, size: int) -> int:
    """Append to path[:size] `cell` and those that `line` enters after it. Returns the new size."""
    while size < len(path):
        path[size] = cell
        size += 1
        for portal in range(graph.exits[cell], graph.exits[cell + 1]):
            if crosses(graph, portal, line):
                cell = graph.ahead[portal]
                break
        else:
            break
    return size


@inline
def _random(state: np.uint64) -> tuple[np.uint64, float]:
    """The next state of a linear congruential generator, and a number in [0, 1)."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, float(np.int64(state >> np.uint64(11))) * 2.0**-53


@inline
def _random_point(graph: Graph, portal: int, state: np.uint64) -> tuple[np.uint64, Vector]:
    """A point of `portal`, most often near its rim, where the lines that see furthest pass."""
    point, total = (0.0, 0.0, 0.0), 0.0
    for i in range(graph.start[portal], graph.start[portal + 1]):
        state, share = _random(state)
        weight = (share * share) * (share * share) + 1e-12
        point, total = plus(point, times(xyz(graph.corners, i), weight)), total + weight
    return state, times(point, 1 / total)
