"""The leaves of a tree in order of nearness to an eye, with no walk per query.

List the leaves once, front child first. Every node then covers one stretch of the list, and the
order from any eye is that list with the two halves swapped at each node that the eye is behind.
"""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64, I32, I64
from q3bsp.model.tree import BACK, FRONT, Tree


class LeafList(NamedTuple):
    """The leaves that hang from the root. Some files hold others, which no point is in."""

    leaves: I32  # Front child first.
    depths: I32  # For each of those, the nodes above it.
    spans: I64  # (nodes, 3) where a node's front leaves start, where its back leaves start, where they end


def list_leaves(tree: Tree) -> LeafList:
    children = tree.children.tolist()
    leaves: list[int] = []
    depths: list[int] = []
    spans: list[list[int]] = [[] for _ in children]
    path = [0]
    while path:  # Each node is on top three times: before, between and after its children.
        span = spans[path[-1]]
        span.append(len(leaves))
        if len(span) == 3:
            path.pop()
        elif (child := children[path[-1]][FRONT if len(span) == 1 else BACK]) >= 0:
            path.append(child)
        else:
            leaves.append(~child)
            depths.append(len(path))
    all_spans = np.array([span or [0, 0, 0] for span in spans], np.int64)
    return LeafList(np.array(leaves, np.int32), np.array(depths, np.int32), all_spans)


def front_to_back(tree: Tree, listed: LeafList, eye: F64) -> I32:
    """All listed leaves, the eye's own first, so that none hides a part of one that comes before it."""
    x, y, z, distance = tree.planes.T
    start, middle, end = listed.spans[x * eye[0] + y * eye[1] + z * eye[2] < distance].T
    steps = np.zeros(len(listed.leaves) + 1, np.int64)  # Their running sum is how far each leaf moves.
    np.add.at(steps, start, end - middle)
    np.add.at(steps, middle, start - end)
    np.add.at(steps, end, middle - start)
    ordered = np.empty_like(listed.leaves)
    ordered[np.arange(len(ordered)) + np.cumsum(steps[:-1])] = listed.leaves
    return ordered
