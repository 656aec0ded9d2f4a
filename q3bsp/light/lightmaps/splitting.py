"""Giving a level's surfaces new triangles. If one is split, its leaves list all that it becomes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64, I64, Bool, Records, distinct_rows, offsets, ranges
from q3bsp.model.level import Level, Provenance
from q3bsp.model.mesh import batch_triangles

_FIELDS = {"position": 2**8, "st": 2**14, "normal": 2**10, "color": 1}  # Vertices that round alike are one.
_BLEND_ERROR = 2.0  # In those steps.


def with_own_vertices(level: Level) -> Level:
    """No vertex or index is shared by two surfaces, or belongs to none."""
    surfaces = level.surfaces.copy()
    vertices = level.vertices.take(ranges(surfaces["first_vertex"], surfaces["vertex_count"]))
    indexes = level.indexes[ranges(surfaces["first_index"], surfaces["index_count"])]
    for kind in "vertex", "index":
        surfaces[f"first_{kind}"] = offsets(surfaces[f"{kind}_count"])[:-1]
    return replace(level, surfaces=surfaces, vertices=vertices, indexes=indexes)


class NewTriangles(NamedTuple):
    """Sorted by surface and part. No two parts share a vertex."""

    surface: I64  # By triangle, as are the next two.
    part: I64
    corners: I64  # (n, 3) rows of `vertices`
    vertices: Records


def is_blend(vertices: Records, corners: Records, weights: F64) -> Bool:
    """Whether each (n, 3) of the `vertices` are what their weights in the `corners` would make of them."""
    with np.errstate(invalid="ignore"):  # A value that is not finite agrees with none.
        errors = [np.abs(weights @ corners[k] - vertices[k]).max((1, 2)) * _FIELDS[k] for k in _FIELDS]
    agrees: Bool = np.max(errors, 0) < _BLEND_ERROR
    return agrees


def new_triangles(surface: I64, part: I64, corners: Records, weights: F64) -> NewTriangles:
    """Each lies at (3, 3) weights in the three vertices that are its `corners`."""
    vertices = np.zeros_like(corners)
    for name in _FIELDS:
        values = weights @ np.nan_to_num(corners[name])
        vertices[name] = values.round().clip(0, 255) if name == "color" else values
    _, part = distinct_rows(np.c_[surface, part])
    order = np.argsort(part, kind="stable")
    vertices = vertices[order].ravel()
    keys = (np.rint(vertices[name].astype(np.float64) * steps) for name, steps in _FIELDS.items())
    first, vertex = distinct_rows(np.column_stack([part[order].repeat(3), *keys]))
    return NewTriangles(surface[order], part[order], vertex.reshape(-1, 3), vertices[first])


def with_triangles(level: Level, triangles: NewTriangles, is_split: Bool, most: int) -> tuple[Level, I64]:
    """Also gives each surface's old number. One that `is_split` gives way to its parts.

    No new surface has more than the `most` vertices.
    """
    surface = triangles.surface
    _, group = distinct_rows(np.c_[surface, triangles.part * is_split[surface]])
    batches = batch_triangles(triangles.corners, group, most)
    first_index = 3 * np.searchsorted(batches.of_triangle, np.arange(len(batches.first_vertex)))
    parent = surface[first_index[:-1] // 3]
    parts = level.surfaces[parent]
    parts["first_vertex"] = len(level.vertices) + batches.first_vertex[:-1]
    parts["first_index"] = len(level.indexes) + first_index[:-1]
    parts["vertex_count"], parts["index_count"] = np.diff(batches.first_vertex), np.diff(first_index)

    kept = np.setdiff1d(np.arange(len(level.surfaces)), surface)
    order = np.argsort(np.r_[kept, parent], kind="stable")
    old = np.r_[kept, parent][order]
    new = offsets(np.bincount(old, minlength=len(level.surfaces)))
    listed, leaves, models = level.leaf_surfaces, level.leaves.copy(), level.models.copy()
    for runs, start in (leaves, offsets(np.diff(new)[listed])), (models, new):
        begin = runs["first_surface"].clip(0, len(start) - 1)  # That of an empty run may be anything.
        runs["first_surface"] += start[begin] - begin
        runs["surface_count"] = start[begin + runs["surface_count"]] - start[begin]
    if known := level.provenance:
        original = np.where(known.original < 0, -1, new[known.original])
        known = Provenance(known.entity[old], original[old], known.material[old])
    level = replace(
        level,
        surfaces=np.concatenate([level.surfaces[kept], parts])[order],
        vertices=np.concatenate([level.vertices, triangles.vertices[batches.vertices]]),
        indexes=np.concatenate([level.indexes, batches.indexes.ravel()]),
        leaf_surfaces=ranges(new[listed], np.diff(new)[listed]).astype(np.int32),
        leaves=leaves,
        models=models,
        provenance=known,
    )
    return with_own_vertices(level), old
