"""The brushes that the game does not draw, and the structure that is left without detail. Needs no OpenGL."""

from typing import NamedTuple

import numpy as np

from q3bsp.cull.shapes import Shapes
from q3bsp.geometry.arrays import F64, I64, Bool, offsets, owners, ranges, select
from q3bsp.geometry.bvh import overlapping, point_boxes
from q3bsp.geometry.polytopes import Polytopes, volumes_behind
from q3bsp.geometry.tolerances import MAX_COORDINATE, ON_PLANE
from q3bsp.model.contents import Contents, shader_contents
from q3bsp.model.level import Level, SurfaceKind, model_entities, model_origins, models_of
from q3bsp.model.materials import BLOCKING, ContentBit, SurfaceBit
from q3bsp.viewer.overlays.switches import Brushes
from q3bsp.world import World

CAULK, BURIED = (0.93, 0.5, 0.72), (0.56, 0.58, 0.62)
CLIP, TRIGGER = (1.0, 0.15, 0.15), (1.0, 0.6, 0.1)
HINT, SKIP, PORTAL = (0.85, 1.0, 0.1), (0.6, 0.6, 0.45), (0.6, 0.35, 1.0)

_CLIPS = int(ContentBit.PLAYERCLIP | ContentBit.MONSTERCLIP | ContentBit.BOTCLIP | ContentBit.DONOTENTER)
_PORTALS = int(ContentBit.AREAPORTAL | ContentBit.CLUSTERPORTAL)
_OFF_FACE = 0.25  # How far to either side of a face its contents are looked up.
_PROBES = np.r_[[[1 / 3] * 3], 0.05 + 0.85 * np.eye(3)]  # A triangle's middle, and a point near each corner.
_SHADES = 0.84, 0.68, 1.0  # Of faces across each axis, as in surface.frag.


class Sides(NamedTuple):
    """Brush sides as groups of triangles, for drawing and for the crosshair. Arrays are by side."""

    volumes: Polytopes  # The sides that are shown, by brush.
    triangles: I64  # (n, 3) rows of `points`
    first_triangle: I64
    boxes: F64
    side: I64  # 1, as only fronts show.
    color: F64
    shader: I64
    model: I64

    @property
    def points(self) -> F64:
        return self.volumes.faces.points

    def in_place(self, open_doors: frozenset[int]) -> I64:
        """The sides to show: an open door's would be left in its doorway."""
        return np.flatnonzero(~np.isin(self.model, list(open_doors)))


def sides_by_kind(world: World) -> dict[Brushes, Sides]:
    level = world.level
    brushes, model = level.brushes, models_of(level, "brush")
    stored = level.brush_sides[ranges(brushes["first_side"], brushes["side_count"])]
    volumes, side = volumes_behind(
        level.planes[stored["plane"]].astype(np.float64), offsets(brushes["side_count"])
    )
    volumes, shader = volumes.moved(model_origins(level)[model]), stored["shader"][side].astype(np.int64)
    brush, flags = volumes.shape_of_face(), level.shaders["surface_flags"][shader]

    def any_side(marked: Bool) -> Bool:
        return np.bincount(brush[marked], minlength=len(brushes)) > 0

    contents, is_undrawn = level.shaders["contents"][brushes["shader"]], flags & int(SurfaceBit.NODRAW) != 0
    triggers = [n for n, each in model_entities(level).items() if each.classname.startswith("trigger_")]
    is_trigger, is_invisible = np.isin(model, triggers), ~any_side(~is_undrawn)
    is_clip = contents & _CLIPS != 0
    occludes = (
        shader_contents(level.shaders)[brushes["shader"]] & Contents.OCCLUDER.value != 0
    ) & ~is_trigger
    is_clip |= is_invisible & ~occludes & (contents & BLOCKING != 0)
    is_portal, is_hint = contents & _PORTALS != 0, flags & int(SurfaceBit.HINT) != 0
    splits = any_side(is_hint) | (is_invisible & ~occludes & (contents & int(ContentBit.STRUCTURAL) != 0))
    is_structure = occludes & (model == 0) & (contents & int(ContentBit.DETAIL) == 0)
    is_structure &= ~_reach_empty_leaves(world, volumes)  # Other compilers do not store the detail bit.

    is_skip = ~is_hint & (flags & int(SurfaceBit.SKIP) != 0)
    kinds = {
        Brushes.CAULK: (occludes[brush] & is_undrawn, [True], [CAULK]),
        Brushes.STRUCTURE: (is_structure[brush], [is_undrawn, True], [CAULK, BURIED]),
        Brushes.CLIP: ((is_clip | is_trigger)[brush], [is_trigger[brush], True], [TRIGGER, CLIP]),
        Brushes.HINT: ((splits | is_portal)[brush], [is_hint, is_skip, True], [HINT, SKIP, PORTAL]),
    }
    is_closed = abs(volumes.boxes()).max((1, 2), initial=0)[brush] <= 2 * MAX_COORDINATE
    shades, by_kind = volumes.planes[:, :3] ** 2 @ _SHADES, {}
    for kind, (is_shown, tests, colors) in kinds.items():
        shown = np.flatnonzero(is_shown & is_closed)
        choice = np.argmax([np.broadcast_to(test, len(brush))[shown] for test in tests], axis=0)
        faces = volumes.flat_faces(shown)
        color = np.array(colors)[choice] * shades[shown, None]
        by_brush = Polytopes(
            faces.faces, faces.planes, offsets(np.unique(brush[shown], return_counts=True)[1])
        )
        groups = *faces.faces.fans(), faces.boxes(), np.ones_like(shown)
        by_kind[kind] = Sides(by_brush, *groups, color, shader[shown], model[brush[shown]])
    return by_kind


def structural_triangles(level: Level, shapes: Shapes, structure: Polytopes) -> Bool:
    """Which of the drawn triangles lie on the brushes of `structure`, or belong to a brush entity."""
    surface = owners(shapes.first_triangle)
    is_kept: Bool = shapes.model[surface] > 0
    left = np.flatnonzero(~is_kept & (level.surfaces["kind"][surface] != SurfaceKind.PATCH))
    for weights in _PROBES:
        a, b, c = shapes.points[shapes.triangles[left]].astype(np.float64).swapaxes(0, 1)
        steps = np.cross(c - a, b - a)
        steps *= _OFF_FACE / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-12)
        left = left[_are_inside(np.tensordot(weights, [a, b, c], 1) - steps, structure)]
    is_kept[left] = True
    return is_kept


def _reach_empty_leaves(world: World, volumes: Polytopes) -> Bool:
    """Judged by a point just under each side, on the way from its middle to the brush's."""
    brush, middles = volumes.shape_of_face(), volumes.faces.centres()
    sums = np.column_stack([np.bincount(brush, along, volumes.total) for along in middles.T])
    inwards = sums[brush] / np.diff(volumes.first_face)[brush, None] - middles
    depths = -(inwards * volumes.planes[:, :3]).sum(1, keepdims=True)
    points = middles + inwards * _OFF_FACE / depths.clip(_OFF_FACE)
    is_empty = world.cluster_at(points.clip(-MAX_COORDINATE, MAX_COORDINATE)) >= 0
    return np.bincount(brush[is_empty], minlength=volumes.total) > 0


def _are_inside(points: F64, volumes: Polytopes) -> Bool:
    point, volume = overlapping(point_boxes(points, ON_PLANE), volumes.boxes())
    start, faces = select(volumes.first_face, volume)
    planes = volumes.planes[faces]
    heights = (planes[:, :3] * points[point[owners(start)]]).sum(1) - planes[:, 3]
    return np.bincount(point[np.maximum.reduceat(heights, start[:-1]) < ON_PLANE], minlength=len(points)) > 0
