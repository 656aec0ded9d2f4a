"""The leaves of a tight compile, within the room and the time that it has."""

import time
from collections.abc import Callable

from q3bsp.compiler.bevels import Hulls
from q3bsp.compiler.cuts import cut_large_leaves
from q3bsp.compiler.interior import Interior
from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.compiler.sight import FAR_PLANE_KEYS
from q3bsp.compiler.tight.occluders import with_detail_occluders
from q3bsp.compiler.tight.refine import refine_leaves

MOST_LEAVES = 4096
_SECONDS_FOR_MOST = 120.0  # Given less, there are fewer leaves, so that vis can finish.
_VIS_EXPONENT = 2.5  # Of its time against the number of leaves.
_SHARE_OF_TIME = 0.3


def tight_leaves(
    scene: Scene,
    hulls: Hulls,
    interior: Interior,
    leaves: Leaves,
    deadline: float,
    advance: Callable[[float], None],
) -> Leaves:
    """`leaves` are those of the map's own structure. `deadline` is the whole compile's."""
    left = max(deadline - time.monotonic(), 0)
    most_leaves = int(MOST_LEAVES * min(left / _SECONDS_FOR_MOST, 1) ** (1 / _VIS_EXPONENT))
    if (usual := cut_large_leaves(scene, leaves)).empty.sum() >= most_leaves:
        return usual
    own_deadline = time.monotonic() + _SHARE_OF_TIME * left
    leaves = with_detail_occluders(scene, hulls, interior, leaves, most_leaves, own_deadline)
    if any(scene.entities[WORLD].get(key) for key in FAR_PLANE_KEYS):
        # A far plane culls only small leaves, and sight lines give no reason to cut open ground.
        smaller = cut_large_leaves(scene, leaves)
        leaves = smaller if smaller.empty.sum() <= most_leaves else leaves
    return refine_leaves(scene, leaves, most_leaves, own_deadline, advance)
