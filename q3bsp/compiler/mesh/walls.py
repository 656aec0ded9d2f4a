"""The polygons of a mesh that may block sight, and rays against them."""

from typing import NamedTuple

import numpy as np

from q3bsp._jit.decorators import inline, kernel
from q3bsp.geometry.arrays import F64, I64
from q3bsp.geometry.bvh import build_bvh, corner_boxes, median_order
from q3bsp.geometry.convex_merge import merge_triangles
from q3bsp.geometry.polytopes import Polytopes
from q3bsp.geometry.tolerances import FAR, ON_PLANE, TOUCH
from q3bsp.geometry.vectors import Vector, cross, dot, minus, xyz
from q3bsp.query.facets import first_box, new_box_stack, next_box, shaft_of

_LEAST_AREA = 1.0  # In square map units: a square of 3 cm.
_MOST_WALLS = 20_000
_SKEW = np.array([0.83, 0.47, 0.29])  # In no plane that people draw.
_RAYS_PER_CALL = 1 << 14


def find_walls(corners: F64) -> Polytopes:
    """Merge (n, 3, 3) opaque triangles into convex polygons, and give the largest, in falling order."""
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 1] - corners[:, 0])
    kept = np.linalg.norm(normals, axis=1) > TOUCH**2
    if not kept.any():
        return Polytopes.join([])
    # The two sides of a double-sided triangle have the same edges, which would stop all merging.
    polygons, _ = merge_triangles(corners[kept], (normals[kept] @ _SKEW > 0).astype(np.int64))
    areas = polygons.areas()
    largest = np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas >= _LEAST_AREA), _MOST_WALLS)]
    polygons = polygons.take(largest)
    normals = polygons.area_vectors() / areas[largest, None]
    return Polytopes.flat(polygons, np.c_[normals, (normals * polygons.centres()).sum(1)])


class WallRays(NamedTuple):
    bvh: F64
    corners: F64  # (3 * triangles, 3)

    @staticmethod
    def of(walls: Polytopes) -> "WallRays":
        corners = walls.faces.points[walls.faces.fans()[0]]
        corners = corners[median_order(corners.sum(1))]
        return WallRays(build_bvh(corner_boxes(corners)), corners.reshape(-1, 3))

    def reach(self, origins: F64, directions: F64) -> F64:
        """(n, 2): how far sight along each unit direction has come unblocked, and how far it goes on."""
        reach, stack = np.empty((len(origins), 2)), new_box_stack()
        for first in range(0, len(origins), _RAYS_PER_CALL):
            part = slice(first, first + _RAYS_PER_CALL)
            _cast(self, origins[part], directions[part], stack, reach[part])
        return reach - ON_PLANE


@kernel
def _cast(walls: WallRays, origins: F64, directions: F64, stack: I64, reach: F64) -> None:
    for ray in range(len(origins)):
        for ahead in range(2):
            sign, nearest = 2.0 * ahead - 1, FAR
            eye, (x, y, z) = xyz(origins, ray), xyz(directions, ray)
            step = sign * x, sign * y, sign * z
            shaft = shaft_of(eye, step, (ON_PLANE, ON_PLANE, ON_PLANE))
            triangle, top = first_box(walls.bvh, shaft, nearest, stack)
            while triangle >= 0:
                nearest = min(nearest, _distance(walls.corners, triangle, eye, step, sign))
                triangle, top = next_box(walls.bvh, shaft, nearest, stack, top)
            reach[ray, ahead] = nearest


@inline
def _distance(corners: F64, triangle: int, eye: Vector, step: Vector, side: float) -> float:
    """To where a ray meets the triangle's front if `side` is 1, or its back if it is -1; or else FAR."""
    a = xyz(corners, 3 * triangle)
    ab, ac = minus(xyz(corners, 3 * triangle + 1), a), minus(xyz(corners, 3 * triangle + 2), a)
    normal, offset = cross(ac, ab), minus(eye, a)
    descent, across = -dot(normal, step), cross(step, offset)
    u, v, distance = dot(ac, across) / descent, -dot(ab, across) / descent, dot(normal, offset) / descent
    is_hit = descent * side > 0 and min(u, v, 1 - u - v) >= -TOUCH and distance > -ON_PLANE
    return distance if is_hit else FAR
