"""Telling the author where a map leaks."""

import numpy as np

from q3bsp.compiler.partition import WORLD_PLANES
from q3bsp.compiler.scene import Scene
from q3bsp.errors import LeakError
from q3bsp.model.tree import Portals


def describe_leak(scene: Scene, portals: Portals, leaking: dict[int, int]) -> LeakError:
    """The error for the entities in `leaking`, which gives their leaves. It follows the nearest way out."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    leaves = int(portals.cells.max()) + 1
    steps = np.c_[portals.cells.ravel(), leaves + np.arange(portals.cells.size) // 2]  # Leaf to portal.
    graph = coo_array((np.ones(len(steps)), steps.T), shape=(leaves + len(portals.cells),) * 2)
    distance, previous, _ = dijkstra(
        graph, directed=False, indices=np.arange(WORLD_PLANES), return_predecessors=True, min_only=True
    )
    entity = min(leaking, key=lambda entity: distance[leaking[entity]])
    centres = portals.polygons.centres()
    trail, step = [scene.seeds[entity]], leaking[entity]
    while (step := previous[step]) >= 0:
        if step >= leaves:
            trail.append(tuple(centres[step - leaves]))
    at = " ".join(f"{x:g}" for x in scene.seeds[entity])
    return LeakError(
        f"{scene.source.entity_place(entity)}: the map leaks: this entity, at {at}, can reach the outside. "
        "Detail and see-through brushes do not seal a map.",
        trail[::-1],
    )
