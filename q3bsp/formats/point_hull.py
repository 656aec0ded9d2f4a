"""The planes of the convex hull of a few points.

Brushes are many and small, so trying all triples in a kernel beats loading and calling qhull.
"""

import numpy as np

from q3bsp.geometry.arrays import F64
from q3bsp.geometry.kernel import helper, kernel
from q3bsp.geometry.vectors import (
    Plane,
    cross,
    dot,
    flipped,
    height,
    length,
    minus,
    plane_at,
    xyz,
)

COPLANAR = 0.01  # Points this near a face are on it, so that rounded coordinates still give flat sides.

_ROUNDING = 1e-6  # A distance that only float error explains.
_AREA, _CORNERS, _FACET_COLUMNS = 4, 5, 8  # A facet is a row: its plane, its area, and three point numbers.


def hull_planes(points: F64) -> F64:
    """One plane for each face of the hull of (n, 3) points. Flat points give planes that enclose nothing."""
    facets = np.empty((2 * len(points), _FACET_COLUMNS))  # Enough, by Euler's formula.
    return facets[: _find_facets(points, facets), :4] + 0.0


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
    """A triangle's doubled area and outward plane. The area is 0 for a sliver, or one inside the hull."""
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
    """Of the last facet and those in its plane keep the largest, whose normal is truest. Returns a count."""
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
