"""Bring a new level onto the GPU between frames, while the window goes on drawing the old one."""

import moderngl

from q3bsp.viewer.groundwork import Groundwork
from q3bsp.viewer.overlays.drawing import Overlays
from q3bsp.viewer.overlays.switches import Switches
from q3bsp.viewer.prepared import Prepared
from q3bsp.viewer.renderer import Renderer
from q3bsp.viewer.watching import Build

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "software")


class Arrival:
    """A level with its renderer and its overlays. Draw it once `advance` has said that it is ready."""

    def __init__(self, context: moderngl.Context, build: Build, prepared: Prepared) -> None:
        has_gpu = not any(name in context.info["GL_RENDERER"].lower() for name in _SOFTWARE_RENDERERS)
        self.build, self.world = build, prepared.world
        self.renderer = Renderer(context, prepared, smooth=has_gpu, gradual=True)
        self.overlays = Overlays(prepared, Switches(), build.trail, build.holes)
        self.groundwork = Groundwork(prepared, self.overlays.figures)

    def advance(self, seconds: float, switches: Switches) -> bool:
        """Upload for about so long, and say whether all is ready. Raises InputError for too large a level."""
        has_modes = self.groundwork.drawable(switches) == switches
        return self.renderer.upload(seconds) and has_modes

    def release(self) -> None:
        self.renderer.release()
        self.overlays.release()
