"""Curved patches as surfaces. The level stores their control points, and the renderer cuts them up."""

from functools import cache

import numpy as np

from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.compiler.surfaces import Surfaces, surface_records, vertex_records
from q3bsp.geometry.arrays import F64, I64, distinct_rows, offsets, owners
from q3bsp.geometry.boxes import enclosing_boxes, grown, overlapping, point_boxes
from q3bsp.geometry.components import components
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import ON_PLANE
from q3bsp.model.level import SurfaceKind
from q3bsp.space.sift import leaves_touched

_STEPS = 3  # Each piece is bounded by this many boxes each way.
_MARGIN = 0.5  # Lets a patch that is flush with a wall reach the leaf in front of it.
_TOUCHING = 1.0


def patch_surfaces(scene: Scene, leaves: Leaves) -> Surfaces:
    """Patches that are not drawn are kept too, since they may collide."""
    grids = [patch.controls[:, :, :3] for patch in scene.patches]
    has_area = np.array([_has_area(grid) for grid in grids], bool)
    in_world = np.flatnonzero(has_area & (scene.patch_model == WORLD))
    listings = _listings([grids[patch] for patch in in_world], leaves)
    seen, listings[:, 0] = np.unique(listings[:, 0], return_inverse=True)
    kept = np.r_[in_world[seen], np.flatnonzero(has_area & (scene.patch_model != WORLD))]
    patches = [scene.patches[patch] for patch in kept]

    shapes = np.array([patch.controls.shape[:2] for patch in patches], np.int64).reshape(-1, 2)
    material = np.array([patch.material for patch in patches], np.int64)
    records = surface_records(SurfaceKind.PATCH, material, shapes.prod(1), np.zeros_like(material))
    records["patch_rows"], records["patch_columns"] = shapes.T
    controls = np.concatenate([np.empty((0, 5)), *(patch.controls.reshape(-1, 5) for patch in patches)])
    normals = np.concatenate([np.empty((0, 3)), *(_normals(grids[patch]) for patch in kept)])
    records["patch_box"] = _group_boxes(controls[:, :3], offsets(shapes.prod(1)))
    vertices = vertex_records(controls[:, :3], controls[:, 3:], normals)
    return Surfaces(records, vertices, np.empty(0, np.int32), scene.patch_model[kept], listings)


def _has_area(grid: F64) -> bool:
    spokes = grid.reshape(-1, 3) - grid[0, 0]
    longest = spokes[np.abs(spokes).sum(1).argmax()]
    off_line = spokes * (longest @ longest) - np.outer(spokes @ longest, longest)
    return bool(np.abs(off_line).max() > ON_PLANE * (longest @ longest))


def _listings(grids: list[F64], leaves: Leaves) -> I64:
    """Each (patch, empty leaf) where the leaf touches one of the small boxes that cover the patch."""
    boxes = [_covering_boxes(grid) for grid in grids]
    patch_of_box = np.repeat(np.arange(len(grids)), [len(each) for each in boxes])
    volumes = Shapes.of_boxes(grown(np.concatenate([np.empty((0, 2, 3)), *boxes]), _MARGIN))
    box, leaf = leaves_touched(leaves.tree, volumes, wanted=leaves.empty)
    return np.stack([patch_of_box[box], leaf], 1)


def _covering_boxes(grid: F64) -> F64:
    """A curve lies within its control points, and those of a short stretch of it lie close by."""
    rows, columns, _ = grid.shape
    fine = np.tensordot(_subdivision(rows), _subdivision(columns) @ grid, axes=1)
    pieces = fine.reshape(len(fine) // 3, 3, -1, 3, 3)
    return np.stack([pieces.min((1, 3)), pieces.max((1, 3))], 2).reshape(-1, 2, 3)


@cache
def _subdivision(count: int) -> F64:
    """The matrix from a curve's control points to three for each stretch, with _STEPS stretches a piece."""
    weights = np.zeros((count // 2, _STEPS, 3, count))
    for piece, step, control in np.ndindex(weights.shape[:3]):
        u, v = (step + (control > 0)) / _STEPS, (step + (control > 1)) / _STEPS
        blend = (1 - u) * (1 - v), u + v - 2 * u * v, u * v
        weights[piece, step, control, 2 * piece : 2 * piece + 3] = blend
    return weights.reshape(-1, count)


def _normals(grid: F64) -> F64:
    """By control point. Where the grid pinches to a point, the cells next to it speak for it."""
    cells = np.cross(grid[:-1, 1:] - grid[1:, :-1], grid[1:, 1:] - grid[:-1, :-1])
    sums = np.zeros_like(grid)
    for row, column in np.ndindex(2, 2):
        sums[row : row + cells.shape[0], column : column + cells.shape[1]] += cells
    sums = sums.reshape(-1, 3)
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.where(lengths > 0, sums / np.maximum(lengths, 1e-30), [0.0, 0.0, 1.0])


def _group_boxes(controls: F64, first_control: I64) -> F64:
    """For each patch, the box of all that touch it in a chain: the engine changes their detail together."""
    patch = owners(first_control)
    first, point_of_control = distinct_rows(controls)
    points = controls[first]
    near = np.stack(overlapping(*[point_boxes(points, _TOUCHING / 2)] * 2), 1)
    links = np.r_[near, np.c_[point_of_control, len(points) + patch]]
    group = components(len(points) + len(first_control) - 1, links)[len(points) :]
    return enclosing_boxes(point_boxes(controls), group[patch], len(points))[group]
