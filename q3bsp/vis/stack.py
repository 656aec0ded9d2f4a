"""The edges that a line must pass inside to follow the present route.

A set of stacked edges is a mask with one bit for each height. Such a set that no line of the shaft can
satisfy is a conflict.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q3bsp.geometry.arrays import F32, F64, U32
from q3bsp.geometry.kernel import inline
from q3bsp.vis.casts import unsigned
from q3bsp.vis.graph import Graph, Six, side, six
from q3bsp.vis.intrinsics import first_bit
from q3bsp.vis.shaft import Shaft, local_edge

CAPACITY = 62  # To fit a mask. Leaving out further edges only lets more through.
NO_CONFLICT = -1
NO_EDGE = -1


class Stack(NamedTuple):
    edges: U32  # (CAPACITY,) rows of graph.lines
    lines: F32  # (CAPACITY, 8) the same in the shaft's units, padded
    height: NDArray[np.int8]  # (distinct,) where each row of graph.lines stands, or NO_EDGE
    source: F64  # graph.lines
    frame: F64  # shaft.frame


def new_stack(graph: Graph, shaft: Shaft) -> Stack:
    height = np.full(len(graph.lines), NO_EDGE, np.int8)
    edges, lines = np.zeros(CAPACITY, np.uint32), np.zeros((CAPACITY, 8), np.float32)
    return Stack(edges, lines, height, graph.lines, shaft.frame)


@inline
def stacked(lines: F32, height: int) -> Six:
    return six(lines, unsigned(height))


@inline
def push(graph: Graph, stack: Stack, size: int, portal: int, mask: int) -> int:
    """Stack those edges of `portal` that are in `mask` and not stacked yet. Returns the new size."""
    while mask and size < CAPACITY:
        edge = graph.edges[graph.start[portal] + first_bit(mask)]
        mask &= mask - 1
        if stack.height[edge] == NO_EDGE:
            stack.height[edge], stack.edges[size] = size, edge
            line = local_edge(stack.source, stack.frame, edge)
            for k in range(6):
                stack.lines[size, k] = line[k]
            size += 1
    return size


@inline
def pop(stack: Stack, size: int, keep: int) -> int:
    for i in range(keep, size):
        stack.height[stack.edges[i]] = NO_EDGE
    return keep


@inline
def opposed(stack: Stack, first: int, size: int) -> int:
    """The conflict of an edge at `first` or above with its own reverse: no line passes on both sides."""
    for i in range(first, size):
        other = stack.height[stack.edges[i] ^ np.uint32(1)]
        if other != NO_EDGE:
            return int(1 << i | 1 << other)
    return NO_CONFLICT


@inline
def most_violated(lines: F32, first: int, size: int, line: Six, limit: float) -> int:
    """Of the stacked lines[first:size], the one with the least `side` below `limit`, or NO_EDGE."""
    worst, which = limit, NO_EDGE
    for i in range(first, size):
        inside = side(stacked(lines, i), line)
        if inside < worst:
            worst, which = inside, i
    return which
