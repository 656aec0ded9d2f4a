"""Which cells can see which: seed the relation with rays, then grow it until it is closed.

docs/visibility.md explains the method and states what it guarantees.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from q3bsp.errors import InputError
from q3bsp.geometry.arrays import U8, U32, U64
from q3bsp.model.tree import Portals
from q3bsp.vis.bounds import bound_by_components, bound_by_cones
from q3bsp.vis.closure import BAND, Band, Knowledge, Scratch, record
from q3bsp.vis.deadline import NEVER, Deadline, OutOfTimeError
from q3bsp.vis.graph import Graph, build_graph
from q3bsp.vis.matrix import as_bytes, count_bits, empty_matrix
from q3bsp.vis.rays import shoot_rays
from q3bsp.vis.workers import Workers

Report = Callable[[float], None]

_FAST_CONES = 4  # Across each face of a cube.
_FINER_CONES = 2, 4, 8, 16, 32, 64
# Time kept back in case growing does not finish: a share, or enough for bounds up to the fast one.
_RESERVED_SHARE, _FAST_COST = 0.12, 6  # The cost is in times that of the coarsest bound.
_PORTALS_A_TASK = 128
# Waiting tests sleep until a round finds this share of the best round's pairs, or they would run many times.
_WAKE_BELOW = 0.1
# Nobody knows how many rounds there will be, but each tends to be this share of the work that is left.
_SEEDING_SHARE, _ROUND_SHARE = 0.15, 0.25


class Visibility(NamedTuple):
    rows: U8  # (cells, ceil(cells / 8)) a symmetric matrix of bits, lowest first
    undecided: float  # The share of all pairs that are marked only because they were not looked into.


def _ignore(share: float) -> None:
    """Tell nobody."""


def compute_visibility(
    portals: Portals,
    cells: int,
    *,
    thorough: bool = True,
    deadline: Deadline = NEVER,
    threads: int = 1,
    advance: Report = _ignore,
) -> Visibility:
    """Which convex cells may see each other. Every cell sees itself and its neighbours.

    If not `thorough`, or if the deadline comes first, the result is an upper bound that is just as safe.
    Unless the deadline does come, it is the same at any number of threads. `advance` gets the share done.
    """
    _check(portals, cells)
    advance(0.0)
    seen, bound = empty_matrix(cells, cells), None
    own = np.arange(cells, dtype=np.uint32)
    record(np.concatenate([np.column_stack([own, own]), portals.cells.astype(np.uint32)]), seen)
    if not thorough or deadline.at < math.inf:
        bound = bound_by_components(portals.cells, cells)
    with suppress(OutOfTimeError):
        graph = build_graph(portals, cells, deadline)
        if bound is None:
            _grow(graph, seen, threads, deadline, advance)
        elif not thorough:
            bound = bound_by_cones(graph, bound, _FAST_CONES, threads, deadline, advance)
        else:
            bound = _race(graph, seen, bound, threads, deadline, advance)
    advance(1.0)
    if bound is None:
        return Visibility(as_bytes(seen), 0.0)
    bound |= seen
    return Visibility(as_bytes(bound), (count_bits(bound) - count_bits(seen)) / max(cells, 1) ** 2)


def _race(
    graph: Graph, seen: U64, bound: U64, threads: int, deadline: Deadline, report: Report
) -> U64 | None:
    """Close `seen` and return None if there is time. If not, return as tight a bound as there is time for."""
    with suppress(OutOfTimeError):
        before = deadline.left()
        bound = bound_by_cones(graph, bound, 1, threads, deadline, _ignore)
        left = deadline.left()
        reserve = max(_RESERVED_SHARE * left, _FAST_COST * (before - left))
        with suppress(OutOfTimeError):
            _grow(graph, seen, threads, deadline.earlier(reserve), report)
            return None
        for across in _FINER_CONES:
            bound = bound_by_cones(graph, bound, across, threads, deadline, _ignore)
    return bound


def _grow(graph: Graph, seen: U64, threads: int, deadline: Deadline, report: Report) -> None:
    with Workers(threads, partial(Scratch, graph), deadline) as workers:
        _seed(graph, seen, workers, lambda done: report(done * _SEEDING_SHARE))
        _close(graph, seen, workers, lambda done: report(1 - (1 - done) * (1 - _SEEDING_SHARE)))


def _check(portals: Portals, cells: int) -> None:
    if ((portals.cells < 0) | (portals.cells >= cells)).any():
        raise InputError(f"a portal joins a cell that is not among the {cells} cells")
    if not (np.isfinite(portals.polygons.points).all() and np.isfinite(portals.planes).all()):
        raise InputError("a portal has a coordinate that is not a finite number")


def _seed(graph: Graph, seen: U64, workers: Workers[Scratch], report: Report) -> None:
    """Mark the pairs that random rays prove, which are most of the visible ones."""
    portals = len(graph.ahead)

    def shoot(first: int, scratch: Scratch) -> Iterator[None]:
        shoot_rays(graph, first, min(first + _PORTALS_A_TASK, portals), scratch.findings.path, seen)
        yield

    workers.run(shoot, range(0, portals, _PORTALS_A_TASK), report)


def _close(graph: Graph, seen: U64, workers: Workers[Scratch], report: Report) -> None:
    """Add to `seen` until no sight line is missing. Stopped any earlier, it would hide what can be seen."""
    cells = len(seen)
    bands = [Band(first, cells) for first in range(0, cells, BAND)]
    known = Knowledge(seen, fresh=seen, changed=np.ones(cells, np.bool_))
    fresh = empty_matrix(cells, cells)
    left, best, wake = 1.0, 0, False

    def advance(band: Band, scratch: Scratch) -> Iterator[U32]:
        return band.advance(graph, known, scratch, wake=wake)

    def report_round(done: float) -> None:
        report(1 - left * (1 - done * _ROUND_SHARE))

    while True:
        found = workers.run(advance, bands, report_round)
        count = sum(map(len, found))
        if wake and not count:
            return
        left *= 1 - _ROUND_SHARE
        best = count if wake else max(best, count)
        wake = count <= best * _WAKE_BELOW
        if known.fresh is fresh:
            fresh[known.changed] = 0
        known = Knowledge(seen, fresh, np.zeros(cells, np.bool_))
        for pairs in found:
            record(pairs, seen)
            record(pairs, fresh)
            known.changed[pairs] = True
