"""Axis-aligned boxes, each (2, 3), and a bounding volume hierarchy (BVH) that finds those that overlap."""

import numpy as np

from q3bsp._jit.decorators import inline, kernel
from q3bsp.geometry.arrays import F64, I64, Bool
from q3bsp.geometry.tolerances import FAR

_PAIRS_PER_CALL = 1 << 16
_MOST_IN_A_HEAP = 32
_SPREAD_BYTE = np.array([int(f"{byte:b}", 8) for byte in range(256)])  # Bit i moves to bit 3i.


def grown(boxes: F64, margin: float) -> F64:
    return boxes + np.array([[-margin], [margin]], np.float64)


def point_boxes(points: F64, margin: float = 0.0) -> F64:
    return grown(np.stack([points, points], 1), margin)


def box_around(points: F64) -> F64:
    """The (2, 3) box of one or more points, given in any shape that ends in 3."""
    points = points.reshape(-1, 3)
    return np.stack([points.min(0), points.max(0)])


def corner_boxes(corners: F64) -> F64:
    """The box round each of n shapes that have (n, corners, k) corners."""
    by_corner = corners.swapaxes(0, 1).copy()  # NumPy is four times as slow along a short inner axis.
    return np.stack([by_corner.min(0), by_corner.max(0)], 1)


def enclosing_boxes(boxes: F64, group: I64, groups: int) -> F64:
    """The box round each group of (n, 2, k) boxes; zero for a group with none."""
    enclosing = np.zeros((groups, *boxes.shape[1:]))
    enclosing[group] = boxes
    np.minimum.at(enclosing[:, 0], group, boxes[:, 0])
    np.maximum.at(enclosing[:, 1], group, boxes[:, 1])
    return enclosing


def overlapping(queries: F64, boxes: F64, *, most: int | None = None) -> tuple[I64, I64]:
    """Every (query, box) that overlap or touch, as two arrays sorted by query. Both inputs are (n, 2, 3).

    With `most`, no query gets more boxes than that.
    """
    return _pairs(queries, boxes, morton_order(boxes.sum(1)), most or len(boxes))


def some_overlapping(queries: F64, query_group: I64, boxes: F64, box_group: I64) -> tuple[I64, I64]:
    """Like `overlapping`, within each group. A query in a heap of boxes gets only the first few."""
    return _pairs(*set_apart(queries, query_group, boxes, box_group), _MOST_IN_A_HEAP)


def some_containing(queries: F64, query_group: I64, boxes: F64, box_group: I64) -> tuple[I64, I64]:
    """Like `some_overlapping`, for the boxes that hold the whole query."""
    return some_overlapping(
        queries[:, ::-1], query_group, boxes, box_group
    )  # Inside out, it meets only those.


def in_heaps(boxes: F64) -> Bool:
    """Which boxes have their centre in very many others."""
    query, _ = overlapping(point_boxes(boxes.mean(1)), boxes, most=_MOST_IN_A_HEAP)
    is_heaped: Bool = np.bincount(query, minlength=len(boxes)) == _MOST_IN_A_HEAP
    return is_heaped


def set_apart(queries: F64, query_group: I64, boxes: F64, box_group: I64) -> tuple[F64, F64, I64]:
    """The queries and boxes, moved so that groups cannot meet, and an order of the boxes for `build_bvh`."""
    order = morton_order(boxes.sum(1))
    queries, boxes = queries.copy(), boxes.copy()
    queries[:, :, 0] += 2 * FAR * query_group[:, None]
    boxes[:, :, 0] += 2 * FAR * box_group[:, None]
    return queries, boxes, order[np.argsort(box_group[order], kind="stable")]


def _pairs(queries: F64, boxes: F64, order: I64, most: int) -> tuple[I64, I64]:
    found, done = [np.empty((0, 2), np.int64)], 0
    bvh, queries = build_bvh(boxes[order]), np.ascontiguousarray(queries)
    pairs = np.empty((_PAIRS_PER_CALL + most, 2), np.int64)
    while done < len(queries):
        done, count = _search(bvh, queries, most, done, pairs)
        found.append(pairs[:count].copy())
    query, box = np.concatenate(found).T
    return query, order[box]


def morton_order(points: F64) -> I64:
    """Indices that sort the points along a Z-order curve, so that neighbours are mostly near each other."""
    if not len(points):
        return np.empty(0, np.int64)
    points = points - points.min(0)
    cells = (points * (0xFFFF / max(points.max(), 1))).astype(np.int64)
    x, y, z = _SPREAD_BYTE[cells.T & 0xFF] | _SPREAD_BYTE[cells.T >> 8 & 0xFF] << 24
    return np.argsort(x | y << 1 | z << 2, kind="stable")


def median_order(points: F64) -> I64:
    """An order for `build_bvh` in which each entry is cut across its longest side.

    It takes longer to find than `morton_order`, and rays then meet far fewer boxes.
    """
    order, run = np.arange(len(points)), 1 << len(points).bit_length()
    while run > 2 and len(points):
        own, first, entry = points[order], np.arange(0, len(points), run), np.arange(len(points)) // run
        axis = (np.maximum.reduceat(own, first) - np.minimum.reduceat(own, first)).argmax(1)
        order, run = order[np.lexsort((own[np.arange(len(own)), axis[entry]], entry))], run // 2
    return order


def build_bvh(boxes: F64) -> F64:
    """Entry i bounds entries 2i and 2i + 1. The root is 1, and the boxes themselves are the second half."""
    width = 1 << len(boxes).bit_length()
    bvh = np.empty((2 * width, 2, 3))
    bvh[:, 0], bvh[:, 1] = np.inf, -np.inf
    bvh[width : width + len(boxes)] = boxes
    while width > 1:
        children = bvh[width : 2 * width]
        bvh[width // 2 : width, 0] = np.minimum(children[0::2, 0], children[1::2, 0])
        bvh[width // 2 : width, 1] = np.maximum(children[0::2, 1], children[1::2, 1])
        width //= 2
    return bvh


@kernel
def _search(bvh: F64, queries: F64, most: int, begin: int, pairs: I64) -> tuple[int, int]:
    """Answer queries from `begin` on until `pairs` is full. Returns where it stopped, and the count."""
    count = 0
    for query in range(begin, len(queries)):
        if count > _PAIRS_PER_CALL:
            return query, count
        box, enough = next_overlap(bvh, queries, query, -1), count + most
        while box >= 0 and count < enough:
            pairs[count, 0], pairs[count, 1] = query, box
            count += 1
            box = next_overlap(bvh, queries, query, box)
    return len(queries), count


@inline
def next_overlap(bvh: F64, queries: F64, query: int, after: int) -> int:
    """The next of the BVH's boxes that a query overlaps, or -1. The first comes `after` -1."""
    first_box = len(bvh) // 2
    entry = 1 if after < 0 else _past(first_box + after)
    while entry:
        if not _overlap(bvh, entry, queries, query):
            entry = _past(entry)
        elif entry < first_box:
            entry *= 2
        else:
            return entry - first_box
    return -1


@inline
def _past(entry: int) -> int:
    while entry & 1:  # Climb to an entry whose sibling is still to do; above the root is 0.
        entry >>= 1
    return entry + (entry > 0)


@inline
def _overlap(a: F64, i: int, b: F64, j: int) -> bool:
    apart = False
    for axis in range(3):
        apart |= (a[i, 0, axis] > b[j, 1, axis]) | (b[j, 0, axis] > a[i, 1, axis])
    return not apart
