"""Where to seal a leaking map: the portals of least area that part its entities from the void."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from q3bsp.compiler.partition import WORLD_PLANES
from q3bsp.geometry.arrays import F64, I64, Bool
from q3bsp.geometry.boxes import grown, overlapping
from q3bsp.geometry.components import components
from q3bsp.geometry.shapes import Shapes
from q3bsp.model.tree import Portals

_MOST_CAPACITY = 1 << 29  # scipy's flows are int32, and a link can carry its own and its opposite's.
_SAME_HOLE = 1.0  # Portals this near each other.
_SMALL_PLUG = 48.0**2  # Too small for a door, so it is no stand-in for a larger opening further out.
_WALL_REWARDS = 0.1, 0.3, 0.7  # Under 1, or wrapping the whole map would pay.
_MOST_CROOKED = 5.0


class Plug(NamedTuple):
    """The portals across one hole."""

    portals: I64
    outward: F64  # (n, 3) their normals, turned to the void


class Air:
    """The leaves that the void reaches, and the portals between them."""

    def __init__(self, portals: Portals, leaves: int) -> None:
        self.portals, self.leaves = portals, leaves
        self.areas = portals.polygons.areas()
        self._boxes = grown(Shapes.flat(portals.polygons, portals.planes).boxes(), _SAME_HOLE / 2)

    def smallest_inside(self, held: Bool, reward: F64 | None = None) -> Bool:
        """The leaves, `held` among them, for which the area of the plugs less their `reward` is least."""
        source, sink = self.leaves, self.leaves + 1
        node = np.where(held, source, np.arange(self.leaves))
        node[:WORLD_PLANES] = sink
        a, b = node[self.portals.cells].T
        reward = np.zeros(self.leaves) if reward is None else reward
        tails, heads = np.r_[a, b, np.full(self.leaves, source)], np.r_[b, a, node]
        areas = np.r_[self.areas, self.areas, reward]
        used = (tails != heads) & (areas > 0)
        graph = coo_array((areas[used], (tails[used], heads[used])), shape=(sink + 1,) * 2).tocsr()
        graph.data = np.ceil(graph.data * min(16, _MOST_CAPACITY / graph.data.max())).astype(np.int32)
        room_left = (graph - maximum_flow(graph, source, sink).flow) > 0
        inside = np.isin(node, breadth_first_order(room_left, source, return_predecessors=False))
        region = self._regions(inside)
        return np.isin(region, region[held])

    def plugs(self, inside: Bool) -> list[Plug]:
        """The border of `inside`, as separate holes from the largest to the smallest."""
        cut, hole, outward = self._border(inside)
        order = np.argsort(hole, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(hole[order])) + 1)
        plugs = [Plug(cut[group], outward[group]) for group in groups]
        return sorted(plugs, key=lambda plug: -self.areas[plug.portals].sum())

    def may_hide_an_opening(self, inside: Bool) -> bool:
        cut, hole, _ = self._border(inside)
        return bool(np.bincount(hole, self.areas[cut]).max() > _SMALL_PLUG)

    def widened(self, inside: Bool, wall_area: F64) -> Bool:
        """Take in the spaces that make the story simpler.

        Under a missing sky, the least area is a lid on each entity and a plug in each door. A reward for
        the `wall_area` of each leaf proposes larger insides, and each part of one is judged by itself.
        """
        for share in _WALL_REWARDS:
            gained = self.smallest_inside(inside, share * wall_area) & ~inside
            region = self._regions(gained)
            cost = self._cost(inside)
            for part in np.unique(region[gained]):
                wider = inside | (region == part)
                if (wider_cost := self._cost(wider)) < cost:
                    inside, cost = wider, wider_cost
        return inside

    def _cost(self, inside: Bool) -> float:
        """Low for holes that are few and flat. Size counts for little."""
        cut, hole, outward = self._border(inside)
        area = np.bincount(hole, self.areas[cut]) + 1e-9
        facing = np.linalg.norm([np.bincount(hole, self.areas[cut] * x) for x in outward.T], axis=0)
        return float((area / np.maximum(facing, area / _MOST_CROOKED) * area**0.25).sum())

    def _border(self, inside: Bool) -> tuple[I64, I64, F64]:
        """The portals that lead out of `inside`, the hole that each is part of, and their normals."""
        front, back = inside[self.portals.cells].T
        cut = np.flatnonzero(front != back)
        touching = np.stack(overlapping(self._boxes[cut], self._boxes[cut]), 1)
        _, hole = np.unique(components(len(cut), touching), return_inverse=True)
        return cut, hole, self.portals.planes[cut, :3] * np.where(back[cut], 1, -1)[:, None]

    def _regions(self, among: Bool) -> I64:
        return components(self.leaves, self.portals.cells[among[self.portals.cells].all(1)])
