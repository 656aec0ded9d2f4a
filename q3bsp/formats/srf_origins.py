"""Where a level's surfaces came from. The level does not record it, but their places tell."""

import math

import numpy as np

from q3bsp.geometry.arrays import F32, F64, I64, Bool, Records, owners, select
from q3bsp.geometry.boxes import grown, overlapping, point_boxes
from q3bsp.geometry.halfspaces import volumes_behind
from q3bsp.model.level import Level, SurfaceKind
from q3bsp.model.source import OF_PROP, SourceMap

_NEAR = 0.1
_SKYBOX_SCALE = 64.0


def positions_of(level: Level, surface: Records) -> F64:
    first = int(surface["first_vertex"])
    return level.vertices["position"][first : first + int(surface["vertex_count"])].astype(np.float64)


def find_makers(level: Level, source: SourceMap, wanted: Bool) -> list[tuple[int, int]]:
    """Each (surface of the world, `wanted` entity that it came from)."""
    if not wanted.any():
        return []
    world = level.models[0]
    numbers = world["first_surface"] + np.arange(world["surface_count"])
    kinds = level.surfaces["kind"][numbers]
    shifts = np.array([entity.origin or (0, 0, 0) for entity in source.entities], np.float64)
    return [
        *_face_makers(level, numbers[kinds == SurfaceKind.PLANAR], source, wanted, shifts),
        *_patch_makers(level, numbers[kinds == SurfaceKind.PATCH], source, wanted, shifts),
        *_prop_makers(level, numbers[kinds != SurfaceKind.PATCH], source, wanted),
    ]


def _face_makers(
    level: Level, numbers: I64, source: SourceMap, wanted: Bool, shifts: F64
) -> list[tuple[int, int]]:
    """A surface came from the side, of the same shader, on which the middle of its first triangle lies."""
    brushes = np.flatnonzero(wanted[source.brushes.entity] & (source.brushes.number != OF_PROP))
    if not len(brushes) or not len(numbers):
        return []
    first_side, sides = select(source.brushes.first_side, brushes)
    entity_of_side = source.brushes.entity[brushes[owners(first_side)]]
    planes = source.brushes.planes[sides]
    planes[:, 3] += (planes[:, :3] * shifts[entity_of_side]).sum(1)
    volumes, side_of_face = volumes_behind(planes, first_side)
    has_volume = np.flatnonzero(np.diff(volumes.first_face))
    surfaces = level.surfaces[numbers]
    middles = _first_triangles(level, surfaces).mean(1, dtype=np.float64)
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
    keys = (positions_of(level, surface).astype(np.float32).tobytes() for surface in level.surfaces[numbers])
    return [
        (number, entity_of[key])
        for number, key in zip(numbers.tolist(), keys, strict=True)
        if key in entity_of
    ]


def _prop_makers(level: Level, numbers: I64, source: SourceMap, wanted: Bool) -> list[tuple[int, int]]:
    entity_of = {
        corners.tobytes(): prop.entity
        for prop in source.props
        if wanted[prop.entity]
        for corners in prop.mesh.positions[prop.mesh.triangles].astype(np.float32)
    }
    keys = (corners.tobytes() for corners in _first_triangles(level, level.surfaces[numbers]))
    return [
        (number, entity_of[key])
        for number, key in zip(numbers.tolist(), keys, strict=True)
        if key in entity_of
    ]


def _first_triangles(level: Level, surfaces: Records) -> F32:
    corners = (
        surfaces["first_vertex"][:, None] + level.indexes[surfaces["first_index"][:, None] + np.arange(3)]
    )
    positions: F32 = level.vertices["position"][corners]
    return positions


def find_skybox_parents(level: Level, source: SourceMap) -> dict[int, int]:
    """For each enlarged copy of a surface in the `_skybox` entity's room, its original."""
    entity = next((each for each in source.entities if each.classname == "_skybox" and each.origin), None)
    if entity is None:
        return {}
    origin = np.array(entity.origin)
    scale = np.array(entity.numbers("_scale", 3) or entity.numbers("_scale", 1) or _SKYBOX_SCALE)
    alike: dict[tuple[int, bytes], list[int]] = {}
    for number, surface in enumerate(level.surfaces[: level.models[0]["surface_count"]]):
        st = level.vertices["st"][surface["first_vertex"] :][: surface["vertex_count"]]
        alike.setdefault((int(surface["shader"]), st.tobytes()), []).append(number)
    parents = {}
    for numbers in filter(lambda numbers: len(numbers) > 1, alike.values()):
        positions = np.array([positions_of(level, surface) for surface in level.surfaces[numbers]])
        # The copy may be turned, which leaves its vertices as far from the origin as they were.
        reach, enlarged = np.linalg.norm([positions, (positions - origin) * scale], axis=3)
        ends = [0, reach.shape[1] // 2, -1]
        copy, parent = overlapping(point_boxes(reach[:, ends], _NEAR), point_boxes(enlarged[:, ends]))
        is_copy = (copy > parent) & (np.abs(reach[copy] - enlarged[parent]).max(1) <= _NEAR)
        copies: dict[int, int] = {}
        for each, original in sorted(zip(copy[is_copy].tolist(), parent[is_copy].tolist(), strict=True)):
            if numbers[each] not in parents and original not in copies:  # Twins pair off in order.
                copies[original], parents[numbers[each]] = each, numbers[original]
    return parents
