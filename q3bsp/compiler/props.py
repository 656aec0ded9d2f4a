from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import Scene
from q3bsp.compiler.surfaces import Surfaces


def prop_surfaces(scene: Scene, leaves: Leaves) -> list[Surfaces]:
    return []
