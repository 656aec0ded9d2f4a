"""Images in the game data."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from q3bsp.formats.assets.pk3 import Assets

if TYPE_CHECKING:
    from PIL.Image import Image


# Files are often named for another format than their own. TGA has no signature, so it comes last.
_FORMATS = ("JPEG", "PNG", "TGA")
_RARE_FORMATS = {"webp": "WEBP", "dds": "DDS", "pcx": "PCX", "bmp": "BMP"}
# Pillow reads neither. For each: how the file starts, and the layout of its header up to the size.
_SIZE_HEADERS = {"crn": (b"Hx", struct.Struct(">12xHH")), "ktx": (b"\xabKTX 11", struct.Struct("<36xII"))}


def read_image_size(assets: Assets, file: str) -> tuple[int, int]:
    """The width and height of an image, from its header alone. A damaged one raises InputError."""
    if known := _SIZE_HEADERS.get(file.rpartition(".")[2]):
        start, layout = known
        with assets.open(file) as stream:
            header = stream.read(layout.size)
            if len(header) < layout.size or not header.startswith(start) or 0 in layout.unpack(header):
                raise ValueError("it is damaged, or no image")
            width, height = layout.unpack(header)
            return width, height
    with open_image(assets, file) as image:
        return image.size


@contextmanager
def open_image(assets: Assets, file: str) -> Iterator["Image"]:
    """A damaged image raises InputError, also while it is decoded in the `with` block."""
    # Asked for a format that it has not loaded, Pillow loads them all, which takes longer than the rest.
    from PIL import Image, TgaImagePlugin, UnidentifiedImageError  # noqa: F401

    rare = _RARE_FORMATS.get(file.rpartition(".")[2])
    with assets.open(file) as stream:
        try:
            with Image.open(stream, formats=(rare, *_FORMATS) if rare else _FORMATS) as image:
                yield image
        except (UnidentifiedImageError, SyntaxError):
            raise ValueError("it is damaged, or no image") from None
        except Image.DecompressionBombError:
            raise ValueError("it has too many pixels") from None


def as_rgb(image: "Image") -> "Image":
    image.apply_transparency()  # Otherwise Pillow warns of a palette with alpha.
    return image.convert("RGB")
