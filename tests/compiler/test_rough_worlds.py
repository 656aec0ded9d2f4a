"""Worlds whose brushes are nearly, but not quite, flush: where tolerances meet."""

import numpy as np
import pytest
from brush_worlds import WALL, box, compiled, corners, depth_in, player

SIZE = 256


def rough_brushes(rng):
    """Six walls that overlap at their edges and a few blocks, with every corner shaken."""
    brushes = []
    for axis, start in np.ndindex(3, 2):
        low, high = np.full(3, -WALL), np.full(3, SIZE + WALL)
        low[axis], high[axis] = (SIZE, SIZE + WALL) if start else (-WALL, 0)
        brushes.append(box(low, high))
    for _ in range(4):
        low = 64 * rng.integers(0, 3, 3)
        brushes.append(box(low, np.minimum(low + 64 * rng.integers(1, 3, 3), SIZE - 64)))
    shake = rng.choice([0.002, 0.01, 0.05, 0.2])
    return [{"points": (corners(brush) + rng.uniform(-shake, shake, (8, 3))).tolist()} for brush in brushes]


@pytest.mark.parametrize("seed", range(60))
def test_they_are_sealed_their_walls_are_solid_and_their_air_is_empty(seed):
    rng = np.random.default_rng(seed)
    brushes = rough_brushes(rng)
    world = compiled(brushes, [player(*[SIZE - 32] * 3)], vis="none")
    points = rng.uniform(-WALL, SIZE + WALL, (4000, 3))
    depth = np.max([depth_in(brush, points) for brush in brushes], axis=0)
    is_empty = world.cluster_of(world.leaf_at(points)) >= 0
    assert not is_empty[depth > 0.25].any()
    assert is_empty[(depth < -0.5) & (points.max(1) > SIZE - 60)].all()
