"""The doors of a cell: those of its exits that one search can use.

Most exits are no doors, and which are is hard for a processor to guess. So they are sifted all at once, when
the search first enters the cell, in loops with few branches.
"""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import I64, U32, U64
from q3bsp.geometry.kernel import inline
from q3bsp.vis.casts import signed, unsigned
from q3bsp.vis.graph import Graph
from q3bsp.vis.matrix import has
from q3bsp.vis.shaft import MISSED, Shaft, cutting_edges, lies_between


class Doors(NamedTuple):
    """A mark holds the number of the search that made it, so none needs clearing."""

    portals: U32  # (portals,) the doors of cell c stand at graph.exits[c]:end[c]
    edges: I64  # (portals,) what cutting_edges says of each
    end: U32  # (cells,)
    listed: I64  # (cells,) marks
    barred: I64  # (cells,) marks: the two ends, and those in `denied`
    denied: U32  # (cells,) those that the search kept out of, as not known to see both ends


def new_doors(graph: Graph) -> Doors:
    cells, portals = len(graph.exits) - 1, len(graph.ahead)
    return Doors(
        portals=np.zeros(portals, np.uint32),
        edges=np.zeros(portals, np.int64),
        end=np.zeros(cells, np.uint32),
        listed=np.zeros(cells, np.int64),
        barred=np.zeros(cells, np.int64),
        denied=np.zeros(cells, np.uint32),
    )


@inline
def list_doors(
    graph: Graph,
    shaft: Shaft,
    doors: Doors,
    seen: U64,
    ends: tuple[int, int],
    mark: int,
    cell: int,
    denied: int,
) -> int:
    """List the doors of `cell`, and add to doors.denied[:denied]. Returns the new length of that."""
    kept = end = signed(graph.exits[cell])
    for portal in range(graph.exits[cell], graph.exits[cell + 1]):
        doors.portals[unsigned(kept)] = portal
        kept += lies_between(graph, shaft, portal) & (doors.barred[graph.ahead[portal]] != mark)
    for portal in doors.portals[end:kept]:
        edges, ahead = cutting_edges(graph, shaft, portal), graph.ahead[portal]
        if edges == MISSED:
            continue
        if has(seen, ends[0], ahead) & has(seen, ends[1], ahead):
            doors.portals[unsigned(end)], doors.edges[unsigned(end)] = portal, edges
            end += 1
        elif doors.barred[ahead] != mark:
            doors.barred[ahead], doors.denied[unsigned(denied)] = mark, ahead
            denied += 1
    doors.listed[cell], doors.end[cell] = mark, end
    return denied
