"""Walk lines through the tree's leaves. Detail is ignored, and nothing here depends on the vis solver."""

from typing import NamedTuple

import numpy as np

from q3bsp._jit.decorators import helper, inline, kernel
from q3bsp.analysis.empty_space import EmptySpace
from q3bsp.bsp.segments import Ray, new_stack, next_leaf, start_walk
from q3bsp.geometry.arrays import F64, I32, I64, U8, Bool
from q3bsp.geometry.vectors import minus, xyz
from q3bsp.model.tree import Tree

_LONGEST_PATH = 1024  # Leaves. A ray is not followed further.
_MAX_PAIRED = 48  # Marking pairs is quadratic, so a longer ray uses an even sample of its leaves.
_SHORTEST_STAY = 1e-9  # Of a line's length. With less in a leaf, it may only have touched it.


class _Path(NamedTuple):
    """The tree, and buffers for one line: the leaves along it, and the fraction at which it exits each."""

    tree: Tree
    is_empty: Bool
    stack: F64
    leaves: I64
    exits: F64

    @staticmethod
    def of(space: EmptySpace, capacity: int) -> "_Path":
        stack = new_stack(len(space.tree.children))
        return _Path(space.tree, space.is_empty, stack, np.empty(capacity, np.int64), np.empty(capacity))


def solid_share(space: EmptySpace, lines: F64, radius: float, enough: F64 | None = None) -> F64:
    """About how much of each of (n, 2, 3) lines is in walls. 0 proves that it stays `radius` from them all.

    The count for a line stops once it is over its entry in `enough`.
    """
    shares = np.full(len(lines), np.inf) if enough is None else enough.copy()
    _measure_solid(_Path.of(space, 0), _ends(lines), radius, shares)
    return shares


def leaves_along(space: EmptySpace, line: F64) -> tuple[I64, F64]:
    """The leaves on a (2, 3) line up to the first wall, and the fraction at which it exits each."""
    path = _Path.of(space, len(space.cluster))
    count = _follow_one(path, _ends(line))
    return path.leaves[:count], path.exits[:count]


def cast_rays(space: EmptySpace, rays: F64, marked: U8, proven: U8) -> F64:
    """Follow (n, 2, 3) rays up to the first wall, and set in `proven` the pairs of clusters along them.

    Returns (m, 2, 3) pieces of them: at most one a ray, from a cluster to one that `marked` hides from it.
    """
    cluster, suspect = np.ascontiguousarray(space.cluster, np.int32), np.zeros((len(rays), 2))
    _cast_rays(_Path.of(space, _LONGEST_PATH), cluster, _ends(rays), marked, proven, suspect)
    found = suspect.any(1)
    pieces: F64 = rays[found, :1] + suspect[found, :, None] * np.diff(rays[found], axis=1)
    return pieces


def _ends(lines: F64) -> F64:
    return np.require(lines.reshape(-1, 3), np.float64, ["C", "A", "W"])


@inline
def _ray(ends: F64, line: int) -> Ray:
    return xyz(ends, 2 * line), minus(xyz(ends, 2 * line + 1), xyz(ends, 2 * line))


@kernel
def _measure_solid(path: _Path, ends: F64, radius: float, shares: F64) -> None:
    for i in range(len(shares)):
        ray, share, top = _ray(ends, i), 0.0, start_walk(path.stack, 0.0, 1.0)
        while top and share <= shares[i]:
            leaf, begin, end, top = next_leaf(path.tree, ray, radius, None, path.stack, top)
            if not path.is_empty[leaf]:
                share += max(end - begin, _SHORTEST_STAY)
        shares[i] = share


@kernel
def _follow_one(path: _Path, ends: F64) -> int:
    return _follow(path, ends, 0)


@helper
def _follow(path: _Path, ends: F64, line: int) -> int:
    ray, count, top = _ray(ends, line), 0, start_walk(path.stack, 0.0, 1.0)
    while top and count < len(path.leaves):
        leaf, begin, end, top = next_leaf(path.tree, ray, 0.0, None, path.stack, top)
        if end - begin >= _SHORTEST_STAY:
            if not path.is_empty[leaf]:
                break
            path.leaves[count], path.exits[count] = leaf, end
            count += 1
    return count


@kernel
def _cast_rays(path: _Path, cluster: I32, ends: F64, marked: U8, proven: U8, suspect: F64) -> None:
    """Pick the hidden pair that each ray stays longest in. `suspect` gets its mid-times in both leaves."""
    leaves, exits = path.leaves, path.exits
    for ray in range(len(suspect)):
        count = _follow(path, ends, ray)
        longest, stride = 0.0, count // _MAX_PAIRED + 1
        for i in range(ray % stride, count, stride):
            a = cluster[leaves[i]]
            for j in range(ray // stride % stride, count, stride):
                b = cluster[leaves[j]]
                proven[a, b >> 3] |= 1 << (b & 7)
                if not marked[a, b >> 3] >> (b & 7) & 1:
                    in_a, in_b = exits[i] - (exits[i - 1] if i else 0), exits[j] - (exits[j - 1] if j else 0)
                    if min(in_a, in_b) > longest:
                        longest = min(in_a, in_b)
                        suspect[ray, 0], suspect[ray, 1] = exits[i] - in_a / 2, exits[j] - in_b / 2
