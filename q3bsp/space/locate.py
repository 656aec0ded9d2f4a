"""Which leaf a point is in."""

import numpy as np

from q3bsp.geometry.arrays import F64, I32
from q3bsp.geometry.kernel import interpreted, kernel
from q3bsp.model.tree import BACK, FRONT, Tree

FEW_POINTS = 16  # Up to here, Python answers within a millisecond, and numba need not be loaded.
BATCH = 1 << 20  # Short calls let Ctrl-C through.


def find_leaves(tree: Tree, points: F64) -> I32:
    """The (n,) leaves of (n, 3) finite points. A point on a node's plane is in front of it."""
    points = np.require(points, np.float64, ["C", "A", "W"])
    leaves = np.empty(len(points), np.int32)
    walk = _find_leaves if len(points) > FEW_POINTS else interpreted(_find_leaves)
    for first in range(0, len(points), BATCH):
        walk(tree.planes, tree.children, points[first : first + BATCH], leaves[first : first + BATCH])
    return leaves


@kernel
def _find_leaves(planes: F64, children: I32, points: F64, leaves: I32) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        node = 0
        while node >= 0:
            along = planes[node, 0] * x + planes[node, 1] * y + planes[node, 2] * z
            node = children[node, FRONT if along >= planes[node, 3] else BACK]
        leaves[i] = ~node
