"""Samples of light, in packets of up to 16 neighbours that face the same way and are traced together.

A sample starts at a point of its surface. It is first moved out of whatever buries it, and then as far
towards its texel's centre as it can see. So light never comes from the far side of a wall, and two charts
in one plane agree on the texels that they share.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from q3bsp._jit.decorators import inline, kernel, single
from q3bsp._jit.simd import LANES, Lanes, choose, fill, highest, load, maximum, minimum, sqrt, store
from q3bsp._jit.workers import Job, Workers
from q3bsp.geometry.arrays import F32, F64, I64, Records, ranges
from q3bsp.geometry.bvh import morton_order
from q3bsp.light.rays.tracing import FILTERS, Casters, Rule, Tracer, new_tracer, trace_packet
from q3bsp.light.rays.triples import Triple, choose3, cross3, dot3, load3, moved, scaled, store3, unit3
from q3bsp.light.rays.wide_bvh import NOWHERE

# A packet's rows. USED is 1 or -1, and ROOM is how much of each subsample's offset is free of walls.
POSITION, NORMAL, USED, ROOM = 0, 3, 6, 7
SUBSAMPLES = 8
ROWS = ROOM + SUBSAMPLES
ONE_SIDED, BOTH_SIDES, ALL_ROUND = 0, 1, 2
# In texels. No two share a row, a column or a diagonal, and the first four are spread evenly too.
OFFSETS = np.array([(-7, 1), (1, 7), (7, -1), (-1, -7), (3, 3), (-3, -3), (5, -5), (-5, 5)], np.float32) / 11
_COMPASS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)], np.float32)
_CLEARANCE = 0.25  # Between a sample and a wall.
_SUPPORT = 3.0  # How far below a sample the surface that it belongs to may be.
_SHORT_STEP = 0.5
_MOST_ESCAPES = 3  # From one brush into the next.
_PACKETS_PER_TASK = 128
_TRAITS = np.dtype([("spacing", np.float32), ("receives", np.int32), ("sides", np.int32), ("axis", np.int32)])


class Packets(NamedTuple):
    rows: F32  # (ROWS * packets, 16)
    traits: Records  # (packets,) _TRAITS, which all its samples share
    slot: I64  # By sample: 16 times its packet, plus its lane.

    def spread(self, values: F32 | F64) -> F32:
        """(samples, k) values as (k * packets, 16) rows."""
        lanes = np.zeros((len(self.traits) * LANES, values.shape[1]), np.float32)
        lanes[self.slot] = values
        by_row = lanes.reshape(-1, LANES, values.shape[1]).swapaxes(1, 2)
        return np.ascontiguousarray(by_row).reshape(-1, LANES)

    def gathered(self, rows: F32, first: int = 0, count: int = 3) -> F32:
        """The (samples, count) values of rows that hold equally many for each packet."""
        each = len(rows) // max(len(self.traits), 1)
        own = rows.reshape(len(self.traits), each, LANES)[:, first : first + count]
        return np.ascontiguousarray(own.swapaxes(1, 2)).reshape(-1, count).take(self.slot, 0)


def group_samples(positions: F32, normals: F32, kind: I64, kinds: F64, cell: F64 | float = 4.0) -> Packets:
    """A row of `kinds` is a spacing, a shadow group and ONE_SIDED or another. A packet fills one `cell`."""
    keys = np.empty(len(kind), np.int64)
    cells = kinds[:, 0].astype(np.float32), np.full(3, cell, np.float32)
    _find_keys(positions, normals, kind, cells, keys)
    order = np.argsort(keys, kind="stable")
    start = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0, True][: len(keys) + 1])
    counts = -(-np.diff(start) // LANES)
    first = start[:-1].repeat(counts) + LANES * ranges(np.zeros_like(counts), counts)
    runs = np.c_[first, np.r_[first, len(keys)][1:]][morton_order(positions[order[first]].astype(np.float64))]
    leaders, traits = order[runs[:, 0]], np.zeros(len(runs), _TRAITS)
    traits["spacing"], traits["receives"], traits["sides"] = kinds[kind[leaders]].T
    traits["axis"] = np.abs(normals[leaders]).argmax(1)
    packets = Packets(np.empty((ROWS * len(traits), LANES), np.float32), traits, np.empty_like(keys))
    _fill(positions, normals, order, np.ascontiguousarray(runs), packets)
    return packets


@kernel
def _find_keys(positions: F32, normals: F32, kind: I64, cells: tuple[F32, F32], keys: I64) -> None:
    """Samples that may share a packet get one key: their kind, the way that they face, and their cell."""
    spacing, cell = cells
    for sample in range(len(keys)):
        normal, axis, place = normals[sample], 0, 0
        for k in range(3):
            axis = k if abs(normal[k]) > abs(normal[axis]) else axis
            texel = positions[sample, k] / spacing[kind[sample]]
            place |= (math.floor((texel + single(0.5)) / cell[k]) & 0xFFFF) << 16 * k
        keys[sample] = ((kind[sample] * 3 + axis) * 2 + (normal[axis] < 0)) << 48 | place


@kernel
def _fill(positions: F32, normals: F32, order: I64, runs: I64, packets: Packets) -> None:
    """Each packet takes a run of `order`. Its unused lanes repeat the first sample."""
    for packet in range(len(runs)):
        rows, first, end = packets.rows[ROWS * packet :], runs[packet, 0], runs[packet, 1]
        for lane in range(LANES - 1, -1, -1):  # Backwards, so that the first sample's slot is lane 0.
            is_used = first + lane < end
            sample = order[first + lane * is_used]
            for k in range(3):
                rows[POSITION + k, lane], rows[NORMAL + k, lane] = positions[sample, k], normals[sample, k]
            rows[USED, lane], packets.slot[sample] = 1 if is_used else -1, LANES * packet + lane
        for k in range(SUBSAMPLES):
            store(rows, ROOM + k, fill(1.0))


def for_each_batch(count: int, work: Callable[..., None], job: Job, *arguments: object) -> None:
    """Call work(tracer, (first, end), *arguments) on all threads, for short runs of `count` things."""

    def run(first: int, tracer: Tracer) -> Iterator[None]:
        work(tracer, (first, min(first + _PACKETS_PER_TASK, count)), *arguments)
        yield

    with Workers(job.threads, new_tracer) as workers:
        workers.run(run, range(0, count, _PACKETS_PER_TASK), job.report)


def place_samples(casters: Casters, packets: Packets, targets: F32, soft: bool, job: Job) -> None:
    """Move each sample into the open, and towards its row of `targets`. Only `soft` shadows need ROOM."""
    for_each_batch(len(packets.traits), _place, job, casters, packets, packets.spread(targets), soft)


@inline
def tangents(normal: Triple, axis: int) -> tuple[Triple, Triple]:
    """Two unit vectors across each normal. On a surface that is square to `axis`, they are the other two."""
    across = unit3(cross3(normal, (1.0 * (axis == 2), 1.0 * (axis == 0), 1.0 * (axis == 1))))
    return across, cross3(normal, across)


@kernel
def _place(
    tracer: Tracer, batch: tuple[int, int], casters: Casters, packets: Packets, goals: F32, soft: bool
) -> None:
    for packet in range(batch[0], batch[1]):
        rows, spacing = packets.rows[ROWS * packet :], packets.traits[packet]["spacing"]
        position, normal, used = load3(rows, POSITION), load3(rows, NORMAL), load(rows, USED)
        across, up = tangents(normal, packets.traits[packet]["axis"])
        axes, is_alone = (scaled(across, spacing), scaled(up, spacing)), True
        buried = used
        for _ in range(_MOST_ESCAPES):
            position, buried, met_any = _escaped(casters, tracer, position, axes, buried)
            is_alone &= not met_any
            if highest(buried) < 0:
                break
        step = moved(load3(goals, 3 * packet), position, -1.0)
        goal = moved(position, step, _free_share(casters, tracer, position, step, used))
        # Past the edge of a ledge there is no surface to agree with, and the light may be quite different.
        moves = minimum(used, dot3(step, step) - _SHORT_STEP**2)
        down = scaled(normal, -_SUPPORT)
        trace_packet(casters, tracer, goal, down, choose(moves, 1.0, -1.0), Rule(1, FILTERS, True))
        position = choose3(choose(moves, load(tracer.hit, 0) - 0.5, used), goal, position)
        store3(rows, POSITION, position)
        for k in range(SUBSAMPLES if soft and not (is_alone and highest(moves) < 0) else 0):
            step = moved(scaled(axes[0], OFFSETS[k, 0]), axes[1], OFFSETS[k, 1])
            store(rows, ROOM + k, _free_share(casters, tracer, position, step, used))


@inline
def _escaped(
    casters: Casters, tracer: Tracer, position: Triple, axes: tuple[Triple, Triple], used: Lanes
) -> tuple[Triple, Lanes, bool]:
    """The nearest ways out of what buries the samples, which took one, and whether a ray met anything.

    Rays go towards the eight texels round each. One that first meets the back of a face started inside.
    """
    normal, met_any = unit3(cross3(axes[0], axes[1])), False
    nearest, escaped, outward = fill(NOWHERE), position, normal
    for way in range(len(_COMPASS)):
        step = moved(scaled(axes[0], _COMPASS[way, 0]), axes[1], _COMPASS[way, 1])
        way_out, time = _way_out(casters, tracer, position, step, used)
        is_back, met_any = load(tracer.hit, 0) * -1.0 - 0.5, met_any or highest(used - time) > 0
        if highest(is_back) > 0:
            facing = _back_normals(casters, tracer)
            facing = unit3(moved(facing, normal, dot3(facing, normal) * -1.0))
            depth = dot3(moved(way_out, position, -1.0), facing) - dot3(unit3(step), facing) * _CLEARANCE
            is_nearer = minimum(is_back, nearest - depth)
            nearest, escaped = choose(is_nearer, depth, nearest), choose3(is_nearer, way_out, escaped)
            outward = choose3(is_nearer, facing, outward)
    buried = choose(nearest - NOWHERE / 2, -1.0, 1.0)
    if highest(buried) > 0:  # Straight out, it cannot drift across a second wall that it is also in.
        way_out, _ = _way_out(
            casters, tracer, position, scaled(outward, choose(buried, nearest, 0.0) + 1.0), buried
        )
        escaped = choose3(load(tracer.hit, 0) * -1.0 - 0.5, way_out, escaped)
    return escaped, buried, met_any


@inline
def _way_out(
    casters: Casters, tracer: Tracer, start: Triple, step: Triple, used: Lanes
) -> tuple[Triple, Lanes]:
    """The points just past the faces that the rays meet, and when they do."""
    start = moved(start, unit3(step), -0.1)  # So that a sample on the face itself leaves by its front.
    time = trace_packet(casters, tracer, start, step, used, Rule(1, FILTERS, True))
    return moved(moved(start, step, time), unit3(step), _CLEARANCE), time


@inline
def _back_normals(casters: Casters, tracer: Tracer) -> Triple:
    """Of the triangles that the last rays met from behind."""
    for ray in range(LANES):
        for axis in range(3):
            tracer.tint[axis, ray] = casters.planes[max(-int(tracer.hit[0, ray]) - 1, 0), axis]
    return load3(tracer.tint, 0)


@inline
def _free_share(casters: Casters, tracer: Tracer, start: Triple, step: Triple, used: Lanes) -> Lanes:
    """How much of each step can be taken without coming near a wall."""
    margin = fill(_CLEARANCE) / sqrt(dot3(step, step) + 1e-4)
    time = trace_packet(casters, tracer, start, scaled(step, margin + 1.0), used, Rule(1, FILTERS, True))
    return maximum(time * (margin + 1.0) - margin, 0.0)
