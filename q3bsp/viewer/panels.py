"""Text on top of the picture. Pillow's own font draws it, so the machine needs no fonts."""

from collections.abc import Sequence
from functools import cache

import moderngl
from PIL import Image, ImageDraw, ImageFont

from q3bsp.viewer.programs import BLEND_OVER, Blitter

Rows = Sequence[tuple[str, str]]
"""Lines of a highlighted label and its text."""

_BACKDROP = (14, 17, 24, 190)
_LABEL = (255, 208, 120)
_TEXT = (236, 239, 244)


class Panel:
    """A box of text in a left-hand corner. It is lettered again only when its text changes."""

    def __init__(self, context: moderngl.Context, *, at_top: bool) -> None:
        self._context, self._at_top = context, at_top
        self._blitter = Blitter(context)
        self._texture = context.texture((1, 1), 4)
        self._lettered: tuple[Rows, int] | None = None

    def draw(self, target: moderngl.Framebuffer, rows: Rows, font_size: int) -> None:
        if self._lettered != (rows, font_size):
            self._lettered = rows, font_size
            image = _letter(rows, font_size).transpose(Image.Transpose.FLIP_TOP_BOTTOM)
            self._texture.release()
            self._texture = self._context.texture(image.size, 4, image.tobytes())
        whole, margin = target.viewport, font_size // 2
        bottom = whole[3] - margin - self._texture.height if self._at_top else margin
        target.viewport = (margin, bottom, self._texture.width, self._texture.height)
        self._context.enable_only(moderngl.BLEND)
        self._context.blend_func = BLEND_OVER
        self._blitter.draw(self._texture)
        target.viewport = whole


def _letter(rows: Rows, font_size: int) -> Image.Image:
    font, padding, line_height = _font(font_size), font_size // 2, round(1.4 * font_size)
    text_left = 3 * padding + round(max(font.getlength(label) for label, _ in rows))
    width = text_left + round(max(font.getlength(text) for _, text in rows)) + padding
    image = Image.new("RGBA", (width, line_height * len(rows) + padding), _BACKDROP)
    pen = ImageDraw.Draw(image)
    for number, (label, text) in enumerate(rows):
        top = padding * 3 // 4 + number * line_height
        pen.text((padding, top), label, _LABEL, font)
        pen.text((text_left, top), text, _TEXT, font)
    return image


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
