"""Planes in the form that a .bsp stores."""

import numpy as np

from q3bsp.geometry.arrays import F64, Bool

_NEGLIGIBLE = 1e-9  # A normal's component this small is rounding.


def points_backwards(planes: F64) -> Bool:
    """Which planes have a normal whose largest component is negative."""
    normals = planes[:, :3]
    backwards: Bool = normals[np.arange(len(planes)), np.abs(normals).argmax(1)] < 0
    return backwards


def storable(planes: F64, near: F64) -> F64:
    """The planes turned forwards and rounded to float32, each staying closest at its point of `near`."""
    planes = np.where(points_backwards(planes)[:, None], -planes, planes)
    normals = np.where(np.abs(planes[:, :3]) < _NEGLIGIBLE, 0, planes[:, :3]).astype(np.float32)
    distances = planes[:, 3] + ((normals - planes[:, :3]) * near).sum(1)
    rounded = np.column_stack([normals, distances.astype(np.float32)])
    return rounded.astype(np.float64) + 0.0  # No negative zeros.
