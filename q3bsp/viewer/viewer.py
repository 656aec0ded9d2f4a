"""What happens in the window: its keys, its mouse and its frames."""

import time

import moderngl
import pyglet
from pyglet.window import BaseWindow, key

from q3bsp.viewer.camera import start_camera
from q3bsp.viewer.flight import FAST_SPEED, SPEED, flown, turned
from q3bsp.viewer.panels import Panel
from q3bsp.viewer.renderer import FrameStats, Renderer
from q3bsp.world import World

KEY_LIST = (
    ("Mouse", "look"),
    ("W A S D", "fly"),
    ("Space, C", "up, down"),
    ("Shift", "faster"),
    ("F", "freeze the PVS"),
    ("P", "PVS off, on"),
    ("H", "hide, show this list"),
    ("Esc", "free the mouse, then quit"),
    ("Click", "take the mouse again"),
)
_FONT_SIZE = 15
_STATUS_INTERVAL = 0.25  # Seconds. Figures that change faster cannot be read.
_LONGEST_STEP = 0.25  # Seconds, so that a stall does not throw the camera across the level.
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "software")


class Viewer:
    """The state of one window. pyglet calls the `on_` methods."""

    def __init__(self, window: BaseWindow, context: moderngl.Context, world: World) -> None:
        self.camera = start_camera(world.level)
        self.use_pvs = True
        self.frozen_leaf: int | None = None
        self.shows_keys = True
        self.has_mouse = False
        self.status = ("", "")

        self._window, self._context, self._world = window, context, world
        has_gpu = not any(name in context.info["GL_RENDERER"].lower() for name in _SOFTWARE_RENDERERS)
        self._renderer = Renderer(context, world, smooth=has_gpu)
        self._key_panel, self._status_panel = Panel(context, at_top=True), Panel(context, at_top=False)
        self._held: set[int] = set()
        self._frame_seconds: list[float] = []
        self._status_due = 0.0
        self._draw_level()  # Loads the kernels now, and not behind a blank window.
        self._last_step = time.perf_counter()

    def show(self) -> None:
        self._window.push_handlers(self)
        self._window.set_visible()
        self._hold_mouse(True)  # A hidden window cannot have it.

    def on_draw(self) -> None:
        if 0 in self._window.get_framebuffer_size():
            return  # Minimised.
        self._fly()
        started = time.perf_counter()
        stats = self._draw_level()
        self._context.finish()  # So that the time is the frame's own, without the wait for the screen.
        self._frame_seconds.append(time.perf_counter() - started)
        if started >= self._status_due:
            self.status = self._pvs_state(stats.leaf), describe_frame(stats, self._frame_seconds)
            self._frame_seconds, self._status_due = [], started + _STATUS_INTERVAL

        font_size = round(_FONT_SIZE * self._window.get_pixel_ratio())
        self._status_panel.draw(self._context.screen, [self.status], font_size)
        if self.shows_keys:
            self._key_panel.draw(self._context.screen, KEY_LIST, font_size)

    def on_key_press(self, symbol: int, modifiers: int) -> bool:
        self._held.add(symbol)
        match symbol:
            case key.F:
                here = self._world.leaf_at(self.camera.position)
                self.frozen_leaf = here if self.frozen_leaf is None else None
            case key.P:
                self.use_pvs = not self.use_pvs
            case key.H:
                self.shows_keys = not self.shows_keys
            case key.ESCAPE if self.has_mouse:
                self._hold_mouse(False)
            case key.ESCAPE:
                pyglet.app.exit()
        return True  # Or pyglet would close the window on the first Esc.

    def on_key_release(self, symbol: int, modifiers: int) -> None:
        self._held.discard(symbol)

    def on_deactivate(self) -> None:
        self._held.clear()  # Their releases will go to another window.

    def on_mouse_motion(self, x: float, y: float, dx: float, dy: float) -> None:
        if self.has_mouse:
            self.camera = turned(self.camera, dx, dy)

    def on_mouse_drag(self, x: float, y: float, dx: float, dy: float, buttons: int, modifiers: int) -> None:
        self.on_mouse_motion(x, y, dx, dy)

    def on_mouse_press(self, x: float, y: float, button: int, modifiers: int) -> None:
        self._hold_mouse(True)

    def on_resize(self, width: int, height: int) -> None:
        if self.has_mouse:  # pyglet would go on putting the pointer back in the old centre.
            self._hold_mouse(False)
            self._hold_mouse(True)

    def on_close(self) -> bool:
        pyglet.app.exit()
        return True  # The window must outlive its context, so `run_viewer` closes it.

    def _hold_mouse(self, hold: bool) -> None:
        self.has_mouse = hold
        self._window.set_exclusive_mouse(hold)

    def _fly(self) -> None:
        now, held = time.perf_counter(), self._held
        seconds, self._last_step = min(now - self._last_step, _LONGEST_STEP), now
        speed = FAST_SPEED if held & {key.LSHIFT, key.RSHIFT} else SPEED
        pairs = (key.W, key.S), (key.D, key.A), (key.SPACE, key.C)
        forward, right, up = ((plus in held) - (minus in held) for plus, minus in pairs)
        self.camera = flown(self.camera, forward, right, up, speed * seconds)

    def _draw_level(self) -> FrameStats:
        screen = self._context.screen
        screen.viewport = screen.scissor = (0, 0, *self._window.get_framebuffer_size())
        return self._renderer.draw(screen, self.camera, use_pvs=self.use_pvs, frozen_leaf=self.frozen_leaf)

    def _pvs_state(self, leaf: int) -> str:
        if self._world.level.pvs is None:
            return "No PVS"
        if not self.use_pvs:
            return "PVS off"
        if self.frozen_leaf is not None:
            return f"PVS frozen at leaf {self.frozen_leaf}"
        is_empty = self._world.level.leaves["cluster"][leaf] >= 0
        return "PVS on" if is_empty else "In a wall or outside: no PVS"


def describe_frame(stats: FrameStats, frame_seconds: list[float]) -> str:
    return (
        f"leaf {stats.leaf}   |   leaves {stats.leaves_drawn:,} of {stats.leaves_total:,}   |   "
        f"triangles {stats.triangles_drawn:,} of {stats.triangles_total:,}   |   "
        f"{1000 * sum(frame_seconds) / len(frame_seconds):.1f} ms"
    )
