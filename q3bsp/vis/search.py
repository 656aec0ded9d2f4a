"""The test of one pair of portals: does any line pass through the first, open cells, and the last?

A depth-first search follows the routes between them. It stacks the edges that cut their shaft and keeps a
mix of lines that passes them all. No polygon is clipped on the way, and every doubt counts as visible.
"""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import I64, U32, U64, Records
from q3bsp.geometry.kernel import inline
from q3bsp.vis.dead_ends import EMPTY, DeadEnds, learn, new_dead_ends, recall
from q3bsp.vis.graph import Graph
from q3bsp.vis.matrix import has
from q3bsp.vis.refine import Pieces, new_pieces, refine
from q3bsp.vis.shaft import MISSED, Shaft, cutting_edges, lies_between, new_shaft, open_shaft
from q3bsp.vis.simplex import FEASIBLE, Tableaux, begin, is_line, new_tableaux, restore, witness
from q3bsp.vis.stack import (
    CAPACITY,
    NO_CONFLICT,
    NO_EDGE,
    Stack,
    most_violated,
    new_stack,
    opposed,
    pop,
    push,
)

MOST_STEPS = 20_000  # Portals crossed and pieces refined, before a search gives up and says "visible".

# A cell of the route, as it was when the search went on from it.
_STOP = np.dtype([(name, np.int64) for name in ("cell", "next_exit", "slot", "size", "blamed")])
# What cutting_edges said of a portal, and in which search.
_CUT = np.dtype([("search", np.int64), ("edges", np.int64)])


class Workspace(NamedTuple):
    """One thread's scratch. A mark holds the number of the search that made it, so none needs clearing."""

    shaft: Shaft
    stack: Stack
    tableaux: Tableaux
    pieces: Pieces
    dead_ends: DeadEnds
    route: Records  # (cells,) _STOP
    cuts: Records  # (portals,) _CUT
    on_route: I64  # (cells,) marks
    was_denied: I64  # (cells,) marks
    denied: (
        U32  # (cells,) those that the last search would have entered, had they been known to see both ends
    )
    searches: I64  # (1,) how many there have been


def new_workspace(graph: Graph) -> Workspace:
    cells = len(graph.exits) - 1
    return Workspace(
        shaft=new_shaft(graph),
        stack=new_stack(graph),
        tableaux=new_tableaux(CAPACITY + 2),  # A route takes a new slot only for a new edge.
        pieces=new_pieces(),
        dead_ends=new_dead_ends(cells),
        route=np.zeros(cells, _STOP),
        cuts=np.zeros(len(graph.ahead), _CUT),
        on_route=np.zeros(cells, np.int64),
        was_denied=np.zeros(cells, np.int64),
        denied=np.zeros(cells, np.uint32),
        searches=np.zeros(1, np.int64),
    )


@inline
def search(graph: Graph, work: Workspace, seen: U64, first: int, last: int) -> tuple[bool, int, int]:
    """Look for a line through portals `first` and `last`, by way of cells that see the cells beyond both.

    Returns whether there may be one, how many cells it wrote to work.denied, and the steps that it took.
    """
    shaft, stack, tableaux = work.shaft, work.stack, work.tableaux
    source, target, goal = graph.behind[first], graph.ahead[last], graph.behind[last]
    if graph.ahead[first] == goal:
        return True, 0, 1
    work.searches[0] += 1
    mark = work.searches[0]

    size = 0
    loose = open_shaft(graph, shaft, first, last)
    begin(tableaux, shaft.lines)
    for end in range(2):
        if loose[end]:
            portal = last if end else first
            size = push(graph, shaft, stack, size, portal, max(cutting_edges(graph, shaft, portal), 0))
    always_stacked = (1 << size) - 1

    depth = slot = blamed = denied = 0
    steps, learnt = 1, EMPTY
    cell = np.int64(graph.ahead[first])
    next_exit = np.int64(graph.exits[cell])
    work.on_route[cell] = mark
    while steps < MOST_STEPS:
        if next_exit == graph.exits[cell + 1]:  # Every exit failed: remember why, and back up.
            if depth == 0:
                pop(stack, size, 0)
                return False, denied, steps
            work.on_route[cell] = 0
            learnt = learn(work.dead_ends, learnt, mark, cell, stack, blamed & ~always_stacked)
            depth -= 1
            stop = work.route[depth]
            cell, next_exit, slot = stop["cell"], stop["next_exit"], stop["slot"]
            size = pop(stack, size, stop["size"])
            blamed = blamed & (1 << size) - 1 | stop["blamed"]
            continue

        portal = np.uint32(next_exit)
        next_exit += 1
        ahead, cut = graph.ahead[portal], work.cuts[portal]
        if cut["search"] != mark:
            cut["search"], cut["edges"] = mark, MISSED
            if ahead == source or ahead == target or work.was_denied[ahead] == mark:
                continue
            if not lies_between(graph, shaft, portal):
                continue
            edges = cutting_edges(graph, shaft, portal)
            if edges == MISSED:
                continue
            if not (has(seen, source, ahead) and has(seen, target, ahead)):
                work.was_denied[ahead], work.denied[denied] = mark, ahead
                denied += 1
                continue
            cut["edges"] = edges
        elif cut["edges"] == MISSED:
            continue

        steps += 1
        before, next_slot = size, slot
        size = push(graph, shaft, stack, size, portal, cut["edges"])
        conflict = recall(work.dead_ends, mark, ahead, stack)
        if conflict == NO_CONFLICT:
            conflict = opposed(stack, before, size)
        if conflict == NO_CONFLICT:
            edge = most_violated(stack.lines, before if depth else 0, size, witness(tableaux, slot))
            if edge != NO_EDGE:
                answer = restore(tableaux, slot, shaft.lines, stack.lines, size, edge)
                if answer > FEASIBLE:
                    conflict = answer
                elif answer == FEASIBLE:
                    next_slot += 1
        if conflict == NO_CONFLICT and work.on_route[ahead] == mark:  # A line crosses a convex cell once.
            if size == CAPACITY:  # The stack no longer pins the route down, so it cannot take the blame.
                break
            conflict = (1 << size) - 1
        if conflict == NO_CONFLICT and ahead == goal:
            if not is_line(witness(tableaux, next_slot)):
                conflict, pieces = refine(work.pieces, shaft.corners, stack.lines, size)
                steps += pieces
            if conflict == NO_CONFLICT:
                break
        if conflict != NO_CONFLICT:
            size = pop(stack, size, before)
            blamed |= conflict & (1 << size) - 1
            continue

        stop = work.route[depth]
        stop["cell"], stop["next_exit"], stop["slot"] = cell, next_exit, slot
        stop["size"], stop["blamed"] = before, blamed
        depth, cell, slot, blamed = depth + 1, np.int64(ahead), next_slot, 0
        next_exit = np.int64(graph.exits[cell])
        work.on_route[cell] = mark
    pop(stack, size, 0)
    return True, 0, steps
