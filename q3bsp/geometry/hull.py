"""Convex hulls of points that lie on a plane."""

import numpy as np

from q3bsp.geometry.arrays import F64, I64
from q3bsp.geometry.kernel import inline, kernel
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.tolerances import IN_LINE
from q3bsp.geometry.vectors import Vector, cross, dot, length, minus, put, xyz

_SKEW = 0.8191, 0.4703, 0.3286  # Square to no edge that people draw, so that one corner is furthest.


def flat_hulls(points: F64, first_point: I64, normals: F64) -> Polygons:
    """The hull of each list of points, clockwise about its normal; empty if it has no area."""
    corners, start = np.empty_like(points), np.zeros_like(first_point)
    _wrap(points, first_point, np.ascontiguousarray(normals), corners, start)
    return Polygons(corners[: start[-1]], start)


@kernel
def _wrap(points: F64, first_point: I64, normals: F64, corners: F64, start: I64) -> None:
    for hull in range(len(normals)):
        first, end, at = first_point[hull], first_point[hull + 1], start[hull]
        origin = first
        for point in range(first, end):
            if dot(xyz(points, point), _SKEW) > dot(xyz(points, origin), _SKEW):
                origin = point
        corner = origin
        for _ in range(first, end):
            put(corners, at, xyz(points, corner))
            at += 1
            corner = _next_corner(points, first, end, xyz(points, corner), xyz(normals, hull))
            if corner < 0 or _is_among(corners, start[hull], at, xyz(points, corner)):
                break
        start[hull + 1] = at if at - start[hull] >= 3 else start[hull]


@inline
def _next_corner(points: F64, first: int, end: int, here: Vector, normal: Vector) -> int:
    """The point with no other on its left as seen from `here`; of several in line, the furthest."""
    best, along, reach = -1, (0.0, 0.0, 0.0), 0.0
    for point in range(first, end):
        offset = minus(xyz(points, point), here)
        distance = length(offset)
        if distance > IN_LINE:
            left = dot(cross(along, offset), normal) / max(reach, distance)
            if left > IN_LINE or (left >= -IN_LINE and distance > reach and dot(along, offset) >= 0):
                best, along, reach = point, offset, distance
    return best


@inline
def _is_among(corners: F64, first: int, end: int, point: Vector) -> bool:
    found = False
    for corner in range(first, end):
        found |= length(minus(xyz(corners, corner), point)) <= IN_LINE
    return found
