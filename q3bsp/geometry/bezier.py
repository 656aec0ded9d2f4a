"""Patches: grids of quadratic Bezier pieces, cut into triangles."""

from functools import cache

import numpy as np

from q3bsp.geometry.arrays import F32, F64, I64


def tessellate(controls: F32 | F64, steps: int) -> tuple[F64, I64]:
    """Cut each piece of a patch into `steps` x `steps` cells of two triangles.

    `controls` is (rows, columns, k) with odd counts from 3 up; all k values are blended alike.
    Returns the (grid rows, grid columns, k) points, and (n, 3) triangles that index
    `points.reshape(-1, k)`. They are clockwise seen from the front, which is the side that
    (rising column) x (rising row) points to. Where control points coincide, some have no area.
    """
    rows, columns, _ = controls.shape
    if min(rows, columns) < 3 or rows % 2 == 0 or columns % 2 == 0 or steps < 1:
        raise ValueError(f"cannot cut a patch of {columns} x {rows} points in {steps} steps")
    along_rows = _weights(columns, steps) @ controls
    points = np.tensordot(_weights(rows, steps), along_rows, axes=1)
    return points, _grid_triangles(len(points), points.shape[1])


@cache
def _weights(count: int, steps: int) -> F64:
    """(samples, count): how much each control point of a curve adds to each sample."""
    pieces = count // 2
    sample = np.arange(pieces * steps + 1)
    piece = np.minimum(sample // steps, pieces - 1)
    t = (sample - piece * steps) / steps
    weights = np.zeros((len(sample), count))
    for offset, weight in enumerate([(1 - t) ** 2, 2 * t * (1 - t), t**2]):
        weights[sample, 2 * piece + offset] = weight
    return weights


def _grid_triangles(rows: int, columns: int) -> I64:
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1]
    cell = np.array([0, columns, 1, 1, columns, columns + 1])
    triangles: I64 = (corners.reshape(-1, 1) + cell).reshape(-1, 3)
    return triangles
