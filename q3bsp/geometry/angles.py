"""An entity's `angles`."""

import numpy as np

from q3bsp.geometry.arrays import F64

_SQUARE = 1e-6  # Editors save a quarter turn as 90.000008.


def rotation(pitch: float, yaw: float, roll: float) -> F64:
    """Roll about X, then pitch about Y, then yaw about Z."""
    matrix = np.eye(3)
    for axis, angle in enumerate(np.radians([roll, pitch, yaw])):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        cos, sin = np.cos(angle), np.sin(angle)
        if min(abs(cos), abs(sin)) < _SQUARE:
            cos, sin = round(cos), round(sin)
        matrix[[u, v]] = np.array([[cos, -sin], [sin, cos]]) @ matrix[[u, v]]
    return matrix
