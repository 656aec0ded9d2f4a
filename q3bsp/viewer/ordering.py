"""Triangles cut into fragments that can be drawn back to front from any eye, with no depth buffer."""

import numpy as np
from numpy.typing import ArrayLike

from q3bsp.geometry.arrays import F64, I64, Bool, offsets, owners, ranges
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.tolerances import EXACT, ON_PLANE
from q3bsp.geometry.tree_growth import GrowingTree, Rules
from q3bsp.geometry.tree_walk import back_to_front
from q3bsp.model.level import Level
from q3bsp.viewer.seams import with_shared_corners

# The walk visits every node however the tree is balanced, so cuts weigh far more than in a PolygonTree.
_RULES = Rules(ON_PLANE, split_weight=40.0, candidates=16, witnesses=192, stop_at_convex=False, seed=0)


class Ordering:
    """The level's tree, with a polygon tree in each leaf, empty or not, over (n, 3, 3) triangles.

    Fragments are wound like their triangles. Some have no area: they fill the gaps that rounding to pixels
    would open along cuts. A triangle with no area, or one that is not finite, has no fragments.
    """

    source: I64  # (fragments,) the triangle that each is a part of
    weights: F64  # (fragments, 3, 3) so that weights @ corners[source] gives the fragments' corners

    def __init__(self, level: Level, corners: F64) -> None:
        corners = np.asarray(corners, np.float64).reshape(-1, 3, 3)
        corners = np.where(np.isfinite(corners).all((1, 2), keepdims=True), corners, 0)
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 1] - corners[:, 0])
        sizes = np.linalg.norm(normals, axis=1)
        normals /= sizes.clip(EXACT)[:, None]
        self._planes = np.column_stack([normals, (normals * corners[:, 0]).sum(1)])
        kept = np.flatnonzero(sizes > EXACT)

        tree = GrowingTree.under(level.tree.planes, level.tree.children, _RULES)
        tree.add(Polygons(corners[kept].reshape(-1, 3), 3 * np.arange(len(kept) + 1)), self._planes[kept])
        branches, pieces, source = tree.grown()
        pieces, source = with_shared_corners(pieces), kept[source]

        counts = pieces.sizes() - 2
        second = ranges(pieces.start[:-1] + 1, counts)
        fans = np.column_stack([np.repeat(pieces.start[:-1], counts), second, second + 1])
        self.source = np.repeat(source, counts)
        self.weights = _weights(corners, normals, sizes, pieces.points, source[owners(pieces.start)])[fans]
        self._branches = branches._replace(first=offsets(counts)[branches.first])

    def back_to_front(self, eye: ArrayLike, wanted: Bool) -> I64:
        """The fragments of the `wanted` triangles, farthest first. Coplanar ones keep the given order."""
        wanted = np.require(wanted, np.bool_, ["C", "A", "W"])
        if wanted.shape != (len(self._planes),):
            raise ValueError(f"wanted must have shape ({len(self._planes)},); got {wanted.shape}")
        return back_to_front(self._branches, self.source, self._planes, wanted, np.asarray(eye, np.float64))


def _weights(corners: F64, normals: F64, sizes: F64, points: F64, triangle: I64) -> F64:
    """The (m, 3) barycentric weights of points, each in its triangle."""
    across = np.stack([corners[:, 0] - corners[:, 2], corners[:, 1] - corners[:, 0]], 1)
    gradients = np.cross(across, normals[:, None]) / sizes.clip(EXACT)[:, None, None]
    weights = np.empty((len(points), 3))
    weights[:, 1:] = np.einsum("ijk,ik->ij", gradients[triangle], points - corners[triangle, 0])
    weights[:, 0] = 1 - weights[:, 1] - weights[:, 2]
    return weights
