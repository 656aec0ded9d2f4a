"""Bring a new level onto the GPU between frames, while the window goes on drawing the old one."""

import threading

import moderngl

from q3bsp.viewer.overlays.drawing import Overlays
from q3bsp.viewer.overlays.switches import Switches
from q3bsp.viewer.prepared import Prepared
from q3bsp.viewer.renderer import Renderer
from q3bsp.viewer.watching import Build

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "software")


class Arrival:
    """A level with its renderer and its overlays. Draw it once `advance` has said that it is ready."""

    def __init__(
        self, context: moderngl.Context, build: Build, prepared: Prepared, switches: Switches
    ) -> None:
        has_gpu = not any(name in context.info["GL_RENDERER"].lower() for name in _SOFTWARE_RENDERERS)
        self.build, self.world = build, prepared.world
        self.renderer = Renderer(context, prepared, smooth=has_gpu, gradual=True)
        self.overlays = Overlays(prepared, switches, build.trail, build.holes)
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._work_out, args=(prepared, switches), daemon=True)
        self._thread.start()

    def advance(self, seconds: float) -> bool:
        """Upload for about so long, and say whether all is ready. Raises InputError for too large a level."""
        if not self.renderer.upload(seconds) or self._thread.is_alive():
            return False
        if self._failure:
            raise self._failure
        return True

    def release(self) -> None:
        self.renderer.release()
        self.overlays.release()

    def _work_out(self, prepared: Prepared, switches: Switches) -> None:
        """What the modes that are on would otherwise work out in the first frame."""
        try:
            if switches.painter:
                _ = prepared.everything
            self.overlays.work_out()
        except Exception as error:  # For the window's thread.
            self._failure = error
