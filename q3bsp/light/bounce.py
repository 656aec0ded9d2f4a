"""Bounced light, by radiosity among probes.

Each packet gets a probe for the samples that can see it. A probe's rays are traced once, and name the probes
whose surfaces they land on, so that each pass only sums over those lists. A sample then blends the probes
that it can see nearby, whatever surface they are on, which leaves neither seams nor leaks.
"""

from typing import NamedTuple

import numpy as np

from q3bsp._jit.decorators import inline, kernel, single
from q3bsp._jit.simd import (
    LANES,
    at_least,
    choose,
    fill,
    first_bit,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    one_hot,
    store,
    total,
)
from q3bsp._jit.workers import Job
from q3bsp.geometry.arrays import F32, F64, I32, I64, offsets
from q3bsp.geometry.bvh import build_bvh, morton_order, next_overlap
from q3bsp.geometry.vectors import xyz
from q3bsp.light.geometry import UV, affine_maps
from q3bsp.light.lightmaps.charts import NO_CHART
from q3bsp.light.lightmaps.layout import Layout
from q3bsp.light.rays.packets import NORMAL, POSITION, ROWS, USED, Packets, for_each_batch
from q3bsp.light.rays.tracing import CLEAR, Casters, Rule, Tracer, trace_packet, trace_ray
from q3bsp.light.rays.triples import dot3, fill3, lane3, load3, moved, scaled, store3, towards

REFLECTED = 0.551  # What a white surface gives back, as mappers are used to.
# A level has about this many rays. With 4 to a sample, a texel's mean error is 0.2 of a byte's step.
_RAYS, _RAYS_PER_SAMPLE = 1_400_000, (4, 32)
_FEWEST_RAYS, _GRID_RAYS = 16, 64
_LOOKOUT = 8.0  # A probe is seen at this height above its surface, which clears a gentle curve.
_SAME_FACING = 0.7  # A cosine.
_BLEND_RADIUS = 7.0  # In texels.
_FLATNESS = 4.0  # How much more a distance counts across a probe's plane than along it.


class Landings(NamedTuple):
    """From a point on a caster to the sample there."""

    maps: F32  # (casters, 2, 4) to the column and row in its chart
    charts: I64  # (casters, 3) the chart's first entry in `sample`, its width and its height
    sample: I32  # By texel, or -1.


def find_landings(layout: Layout, triangles: I64) -> Landings:
    """For the casters that are these triangles of the mesh. One with no chart takes one vertex's sample."""
    mesh, texels, surface = layout.mesh, layout.texels, layout.mesh.surface[triangles]
    sample, count = np.full(texels.first[-1] + len(layout.level.surfaces), -1, np.int32), len(texels.texel)
    sample[np.r_[texels.texel, texels.first[-1] + layout.surface[count:]]] = np.arange(len(layout.surface))
    chart = layout.charts.of_surface[surface]
    frames = np.r_[np.c_[texels.first[:-1], layout.charts.sizes], [(0, 1, 1)]][chart]
    frames[chart == NO_CHART, 0] = texels.first[-1] + surface[chart == NO_CHART]
    maps = affine_maps(mesh.corners(triangles), mesh.corners(triangles, UV))
    return Landings(maps.astype(np.float32, order="C"), np.ascontiguousarray(frames), sample)


class _Probes(NamedTuple):
    points: F32  # (n, 3)
    normals: F32  # (n, 3) zero for one that looks all round
    first_ray: I64  # (n + 1,)
    hits: I32  # By ray: the probe of the sample that it lands on, or n.


class Radiosity:
    def __init__(self, casters: Casters, packets: Packets, landings: Landings, job: Job) -> None:
        self._casters, self._packets = casters, packets
        leaders = np.full((len(packets.traits), LANES), -1, np.int32)
        heights = np.empty(leaders.shape, np.float32)
        for_each_batch(len(leaders), _lead, job.part(0, 0.05), casters, packets, leaders, heights)
        packet, lane_ = np.nonzero(leaders == np.arange(LANES))
        number = np.full(leaders.size + 1, len(packet), np.int32)
        number[LANES * packet + lane_] = np.arange(len(packet))
        slots = np.where(leaders < 0, -1, leaders + LANES * np.arange(len(leaders))[:, None])
        self._probe = number[slots.ravel()[packets.slot]]  # By sample; the last number for an unused one.
        self._counts = np.bincount(self._probe, minlength=len(packet) + 1)
        probe_of_texel = np.append(self._probe, np.int32(len(packet)))[landings.sample]
        self._landings = landings._replace(sample=probe_of_texel)
        points, normals = np.split(packets.rows.reshape(-1, ROWS, LANES)[packet, :USED, lane_], 2, 1)
        self._lookouts = points + normals * heights[packet, lane_, None]
        self._radii = _BLEND_RADIUS * packets.traits["spacing"][packet]
        each = np.clip(_RAYS // max(len(self._probe), 1), *_RAYS_PER_SAMPLE)
        rays = np.maximum(each * self._counts[:-1], _FEWEST_RAYS)
        self._probes = self._shoot(points, normals, rays, job.part(0.05, 1))
        self._exitance = np.zeros((len(self._counts), 3), np.float32)

    def bounce(self, light: F32, albedo: F32, passes: int, job: Job) -> F32:
        """What these passes add to each sample's (n, 3) `light`."""
        reflects = self._means(REFLECTED * albedo)
        exitance = self._means(REFLECTED * albedo * np.maximum(light, 0))
        gathered = np.zeros_like(exitance)
        for _ in range(passes):
            self._exitance += exitance
            arriving = _sums(self._probes, exitance)
            gathered[:-1] += arriving
            exitance[:-1] = reflects[:-1] * arriving
        return self._blended(gathered, job)

    def light_at(self, points: F32, job: Job) -> F32:
        """The mean bounced light that reaches points in the air, once `bounce` has run."""
        probes = self._shoot(points, np.zeros_like(points), np.full(len(points), _GRID_RAYS), job)
        return _sums(probes, self._exitance)

    def _shoot(self, points: F32, normals: F32, rays: I64, job: Job) -> _Probes:
        probes = _Probes(points.copy(), normals.copy(), offsets(rays), np.empty(rays.sum(), np.int32))
        for_each_batch(len(points), _shoot, job, self._casters, self._landings, probes, len(self._counts) - 1)
        return probes

    def _means(self, values: F32) -> F32:
        """By probe, and zero for the extra last one."""
        sums = np.stack([np.bincount(self._probe, column, len(self._counts)) for column in values.T], 1)
        sums[-1] = 0
        means: F32 = (sums / np.maximum(self._counts, 1)[:, None]).astype(np.float32)
        return means

    def _blended(self, gathered: F32, job: Job) -> F32:
        packets, probes = self._packets, self._probes
        reach = self._radii[:, None] * np.sqrt(1 - probes.normals**2 * (1 - _FLATNESS**-2)).clip(0)
        reached = np.stack([probes.points - reach, probes.points + reach], 1).astype(np.float64)
        order, rays = morton_order(reached.sum(1)), np.diff(probes.first_ray)
        table = np.c_[probes.points, probes.normals, self._lookouts, gathered[:-1], self._radii, rays]
        near = table[order].astype(np.float32), build_bvh(reached[order])
        out = np.zeros((4 * len(packets.traits), LANES), np.float32)
        boxes = np.empty((len(packets.traits), 2, 3))
        for_each_batch(len(boxes), _blend, job, self._casters, packets, (*near, boxes), out)
        sums = packets.gathered(out, count=4)
        own = np.float32(1e-3)  # A sample that sees no probe nearby still has its own.
        blended: F32 = (sums[:, :3] + own * gathered[self._probe]) / (sums[:, 3:] + own)
        return blended


@kernel
def _lead(
    tracer: Tracer, batch: tuple[int, int], casters: Casters, packets: Packets, leaders: I32, heights: F32
) -> None:
    """Give each sample the lane of its probe: the most central sample that has none yet, if in sight."""
    for packet in range(batch[0], batch[1]):
        rows = packets.rows[ROWS * packet :]
        position, normal, left = load3(rows, POSITION), load3(rows, NORMAL), load(rows, USED)
        upwards = scaled(normal, 2 * _LOOKOUT)
        height = trace_packet(casters, tracer, position, upwards, left, Rule(1, CLEAR, True))
        store(heights, packet, height * _LOOKOUT)
        while highest(left) > 0:
            weights = maximum(left, 0.0) / total(maximum(left, 0.0))
            middle = total(position[0] * weights), total(position[1] * weights), total(position[2] * weights)
            nearness = choose(left, dot3(towards(position, middle), towards(position, middle)) * -1.0, -1e30)
            leader = first_bit(at_least(nearness, highest(nearness)))
            step = towards(position, lane3(moved(position, normal, height * _LOOKOUT), leader))
            alike = choose(dot3(normal, lane3(normal, leader)) - _SAME_FACING, left, -1.0)
            sees = trace_packet(casters, tracer, position, step, alike, Rule(1, CLEAR, False))
            sees = maximum(sees, one_hot(leader) - 0.5)
            followers, left = at_least(sees, 0.0), choose(sees, -1.0, left)
            while followers:
                leaders[packet, first_bit(followers)] = leader
                followers &= followers - 1


@kernel
def _shoot(
    tracer: Tracer,
    batch: tuple[int, int],
    casters: Casters,
    landings: Landings,
    probes: _Probes,
    nothing: int,
) -> None:
    """The rays lie on a cosine-weighted golden spiral, which each probe turns and shifts its own way."""
    for probe in range(batch[0], batch[1]):
        start, (nx, ny, nz) = xyz(probes.points, probe), xyz(probes.normals, probe)
        first, count = probes.first_ray[probe], probes.first_ray[probe + 1] - probes.first_ray[probe]
        is_round = nx == ny == nz == 0
        nz += is_round
        sign = 1.0 if nz >= 0 else -1.0
        k = -1 / (sign + nz)
        across = 1 + sign * nx * nx * k, sign * nx * ny * k, -sign * nx
        up = nx * ny * k, sign + ny * ny * k, -ny
        turn, shift = 2 * np.pi * (probe * 0.7548776662 % 1), probe * 0.5698402910 % 1
        cos, sin = np.cos(turn), np.sin(turn)
        for ray in range(count):
            share = (ray + shift) / count
            z = 2 * share - 1 if is_round else np.sqrt(1 - share)
            cos, sin = cos * -0.7373688781 - sin * 0.6754902943, sin * -0.7373688781 + cos * 0.6754902943
            u, v = cos * np.sqrt(1 - z * z), sin * np.sqrt(1 - z * z)
            step = (
                single(u * across[0] + v * up[0] + z * nx),
                single(u * across[1] + v * up[1] + z * ny),
                single(u * across[2] + v * up[2] + z * nz),
            )
            caster, time = trace_ray(casters, tracer, start, step, Rule(1, CLEAR, True))
            probes.hits[first + ray] = nothing
            if 0 <= caster < len(landings.maps):
                plane = casters.planes[caster]
                if plane[0] * step[0] + plane[1] * step[1] + plane[2] * step[2] < 0:
                    point = start[0] + time * step[0], start[1] + time * step[1], start[2] + time * step[2]
                    probes.hits[first + ray] = _sample_at(landings, caster, point)


@inline
def _sample_at(landings: Landings, caster: int, point: tuple[float, float, float]) -> int:
    texel, stride = landings.charts[caster, 0], 1
    for axis in range(2):
        row, size = landings.maps[caster, axis], landings.charts[caster, 1 + axis]
        at = int(row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3] + single(0.5))
        texel, stride = texel + stride * min(max(at, 0), size - 1), size
    sample: int = landings.sample[texel]
    return sample


def _sums(probes: _Probes, exitance: F32) -> F32:
    arriving = np.empty_like(probes.points)
    _gather(probes, exitance, arriving)
    return arriving


@kernel
def _gather(probes: _Probes, exitance: F32, arriving: F32) -> None:
    for probe in range(len(arriving)):
        red = green = blue = single(0)
        for hit in probes.hits[probes.first_ray[probe] : probes.first_ray[probe + 1]]:
            row = np.uint32(hit)
            red, green, blue = red + exitance[row, 0], green + exitance[row, 1], blue + exitance[row, 2]
        count = probes.first_ray[probe + 1] - probes.first_ray[probe]
        arriving[probe, 0], arriving[probe, 1], arriving[probe, 2] = red / count, green / count, blue / count


@kernel
def _blend(
    tracer: Tracer,
    batch: tuple[int, int],
    casters: Casters,
    packets: Packets,
    near: tuple[F32, F64, F64],
    out: F32,
) -> None:
    """A row of the table is a probe's point, normal, lookout, light, radius and number of rays.

    The BVH holds the boxes that the probes reach. `boxes` has room for each packet's own.
    """
    table, bvh, boxes = near
    for packet in range(batch[0], batch[1]):
        rows = packets.rows[ROWS * packet :]
        position, normal, used = load3(rows, POSITION), load3(rows, NORMAL), load(rows, USED)
        light, weights = fill3((0.0, 0.0, 0.0)), fill(0.0)
        for axis in range(3):
            boxes[packet, 0, axis], boxes[packet, 1, axis] = lowest(position[axis]), highest(position[axis])
        probe = next_overlap(bvh, boxes, packet, -1)
        while probe >= 0:
            row, probe = table[probe], next_overlap(bvh, boxes, packet, probe)
            facing = dot3(normal, (row[3], row[4], row[5])) - _SAME_FACING
            if highest(facing) <= 0:
                continue
            away = towards(position, (row[0], row[1], row[2]))
            across = dot3(away, (row[3], row[4], row[5]))
            nearness = fill(1.0) - (dot3(away, away) + across * across * (_FLATNESS**2 - 1)) / row[12] ** 2
            reach = choose(minimum(nearness, facing), used, -1.0)
            if highest(reach) > 0:
                step = towards(position, (row[6], row[7], row[8]))
                reach = trace_packet(casters, tracer, position, step, reach, Rule(1, CLEAR, False))
                weight = choose(reach, nearness * nearness * facing * row[13], 0.0)
                light, weights = moved(light, fill3((row[9], row[10], row[11])), weight), weights + weight
        store3(out, 4 * packet, light)
        store(out, 4 * packet + 3, weights)
