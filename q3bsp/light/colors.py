"""What a shader's images give it: the colours that it shines in, reflects and lets through."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from q3bsp._jit.workers import Background
from q3bsp.errors import InputError
from q3bsp.formats.assets.images import as_rgb, open_image
from q3bsp.formats.assets.material_library import MaterialLibrary
from q3bsp.formats.assets.pk3 import Assets
from q3bsp.formats.assets.shader_directives import numbers_of
from q3bsp.geometry.arrays import U8
from q3bsp.light.optics import Optics, is_tinted, normalised
from q3bsp.model.level import Level
from q3bsp.model.materials import SurfaceBit
from q3bsp.model.plain import named_color, named_plain
from q3bsp.model.shader import Shader

_SKY_SIDES = "lf", "rt", "ft", "bk", "up"  # -X, +X, -Y, +Y, +Z
_FILTER_SIDE = 256
_MISSING_COLOR = 128, 128, 128, 255


class _Image(NamedTuple):
    file: str
    pixels: Callable[[], U8]


class Colors:
    """Starts to read the images in the background. Unless light `reflects`, few are needed."""

    def __init__(
        self, level: Level, optics: Optics, library: MaterialLibrary, background: Background, reflects: bool
    ) -> None:
        self._optics, self._library, table = optics, library, optics.table
        self._names = [name.decode(errors="surrogateescape") for name in level.shaders["name"].tolist()]
        self._flags = level.shaders["surface_flags"]
        self._reflects = reflects & table["opaque"] & ~table["sky"] & ~table["sprite"]
        self._images: dict[int, _Image | None] = {}  # By shader.
        self._sky_boxes: dict[tuple[int, int], _Image] = {}  # By shader and side.
        assets = library.assets
        start = cache(lambda file, whole: _Image(file, background.start(_pixels, assets, file, whole)))
        for number, (name, row, script) in enumerate(zip(self._names, table, optics.scripts, strict=True)):
            if not (row["is_filter"] or self._reflects[number] or row["glow"] or "q3map_skylight" in script):
                continue
            self._images[number] = None
            if named_plain(name):  # Its files may or may not be there, so they must not count.
                continue
            if file := next(filter(None, map(assets.find_image, _light_images(name, script))), None):
                self._images[number] = start(file, bool(row["is_filter"]))
            if script.sky and script.sky.box and "q3map_skylight" in script:
                for side, suffix in enumerate(_SKY_SIDES):
                    if file := assets.find_image(f"{script.sky.box}_{suffix}"):
                        self._sky_boxes[number, side] = start(file, True)

    def optics(self) -> Optics:
        """With the colours and the filters."""
        table, scripts = self._optics.table.copy(), self._optics.scripts
        filters = np.empty((table["is_filter"].sum(), _FILTER_SIDE, _FILTER_SIDE, 3), np.uint8)
        table["filter_number"] = table["is_filter"].cumsum() - 1
        for number, image in self._images.items():
            name, row, script = self._names[number], table[number], scripts[number]
            rgba = self._read(image) if image else np.array([[named_color(name) or _MISSING_COLOR]], np.uint8)
            mean, (scale,) = rgba[..., :3].mean((0, 1)), numbers_of(script, "q3map_bouncescale", 1.0)
            row["albedo"] = self._reflects[number] * mean / 255 * scale
            row["color"] = normalised(np.array(numbers_of(script, "q3map_lightrgb", *mean)))
            if row["is_filter"]:
                filters[row["filter_number"]] = _passed(rgba, self._flags[number], is_tinted(name))
        for (number, side), image in self._sky_boxes.items():
            above = self._read(image)[: _FILTER_SIDE if _SKY_SIDES[side] == "up" else _FILTER_SIDE // 2]
            table["sky_box"][number, side] = above[..., :3].mean((0, 1))
        return Optics(table, scripts, filters)

    def _read(self, image: _Image) -> U8:
        try:
            return image.pixels()
        except InputError as error:
            self._library.warn_of_damage(image.file, error, image.file)
            return np.array([[_MISSING_COLOR]], np.uint8)


def _passed(rgba: U8, flags: int, tints: bool) -> U8:
    """How much of each colour passes each pixel."""
    alpha, rgb = rgba[..., 3:] / 255, rgba[..., :3] / 255
    passes = (1 - alpha if flags & SurfaceBit.ALPHASHADOW else 1) * (
        rgb if flags & SurfaceBit.LIGHTFILTER else 1
    )
    return np.rint(255 * (passes * (1 - alpha + alpha * rgb if tints else 1))).astype(np.uint8)


def _light_images(name: str, script: Shader) -> Iterator[str]:
    """The images that may give a shader's colour, best first."""
    yield from (script.get("q3map_lightimage") or ())[:1]
    if script.sky and script.sky.box:
        yield f"{script.sky.box}_up"
    yield from (script.get("qer_editorimage") or ())[:1]
    yield from (stage.images[0] for stage in script.stages if stage.images and stage.has_files)
    yield name + ".tga"


def _pixels(assets: Assets, file: str, whole: bool) -> U8:
    """RGBA at the size of a filter or, if not `whole`, only the mean."""
    from PIL import Image

    with open_image(assets, file) as image:
        if not whole:
            image.draft("RGB", (1, 1))  # A JPEG then decodes at an eighth of its size.
            return np.asarray(as_rgb(image).reduce(image.size))
        bands = (
            band.resize((_FILTER_SIDE,) * 2, Image.Resampling.BOX) for band in image.convert("RGBA").split()
        )
        return np.stack([np.asarray(band) for band in bands], 2)
