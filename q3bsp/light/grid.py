"""The light grid, by which the game lights players and pickups."""

from itertools import product
from typing import NamedTuple

import numpy as np

from q3bsp._jit.decorators import kernel
from q3bsp._jit.simd import choose, fill, load, store
from q3bsp._jit.workers import Job
from q3bsp.geometry.arrays import F32, F64, I64, U8, Bool
from q3bsp.geometry.bvh import overlapping
from q3bsp.geometry.tolerances import FAR
from q3bsp.light.direct import COLOR, DIRECTED, DIRECTION, Lighting, direct_light
from q3bsp.light.geometry import is_open
from q3bsp.light.rays.packets import ALL_ROUND, POSITION, ROWS, USED, Packets, for_each_batch, group_samples
from q3bsp.light.rays.tracing import CLEAR, Casters, Rule, Tracer, trace_packet
from q3bsp.light.rays.triples import fill3, load3
from q3bsp.model.level import Level

DEFAULT_CELL = 64.0, 64.0, 128.0
_MOST_POINTS, _SMALLEST_CELL, _CELL_STEP = 1 << 20, 8, 16
_BLOCK = 4  # Cells each way. A block that is far from all surfaces and lights is lit at one point.
_WAYS = np.array(
    [way for count in (1, 3) for way in product((1, 0, -1), repeat=3) if np.abs(way).sum() == count]
)
_OFF_PLANES = 0.2, 0.3, 0.5  # Many points lie exactly on a floor or a wall, which would shadow them.
_SCATTERED = 0.25  # The share of the light from other directions that becomes ambient.


class Cells(NamedTuple):
    size: F64  # (3,) as are the next two
    first: F64  # Counted in cells from the origin.
    shape: I64
    is_open: Bool  # By cell; x varies fastest.
    points: F32  # (n, 3) of the open ones


class Grid(NamedTuple):
    cell: F64  # (3,)
    spacing: F64  # (3,) between the points that are lit
    points: F32  # (n, 3) those that are lit
    point_of_cell: I64  # x varies fastest; -1 for a cell in solid


def open_cells(level: Level) -> Cells:
    """A point in a wall moves out, if a neighbour is in the open."""
    cell = _cell(level)
    first, shape = _bounds(level, cell)
    points = _lattice(first * cell + _OFF_PLANES, cell, shape)
    is_lit = is_open(level, points)
    beside = is_lit.reshape(shape[::-1]).copy()
    for axis in range(3):
        along, before = beside.swapaxes(0, axis), beside.swapaxes(0, axis).copy()
        along[1:] |= before[:-1]
        along[:-1] |= before[1:]
    buried = np.flatnonzero(beside.ravel() & ~is_lit)
    for nudge in np.r_[_WAYS * 2.0, _WAYS * cell * 0.45]:
        found = is_open(level, points[buried] + nudge)
        points[buried[found]] += nudge
        is_lit[buried[found]], buried = True, buried[~found]
    return Cells(cell, first, shape, is_lit, points[is_lit].astype(np.float32))


def lay_grid(cells: Cells, near: F64, coarse: bool) -> Grid:
    """Every cell round the (n, 2, 3) boxes `near` is lit, or if `coarse`, one in each square of four."""
    cell, first, shape, is_lit, points = cells
    low = _lattice(first * cell, _BLOCK * cell, -(-shape // _BLOCK))
    is_near = np.zeros(len(low), bool)
    is_near[overlapping(np.stack([low - 2 * cell, low + (_BLOCK + 1) * cell], 1), near, most=1)[0]] = True
    step = np.array([2, 2, 1] if coarse else [1, 1, 1])
    block, shared = (_group_numbers(shape, size)[is_lit] for size in (np.full(3, _BLOCK), step))
    own = np.where(is_near[block], len(low) + shared, block)
    _, lit, point = np.unique(own, return_index=True, return_inverse=True)
    point_of_cell = np.full(len(is_lit), -1)
    point_of_cell[is_lit] = point
    return Grid(cell, cell * step, points[lit], point_of_cell)


def light_points(level: Level, lighting: Lighting, grid: Grid, job: Job) -> tuple[Packets, F32, F32, F32]:
    """Each point's ambient light, directed light and its direction. A point inside a model becomes unused."""
    normals, kinds = np.full(grid.points.shape, (0, 0, 1), np.float32), np.array([(1.0, 1, ALL_ROUND)])
    packets = group_samples(
        grid.points, normals, np.zeros(len(normals), int), kinds, grid.spacing * (4, 4, 1)
    )
    for_each_batch(len(packets.traits), _drop_enclosed, job.part(0, 0.1), lighting.casters, packets)
    rows = direct_light(level, lighting._replace(soft=False), packets, DIRECTED + 3, job.part(0.1, 1))
    color, direction, directed = (packets.gathered(rows, first) for first in (COLOR, DIRECTION, DIRECTED))
    return packets, _SCATTERED * (color - directed), directed, direction


def grid_records(grid: Grid, is_lit: Bool, ambient: U8, directed: U8, direction: F32) -> U8:
    """The game leaves out a cell with no ambient light, so only those in solid may have none."""
    x, y, z = direction.T
    angles = np.rint(np.c_[np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)] * (128 / np.pi)).astype(int) % 256
    records = np.c_[np.where(ambient.any(1, keepdims=True), ambient, 1), directed, angles] * is_lit[:, None]
    cells: U8 = np.r_[records, np.zeros((1, 8), int)].astype(np.uint8)[grid.point_of_cell]
    return cells


def _cell(level: Level) -> F64:
    """Worldspawn's `gridsize`, grown until the game can hold the grid."""
    wanted = level.entities[0].numbers("gridsize", 3) or DEFAULT_CELL
    cell: F64 = np.floor(np.clip(wanted, _SMALLEST_CELL, FAR))
    step = 0
    while _bounds(level, cell)[1].astype(float).prod() > _MOST_POINTS:
        cell[step % 3] += _CELL_STEP
        step += 1
    return cell


def _bounds(level: Level, cell: F64) -> tuple[F64, I64]:
    """The first point, counted in cells from the origin, and how many there are each way."""
    low, high = np.nan_to_num(level.models["box"][0]).clip(-FAR, FAR)
    first, last = np.ceil(low / cell), np.floor(high / cell)
    return first, np.maximum(last - first + 1, 0).astype(np.int64)


def _lattice(first: F64, step: F64, shape: I64) -> F64:
    """(n, 3) points, of which x varies fastest."""
    x, y, z = (first[k] + step[k] * np.arange(shape[k]) for k in range(3))
    return np.stack(np.broadcast_arrays(x, y[:, None], z[:, None, None]), 3).reshape(-1, 3)


def _group_numbers(shape: I64, size: I64) -> I64:
    """By cell: the number of its box of `size` cells, in the order of a lattice."""
    (x, y, z), (columns, rows, _) = (np.arange(shape[k]) // size[k] for k in range(3)), -(-shape // size)
    numbers: I64 = x + columns * (y[:, None] + rows * z[:, None, None])
    return numbers.ravel()


@kernel
def _drop_enclosed(tracer: Tracer, batch: tuple[int, int], casters: Casters, packets: Packets) -> None:
    """A point that sees the backs of faces along most axes is inside a closed patch or model."""
    for packet in range(batch[0], batch[1]):
        rows, backs = packets.rows[ROWS * packet :], fill(0.0)
        for way in range(6):
            size = 256.0 if way % 2 else -256.0
            step = fill3((size * (way // 2 == 0), size * (way // 2 == 1), size * (way // 2 == 2)))
            trace_packet(casters, tracer, load3(rows, POSITION), step, load(rows, USED), Rule(1, CLEAR, True))
            backs = backs + choose(load(tracer.hit, 0), 0.0, 1.0)
        store(rows, USED, choose(backs - 3.5, -1.0, load(rows, USED)))
