"""`tessSize`: cutting faces on a grid, so that a shader which moves vertices has some to move."""

import numpy as np

from q3bsp.geometry.arrays import F64, I64
from q3bsp.geometry.boxes import box_around
from q3bsp.geometry.shapes import Shapes
from q3bsp.model.tree import Tree
from q3bsp.space.sift import sift

_MOST_TILES, _MOST_LINES = 1 << 16, 1 << 12  # For one size. Past either, the grid is made coarser.
_NARROWEST = 0.25


def cut_into_tiles(polygons: Shapes, tile_size: F64) -> tuple[I64, Shapes]:
    """The polygon that each piece is from, and the pieces. Those whose size is 0 stay whole."""
    sources = [np.flatnonzero(tile_size == 0)]
    parts = [polygons.take(sources[0])]
    for wanted in np.unique(tile_size[tile_size > 0]):
        source = np.flatnonzero(tile_size == wanted)
        pieces = polygons.take(source)
        low, high = box_around(pieces.faces.points)
        size = max(
            wanted, np.sqrt(pieces.faces.areas().sum() / _MOST_TILES), (high - low).max() / _MOST_LINES
        )
        for axis in range(3):
            lines = size * np.arange(np.floor(low[axis] / size), np.floor(high[axis] / size) + 1)
            planes = -np.c_[np.tile(np.eye(3)[axis], (len(lines), 1)), lines]
            cut, _, pieces = sift(Tree.of_convex(planes), pieces, tolerance=_NARROWEST)
            source = source[cut]
        sources.append(source)
        parts.append(pieces)
    return np.concatenate(sources), Shapes.join(parts)
