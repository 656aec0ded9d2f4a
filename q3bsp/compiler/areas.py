from typing import NamedTuple

import numpy as np

from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import Scene
from q3bsp.geometry.arrays import I64


class Areas(NamedTuple):
    of_leaf: I64  # -1 for a leaf that is not empty.
    trail: tuple[tuple[float, ...], ...]  # Round an areaportal that separates nothing, if there is one.


def find_areas(scene: Scene, leaves: Leaves) -> Areas:
    return Areas(np.where(leaves.empty, 0, -1), ())
