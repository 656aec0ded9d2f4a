"""Give every surface of a level its look, and load the images for it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from q3bsp.errors import InputError
from q3bsp.formats.assets import Assets, name_key
from q3bsp.formats.shader_scripts import ShaderScripts
from q3bsp.geometry.arrays import I64, U8
from q3bsp.model.level import Level, SurfaceKind
from q3bsp.model.materials import Color, ContentBit, SurfaceBit, named_color
from q3bsp.viewer.looks.light import NO_PAGE, Light, load_light
from q3bsp.viewer.looks.look import BLEND, FILTER, LIGHTMAP, PAINT, SHADED_PAINT, Look, Rule, Sky, Sort, Stage
from q3bsp.viewer.looks.pictures import Pictures
from q3bsp.viewer.looks.scripts import read_look
from q3bsp.viewer.palette import OPAQUE, shader_color

log = logging.getLogger(__name__)

HIDDEN = -1
_BOX_SIDES = "rt", "lf", "bk", "ft", "up", "dn"  # +X, -X, +Y, -Y, +Z, -Z, as sky.glsl has them.
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Materials:
    """A material is a number for a look. They rise in drawing order."""

    looks: tuple[Look, ...]
    of_surface: I64  # (surfaces,) or HIDDEN
    paint: U8  # (surfaces, 4) the colour of PAINT
    images: dict[str, U8]  # (height, width, 4) by the names in the stages
    sky_boxes: dict[str, U8]  # (6, side, side, 4)
    light: Light


def load_materials(level: Level, assets: Assets | None = None) -> Materials:
    """With no assets, nothing is missed: every surface gets a flat colour. Otherwise one warning says what is."""
    chooser = _Chooser(level, assets or Assets())
    surfaces = level.surfaces
    drawn = level.shaders["surface_flags"][surfaces["shader"]] & SurfaceBit.NODRAW == 0
    drawn &= surfaces["kind"] != SurfaceKind.FLARE
    has_page = chooser.light.cells != NO_PAGE
    uses, use_of = np.unique((2 * surfaces["shader"].astype(np.int64) + has_page)[drawn], return_inverse=True)
    chosen = [chooser.choose(use // 2, bool(use % 2)) for use in uses.tolist()]

    distinct = dict.fromkeys(look for look, _ in chosen if look)
    looks = sorted(distinct, key=lambda look: (look.see_through, look.blended, look.sort))
    numbers: dict[Look | None, int] = {look: number for number, look in enumerate(looks)}
    of_surface, paint = np.full(len(surfaces), HIDDEN, np.int64), np.zeros((len(surfaces), 4), np.uint8)
    of_surface[drawn] = np.array([numbers.get(look, HIDDEN) for look, _ in chosen], np.int64)[use_of]
    paint[drawn] = np.array([color for _, color in chosen], np.uint8).reshape(-1, 4)[use_of]
    if assets is not None and (missing := list(chooser.pictures.missing)):
        more = f" and {len(missing) - _NAMES_SHOWN:,} more" if len(missing) > _NAMES_SHOWN else ""
        log.warning(
            "%s missing or damaged, so plain colours stand in (--assets names the game's folder): %s%s",
            "1 image is" if len(missing) == 1 else f"{len(missing):,} images are",
            ", ".join(missing[:_NAMES_SHOWN]),
            more,
        )
    return Materials(tuple(looks), of_surface, paint, chooser.images, chooser.sky_boxes, chooser.light)


class _Chooser:
    def __init__(self, level: Level, assets: Assets) -> None:
        self._shaders, self._scripts = level.shaders, ShaderScripts(assets)
        self.pictures = Pictures(assets)
        self.light = load_light(level, assets, self.pictures)
        self.images: dict[str, U8] = {}
        self.sky_boxes: dict[str, U8] = {}

    def choose(self, shader: int, has_page: bool) -> tuple[Look | None, Color]:
        """The look, or None for a surface that the game does not draw; and the flat colour."""
        stored, flags, contents = self._shaders[shader].tolist()
        name = stored.partition(b"\0")[0].decode("utf-8", "surrogateescape")
        color = shader_color(name, contents, flags)
        look = None if named_color(name) else self._scripted(name)
        if look and look.sky:
            return self._sky(look, look.sky), color
        if look is None and flags & SurfaceBit.SKY:
            return Look((), Sort.SKY, sky=Sky()), color
        if look is None and not named_color(name):
            look = self._in_light(name_key(name), has_page)
        elif look and not look.stages and not contents & (ContentBit.SOLID | ContentBit.FOG):
            return None, color
        elif look and look.stages and look.blended:
            color = shader_color(name, contents | ContentBit.TRANSLUCENT, flags)

        if look and look.stages and self._load_images(look):
            return replace(
                look, shaded=not self.light.is_lit and look.takes_light and not look.blended
            ), color
        if flags & SurfaceBit.SKY:
            return Look((), Sort.SKY, sky=Sky()), color
        plain = self._painted(color, has_page)
        return replace(plain, faces=look.faces, lifted=look.lifted) if look else plain, color

    def _scripted(self, name: str) -> Look | None:
        try:
            shader = self._scripts.find(name)
        except InputError:  # One broken script must not keep the level from being seen.
            return None
        return read_look(shader) if shader else None

    def _in_light(self, image: str, has_page: bool) -> Look:
        if has_page:
            return Look((Stage((image,)), Stage((LIGHTMAP,), FILTER, coordinates=Rule("lightmap"))))
        return Look((Stage((image,), rgb=Rule("vertex")),))

    def _painted(self, color: Color, has_page: bool) -> Look:
        if color[3] < OPAQUE:
            return Look((Stage((SHADED_PAINT,), BLEND),), Sort.BLENDED)
        return self._in_light(PAINT, has_page) if self.light.is_lit else Look((Stage((SHADED_PAINT,)),))

    def _sky(self, look: Look, sky: Sky) -> Look:
        """Without its box, a sky has a gradient behind its clouds."""
        if sky.box and sky.box not in self.sky_boxes:
            sides = [self.pictures.load(f"{sky.box}_{side}") for side in _BOX_SIDES]
            if any(side is not None for side in sides):
                black = np.zeros((1, 1, 4), np.uint8)
                self.sky_boxes[sky.box] = self.pictures.stack([black if s is None else s for s in sides])
            else:
                sky = replace(sky, box="")
        return replace(look, sky=sky, stages=look.stages if self._load_images(look) else ())

    def _load_images(self, look: Look) -> bool:
        """False if any is missing."""
        names = [name for stage in look.stages if stage.has_files for name in stage.images]
        found = {name: picture for name in names if (picture := self.pictures.load(name)) is not None}
        if complete := len(found) == len(set(names)):
            self.images |= found
        return complete
