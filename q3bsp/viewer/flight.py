"""How the mouse and the keys move the camera."""

from dataclasses import replace

import numpy as np

from q3bsp.viewer.camera import Camera

SPEED = 320.0  # Units a second, as a player runs.
DEGREES_PER_PIXEL = 0.15


def turned(camera: Camera, right: float, up: float) -> Camera:
    """Follow a move of the mouse, in pixels. The view stops at straight up and straight down."""
    pitch = min(max(camera.pitch - up * DEGREES_PER_PIXEL, -90.0), 90.0)
    return replace(camera, pitch=pitch, yaw=(camera.yaw - right * DEGREES_PER_PIXEL) % 360)


def flown(camera: Camera, forward: int, right: int, up: int, distance: float) -> Camera:
    """Move by `distance`. Each direction is -1, 0 or 1; forward follows the view, and up is the world's."""
    rightward, _, ahead = camera.axes
    heading = forward * ahead + right * rightward + (0, 0, up)
    if (length := np.linalg.norm(heading)) < 1e-6:
        return camera
    return replace(camera, position=tuple((camera.position + heading * (distance / length)).tolist()))
