"""What the planes of two portals alone say about the lines through both."""

from q3bsp.geometry.kernel import helper, inline
from q3bsp.geometry.vectors import cross, dot, plane_at, xyz
from q3bsp.vis.graph import Graph, six
from q3bsp.vis.shaft import heights
from q3bsp.vis.tolerances import HAIR

APART, FACING, STACKED = 0, 1, 2
_FLAT = 2e-3  # Across a thinner gap, float32 cannot tell which way the lines of a shaft run.


@inline
def relate(graph: Graph, first: int, last: int) -> int:
    """APART if no line passes through `first` and then `last`, STACKED if they overlap flat, or FACING."""
    start, corners = graph.start, graph.corners
    low, high = heights(corners, start[last], start[last + 1], plane_at(graph.planes, first))
    if high < HAIR and low < -_FLAT:
        return APART
    nearest, furthest = heights(corners, start[first], start[first + 1], plane_at(graph.planes, last))
    flat = max(high, -low) < _FLAT or max(furthest, -nearest) < _FLAT
    alike = dot(xyz(graph.planes, first), xyz(graph.planes, last)) > 0.5
    if flat and alike and not (_beside(graph, first, last) or _beside(graph, last, first)):
        return STACKED
    return FACING if high > HAIR and nearest < -HAIR else APART


@helper
def _beside(graph: Graph, portal: int, other: int) -> bool:
    """Whether `other`, seen along the normal of `portal`, lies wholly outside one of its edges."""
    normal = xyz(graph.planes, portal)
    for i in range(graph.start[portal], graph.start[portal + 1]):
        edge = six(graph.lines, graph.edges[i])
        inward = cross(normal, (edge[3], edge[4], edge[5]))
        plane = inward[0], inward[1], inward[2], -dot(normal, (edge[0], edge[1], edge[2]))
        if heights(graph.corners, graph.start[other], graph.start[other + 1], plane)[1] < HAIR:
            return True
    return False
