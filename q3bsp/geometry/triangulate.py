"""Triangulating the faces of a model: a fan where that works, and ear clipping for concave faces."""

import numpy as np

from q3bsp.errors import InputError
from q3bsp.geometry.arrays import I64, owners
from q3bsp.geometry.polygons import Polygons

MAX_STEPS = 10_000_000  # Each tries one corner against one triangle.

_Point = list[float]


def triangulate(faces: Polygons) -> I64:
    """Indices of points: n - 2 triangles for each face of n corners in turn, running as the face does."""
    triangles, first_triangle = faces.fans()
    if not (faces.sizes() > 3).any():
        return triangles
    face, normals = owners(first_triangle), faces.area_vectors()
    a, b, c = faces.points[triangles].swapaxes(0, 1)
    folded = (np.cross(c - a, b - a) * normals[face]).sum(1) < -1e-9 * (normals**2).sum(1)[face]
    steps = 0
    for each in np.unique(face[folded]).tolist():
        axis = np.abs(normals[each]).argmax()
        flat = faces.corners(each)[:, [(axis + 1) % 3, (axis + 2) % 3]] * [1, -np.sign(normals[each, axis])]
        ears, steps = _ears(flat.tolist(), steps)
        triangles[first_triangle[each] : first_triangle[each + 1]] = faces.start[each] + np.array(ears)
    return triangles


def _ears(points: list[_Point], steps: int) -> tuple[list[list[int]], int]:
    """Clip the ears of an anticlockwise polygon. If it crosses itself and has none left, any corner goes."""
    ring, ears = list(range(len(points))), []
    at = misses = 0
    while len(ring) > 2:
        steps += len(ring)
        if steps > MAX_STEPS:
            raise InputError("has too many corners in concave faces: export it as triangles")
        at %= len(ring)
        ear = [ring[at - 1], ring[at], ring[(at + 1) % len(ring)]]
        a, b, c = corners = [points[corner] for corner in ear]
        others = (points[other] for other in ring if points[other] not in corners)
        is_ear = _turn(a, b, c) >= 0 and not any(
            _turn(a, b, p) >= 0 and _turn(b, c, p) >= 0 and _turn(c, a, p) >= 0 for p in others
        )
        if is_ear or misses > len(ring):
            ears.append(ear)
            del ring[at]
            misses = 0
        else:
            at, misses = at + 1, misses + 1
    return ears, steps


def _turn(a: _Point, b: _Point, c: _Point) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
