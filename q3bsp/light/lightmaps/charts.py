"""Charts: the rectangles of texels that surfaces are laid out in.

A surface is projected along the axis that it faces best, with texel centres on multiples of its spacing. A
patch that curves too far for that follows its own grid. Surfaces that touch in one plane share a chart.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64, I64, Bool, distinct_rows, offsets, owners
from q3bsp.geometry.components import components
from q3bsp.geometry.polytopes import AXIAL_NORMALS
from q3bsp.light.geometry import POSITION, LightMesh, vertex_values
from q3bsp.model.level import Level, SurfaceKind, models_of
from q3bsp.model.mesh import control_points

NO_CHART = NO_AXIS = -1
_FLAT_ENOUGH = 0.4  # The least cosine between a triangle and the axis that it is projected along.
_SLIVER = 0.01  # Of a surface's largest triangle. Rounding can turn smaller ones any way.
_PREFERENCE = 1e-4 * np.array([1, 1, 0, 0, 2, 2])  # Between equal axes, z and then x.
_ACROSS = np.array([(1, 2), (0, 2), (0, 1)])
_ON_TEXEL = 1e-3


class Charts(NamedTuple):
    of_surface: I64  # Or NO_CHART.
    sizes: I64  # (charts, 2) columns and rows
    spacing: F64  # By surface: map units to a texel.
    uv: F64  # (vertices, 2) in texels, from the centre of its chart's first


def facing_axes(normals: F64) -> I64:
    """The row of AXIAL_NORMALS that each is nearest to."""
    axes: I64 = (normals @ AXIAL_NORMALS.T + _PREFERENCE).argmax(1)
    return axes


def projection_axes(mesh: LightMesh, surfaces: int) -> tuple[I64, Bool]:
    """By surface: the row of AXIAL_NORMALS that all of it faces, or NO_AXIS; and whether it is flat."""
    largest, least, most = np.zeros(surfaces), np.ones((surfaces, 6)), np.full((surfaces, 6), -1.0)
    np.maximum.at(largest, mesh.surface, mesh.areas)
    counts = mesh.areas > _SLIVER * largest[mesh.surface]
    used, first = np.unique(mesh.surface[counts], return_index=True)
    facing = mesh.normals[counts] @ AXIAL_NORMALS.T
    least[used], most[used] = np.minimum.reduceat(facing, first), np.maximum.reduceat(facing, first)
    axes = np.where(least.max(1) < _FLAT_ENOUGH, NO_AXIS, (least + _PREFERENCE).argmax(1))
    return axes, (most - least).max(1) < 1e-2


def projected(points: F64, axes: I64) -> F64:
    """Each as it is seen along its row of AXIAL_NORMALS."""
    return np.take_along_axis(points, _ACROSS[axes // 2], 1)


def least_spacing(flat: F64, owner: I64, surfaces: int, page_size: int) -> F64:
    """By surface: the least at which its (n, 2) points fit a page."""
    low, high = bounds(flat, owner, surfaces)
    spacing: F64 = np.ceil((high - low).max(1) / (page_size - 3))
    return spacing


def lay_charts(
    level: Level,
    mesh: LightMesh,
    spacing: F64,
    parted: F64,
    page_size: int,
    must_part: Callable[[I64, F64], I64],
) -> Charts:
    """`spacing` is 0 for a surface with no lightmap, and grows for one that would not fit a page.

    `parted` has the places of the vertices of surfaces that have parts, and is otherwise NaN. Given each
    surface's group and spacing, `must_part` names the groups that may not share a chart.
    """
    count, start = len(level.surfaces), offsets(level.surfaces["vertex_count"])
    owner, (axes, is_flat) = owners(start), projection_axes(mesh, count)
    positions = vertex_values(level)[:, POSITION]
    flat = projected(positions, axes[owner])
    curved = np.flatnonzero((spacing > 0) & (axes == NO_AXIS) & (level.surfaces["kind"] == SurfaceKind.PATCH))
    for patch in curved:
        flat[start[patch] : start[patch + 1]] = _unrolled(control_points(level.surfaces[patch], positions))
    placed = np.flatnonzero(~np.isnan(parted[:, 0]))
    one_placed = np.full(count, -1)
    one_placed[owner[placed]] = placed
    has_parts = one_placed >= 0
    flat[has_parts[owner]] = parted[one_placed[owner][has_parts[owner]]]  # For those of no triangle.
    flat[placed] = parted[placed]
    low, high = bounds(flat, owner, count)
    spacing = np.where(spacing > 0, np.maximum(spacing, least_spacing(flat, owner, count, page_size)), 0)
    scale = np.tile(1 / np.maximum(spacing, 1)[:, None], 2)
    # A curve ends on texels, and has one to each piece, so that a thin pipe is not lit from one side only.
    pieces = np.c_[level.surfaces["patch_columns"], level.surfaces["patch_rows"]][curved] // 2
    steps = np.maximum(np.ceil(high[curved] * scale[curved]), pieces.clip(max=page_size - 1))
    scale[curved] = steps / np.maximum(high[curved], 1e-9)
    uv, low, high = flat * scale[owner], np.floor(low * scale + _ON_TEXEL), np.ceil(high * scale - _ON_TEXEL)

    # Sharing saves the border that each small surface would have.
    planes, each = np.zeros((count, 4)), np.arange(count)
    planes[mesh.surface] = np.c_[mesh.normals, (mesh.normals * mesh.corners()[:, 0]).sum(1) / 64]
    alone = np.where(is_flat & ~has_parts & (spacing > 0), -1, each)
    _, kind = distinct_rows(np.c_[np.rint(planes * 1000), spacing, alone, models_of(level, "surface"), axes])
    first, corner = distinct_rows(np.c_[kind[owner], np.rint(positions * 8)])
    group = components(count, np.c_[owner, owner[first[corner]]])
    sizes = bounds(high, group, count)[1] - bounds(low, group, count)[0] + 1
    is_wasteful = sizes.prod(1) > np.bincount(group, (high - low + 1).prod(1), count)
    group = np.where((is_wasteful | (sizes.max(1) > page_size))[group], each, group)
    group = np.where(np.isin(group, must_part(group, spacing)), each, group)

    low, high = bounds(low, group, count)[0], bounds(high, group, count)[1]
    used = np.unique(group[spacing > 0])
    of_surface = np.where(spacing > 0, np.searchsorted(used, group), NO_CHART)
    sizes = np.maximum(high - low + 1, 1)[used]
    return Charts(of_surface, sizes.astype(np.int64), spacing, uv - low[group[owner]])


def bounds(values: F64, group: I64, groups: int) -> tuple[F64, F64]:
    """Zero for a group with no values."""
    low, high = np.zeros((2, values.shape[1], groups))
    for k, column in enumerate(values.T):
        low[k, group] = high[k, group] = column
        np.minimum.at(low[k], group, column)
        np.maximum.at(high[k], group, column)
    return low.T, high.T


def _unrolled(controls: F64) -> F64:
    """For each control point, how far it lies along the longest row and the longest column."""
    grids = controls, controls.swapaxes(0, 1)
    across, down = (np.r_[0, np.linalg.norm(np.diff(grid, axis=1), axis=2).max(0).cumsum()] for grid in grids)
    return np.column_stack([np.tile(across, len(down)), np.repeat(down, len(across))])
