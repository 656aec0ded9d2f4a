"""What each of a level's shaders does with light: how it glows, reflects and filters."""

from typing import NamedTuple

import numpy as np

from q3bsp.formats.assets.material_library import MaterialLibrary
from q3bsp.formats.assets.shader_directives import numbers_of
from q3bsp.geometry.arrays import F32, F64, U8, Records
from q3bsp.model.entities import Entity
from q3bsp.model.level import Level
from q3bsp.model.materials import LIQUID, ContentBit, Material, SurfaceBit
from q3bsp.model.plain import named_color
from q3bsp.model.shader import Shader
from q3bsp.model.source import SourceMap

_SEE_THROUGH = int(ContentBit.TRANSLUCENT | ContentBit.FOG | LIQUID)
_FILTERING = int(SurfaceBit.ALPHASHADOW | SurfaceBit.LIGHTFILTER)
_OPTICS = np.dtype(
    [
        *((name, bool) for name in ("drawn", "sky", "opaque", "is_filter", "two_sided", "sprite", "fog")),
        *((name, bool) for name in ("q3map_nofast", "q3map_nodirty", "q3map_novertexlight")),
        ("filter_number", int),  # In `Optics.filters`.
        ("color", float, 3),  # Of its light, with 1 as the largest channel.
        ("albedo", float, 3),
        ("sky_box", float, (5, 3)),  # The mean of each side above the horizon, or zeros.
        ("glow", float),
        ("subdivide", float),
        ("backsplash", float, 2),  # Per cent, and distance.
        ("vertex_scale", float),
        ("lift", float),  # How far off the surface light is sampled.
        ("sample_size", int),  # 0 if the shader sets none.
    ]
)


class Optics(NamedTuple):
    table: Records  # _OPTICS, by shader record
    scripts: list[Shader]
    filters: U8  # (n, side, side, 3) how much of each colour passes


def read_optics(level: Level, library: MaterialLibrary, source: SourceMap | None) -> Optics:
    """All but what depends on images, which `colors.py` adds."""
    known = _known_materials(level, source)
    table, scripts = np.zeros(len(level.shaders), _OPTICS), [Shader()] * len(level.shaders)
    for number in np.unique(level.surfaces["shader"]).tolist():
        stored, flags, contents = level.shaders[number].tolist()
        name, row = stored.decode(errors="surrogateescape"), table[number]
        scripts[number] = (known.get(number) or library.material(name)).shader
        _read_directives(row, scripts[number])
        row["drawn"], row["sky"] = not flags & SurfaceBit.NODRAW, bool(flags & SurfaceBit.SKY)
        row["is_filter"] = row["drawn"] and bool(flags & _FILTERING or is_tinted(name))
        row["opaque"] = row["drawn"] and not (contents & _SEE_THROUGH or row["is_filter"])
    return Optics(table, scripts, np.empty((0, 1, 1, 3), np.uint8))


def is_tinted(name: str) -> bool:
    """Whether this is a plain colour that lets light through."""
    return bool((color := named_color(name)) and color[3] < 255)


def _known_materials(level: Level, source: SourceMap | None) -> dict[int, Material]:
    """By shader record. After a compile, it is the material that the map used, even if remapped."""
    if not source:
        return {}
    named = {each.name.encode(errors="surrogateescape"): each for each in source.materials}
    known = {i: named[name] for i, name in enumerate(level.shaders["name"].tolist()) if name in named}
    if level.provenance:
        uses = zip(level.surfaces["shader"].tolist(), level.provenance.material.tolist(), strict=True)
        known |= {shader: source.materials[material] for shader, material in uses if material >= 0}
    return known


def world_light(world: Entity, *keys: str) -> F32:
    """The value of the first of these keys that is set, in worldspawn's `_color`."""
    color = np.clip(world.numbers("_color", 3) or (0, 0, 0), -1e6, 1e6)
    return np.array((color if color.any() else np.ones(3)) * world.number(*keys), np.float32)


def normalised(color: F64) -> F64:
    """With 1 as its largest channel. Black becomes white."""
    return color / color.max() if color.max() > 0 else np.ones(3)


def _read_directives(row: Records, script: Shader) -> None:
    for name in "q3map_nofast", "q3map_nodirty", "q3map_novertexlight":
        row[name] = name in script
    deforms = (line.arguments[:1] for line in script.directives if line.keyword == "deformvertexes")
    row["sprite"] = any("".join(kind).lower().startswith("autosprite") for kind in deforms)
    row["two_sided"], row["fog"] = script.faces == "both", script.fog is not None
    row["glow"] = max(numbers_of(script, "q3map_surfacelight", 0)[0], 0)
    row["subdivide"] = max(numbers_of(script, "q3map_lightsubdivide", 0)[0], 0) or 999
    row["backsplash"] = numbers_of(script, "q3map_backsplash", 5, 23)
    (row["vertex_scale"],) = numbers_of(script, "q3map_vertexscale", 1)
    row["lift"] = max(numbers_of(script, "q3map_lightmapsampleoffset", 1)[0], 0.25)
    row["sample_size"] = np.clip(numbers_of(script, "q3map_lightmapsamplesize", 0)[0], 0, 16_384)
