"""A level as the light stage sees it: triangles where the game puts them, and its opaque brushes."""

from typing import NamedTuple

import numpy as np

from q3bsp.bsp.traverse import find_leaves
from q3bsp.geometry.arrays import F64, I64, Bool, offsets, owners, ranges
from q3bsp.geometry.normals import smoothed
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.polytopes import Polytopes, volumes_behind
from q3bsp.geometry.tolerances import FAR
from q3bsp.model.contents import Contents, shader_contents
from q3bsp.model.level import Level, SurfaceKind, models_of
from q3bsp.model.mesh import triangulate
from q3bsp.query.facets import patch_steps
from q3bsp.query.point_contents import LeafBrushes, find_contents

POSITION, NORMAL, ST, UV = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 10)


class LightMesh(NamedTuple):
    """Every triangle has an area."""

    points: F64  # (n, 10) POSITION, NORMAL, ST, and UV in its chart's texels
    triangles: I64
    surface: I64  # By triangle, as are the rest.
    normals: F64
    areas: F64

    def corners(self, which: I64 | slice = slice(None), values: slice = POSITION) -> F64:
        return self.points.take(self.triangles[which], 0)[..., values]


def vertex_values(level: Level) -> F64:
    """As `LightMesh.points`, for the stored vertices. No two surfaces may share one."""
    values = np.zeros((len(level.vertices), 10))
    with np.errstate(invalid="ignore"):  # Files hold signalling NaNs too.
        for name, columns in ("position", POSITION), ("normal", NORMAL), ("st", ST):
            values[:, columns] = level.vertices[name]
    runs = {
        f"*{number}": run
        for number, run in enumerate(level.models[["first_surface", "surface_count"]].tolist())
    }
    for entity in level.entities[1:]:
        if entity.origin and (run := runs.pop(entity.get("model"), None)):
            own = level.surfaces[run[0] : run[0] + run[1]]
            values[ranges(own["first_vertex"], own["vertex_count"]), POSITION] += entity.origin
    return np.nan_to_num(values, copy=False).clip(-FAR, FAR)


def smoothed_normals(level: Level, values: F64, degrees: float) -> F64:
    """By vertex, with faces that meet at less than this angle as one smooth surface."""
    owner, normals = owners(offsets(level.surfaces["vertex_count"])), values[:, NORMAL].copy()
    faces = np.flatnonzero((level.surfaces["kind"] == SurfaceKind.PLANAR)[owner] & normals.any(1))
    model = models_of(level, "surface")[owner[faces]]
    normals[faces] = smoothed(values[faces, POSITION], normals[faces], model, np.full(len(faces), degrees))
    return normals


def light_mesh(level: Level, values: F64, wanted: Bool) -> LightMesh:
    """The triangles of the `wanted` surfaces."""
    chosen = np.flatnonzero(wanted & (level.surfaces["kind"] != SurfaceKind.FLARE))
    surfaces = level.surfaces[chosen]
    points, _, triangles, first = triangulate(
        level, surfaces, values, patch_steps(surfaces, values[:, POSITION])
    )
    a, b, c = points[:, POSITION][triangles.T]
    normals = np.cross(c - a, b - a) / 2
    areas = np.linalg.norm(normals, axis=1)
    kept = np.flatnonzero(areas > 1e-6)
    return LightMesh(
        points, triangles[kept], chosen[owners(first)[kept]], normals[kept] / areas[kept, None], areas[kept]
    )


def stored_triangles(level: Level, wanted: Bool) -> I64:
    """The (n, 3) vertices of the triangles that the `wanted` surfaces store."""
    first, count = level.surfaces["first_index"][wanted], level.surfaces["index_count"][wanted]
    corners = level.indexes[ranges(first, count)] + level.surfaces["first_vertex"][wanted].repeat(count)
    return np.array(corners, np.int64).reshape(-1, 3)


def is_open(level: Level, points: F64) -> Bool:
    """Whether each point is inside the level, and in no opaque brush."""
    leaves = find_leaves(level.tree, points)
    inside: Bool = level.leaves["cluster"][leaves] >= 0
    contents = find_contents(LeafBrushes.of(level), points[inside], leaves[inside])
    inside[inside] = contents & Contents.OCCLUDER.value == 0
    return inside


def opaque_brushes(level: Level) -> tuple[Polytopes, I64]:
    """Those of the world, and the shader of each face."""
    world = level.models[0]
    brushes = level.brushes[world["first_brush"] :][: world["brush_count"]]
    brushes = brushes[shader_contents(level.shaders)[brushes["shader"]] & Contents.OCCLUDER.value != 0]
    sides = level.brush_sides[ranges(brushes["first_side"], brushes["side_count"])]
    volumes, side = volumes_behind(
        level.planes[sides["plane"]].astype(np.float64), offsets(brushes["side_count"])
    )
    return volumes, sides["shader"][side].astype(np.int64)


def affine_maps(corners: F64, values: F64) -> F64:
    """The (n, k, 4) matrices that take a point of each (n, 3, 3) triangle to its (n, 3, k) values."""
    u, v = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    normal = np.cross(u, v)
    gradients = np.stack([np.cross(v, normal), np.cross(normal, u)], 1)
    gradients /= np.maximum((normal**2).sum(1), 1e-30)[:, None, None]
    linear = (values[:, 1:] - values[:, :1]).swapaxes(1, 2) @ gradients
    return np.concatenate([linear, values[:, 0, :, None] - linear @ corners[:, 0, :, None]], 2)


def corner_weights(corners: F64, points: F64) -> F64:
    """The (n, k, 3) weights of (n, k, 3) points in the (n, 3, 3) `corners` of triangles."""
    maps = affine_maps(corners, np.broadcast_to(np.eye(3), corners.shape))
    return points @ maps[..., :3].swapaxes(1, 2) + maps[:, None, :, 3]


def flat_triangles(mesh: LightMesh, which: I64) -> Polytopes:
    corners, normals = mesh.corners(which), mesh.normals[which]
    planes = np.c_[normals, (normals * corners[:, 0]).sum(1)]
    return Polytopes.flat(Polygons(corners.reshape(-1, 3), 3 * np.arange(len(which) + 1)), planes)
