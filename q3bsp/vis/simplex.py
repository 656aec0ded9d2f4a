"""A small dual simplex: is there a mix of a shaft's 16 lines that passes inside all the stacked edges?

A tableau holds one such mix, its witness. Lane 0 of a row is the row's present value, and the other lanes
are its slopes in the 15 variables that stand at zero. Each of those is the weight of a line or the slack of
a stacked edge. The rows are the witness's six coordinates, then the weights that may be above zero, and
last the label of each lane: the height of its edge, or -1 for a weight.

Rounding here cannot hide anything, as a conflict is believed only once checked against the 16 lines.
"""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F32, I64
from q3bsp.geometry.kernel import inline
from q3bsp.vis.graph import Six
from q3bsp.vis.intrinsics import LANES, Lanes, at_least, first_bit, highest, lane, load, only, repeat, store
from q3bsp.vis.shaft import MARGIN, combine
from q3bsp.vis.stack import NO_EDGE, most_violated, stacked

FEASIBLE, UNDECIDED = 0, -1  # Any other answer is a conflict.

_ROWS, _FIRST_WEIGHT, _LABELS = 16, 6, 15
_MOST_PIVOTS = 40
_FLAT_SLACK, _FLAT_WEIGHT = np.float32(1e-4), np.float32(1e-6)  # Smaller slopes are rounding.
_SKEW = np.float32(4e-3)  # How far from a true line, in the shaft's units, a mix may be and count as one.


class Tableaux(NamedTuple):
    """A stack of them, so that backing out of a route costs nothing."""

    rows: F32  # (slots * _ROWS, 16)
    weights: I64  # (slots,) how many rows of weights each has


def new_tableaux(slots: int) -> Tableaux:
    return Tableaux(np.zeros((slots * _ROWS, LANES), np.float32), np.zeros(slots, np.int64))


@inline
def begin(tableaux: Tableaux, lines: F32) -> None:
    """Fill slot 0, with the first of the 16 `lines` as its witness."""
    ones = repeat((1.0, 1.0, 1.0, 1.0))
    others = ones - only(0)
    for k in range(6):
        store(tableaux.rows, k, load(lines, k) - others * lines[k, 0])
    store(tableaux.rows, _FIRST_WEIGHT, only(0) - others)
    store(tableaux.rows, _LABELS, ones * -1.0)
    tableaux.weights[0] = 1


@inline
def witness(tableaux: Tableaux, slot: int) -> Six:
    rows, at = tableaux.rows, np.uint64(slot * _ROWS)
    one = rows[at:]
    return one[0, 0], one[1, 0], one[2, 0], one[3, 0], one[4, 0], one[5, 0]


@inline
def is_line(mix: Six) -> bool:
    """A mix of lines is itself a line when its direction and its moment are square to each other."""
    skew = mix[0] * mix[3] + mix[1] * mix[4] + mix[2] * mix[5]
    return bool(abs(skew) < _SKEW * (mix[0] * mix[0] + mix[1] * mix[1] + mix[2] * mix[2]))


@inline
def restore(tableaux: Tableaux, slot: int, lines: F32, edges: F32, size: int, edge: int) -> int:
    """Copy `slot`, whose witness violates `edge`, to the next, and pivot until edges[:size] all hold."""
    rows, weights = tableaux.rows, tableaux.weights[slot]
    base = (slot + 1) * _ROWS
    labels, first_weight = base + _LABELS, base + _FIRST_WEIGHT
    for i in range(base, first_weight + weights):
        store(rows, i, load(rows, i - _ROWS))
    store(rows, labels, load(rows, labels - _ROWS))

    negative = 0  # The row of a weight below zero. It is put right when no edge is named.
    for _ in range(_MOST_PIVOTS):
        if edge != NO_EDGE:
            row, flat = combine(rows, base, stacked(edges, edge)) + only(0) * MARGIN, _FLAT_SLACK
        else:
            row, flat = load(rows, negative), _FLAT_WEIGHT
            weights -= 1
            store(rows, negative, load(rows, first_weight + weights))
        steepest = highest(row)
        if steepest <= flat:
            return _blame(row, load(rows, labels), lines, edges, edge)

        entering = first_bit(at_least(row, steepest) | 1 << LANES - 1)
        step = (only(entering) - row) * (np.float32(1) / steepest)
        for i in range(base, first_weight + weights):
            store(rows, i, load(rows, i) + step * rows[np.uint64(i), np.uint64(entering)])
        if rows[labels, entering] < 0:
            if first_weight + weights == labels:
                break
            store(rows, first_weight + weights, step + only(entering))
            weights += 1
        rows[labels, entering] = edge

        edge, negative, least = NO_EDGE, 0, -_FLAT_WEIGHT
        for i in range(first_weight, first_weight + weights):
            if rows[np.uint64(i), 0] < least:
                negative, least = i, rows[np.uint64(i), 0]
        if not negative:
            edge = most_violated(edges, 0, size, witness(tableaux, slot + 1))
            if edge == NO_EDGE:
                tableaux.weights[slot + 1] = weights
                return FEASIBLE
    return UNDECIDED


@inline
def _blame(row: Lanes, labels: Lanes, lines: F32, edges: F32, edge: int) -> int:
    """The conflict that a row which cannot rise names, if a sum of its edges does exclude all 16 lines."""
    zero = np.float32(0)
    a = b = c = d = e = f = total = zero
    conflict = 0
    least = np.float32(1e-5) if edge != NO_EDGE else np.float32(1e-8)
    slacks = at_least(labels, 0.0) | int(edge != NO_EDGE)  # Lane 0 stands for `edge` itself.
    while slacks:
        j = first_bit(slacks)
        slacks &= slacks - 1
        height, share = (int(lane(labels, j)), -lane(row, j)) if j else (edge, np.float32(1))
        if share > least:
            line = stacked(edges, height)
            a, b, c = a + share * line[0], b + share * line[1], c + share * line[2]
            d, e, f = d + share * line[3], e + share * line[4], f + share * line[5]
            total += share
            conflict |= 1 << height
    return conflict if highest(combine(lines, 0, (a, b, c, d, e, f))) < -MARGIN * total else UNDECIDED
