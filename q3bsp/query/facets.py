"""Surfaces as triangles in a BVH, to collide with and to block sight. numpy alone builds it."""

from typing import NamedTuple

import numpy as np

from q3bsp._jit.decorators import inline, unsigned
from q3bsp.geometry.arrays import F64, I32, I64, Records, offsets, owners, ranges
from q3bsp.geometry.bvh import build_bvh, corner_boxes, median_order
from q3bsp.geometry.tolerances import EXACT, FAR
from q3bsp.geometry.vectors import Vector
from q3bsp.model.contents import shader_contents
from q3bsp.model.level import Level, SurfaceKind, model_origins, models_of
from q3bsp.model.mesh import triangulate
from q3bsp.model.mesh_level import is_mesh_level

_MAX_SAG = 1.0  # How far a chord may stray from its curve, in map units.
_MAX_STEPS = 16
_STACK_SIZE = 64
_SLOWEST = 1e-30
_POWERS_OF_FOUR = 0x5555555555555555

_Slab = tuple[int, int, float, float, float]
Shaft = tuple[_Slab, _Slab, _Slab]
"""A moving box, by axis: the sides of other boxes that it meets first and last, where its leading and its
trailing side start, and the time that it takes to go one unit."""


class Facets(NamedTuple):
    """Those of a brush entity stand at its origin."""

    bvh: F64  # (2 * width, 2, 3) box i bounds boxes 2i and 2i + 1; box width + k bounds triangle k
    corners: F64  # (3 * triangles, 3) clockwise
    surface: I32  # (triangles,)
    contents: I32  # (triangles,) Contents
    model: I64  # (triangles,)

    @classmethod
    def to_collide_with(cls, level: Level) -> "Facets":
        """The patches; and in Quake 1, which stores no brushes for them, the faces of brush entities.

        A level that was made from a mesh has no brushes, and all its triangles count.
        """
        collides, models = level.surfaces["kind"] == SurfaceKind.PATCH, models_of(level, "surface")
        collides |= is_mesh_level(level)
        if level.original:
            collides |= (models > 0) & (level.models["brush_count"][models] == 0)
        surfaces = np.flatnonzero(collides)
        steps = patch_steps(level.surfaces[surfaces], _positions(level))
        return cls.of(level, surfaces[steps > 0], steps[steps > 0])

    @classmethod
    def of(cls, level: Level, surfaces: I64, steps: I64 | int) -> "Facets":
        """`steps` are as for `triangulate`."""
        models = models_of(level, "surface")
        with np.errstate(invalid="ignore"):  # Loading lets NaN vertices pass.
            points, _, triangles, first = triangulate(
                level, level.surfaces[surfaces], _positions(level), steps
            )
            surface = surfaces[owners(first)].astype(np.int32)
            corners = points[triangles] + model_origins(level)[models[surface], None]
            has_area = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1) > EXACT
        kept = np.flatnonzero(has_area & (np.abs(corners) <= FAR).all((1, 2)) & (models[surface] >= 0))
        kept = kept[median_order(corners[kept].sum(1))]
        corners, surface = corners[kept], surface[kept]
        bvh = build_bvh(corner_boxes(corners))
        contents = shader_contents(level.shaders)[level.surfaces["shader"][surface]]
        return cls(bvh, corners.reshape(-1, 3), surface, contents, models[surface])


@inline
def shaft_of(start: Vector, step: Vector, half: Vector) -> Shaft:
    return (
        _slab(start[0], step[0], half[0]),
        _slab(start[1], step[1], half[1]),
        _slab(start[2], step[2], half[2]),
    )


@inline
def _slab(start: float, step: float, half: float) -> _Slab:
    if step < -_SLOWEST:
        return unsigned(1), unsigned(0), start - half, start + half, 1 / step
    return unsigned(0), unsigned(1), start + half, start - half, 1 / max(step, _SLOWEST)


def new_box_stack() -> I64:
    return np.empty(_STACK_SIZE, np.int64)


@inline
def first_box(bvh: F64, shaft: Shaft, until: float, stack: I64) -> tuple[int, int]:
    """As `next_box`. The search starts at the root, or at its children if that leaves an even depth."""
    top, first = 0, 1 if len(bvh) // 2 & _POWERS_OF_FOUR else 2
    for entry in range(first, 2 * first):
        stack[top] = entry
        top += _meets_box(bvh, entry, shaft, until)
    return next_box(bvh, shaft, until, stack, top)


@inline
def next_box(bvh: F64, shaft: Shaft, until: float, stack: I64, top: int) -> tuple[int, int]:
    """Another box that the shaft may meet by the time `until`, or -1; and the stack's new top.

    It goes down two levels at a time, and tests the four boxes there without a branch.
    """
    width = len(bvh) // 2
    while top:
        top -= 1
        entry = stack[unsigned(top)]
        if entry >= width:
            return entry - width, top
        for k in range(4):
            stack[unsigned(top)] = 4 * entry + k
            top += _meets_box(bvh, unsigned(4 * entry + k), shaft, until)
    return -1, 0


@inline
def _meets_box(boxes: F64, box: int, shaft: Shaft, until: float) -> bool:
    since = 0.0
    for axis in range(3):
        near, far, leading, trailing, pace = shaft[axis]
        since = max(since, (boxes[box, near, axis] - leading) * pace)
        until = min(until, (boxes[box, far, axis] - trailing) * pace)
    return since <= until


def _positions(level: Level) -> F64:
    with np.errstate(invalid="ignore"):
        return level.vertices["position"].astype(np.float64)


def patch_steps(surfaces: Records, positions: F64) -> I64:
    """By surface, into how many steps to cut each piece so that it keeps to its curve; 0 if out of range."""
    counts = surfaces["vertex_count"] * (surfaces["kind"] == SurfaceKind.PATCH)
    points, start = positions[ranges(surfaces["first_vertex"], counts)], offsets(counts)
    at, owner, is_far = np.arange(len(points)), owners(start), ~(np.abs(points) <= FAR).all(1)
    points[is_far], columns = 0, surfaces["patch_columns"][owner]
    row, column = np.divmod(at - start[owner], columns)
    # A step of 0 leaves out a point that is not the middle of a curve, or the last corner of a quad.
    bends = [points[at - step] - 2 * points + points[at + step] for step in (row % 2 * columns, column % 2)]
    down = points - points[at - (row > 0) * columns]
    bends.append(4 * (down - down[at - (column > 0)]))  # A twisted quad sags along its diagonal.
    sag = np.zeros(len(surfaces))  # It falls with the steps squared.
    np.maximum.at(sag, owner, np.linalg.norm(bends, axis=2).max(0) / 4)
    steps: I64 = np.ceil(np.sqrt(sag / _MAX_SAG)).clip(1, _MAX_STEPS).astype(np.int64)
    steps[owner[is_far]] = 0
    return steps
