"""How fast a World answers on real maps, in CPU time on one thread."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import q3bsp
from bench.peer import unpack_sources
from bench.tables import Target, print_table
from q3bsp.geometry.arrays import F64

_MAPS = "oacmpdm5", "oacmpctf2", "oacmpdm10"  # A small one, and two of the largest.
_PAIRS, _CALLS = 1_000_000, 20_000
_PLAYER = (-15, -15, -24), (15, 15, 32)
_RADIUS = 64
_AT_LEAST = {"Leaf pairs": 10, "Point pairs": 4, "Lines of sight": 1}  # Millions a second.
_AT_MOST = {"`leaf_sees`": 20, "`might_see`": 20}  # Microseconds.


def measure_queries(game: Path, work: Path) -> list[Target]:
    sources = unpack_sources(game, work / "sources")
    worlds = {name: q3bsp.compile_map(sources[name], assets=game) for name in _MAPS}
    rates = {name: _millions_a_second(world) for name, world in worlds.items()}
    delays = {name: _microseconds_a_call(world) for name, world in worlds.items()}
    for title, results in ("Queries, millions a second", rates), ("Single calls, microseconds", delays):
        print_table(title, ["Map", *results[_MAPS[0]]], ([name, *results[name].values()] for name in _MAPS))
    return [
        Target(f"{what}, slowest map", min(r[what] for r in rates.values()), "million/s", at_least=goal)
        for what, goal in _AT_LEAST.items()
    ] + [
        Target(f"One {what}, slowest map", max(d[what] for d in delays.values()), "µs", at_most=goal)
        for what, goal in _AT_MOST.items()
    ]


def _millions_a_second(world: q3bsp.World) -> dict[str, float]:
    p, q = _open_points(world, 2 * _PAIRS).reshape(2, _PAIRS, 3)
    a, b = world.leaf_at(p), world.leaf_at(q)
    jobs: dict[str, Callable[[], object]] = {
        "Leaf pairs": lambda: world.leaf_sees(a, b),
        "Point pairs": lambda: world.might_see(p, q),
        f"With radius {_RADIUS}": lambda: world.might_see(p, q, _RADIUS),
        "Lines of sight": lambda: world.line_of_sight(p, q),
        "Ray traces": lambda: world.trace(p, q),
        "Player traces": lambda: world.trace(p, q, *_PLAYER),
    }
    return {what: _PAIRS / _cpu_seconds(job) / 1e6 for what, job in jobs.items()}


def _microseconds_a_call(world: q3bsp.World) -> dict[str, float]:
    points = _open_points(world, 2 * _CALLS).reshape(_CALLS, 2, 3)
    leaves, pairs = world.leaf_at(points).tolist(), [(tuple(p), tuple(q)) for p, q in points.tolist()]
    jobs: dict[str, Callable[[], object]] = {
        "`leaf_sees`": lambda: [world.leaf_sees(a, b) for a, b in leaves],
        "`might_see`": lambda: [world.might_see(p, q) for p, q in pairs],
        f"With radius {_RADIUS}": lambda: [world.might_see(p, q, _RADIUS) for p, q in pairs],
        "`line_of_sight`": lambda: [world.line_of_sight(p, q) for p, q in pairs],
        "`trace`": lambda: [world.trace(p, q, *_PLAYER) for p, q in pairs],
    }
    return {what: _cpu_seconds(job) / _CALLS * 1e6 for what, job in jobs.items()}


def _open_points(world: q3bsp.World, count: int) -> F64:
    """In leaves picked evenly, so that the deep parts of the tree and all rows of the PVS are asked about."""
    rng, leaves = np.random.default_rng(1), world.level.leaves
    boxes = leaves["box"][world.cluster_of(np.arange(len(leaves))) >= 0]
    points = np.empty((0, 3))
    while len(points) < count:
        tries = rng.uniform(*rng.choice(boxes, count).swapaxes(0, 1))
        points = np.r_[points, tries[world.is_empty(tries)]]
    return points[:count]


def _cpu_seconds(job: Callable[[], object]) -> float:
    """The median of three runs, which leaves out a first one that had to build kernels."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    return sorted(seconds)[1]
