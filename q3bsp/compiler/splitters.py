"""Choosing the face whose plane splits a cell."""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64
from q3bsp.geometry.kernel import helper, inline
from q3bsp.geometry.pile import Pile, extent
from q3bsp.geometry.vectors import Plane, cross, length, minus, plane_at, xyz

_WITNESSES = 256  # A candidate is tried against at most about this many faces.

# Weights against the share of faces that a plane cuts. Few cuts matter most: each adds leaves and portals.
_SIZE = 0.02  # The share of the faces' area that lies on the plane.
_IMBALANCE = 0.06  # How much more of the faces is on one side than on the other.
_AXIAL = 0.1


class Rules(NamedTuple):
    """How carefully to partition."""

    candidates: int  # Faces tried at each node.
    on_plane: float  # A face that crosses a plane by less is not cut, and one this near it is used up.
    thinnest_cell: float  # A plane must leave more than this of the cell on each side.


@helper
def choose_splitter(pile: Pile, cell: int, first: int, end: int, importance: F64, rules: Rules) -> int:
    """The best of the faces first:end to split the volume cell:first by, or -1 if none cuts it.

    The faces are taken in as many runs as there are candidates, and the largest of each run is tried.
    `importance`, by tag, makes a face count as larger or smaller than it is.
    """
    best, best_score = -1, -np.inf
    runs = min(rules.candidates, end - first)
    for run in range(runs):
        candidate, largest = -1, -1.0
        for face in range(first + (end - first) * run // runs, first + (end - first) * (run + 1) // runs):
            size = _area(pile, face) * importance[pile.tags[face]]
            if size > largest:
                low, high = extent(pile, cell, first, plane_at(pile.planes, face))
                if min(-low, high) > rules.thinnest_cell:
                    candidate, largest = face, size
        if candidate >= 0:
            score = _score(pile, first, end, plane_at(pile.planes, candidate), importance, rules)
            if score > best_score:
                best, best_score = candidate, score
    return best


@inline
def _score(pile: Pile, first: int, end: int, plane: Plane, importance: F64, rules: Rules) -> float:
    """High for a plane that holds much of the faces' area, cuts few of them, and halves the rest."""
    witnesses = splits = lead = 0
    area = area_on_plane = 0.0
    for face in range(first, end, 1 + (end - first) // _WITNESSES):
        low, high = extent(pile, face, face + 1, plane)
        in_front, behind = high > rules.on_plane, low < -rules.on_plane
        size = _area(pile, face) * importance[pile.tags[face]]
        witnesses += 1
        splits += in_front and behind
        lead += int(in_front) - int(behind)
        area += size
        area_on_plane += 0.0 if in_front or behind else size
    is_axial = max(abs(plane[0]), abs(plane[1]), abs(plane[2])) == 1
    size_on_plane = area_on_plane / (area + 1e-9)
    return _SIZE * size_on_plane + _AXIAL * is_axial - (splits + _IMBALANCE * abs(lead)) / witnesses


@inline
def _area(pile: Pile, face: int) -> float:
    first, twice = pile.start[face], 0.0
    apex = xyz(pile.points, first)
    for point in range(first + 2, pile.start[face + 1]):
        twice += length(cross(minus(xyz(pile.points, point - 1), apex), minus(xyz(pile.points, point), apex)))
    return twice / 2
