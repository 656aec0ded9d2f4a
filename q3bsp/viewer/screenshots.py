"""Saving a picture under a name that is not taken."""

from io import BytesIO
from itertools import count
from pathlib import Path

from PIL import Image


def save_screenshot(image: Image.Image, folder: Path, name: str) -> Path:
    """Write NAME-001.png, or the first after it that does not exist. Raises OSError."""
    image.save(png := BytesIO(), "PNG", compress_level=1)
    numbers = count(1)
    while True:
        path = folder / f"{name}-{next(numbers):03}.png"
        try:
            with path.open("xb") as file:
                file.write(png.getvalue())
        except FileExistsError:
            continue
        return path
