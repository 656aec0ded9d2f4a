"""The slow part of opening a level. It needs no OpenGL, so any thread can do it."""

from dataclasses import dataclass

from q3bsp.formats.assets import Assets
from q3bsp.viewer.culling import Culler
from q3bsp.viewer.mesh import Mesh, build_mesh
from q3bsp.world import World


@dataclass(frozen=True)
class Prepared:
    """For one Renderer."""

    world: World
    mesh: Mesh
    culler: Culler


def prepare(world: World, assets: Assets | None = None) -> Prepared:
    """Reads all that it needs from `assets`, which may then be closed."""
    mesh = build_mesh(world.level)
    return Prepared(world, mesh, Culler(world.level, mesh))
