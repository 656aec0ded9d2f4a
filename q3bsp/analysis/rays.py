"""Rays against a PVS: how much of it they prove, and what it wrongly hides.

Tables have a row of bits for each cluster, packed as in the PVS.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from q3bsp.analysis.judge import FAULT_CLEARANCE, Judge
from q3bsp.analysis.layout import Layout
from q3bsp.analysis.search import DECIMALS, Search, random_points
from q3bsp.analysis.walks import shoot
from q3bsp.geometry.arrays import F64, I64, U8, Bool, Ints, distinct_rows, offsets
from q3bsp.model.pvs import Pvs

_VOLLEYS, _RAYS, _RAYS_PER_PAIR = 6, 40_000, 16
_RIM_PAIRS, _RIM_BATCH, _LINES_PER_PAIR = 1 << 20, 1 << 16, 8
_STRETCHES = (16_384, 4), (8192, 8), (4096, 16), (2048, 32)  # Lines that go on, and their steps.
_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Miss:
    """An eye, and a point in plain sight of it that the PVS hides."""

    leaves: tuple[int, int]
    eye: list[float]
    target: list[float]
    angles: tuple[float, float]  # The pitch and yaw that look at the target.


@dataclass(frozen=True)
class RayReport:
    """Pairs are ordered, and of two different clusters."""

    rays: int
    pairs_visible: int
    pairs_proven: int
    misses: list[Miss]  # One for each pair, the shortest line first.


def probe_pvs(judge: Judge, pvs: Pvs, advance: Callable[[float], None]) -> RayReport:
    layout, rng = judge.layout, np.random.default_rng(0)
    marked = np.concatenate([np.empty((0, pvs.row_bytes), np.uint8), *pvs.packed_blocks()])
    own = np.arange(pvs.clusters)
    proven = np.zeros_like(marked)
    proven[own, own >> 3] = 1 << (own & 7)
    marked |= proven  # A cluster that does not see itself is reported as a fault of the records.

    rays, proofs = 0, [np.empty((0, 2, 3))]
    for volley in range(_VOLLEYS):
        aimed = _aim(layout, marked & ~proven if volley else marked, rng)
        suspects = shoot(layout, aimed, marked, proven).round(DECIMALS)
        rays += len(aimed)
        proofs.append(suspects[judge.convicts(suspects)])
        advance((volley + 1) / _VOLLEYS / 2)
    proofs += (lines[judge.convicts(lines)] for lines in _search_rim(layout, marked, rng))
    visible, confirmed = _count(marked) - pvs.clusters, _count(marked & proven) - pvs.clusters
    return RayReport(rays, visible, confirmed, _misses(judge, np.concatenate(proofs)))


def _aim(layout: Layout, wanted: U8, rng: Generator) -> F64:
    """Rays between some of the `wanted` pairs, which run on across the whole world."""
    pairs = _some_pairs(wanted, _RAYS, rng)
    pairs = np.repeat(pairs, min(_RAYS_PER_PAIR, max(_RAYS // max(len(pairs), 1), 1)), axis=0)
    leaves = _leaves_in(layout, pairs, rng)
    ends = random_points(layout.openings, leaves, rng)
    # Off the portals' planes, along which a ray would pass between walls that touch.
    ends += (layout.centres[leaves] - ends) * rng.uniform(0.001, 0.05, (len(ends), 2, 1))
    ways = ends[:, 1] - ends[:, 0]
    reach = np.linalg.norm(np.diff(layout.box, axis=0)) / np.maximum(np.linalg.norm(ways, axis=1), 1e-9)
    return np.stack([ends[:, 0], ends[:, 0] + reach[:, None] * ways], axis=1)


def _search_rim(layout: Layout, marked: U8, rng: Generator) -> Iterator[F64]:
    """Lines that may join hidden pairs. Every pair gets one from middle to middle; the nearest misses go on."""
    rim = _rim(layout, marked, rng)
    rim = rim[rng.permutation(len(rim))]
    repeats = min(_LINES_PER_PAIR, max(_RIM_BATCH // max(len(rim), 1), 1))
    leaves = _leaves_in(layout, np.tile(rim, (repeats, 1)), rng)
    lines, buried = layout.centres[leaves].round(DECIMALS), np.empty(len(leaves))
    lines[len(rim) :] = random_points(layout.openings, leaves[len(rim) :], rng)
    for first in range(0, len(leaves), _RIM_BATCH):
        batch = slice(first, first + _RIM_BATCH)
        buried[batch] = Search.of(layout, leaves[batch], 2 * FAULT_CLEARANCE, lines[batch]).buried
    yield lines[buried == 0].round(DECIMALS)

    search = Search(layout, 2 * FAULT_CLEARANCE, leaves, lines, buried)
    for count, steps in _STRETCHES:
        search = search.best(count)
        search.improve(steps, rng)
        for _, found in search.clear_lines():
            yield found
            yield found[:, ::-1]
        search = search.take(search.buried > 0)


def _rim(layout: Layout, marked: U8, rng: Generator) -> I64:
    """Hidden pairs of which each is seen by a neighbour of the other.

    If a sight line joins any hidden pair, then the shortest piece of it that does so joins one of these.
    """
    near = marked.copy()
    joined = layout.cluster[layout.portals.cells]
    for front, back in joined[distinct_rows(joined)[0]].tolist():
        near[front] |= marked[back]
        near[back] |= marked[front]
    pairs = _some_pairs(near & ~marked, 2 * _RIM_PAIRS, rng)
    a, b = pairs.T
    is_first = (a < b) | _has(marked, b, a)  # Of a pair that is hidden both ways, one way will do.
    return pairs[_has(near, b, a) & is_first]


def _has(table: U8, rows: Ints, columns: Ints) -> Bool:
    has: Bool = table[rows, columns >> 3] >> (columns & 7) & 1 == 1
    return has


def _count(table: U8) -> int:
    return int(np.bitwise_count(table).sum())


def _some_pairs(table: U8, about: int, rng: Generator) -> I64:
    """The (n, 2) pairs that are set, or a random choice of about so many."""
    share, flat, found = about / max(_count(table), 1), table.ravel(), [np.empty(0, np.int64)]
    for first in range(0, len(flat), _BLOCK_BYTES):
        places = first + np.flatnonzero(flat[first : first + _BLOCK_BYTES])
        places = places[rng.random(len(places)) < share]
        place, bit = np.nonzero(np.unpackbits(flat[places, None], axis=1, bitorder="little"))
        found.append(8 * places[place] + bit)
    return np.stack(np.divmod(np.concatenate(found), max(8 * table.shape[1], 1)), axis=1)


def _leaves_in(layout: Layout, pairs: I64, rng: Generator) -> I64:
    """For each pair of clusters, a random leaf of both. Those with no volume or no portal are left out."""
    leaves = np.flatnonzero((layout.corners.sizes() > 0) & (layout.openings.sizes() > 0))
    leaves = leaves[np.argsort(layout.cluster[leaves], kind="stable")]
    counts = np.bincount(layout.cluster[leaves], minlength=pairs.max(initial=0) + 1)
    pairs = pairs[counts[pairs].all(1)]
    chosen: I64 = leaves[offsets(counts)[pairs] + (rng.random(pairs.shape) * counts[pairs]).astype(int)]
    return chosen


def _misses(judge: Judge, lines: F64) -> list[Miss]:
    lines = lines[np.argsort(np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1), kind="stable")]
    leaves = judge.world.leaf_at(lines)
    kept = np.sort(distinct_rows(judge.layout.cluster[leaves])[0])
    x, y, z = (lines[kept, 1] - lines[kept, 0]).T
    angles = np.degrees([np.arctan2(-z, np.hypot(x, y)), np.arctan2(y, x)]).T.round(1) + 0.0
    rows = zip(leaves[kept].tolist(), lines[kept].tolist(), angles.tolist(), strict=True)
    return [Miss((a, b), eye, target, (pitch, yaw)) for (a, b), (eye, target), (pitch, yaw) in rows]
