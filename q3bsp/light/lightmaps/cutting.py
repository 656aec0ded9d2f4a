"""Giving the parts of a surface vertices of their own, so that each can have its own texels.

The parts stay in the one surface, and so the level's leaves stay as they are. If they would have too many
vertices or texels for that, other sizes of texel are tried. Only if none fits does each become a surface,
or, where the leaves must not change, is the surface left whole.
"""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64, I64, Bool, distinct_rows
from q3bsp.geometry.bvh import corner_boxes, overlapping, point_boxes
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.tjunctions import watertight_mesh
from q3bsp.geometry.tolerances import WELD
from q3bsp.light.geometry import (
    POSITION,
    LightMesh,
    corner_weights,
    flat_triangles,
    light_mesh,
    vertex_values,
)
from q3bsp.light.lightmaps.charts import NO_AXIS, least_spacing, projected, projection_axes
from q3bsp.light.lightmaps.parts import Parts, convex_faces, find_parts
from q3bsp.light.lightmaps.splitting import NewTriangles, new_triangles, with_triangles
from q3bsp.light.lightmaps.thin_walls import Walls
from q3bsp.log import warn
from q3bsp.model.level import Level, SurfaceKind, models_of
from q3bsp.model.mesh import triangulate

_MOST_PASSES = 8
_FINER, _COARSER = (1, 2, 4, 8, 16), (1.125, 1.25, 1.5)  # Finer texels make fewer walls thin.
_LEFT_WHOLE = "light may pass under thin walls here, as only a compile may split it into several surfaces"


class Limits(NamedTuple):
    page_size: int
    vertices: int  # In one surface.
    may_split: bool  # If not, only a curved surface may, as it can have no chart otherwise.


class Cut(NamedTuple):
    level: Level
    old: I64  # By surface: its number before.
    spacing: F64  # By surface.
    flat: F64  # By vertex: where it lies in its chart, in map units, if its surface has parts; else NaN.


class _Plan(NamedTuple):
    parts: Parts
    spacing: F64  # By surface, as are the rest; 0 for one that has no parts at its usual spacing.
    is_changed: Bool  # Whether its parts need new vertices.
    is_over: Bool  # Whether they are past a limit.


def cut_surfaces(level: Level, walls: Walls, spacing: F64, may_change: Bool, limits: Limits) -> Cut:
    """`spacing` and `may_change` are by surface. A spacing of 0 is for one with no lightmap."""
    old, is_due = np.arange(len(spacing)), np.ones(len(spacing), bool)
    may_change = may_change & (level.surfaces["kind"] == SurfaceKind.PLANAR)
    # The last pass finds nothing left to cut. So does the first of a later run, which gives the same bytes.
    for count in range(1, _MOST_PASSES + 1):
        cutter = _Cutter(level, walls, may_change[old], limits)
        plan = cutter.plan(spacing[old] * is_due, by_faces=count == 1)
        if not (count < _MOST_PASSES and (plan.is_changed | plan.is_over).any()):
            break
        triangles, is_due = cutter.new_triangles(plan), plan.spacing > 0
        is_due[triangles.surface] = True
        level, parent = with_triangles(level, triangles, plan.is_over, limits.vertices)
        old, is_due = old[parent], is_due[parent]
    return Cut(level, old, np.where(plan.spacing > 0, plan.spacing, spacing[old]), cutter.flat_vertices(plan))


class _Cutter:
    """One pass over a level as it stands."""

    def __init__(self, level: Level, walls: Walls, may_change: Bool, limits: Limits) -> None:
        self._level, self._walls, self._limits, self._count = level, walls, limits, len(may_change)
        values = vertex_values(level)
        self._positions, self._mesh = values[:, POSITION], light_mesh(level, values, may_change)
        stored = triangulate(level, level.surfaces[may_change], np.arange(len(values))[:, None]).points
        self._vertices = stored[self._mesh.triangles, 0]  # By triangle of the mesh.
        self._axes, self._model = projection_axes(self._mesh, self._count)[0], models_of(level, "surface")

    def plan(self, spacing: F64, by_faces: bool) -> _Plan:
        """Each surface's parts, at the first spacing where they fit, or else at the usual one.

        Cutting `by_faces` adds no vertex between the triangles of one face.
        """
        owner, is_curved = self._mesh.surface.repeat(3), self._axes == NO_AXIS
        corners = projected(self._mesh.corners().reshape(-1, 3), self._axes[owner])
        least = least_spacing(corners, owner, self._count, self._limits.page_size) * ~is_curved
        spacing = np.maximum(spacing, least) * ((spacing > 0) & ((self._model == 0) | is_curved))
        parts, _, is_changed, is_over = self._try(spacing, by_faces)
        chosen = spacing * self._has(parts)
        finer = 2 ** (np.ceil(np.log2(np.maximum(spacing, 1))) - 1)
        for other in *(finer / each for each in _FINER), *(np.ceil(spacing * each) for each in _COARSER):
            if (is_tried := is_over & (other >= np.maximum(least, 1))).any():
                trial = self._try(other * is_tried, by_faces)
                fits = is_tried & ~trial.is_over
                parts = Parts.join(self._of(parts, ~fits), self._of(trial.parts, fits))
                chosen[fits], is_changed[fits], is_over[fits] = other[fits], trial.is_changed[fits], False
        is_cut = ~is_over | is_curved | self._limits.may_split
        for surface in np.flatnonzero(~is_cut):
            x, y, z = self._mesh.corners(np.flatnonzero(self._mesh.surface == surface))[0, 0]
            warn(f"the surface at ({x:.0f} {y:.0f} {z:.0f})", _LEFT_WHOLE)
        return _Plan(self._of(parts, is_cut), chosen * is_cut, is_changed & is_cut, is_over & is_cut)

    def new_triangles(self, plan: _Plan) -> NewTriangles:
        """The cuts end on the edges of other surfaces, which take those corners in if they have room."""
        mesh, model, is_changed = self._mesh, self._model, plan.is_changed | plan.is_over
        ends, is_wanted = self._of(plan.parts, is_changed).polygons.faces.points, is_changed.copy()
        is_wanted[_touched(mesh, np.flatnonzero((~is_changed & (model == 0))[mesh.surface]), ends)] = True
        whole = Parts.whole(mesh, np.flatnonzero((is_wanted & ~self._has(plan.parts))[mesh.surface]))
        parts = Parts.join(self._of(plan.parts, is_wanted), whole)
        triangles = self._triangles(parts, model)
        if not (is_full := self._has_too_many(triangles) & ~plan.is_over).any():
            return triangles
        apart = np.where(is_full, model.max() + is_full.cumsum(), model)
        return self._triangles(self._of(parts, is_changed | ~is_full), apart)

    def flat_vertices(self, plan: _Plan) -> F64:
        parts = self._of(plan.parts, ~plan.is_changed)
        flat, vertices = np.full((len(self._positions), 2), np.nan), self._vertices[parts.source].ravel()
        flat[vertices] = projected(self._positions[vertices], parts.axis.repeat(3)) + parts.shift.repeat(3, 0)
        return flat

    def _try(self, spacing: F64, by_faces: bool) -> _Plan:
        mesh, axes = self._mesh, self._axes
        triangles = Parts.whole(mesh, np.flatnonzero(spacing[mesh.surface] > 0))
        parts = find_parts(self._walls, mesh, triangles, axes, spacing)
        is_changed = is_over = self._shares_vertices(parts)
        if by_faces and is_changed.any():
            faces = convex_faces(self._level, mesh, self._vertices, np.flatnonzero(is_changed[mesh.surface]))
            faces = find_parts(self._walls, mesh, faces, axes, spacing)
            parts = Parts.join(self._of(parts, ~self._has(faces)), faces)
        if is_changed.any():
            is_over = self._has_too_many(self._triangles(self._of(parts, is_changed), np.arange(self._count)))
        corners, piece = parts.flat_corners()
        least = least_spacing(corners, mesh.surface[parts.source[piece]], self._count, self._limits.page_size)
        return _Plan(parts, spacing, is_changed, is_over | (least > spacing))

    def _triangles(self, parts: Parts, group: I64) -> NewTriangles:
        """With no T-junction within any one `group` of surfaces."""
        mesh, old = self._mesh, np.flatnonzero(self._has(parts)[self._mesh.surface])
        # The old triangles only lend their corners, which other surfaces may end on.
        polygons = Polygons.join([parts.polygons.faces, flat_triangles(mesh, old).faces])
        points, triangles, piece = watertight_mesh(polygons, group[mesh.surface[np.r_[parts.source, old]]])
        triangles, piece = triangles[piece < len(parts.source)], piece[piece < len(parts.source)]
        source = parts.source[piece]
        corners = self._level.vertices[self._vertices[source]]
        weights = corner_weights(mesh.corners(source), points[triangles])
        return new_triangles(mesh.surface[source], parts.part[piece], corners, weights)

    def _of(self, parts: Parts, is_wanted: Bool) -> Parts:
        return parts.only(is_wanted[self._mesh.surface[parts.source]])

    def _has(self, parts: Parts) -> Bool:
        return np.bincount(self._mesh.surface[parts.source], minlength=self._count) > 0

    def _shares_vertices(self, parts: Parts) -> Bool:
        """By surface: whether two parts come from triangles with a vertex in common."""
        uses = np.c_[self._vertices[parts.source].ravel(), parts.part.repeat(3)]
        first = distinct_rows(uses)[0]
        return self._has(parts.take(first[1:][np.diff(uses[first, 0]) == 0] // 3))

    def _has_too_many(self, triangles: NewTriangles) -> Bool:
        first = np.unique(triangles.corners, return_index=True)[1]
        return np.bincount(triangles.surface[first // 3], minlength=self._count) > self._limits.vertices


def _touched(mesh: LightMesh, triangles: I64, points: F64) -> I64:
    """The surfaces of those triangles that have one of the points inside an edge."""
    corners = mesh.corners(triangles)
    points = points[distinct_rows(points.round(3))[0]]
    triangle, point = overlapping(corner_boxes(corners), point_boxes(points, WELD))
    spokes = corners[triangle] - points[point, None]
    onward = np.roll(spokes, -1, 1)
    slack = WELD * np.linalg.norm(onward - spokes, axis=2)
    is_on = (np.linalg.norm(np.cross(spokes, onward), axis=2) < slack) & ((spokes * onward).sum(2) < -slack)
    touched: I64 = mesh.surface[triangles[triangle[is_on.any(1)]]]
    return touched
