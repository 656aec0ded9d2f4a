"""Which leaf a point is in."""

import numpy as np

from q3bsp.geometry.arrays import F64, I32, I64
from q3bsp.geometry.kernel import interpreted, kernel
from q3bsp.model.tree import BACK, FRONT, Tree

FEW_POINTS = 16  # Up to here, Python answers within a millisecond, and numba need not be loaded.
BATCH = 1 << 20  # Short calls let Ctrl-C through.
_ABREAST = 256


def find_leaves(tree: Tree, points: F64) -> I32:
    """The (n,) leaves of (n, 3) finite points. A point on a node's plane is in front of it."""
    points = np.require(points, np.float64, ["C", "A", "W"])
    leaves = np.empty(len(points), np.int32)
    walk = _find_leaves if len(points) > FEW_POINTS else interpreted(_find_leaves)
    walking = np.empty(_ABREAST, np.int64)
    for first in range(0, len(points), BATCH):
        batch = slice(first, first + BATCH)
        walk(tree.planes, tree.children, points[batch], walking, leaves[batch])
    return np.invert(leaves, out=leaves)


@kernel
def _find_leaves(planes: F64, children: I32, points: F64, walking: I64, nodes: I32) -> None:
    """Points go down side by side, so that no step waits for the last or hangs on a branch."""
    for first in range(0, len(points), _ABREAST):
        count = min(_ABREAST, len(points) - first)
        for k in range(count):
            walking[k] = first + k
            nodes[first + k] = 0
        while count:
            kept = 0
            for k in range(count):
                i = walking[k]
                node = nodes[i]
                along = planes[node, 0] * points[i, 0] + planes[node, 1] * points[i, 1]
                along += planes[node, 2] * points[i, 2]
                node = children[node, FRONT if along >= planes[node, 3] else BACK]
                nodes[i] = node
                walking[kept] = i
                kept += node >= 0
            count = kept
