"""Patches: grids of quadratic Bezier pieces, cut into triangles."""

from functools import lru_cache

import numpy as np

from q3bsp.geometry.arrays import F32, F64, I64, offsets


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
    return tessellate_by_piece(controls, (steps,) * (rows // 2), (steps,) * (columns // 2))


def tessellate_by_piece(
    controls: F32 | F64, row_steps: tuple[int, ...], column_steps: tuple[int, ...]
) -> tuple[F64, I64]:
    """Like `tessellate`, with a number of steps for each row of pieces, and for each column of them."""
    rows = _weights(column_steps) @ controls
    points = (_weights(row_steps) @ rows.reshape(len(rows), -1)).reshape(-1, *rows.shape[1:])
    return points, _grid_triangles(len(points), points.shape[1])


def split_rows(controls: F64, piece: int, t: float) -> tuple[F64, F64]:
    """The two patches that lie before and after the line at `t`, from 0 to 1, in one row of pieces."""
    if t in (0, 1):
        row = 2 * (piece + int(t))
        return controls[: row + 1], controls[row:]
    a, b, c = controls[2 * piece : 2 * piece + 3]
    before, after = a + t * (b - a), b + t * (c - b)
    on = before + t * (after - before)
    return np.r_[controls[: 2 * piece + 1], [before, on]], np.r_[[on, after], controls[2 * piece + 2 :]]


@lru_cache(maxsize=256)
def _weights(steps: tuple[int, ...]) -> F64:
    """(samples, controls): how much each control point of a curve adds to each sample."""
    counts = np.array(steps)
    sample = np.arange(counts.sum() + 1)
    piece = np.r_[np.repeat(np.arange(len(steps)), counts), len(steps) - 1]
    t = (sample - offsets(counts)[piece]) / counts[piece]
    weights = np.zeros((len(sample), 2 * len(steps) + 1))
    for offset, weight in enumerate([(1 - t) ** 2, 2 * t * (1 - t), t**2]):
        weights[sample, 2 * piece + offset] = weight
    return weights


def _grid_triangles(rows: int, columns: int) -> I64:
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1]
    cell = np.array([0, columns, 1, 1, columns, columns + 1])
    triangles: I64 = (corners.reshape(-1, 1) + cell).reshape(-1, 3)
    return triangles
