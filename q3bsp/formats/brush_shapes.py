"""The planes of a box or of a convex hull, and whether a list of planes encloses a volume.

Brushes are many and small, so trying all pairs or triples in a kernel beats loading and calling qhull.
"""

import math

import numpy as np

from q3bsp.geometry.arrays import F64
from q3bsp.geometry.kernel import helper, kernel
from q3bsp.geometry.vectors import (
    Plane,
    Vector,
    cross,
    dot,
    flipped,
    height,
    length,
    minus,
    plane_at,
    plus,
    times,
    xyz,
)

COPLANAR = 0.01  # Points this near a face are on it, so that rounded coordinates still give flat sides.
MIN_DEPTH = 1e-4  # How far behind every side the middle of a brush must be.

_ROUNDING = 1e-6  # A distance that only float error explains.
_PARALLEL = 1e-9  # The sine of such an angle.
_BOX_NORMALS = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]], np.float64)
_AREA, _CORNERS, _FACET_COLUMNS = 4, 5, 8  # A facet is a row: its plane, its area, and three point numbers.


def box_planes(corners: F64) -> F64:
    """The (n, 6, 4) planes of boxes given by (n, 2, 3) opposite corners."""
    distances = np.stack([-corners.min(axis=1), corners.max(axis=1)], axis=2).reshape(-1, 6, 1)
    return np.concatenate([np.broadcast_to(_BOX_NORMALS, (len(corners), 6, 3)), distances + 0.0], axis=2)


def hull_planes(points: F64) -> F64:
    """One plane for each face of the hull of (n, 3) points. Flat points give planes that enclose nothing."""
    facets = np.empty((2 * len(points), _FACET_COLUMNS))  # Enough, by Euler's formula.
    return facets[: _find_facets(points, facets), :4] + 0.0


@kernel
def middle_depth(planes: F64) -> float:
    """How far the mean of a brush's corners is behind its nearest side, for (n, 4) planes with unit normals.

    It is infinite if the brush is unbounded, and about 0 if it has no volume.
    """
    total, corners, all_parallel = (0.0, 0.0, 0.0), 0, True
    for i in range(len(planes)):
        for j in range(i):
            along = cross(xyz(planes, i), xyz(planes, j))
            sine = length(along)
            if sine < _PARALLEL:
                continue
            all_parallel = False
            along = times(along, 1 / sine)
            blend = minus(times(xyz(planes, j), planes[i, 3]), times(xyz(planes, i), planes[j, 3]))
            point = times(cross(blend, along), 1 / sine)
            low, high = _clip_line(planes, point, along)
            if low > high:
                continue
            if high - low == math.inf:
                return math.inf
            total = plus(total, plus(times(point, 2.0), times(along, low + high)))
            corners += 2
    if corners == 0:
        return math.inf if all_parallel else 0.0
    depth = math.inf
    for i in range(len(planes)):
        depth = min(depth, -height(plane_at(planes, i), times(total, 1 / corners)))
    return depth


@helper
def _clip_line(planes: F64, point: Vector, along: Vector) -> tuple[float, float]:
    """The range of t for which point + t * along is behind all planes."""
    low, high = -math.inf, math.inf
    for i in range(len(planes)):
        room, rate = _ROUNDING - height(plane_at(planes, i), point), dot(xyz(planes, i), along)
        if rate > _PARALLEL:
            high = min(high, room / rate)
        elif rate < -_PARALLEL:
            low = max(low, room / rate)
        elif room < 0:
            return 1.0, 0.0
        if low > high:
            break
    return low, high


@kernel
def _find_facets(points: F64, facets: F64) -> int:
    count = 0
    for a in range(len(points)):
        for b in range(a):
            for c in range(b):
                area, plane = _outer_plane(points, a, b, c)
                if area > 0 and count < len(facets):
                    facets[count, 0], facets[count, 1], facets[count, 2], facets[count, 3] = plane
                    facets[count, _AREA] = area
                    facets[count, _CORNERS], facets[count, _CORNERS + 1], facets[count, _CORNERS + 2] = (
                        a,
                        b,
                        c,
                    )
                    count = _merge_facet(points, facets, count)
    return count


@helper
def _outer_plane(points: F64, a: int, b: int, c: int) -> tuple[float, Plane]:
    """A triangle's doubled area and outward plane. The area is 0 for a sliver, or if it is not on the hull."""
    corner = xyz(points, a)
    one, other = minus(xyz(points, b), corner), minus(xyz(points, c), corner)
    area = length(cross(one, other))
    if area <= COPLANAR * max(length(one), length(other)):
        return 0.0, (0.0, 0.0, 0.0, 0.0)
    x, y, z = cross(one, other)
    normal = x / area, y / area, z / area  # Dividing keeps an axial normal exact.
    plane = normal[0], normal[1], normal[2], dot(normal, corner)
    front = back = False
    for i in range(len(points)):
        distance = dot(normal, minus(xyz(points, i), corner))
        front |= distance > _ROUNDING
        back |= distance < -_ROUNDING
        if front and back:
            return 0.0, plane
    return area, flipped(plane) if front else plane


@helper
def _merge_facet(points: F64, facets: F64, new: int) -> int:
    """Of the last facet and those in its plane, keep the largest, whose normal is truest. Return the count."""
    for old in range(new):
        if facets[old, _AREA] >= facets[new, _AREA] and _lies_in(points, facets, new, old):
            return new
    count = 0
    for old in range(new + 1):
        if old == new or not _lies_in(points, facets, old, new):
            for column in range(_FACET_COLUMNS):
                facets[count, column] = facets[old, column]
            count += 1
    return count


@helper
def _lies_in(points: F64, facets: F64, facet: int, other: int) -> bool:
    for column in range(_CORNERS, _FACET_COLUMNS):
        if height(plane_at(facets, other), xyz(points, int(facets[facet, column]))) < -COPLANAR:
            return False
    return dot(xyz(facets, facet), xyz(facets, other)) > 0
