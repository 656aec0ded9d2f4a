"""Matching a level with its map by geometry, as a .bsp does not say what came from where."""

from dataclasses import replace

import numpy as np

from q3bsp.errors import InputError
from q3bsp.geometry.arrays import F64, I64, offsets, owners, ranges, select
from q3bsp.geometry.bvh import corner_boxes, overlapping, point_boxes
from q3bsp.light.geometry import LightMesh, light_mesh, vertex_values
from q3bsp.light.lightmaps.splitting import with_own_vertices
from q3bsp.log import warn
from q3bsp.model.level import Level
from q3bsp.model.source import OF_STATIC_MODEL, SourceMap

_TRIED = 24  # Brushes from each side, spread evenly through it.
_SAME_LEVEL, _UNCHANGED = 0.3, 0.8  # The least shares of those that the other side must have.
_SAME_COSINE, _SAME_DISTANCE = 0.9999, 0.25
_NEAR = 2.0  # Compilers move a vertex by less.


def check_same_level(level: Level, source: SourceMap) -> None:
    """Refuse a map of another level. One may be a part of the other, as with a region, or lamps alone."""
    brushes, world = source.brushes, level.models[0]
    in_world = np.array([not i or each.classname == "func_group" for i, each in enumerate(source.entities)])
    start, sides = select(
        brushes.first_side, np.flatnonzero(in_world[brushes.entity] & (brushes.number != OF_STATIC_MODEL))
    )
    stored = level.brushes[world["first_brush"] :][: world["brush_count"]]
    if len(start) == 1 or not len(stored):
        return
    planes = level.planes[level.brush_sides["plane"][ranges(stored["first_side"], stored["side_count"])]]
    written, compiled = (start, brushes.planes[sides]), (offsets(stored["side_count"]), planes.astype(float))
    share = _share_found(written, compiled, has_bevels=False)
    if share < _UNCHANGED:
        share = max(share, _share_found(compiled, written, has_bevels=True))
    if share < _SAME_LEVEL:
        raise InputError(
            f"{source.name}: this is the map of another level, as they have few brushes in common:"
            " compile it, or name the right map"
        )
    if share < _UNCHANGED:
        warn(source.name, "many of its brushes have changed since the level was compiled")


def _share_found(own: tuple[I64, F64], other: tuple[I64, F64], has_bevels: bool) -> float:
    """Each is where its brushes start, and their planes. A compiled brush has all of its source's planes."""
    (start, planes), (other_start, other_planes) = own, other
    tried = np.unique(np.linspace(0, len(start) - 2, _TRIED).astype(int))
    owner, sizes, found = owners(other_start), np.diff(other_start), 0
    for brush in tried:
        sides = planes[start[brush] : start[brush + 1]]
        is_same = np.zeros(len(owner), bool)
        for side in sides:
            near = np.flatnonzero(abs(other_planes[:, 3] - side[3]) < _SAME_DISTANCE)
            is_same[near] |= other_planes[near, :3] @ side[:3] > _SAME_COSINE
        shared = np.bincount(owner[is_same], minlength=len(sizes))
        found += bool((shared >= np.maximum(sizes if has_bevels else len(sides), 1)).any())
    return found / len(tried)


def matching_surfaces(level: Level, twin: Level) -> I64:
    """By surface of `level`: the one of `twin` that draws the same thing in the same place, or -1."""
    own, other = _mesh(level), _mesh(twin)
    by_size = np.lexsort((-own.areas, own.surface))
    largest = by_size[np.unique(own.surface[by_size], return_index=True)[1]]
    points, corners = own.corners(largest).mean(1), other.corners()
    point, triangle = overlapping(point_boxes(points, _NEAR), corner_boxes(corners))
    surface, candidate, normals = (
        own.surface[largest[point]],
        other.surface[triangle],
        other.normals[triangle],
    )

    spokes = points[point, None] - corners[triangle]
    edges = np.roll(corners[triangle], -1, 1) - corners[triangle]
    outward = np.cross(normals[:, None], edges) / np.linalg.norm(edges, axis=2, keepdims=True)
    distance = (spokes * outward).sum(2).max(1).clip(min=0) + abs((spokes[:, 0] * normals).sum(1))
    names = (np.char.lower(each.shaders["name"])[each.surfaces["shader"]] for each in (level, twin))
    is_unlike = next(names)[surface] != next(names)[candidate]
    is_unlike |= (own.normals[largest[point]] * normals).sum(1) < 0.5
    is_unlike |= (surface < level.models[0]["surface_count"]) != (candidate < twin.models[0]["surface_count"])
    worst_first = np.argsort(-distance, kind="stable")
    pairs = worst_first[(~is_unlike & (distance < _NEAR))[worst_first]]
    matches = np.full(len(level.surfaces), -1)
    matches[surface[pairs]] = candidate[pairs]
    return matches


def _mesh(level: Level) -> LightMesh:
    """Brush entities stay where they are stored, as they may have been moved in the map since."""
    level = with_own_vertices(replace(level, entities=()))
    return light_mesh(level, vertex_values(level), np.ones(len(level.surfaces), bool))
