"""Where light is sampled: at the texels of lightmaps, and at the vertices of surfaces that have none."""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F32, F64, I64, Bool, offsets, owners
from q3bsp.geometry.bezier import tessellate
from q3bsp.light.geometry import (
    NORMAL,
    POSITION,
    UV,
    LightMesh,
    flat_triangles,
    light_mesh,
    smoothed_normals,
    stored_triangles,
    vertex_values,
)
from q3bsp.light.lightmaps.charts import Charts, lay_charts
from q3bsp.light.lightmaps.cutting import Cut
from q3bsp.light.lightmaps.texels import Texels, find_texels
from q3bsp.light.lightmaps.thin_walls import Walls, parting_walls
from q3bsp.light.options import LightOptions
from q3bsp.model.level import Level, SurfaceKind
from q3bsp.model.mesh import control_points

_VERTEX_INSET = 1.0


class Layout(NamedTuple):
    """The samples are the texels, and then the vertices."""

    level: Level  # With its surfaces cut as the lightmaps need.
    mesh: LightMesh
    charts: Charts
    texels: Texels
    vertices: I64
    surface: I64  # By sample, as are the rest.
    anchors: F32
    centres: F32
    normals: F32


def lay_out(cut: Cut, mesh: LightMesh, walls: Walls, is_lit: Bool, options: LightOptions) -> Layout:
    """`mesh` has the surfaces that `is_lit` marks. The layout's has the same triangles, with their UV."""
    level, values = cut.level, vertex_values(cut.level)
    spacing = np.where(np.isin(np.arange(len(is_lit)), mesh.surface), cut.spacing, 0)

    def must_part(group: I64, spacing: F64) -> I64:
        shared = np.flatnonzero((np.bincount(group)[group] > 1)[mesh.surface])
        surface = mesh.surface[shared]
        return parting_walls(walls, flat_triangles(mesh, shared), group[surface], spacing[surface])[0]

    charts = lay_charts(level, mesh, spacing, cut.flat, options.page_size, must_part)
    values[:, UV] = charts.uv
    if options.shade_angle:
        values[:, NORMAL] = smoothed_normals(level, values, options.shade_angle)
    mesh = light_mesh(level, values, is_lit)
    texels, owner = find_texels(mesh, charts), owners(offsets(level.surfaces["vertex_count"]))
    vertices = np.flatnonzero((is_lit & (spacing == 0))[owner])
    points, normals = _vertex_samples(level, values, is_lit & (spacing == 0))
    pairs = (texels.anchors, points), (texels.centres, points), (texels.normals, normals)
    samples = (np.concatenate([first, second[vertices]], dtype=np.float32) for first, second in pairs)
    return Layout(level, mesh, charts, texels, vertices, np.r_[texels.surface, owner[vertices]], *samples)


def _vertex_samples(level: Level, values: F64, wanted: Bool) -> tuple[F64, F64]:
    """By vertex: a point on its surface, a little way in from it, and the unit normal there."""
    values, corners = values[:, :6].copy(), [stored_triangles(level, wanted)]
    for patch in level.surfaces[wanted & (level.surfaces["kind"] == SurfaceKind.PATCH)]:
        controls = control_points(patch, values)
        controls[:], triangles = tessellate(controls, 2)  # A point of the curve for each control point.
        corners.append(triangles + patch["first_vertex"])
    triangles = np.concatenate(corners)
    points = values[:, POSITION][triangles]
    areas = np.cross(points[:, 2] - points[:, 0], points[:, 1] - points[:, 0])
    by_size = np.argsort(np.linalg.norm(areas, axis=1), kind="stable")  # So the largest is written last.
    inward, flat = np.zeros((2, len(values), 3))
    inward[triangles[by_size]] = (points.mean(1, keepdims=True) - points)[by_size]
    flat[triangles[by_size]] = areas[by_size, None]
    flat[~flat.any(1), 2] = 1
    inward *= _VERTEX_INSET / np.maximum(np.linalg.norm(inward, axis=1, keepdims=True), _VERTEX_INSET)
    normals = np.where(
        np.linalg.norm(values[:, NORMAL], axis=1, keepdims=True) > 0.1, values[:, NORMAL], flat
    )
    return values[:, POSITION] + inward, normals / np.linalg.norm(normals, axis=1, keepdims=True)
