"""Give every surface of a level its look, and load the images for it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from q3bsp.errors import InputError
from q3bsp.formats.assets import Assets, name_key
from q3bsp.formats.shader_scripts import Shader, ShaderScripts
from q3bsp.geometry.arrays import I64, U8
from q3bsp.model.level import Level, SurfaceKind
from q3bsp.model.materials import Color, ContentBit, SurfaceBit, named_color
from q3bsp.viewer.looks.light import NO_PAGE, Light, load_light
from q3bsp.viewer.looks.look import (
    BLEND,
    FILTER,
    LIGHTMAP,
    PAINT,
    SHADED_PAINT,
    Fog,
    Look,
    Rule,
    Sky,
    Sort,
    Stage,
)
from q3bsp.viewer.looks.pictures import Pictures
from q3bsp.viewer.looks.scripts import read_fog, read_look
from q3bsp.viewer.palette import OPAQUE, shader_color

log = logging.getLogger(__name__)

HIDDEN = -1
_NO_FOG = -1
_BOX_SIDES = "rt", "lf", "bk", "ft", "up", "dn"  # +X, -X, +Y, -Y, +Z, -Z, as sky.glsl has them.
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Materials:
    """A material is a number for a look. They rise in drawing order."""

    looks: tuple[Look, ...]
    of_surface: I64  # (surfaces,) or HIDDEN
    paint: U8  # (surfaces, 4) the colour of PAINT
    images: dict[str, U8]  # (height, width, 4) by the names in the stages
    sky_boxes: dict[str, U8]  # (6, side, side, 3)
    light: Light


def load_materials(level: Level, assets: Assets | None = None) -> Materials:
    """One warning lists the images that `assets` lack. With no assets, all colours are flat."""
    chooser = _Chooser(level, assets or Assets())
    surfaces = level.surfaces
    drawn = level.shaders["surface_flags"][surfaces["shader"]] & SurfaceBit.NODRAW == 0
    drawn &= surfaces["kind"] != SurfaceKind.FLARE
    has_page = chooser.light.cells != NO_PAGE
    fogs = np.where(np.isin(surfaces["fog"], range(len(level.fogs))), surfaces["fog"], _NO_FOG)
    settings = np.column_stack([surfaces["shader"], has_page, fogs])[drawn]
    uses, use_of = np.unique(settings, axis=0, return_inverse=True)
    chosen = [chooser.choose(*use) for use in uses.tolist()]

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
        self._level, self._scripts = level, ShaderScripts(assets)
        self._scripts.find("")  # Reads them all, so that a fault in more than one shader is raised here.
        self.pictures = Pictures(assets)
        self.light = load_light(level, assets, self.pictures)
        self.images: dict[str, U8] = {}
        self.sky_boxes: dict[str, U8] = {}

    def choose(self, shader: int, has_page: bool, fog: int) -> tuple[Look | None, Color]:
        """The look, or None for a surface that the game does not draw; and the flat colour."""
        look, color = self._without_fog(shader, has_page)
        # As in the game, a filter is left alone: what it darkens has its own fog.
        if look and fog != _NO_FOG and not look.only_multiplies:
            look = replace(look, fog=self._fog(fog))
        return look, color

    def _without_fog(self, shader: int, has_page: bool) -> tuple[Look | None, Color]:
        stored, flags, contents = self._level.shaders[shader].tolist()
        name = _decoded(stored)
        script = None if named_color(name) else self._script(name)
        look = read_look(script) if script else self._in_light(name_key(name), has_page)
        color = shader_color(
            name, contents | ContentBit.TRANSLUCENT * bool(look.stages and look.blended), flags
        )
        if look.sky:
            return self._sky(look, look.sky), color
        if not look.stages and not contents & ContentBit.SOLID:
            return None, color

        if flags & SurfaceBit.SKY and not (script and look.stages and self._load_images(look)):
            return Look((), Sort.SKY, sky=Sky()), color
        if look.stages and not named_color(name) and self._load_images(look):
            look = replace(look, shaded=not self.light.is_lit and look.takes_light and not look.blended)
        else:
            look = replace(self._painted(color, has_page), faces=look.faces, lifted=look.lifted)
        return look, color

    def _script(self, name: str) -> Shader | None:
        try:
            return self._scripts.find(name)
        except InputError:  # One broken script must not keep the level from being seen.
            return None

    def _fog(self, number: int) -> Fog | None:
        level = self._level
        name, brush, side = level.fogs[number].tolist()
        script = self._script(_decoded(name))
        fog = read_fog(script) if script else None
        if fog and 0 <= brush < len(level.brushes) and 0 <= side < level.brushes["side_count"][brush]:
            plane = level.brush_sides["plane"][level.brushes["first_side"][brush] + side]
            return replace(fog, top=tuple(level.planes[plane].tolist()))
        return fog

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
                black = np.zeros((1, 1, 3), np.uint8)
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


def _decoded(name: bytes) -> str:
    return name.partition(b"\0")[0].decode("utf-8", "surrogateescape")
