"""The flat colour in which each shader is drawn."""

import colorsys
import zlib

from q3bsp.model.materials import Color, ContentBit, SurfaceBit, named_color

OPAQUE = 255
_SEE_THROUGH_ALPHA = 90
_FILLS: dict[int, Color] = {
    ContentBit.LAVA: (255, 106, 32, 220),
    ContentBit.SLIME: (120, 190, 60, 170),
    ContentBit.WATER: (64, 140, 200, 130),
    ContentBit.FOG: (190, 196, 206, 50),
}


def shader_color(name: str, contents: int, surface_flags: int) -> Color:
    """The colour that the name stands for, or else one that suits the contents and is the same every run."""
    if surface_flags & SurfaceBit.SKY:
        return 0, 0, 0, OPAQUE  # It hides what is behind it, and takes its colour from the view direction.
    if color := named_color(name):
        return color
    for bit, color in _FILLS.items():
        if contents & bit:
            return color
    return *_tint(name), _SEE_THROUGH_ALPHA if contents & ContentBit.TRANSLUCENT else OPAQUE


def _tint(name: str) -> tuple[int, int, int]:
    """Mostly warm stone, sometimes cool slate: any two of these look well side by side."""
    digest = zlib.crc32(name.lower().encode(errors="surrogateescape"))
    family, hue, saturation, value = (byte / 255 for byte in digest.to_bytes(4))
    hue = 0.02 + 0.11 * hue if family < 0.6 else 0.42 + 0.2 * hue
    red, green, blue = colorsys.hsv_to_rgb(hue, 0.1 + 0.32 * saturation, 0.62 + 0.3 * value)
    return round(255 * red), round(255 * green), round(255 * blue)
