"""Cutting large empty leaves down to size. The smaller a leaf, the less it sees and the fewer see it."""

import numpy as np

from q3bsp.compiler.leaves import Leaves
from q3bsp.geometry.arrays import F64, I64
from q3bsp.geometry.shapes import Shapes
from q3bsp.model.tree import BACK, FRONT, Tree
from q3bsp.space.sift import sift

_LARGEST_LEAF = 1024.0
_MOST_CUTS = 1024  # About this many, or one for each leaf: a vast, bare map gets larger leaves instead.


def cut_large_leaves(leaves: Leaves, box: F64) -> Leaves:
    _, leaf, volumes = sift(leaves.tree, Shapes.of_boxes(box[None]), wanted=leaves.empty)
    largest = _largest_leaf(volumes.boxes())
    while True:
        boxes = volumes.boxes()
        large = np.flatnonzero((boxes[:, 1] - boxes[:, 0]).max(1) > largest)
        if not len(large):
            return leaves
        new_nodes = len(leaves.tree.planes) + np.arange(len(large))
        leaves = split_leaves(leaves, leaf[large], _halving_planes(boxes[large]))
        _, leaf, volumes = sift(leaves.tree, volumes.take(large), below=new_nodes)


def _largest_leaf(boxes: F64) -> float:
    largest, sizes = _LARGEST_LEAF, boxes[:, 1] - boxes[:, 0]
    while (np.ceil(sizes / largest).prod(1) - 1).sum() > max(_MOST_CUTS, len(boxes)):
        largest *= 2
    return largest


def _halving_planes(boxes: F64) -> F64:
    """Across the longest side, at the roundest number in its middle half, so that neighbours agree."""
    each = np.arange(len(boxes))
    axis = (boxes[:, 1] - boxes[:, 0]).argmax(1)
    low, high = boxes[each, :, axis].T
    middle, reach = (low + high) / 2, (high - low) / 4
    step = 2.0 ** np.floor(np.log2(2 * reach))
    rounder = np.round(middle / (2 * step)) * 2 * step
    planes = np.zeros((len(boxes), 4))
    planes[each, axis] = 1
    planes[:, 3] = np.where(np.abs(rounder - middle) <= reach, rounder, np.round(middle / step) * step)
    return planes + 0.0


def split_leaves(leaves: Leaves, which: I64, planes: F64) -> Leaves:
    """Put a node in the place of each of these leaves. Its front keeps the leaf's number."""
    tree, leaf_count = leaves.tree, len(leaves.empty)
    replacement = ~np.arange(leaf_count, dtype=np.int32)
    replacement[which] = len(tree.planes) + np.arange(len(which))
    children = np.concatenate([tree.children, np.empty((len(which), 2), np.int32)])
    old, new = children[: len(tree.planes)], children[len(tree.planes) :]
    old[old < 0] = replacement[~old[old < 0]]
    new[:, FRONT], new[:, BACK] = ~which, ~(leaf_count + np.arange(len(which)))
    return Leaves(
        Tree(np.concatenate([tree.planes, planes]), children), np.r_[leaves.empty, leaves.empty[which]]
    )
