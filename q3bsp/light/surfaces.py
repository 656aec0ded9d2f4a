"""All that the light stage knows of each surface, from its entity, its shader and the options."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F32, F64, I64, Bool, Records
from q3bsp.light.lightmaps.skybox_copies import find_originals
from q3bsp.light.optics import Optics, world_light
from q3bsp.light.options import LightOptions
from q3bsp.light.settings import MAX_SAMPLE_SIZE, SampleSizes, is_lightmapped, lighting_by_surface
from q3bsp.model.entities import Entity
from q3bsp.model.level import Level
from q3bsp.model.source import SourceMap

_COARSE = 4.0  # How much larger the texels of fast light are.


class Surfaces(NamedTuple):
    optics: Records  # Its shader's, without the colours.
    casts: I64  # A shadow group, as is the next.
    receives: I64
    ambient: F32  # (n, 3)
    spacing: F64  # Map units to a texel, or 0 for one that has no lightmap.
    original: I64  # The surface that it is a sky box's copy of, or -1.

    @property
    def is_lit(self) -> Bool:
        is_lit: Bool = self.optics["drawn"] & (self.original < 0)
        return is_lit

    def after(self, old: I64) -> "Surfaces":
        """For surfaces that were cut from those with the rising numbers `old`."""
        original = np.where(self.original < 0, -1, np.searchsorted(old, self.original))
        return Surfaces._make(column[old] for column in self._replace(original=original))


def surface_table(
    level: Level, world: Entity, source: SourceMap | None, optics: Optics, options: LightOptions
) -> Surfaces:
    sizes = SampleSizes(options.sample_size, options.min_sample_size)
    own = optics.table[level.surfaces["shader"]]
    settings = lighting_by_surface(replace(level, entities=(world, *level.entities[1:])), source, sizes)
    casts, receives, size = np.array([each[:3] for each in settings], np.int64).reshape(-1, 3).T
    usual = world_light(world, "_ambient", "ambient")
    ambient = np.array([each.ambient or usual for each in settings], np.float32).reshape(-1, 3)
    by_shader = (own["sample_size"] * [each.scale for each in settings]).clip(sizes.least, MAX_SAMPLE_SIZE)
    size = np.where(own["sample_size"] > 0, by_shader.astype(int), size) * is_lightmapped(level)
    spacing = size * (1.0 if options.light == "full" else _COARSE) * options.lightmaps
    return Surfaces(own, casts, receives, ambient, spacing, find_originals(level))
