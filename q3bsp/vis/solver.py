"""Which cells can see which: seed the relation with rays, then grow it until it is closed.

docs/visibility.md explains the method and states what it guarantees.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from q3bsp.errors import InputError
from q3bsp.geometry.arrays import U8, U32, U64
from q3bsp.model.tree import Portals
from q3bsp.progress import Progress, no_progress
from q3bsp.vis.closure import BAND, Band, Knowledge, Scratch, record
from q3bsp.vis.graph import Graph, build_graph
from q3bsp.vis.matrix import as_bytes, empty_matrix
from q3bsp.vis.rays import shoot_rays
from q3bsp.vis.workers import Workers

STAGE = "visibility"
_PORTALS_A_TASK = 128
# Waiting tests sleep until a round finds this share of the best round's pairs, or they would run many times.
_WAKE_BELOW = 0.1
# Nobody knows how many rounds there will be, but each tends to be this share of the work that is left.
_SEEDING_SHARE, _ROUND_SHARE = 0.15, 0.25


def compute_visibility(
    portals: Portals, cells: int, *, threads: int = 1, progress: Progress = no_progress
) -> U8:
    """Which convex cells may see each other, as a symmetric (cells, ceil(cells / 8)) matrix of bits.

    The lowest bit comes first. Every cell sees itself and its neighbours. The result is the same at any
    number of threads.
    """
    _check(portals, cells)
    progress(STAGE, 0.0)
    seen = empty_matrix(cells, cells)
    own = np.arange(cells, dtype=np.uint32)
    record(np.concatenate([np.column_stack([own, own]), portals.cells.astype(np.uint32)]), seen)
    graph = build_graph(portals, cells)
    with Workers(threads, partial(Scratch, graph)) as workers:
        _seed(graph, seen, workers, lambda done: progress(STAGE, done * _SEEDING_SHARE))
        _close(graph, seen, workers, lambda done: progress(STAGE, 1 - (1 - done) * (1 - _SEEDING_SHARE)))
    progress(STAGE, 1.0)
    return as_bytes(seen)


def _check(portals: Portals, cells: int) -> None:
    if ((portals.cells < 0) | (portals.cells >= cells)).any():
        raise InputError(f"a portal joins a cell that is not among the {cells} cells")
    if not (np.isfinite(portals.polygons.points).all() and np.isfinite(portals.planes).all()):
        raise InputError("a portal has a coordinate that is not a finite number")


def _seed(graph: Graph, seen: U64, workers: Workers[Scratch], report: Callable[[float], None]) -> None:
    """Mark the pairs that random rays prove, which are most of the visible ones."""
    portals = len(graph.ahead)

    def shoot(first: int, scratch: Scratch) -> Iterator[None]:
        shoot_rays(graph, first, min(first + _PORTALS_A_TASK, portals), scratch.findings.path, seen)
        yield

    workers.run(shoot, range(0, portals, _PORTALS_A_TASK), report)


def _close(graph: Graph, seen: U64, workers: Workers[Scratch], report: Callable[[float], None]) -> None:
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
