"""The `.srf` file, which tells q3map2's light stage how to light each surface of a level."""

import math
import re
from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64, I64, Bool, Records, distinct_rows, offsets, owners, ranges, select
from q3bsp.geometry.boxes import grown, overlapping, point_boxes
from q3bsp.geometry.halfspaces import volumes_behind
from q3bsp.model.entities import Entity
from q3bsp.model.level import Level, SurfaceKind
from q3bsp.model.materials import SurfaceBit
from q3bsp.model.source import SourceMap

SAMPLE_SIZE = 16  # Map units to a lightmap texel.
MAX_SAMPLE_SIZE = 16_384

_AXES = np.array(
    [[0, 0, 1], [0, 0, -1], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]]
)  # The first wins a tie.
_TIE = 1e-4
_FLAT_ENOUGH = 0.4  # The cosine between a patch and the axis that its lightmap is projected along.
_NEAR = 0.1
_WORD = re.compile(r"[\w/.+-]+", re.ASCII)


class _Lighting(NamedTuple):
    """What an entity's keys say about the lighting of its surfaces."""

    casts: int
    receives: int
    sample_size: int
    ambient: tuple[float, ...] | None

    def lines(self) -> list[str]:
        ambient = [f"ambientColor {_vector(self.ambient)}"] if self.ambient else []
        shadows = [f"castShadows {self.casts}", f"receiveShadows {self.receives}"]
        return [*shadows, f"sampleSize {self.sample_size}", *ambient]


def write_srf(
    level: Level, source: SourceMap | None = None, sample_size: int = SAMPLE_SIZE, min_sample_size: int = 1
) -> bytes:
    """Groups are not in the level, so their keys count only if its `source` is given."""
    sizes = sample_size, min_sample_size
    world = _lighting(level.entities[0], *sizes, casts=1)
    lighting = [world] * len(level.surfaces)
    by_model = {entity.get("model"): entity for entity in reversed(level.entities)}
    for number, model in enumerate(level.models[1:], 1):
        own = _lighting(by_model.get(f"*{number}", Entity(())), *sizes, casts=0)
        lighting[model["first_surface"] : model["first_surface"] + model["surface_count"]] = [own] * int(
            model["surface_count"]
        )
    if source:
        of_entity = [_lighting(entity, *sizes, casts=1) for entity in source.entities]
        stored = {entity.classname for entity in level.entities}
        is_merged = np.array([entity.classname not in stored for entity in source.entities])
        for surface, entity in _makers(level, source, is_merged & [own != world for own in of_entity]):
            lighting[surface] = of_entity[entity]

    default = _Lighting(1, 1, sample_size, world.ambient or (0, 0, 0)).lines()
    blocks = [_block("default", [*default, "longestCurve 0"])]
    shaders = level.shaders[level.surfaces["shader"]]
    is_lightmapped = np.isin(level.surfaces["kind"], [SurfaceKind.PLANAR, SurfaceKind.PATCH])
    is_lightmapped &= shaders["surface_flags"] & SurfaceBit.NOLIGHTMAP == 0
    axes, curves = _lightmap_axes(level).tolist(), _longest_curves(level).tolist()
    axis_lines = [f"lightmapAxis {_vector(axis)}" for axis in _AXES.tolist()]
    for number, name in enumerate(shaders["name"].tolist()):
        own = lighting[number] if is_lightmapped[number] else lighting[number]._replace(sample_size=0)
        lines = [*_shader_line(name), *(line for line in own.lines() if line not in default)]
        if curves[number]:
            lines.append(f"longestCurve {curves[number]:f}")
        if is_lightmapped[number] and axes[number] >= 0:
            lines.append(axis_lines[axes[number]])
        blocks.append(_block(str(number), lines))
    return "\n".join(blocks).encode(errors="surrogateescape")


def _block(title: str, lines: list[str]) -> str:
    return "\n\t".join([f"{title}\n{{", *lines]) + "\n}\n"


def _vector(numbers: tuple[float, ...]) -> str:
    return "( {:f} {:f} {:f} )".format(*numbers)


def _shader_line(stored_name: bytes) -> list[str]:
    """A name that cannot be quoted is left for the light stage to find in the level."""
    name = stored_name.decode(errors="surrogateescape")
    if _WORD.fullmatch(name) and "//" not in name:
        return [f"shader {name}"]
    return [] if re.search(r'["\x00-\x1f]', name) else [f'shader "{name}"']


def _lighting(entity: Entity, sample_size: int, min_sample_size: int, casts: int) -> _Lighting:
    """As in q3map2, no entity takes its sample size or its shadows from worldspawn."""

    def number(default: float, *keys: str) -> float:
        return next((found[0] for key in keys if (found := entity.numbers(key, 1))), default)

    size = int(number(0, "_lightmapsamplesize", "_samplesize", "_ss"))
    scale = number(0, "lightmapscale", "_lightmapscale", "_ls")
    scaled = (size if size > 0 else sample_size) * (scale if scale > 0 else 1.0)
    ambient = number(0, "_ambient", "ambient")
    color = entity.numbers("_color", 3) or (0, 0, 0)
    return _Lighting(
        casts=int(number(casts, "_castshadows", "_cs")),
        receives=int(number(1, "_receiveshadows", "_rs")),
        sample_size=int(min(max(scaled, min_sample_size), MAX_SAMPLE_SIZE)),
        ambient=tuple(ambient * part for part in (color if any(color) else (1, 1, 1))) if ambient else None,
    )


def _lightmap_axes(level: Level) -> I64:
    """By surface, the row of _AXES that all of it faces best; -1 for a patch that curves too far."""
    counts = level.surfaces["vertex_count"]
    normals = level.vertices["normal"][ranges(level.surfaces["first_vertex"], counts)]
    facing = np.ones((len(counts), len(_AXES)))
    facing[counts > 0] = np.minimum.reduceat(normals @ _AXES.T, offsets(counts)[:-1][counts > 0])
    best = facing.max(1)
    axis = (facing >= best[:, None] - _TIE).argmax(1)
    return np.where((level.surfaces["kind"] == SurfaceKind.PATCH) & (best < _FLAT_ENOUGH), -1, axis)


def _longest_curves(level: Level) -> F64:
    """By surface. The light stage cuts a patch up by this, so those that touch get the same."""
    patches = np.flatnonzero(level.surfaces["kind"] == SurfaceKind.PATCH)
    _, group = distinct_rows(level.surfaces["patch_box"][patches].reshape(-1, 6))
    longest, curves = np.zeros(len(patches)), np.zeros(len(level.surfaces))
    for patch, its_group in zip(level.surfaces[patches], group, strict=True):
        controls = _corners(level, patch).reshape(patch["patch_rows"], patch["patch_columns"], 3)
        longest[its_group] = max(longest[its_group], *map(_longest_row, (controls, controls.swapaxes(0, 1))))
    curves[patches] = longest[group]
    return curves


def _longest_row(controls: F64) -> float:
    """Along its control points. Straight pieces do not count."""
    legs = np.linalg.norm(np.diff(controls, axis=1), axis=2)
    lengths, chords = legs[:, ::2] + legs[:, 1::2], np.linalg.norm(np.diff(controls[:, ::2], axis=1), axis=2)
    return float(np.where(lengths > chords * (1 + _TIE), lengths, 0).sum(1).max())


def _corners(level: Level, surface: Records) -> F64:
    first = int(surface["first_vertex"])
    return level.vertices["position"][first : first + int(surface["vertex_count"])].astype(np.float64)


def _makers(level: Level, source: SourceMap, wanted: Bool) -> list[tuple[int, int]]:
    """Each (surface of the world, `wanted` entity that it came from). Only their places can tell."""
    if not wanted.any():
        return []
    world = level.models[0]
    numbers = world["first_surface"] + np.arange(world["surface_count"])
    kinds = level.surfaces["kind"][numbers]
    shifts = np.array([entity.origin or (0, 0, 0) for entity in source.entities], np.float64)
    return [
        *_face_makers(level, numbers[kinds == SurfaceKind.PLANAR], source, wanted, shifts),
        *_patch_makers(level, numbers[kinds == SurfaceKind.PATCH], source, wanted, shifts),
    ]


def _face_makers(
    level: Level, numbers: I64, source: SourceMap, wanted: Bool, shifts: F64
) -> list[tuple[int, int]]:
    """A surface came from the side, of the same shader, on which the middle of its first triangle lies."""
    brushes = np.flatnonzero(wanted[source.brushes.entity])
    if not len(brushes) or not len(numbers):
        return []
    first_side, sides = select(source.brushes.first_side, brushes)
    entity_of_side = source.brushes.entity[brushes[owners(first_side)]]
    planes = source.brushes.planes[sides]
    planes[:, 3] += (planes[:, :3] * shifts[entity_of_side]).sum(1)
    volumes, side_of_face = volumes_behind(planes, first_side)
    has_volume = np.flatnonzero(np.diff(volumes.first_face))
    surfaces = level.surfaces[numbers]
    corners = (
        surfaces["first_vertex"][:, None] + level.indexes[surfaces["first_index"][:, None] + np.arange(3)]
    )
    middles = level.vertices["position"][corners].mean(1, dtype=np.float64)
    surface, volume = overlapping(point_boxes(middles), grown(volumes.take(has_volume).boxes(), _NEAR))

    first_face, face = select(volumes.first_face, has_volume[volume])
    pair, side = owners(first_face), side_of_face[face]
    surface = surface[pair]
    heights = (middles[surface] * planes[side, :3]).sum(1) - planes[side, 3]
    is_on = (np.bincount(pair, heights > _NEAR)[pair] == 0) & (heights > -_NEAR)
    is_on &= (surfaces["normal"][surface] * planes[side, :3]).sum(1) > math.cos(0.1)
    names = np.array([material.name.encode(errors="surrogateescape") for material in source.materials])
    is_on &= names[source.brushes.material[sides[side]]] == level.shaders["name"][surfaces["shader"][surface]]
    return list(zip(numbers[surface[is_on]].tolist(), entity_of_side[side[is_on]].tolist(), strict=True))


def _patch_makers(
    level: Level, numbers: I64, source: SourceMap, wanted: Bool, shifts: F64
) -> list[tuple[int, int]]:
    entity_of = {
        (patch.controls[..., :3] + shifts[patch.entity]).astype(np.float32).tobytes(): patch.entity
        for patch in source.patches
        if wanted[patch.entity]
    }
    keys = (_corners(level, surface).astype(np.float32).tobytes() for surface in level.surfaces[numbers])
    return [
        (number, entity_of[key])
        for number, key in zip(numbers.tolist(), keys, strict=True)
        if key in entity_of
    ]
