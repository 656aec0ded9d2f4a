"""Open a window on a level, or say why that cannot be done."""

import moderngl
import pyglet

from q3bsp.viewer.errors import NoDisplayError, NoOpenGLError
from q3bsp.world import World

SIZE = (1280, 720)
_FRAME_INTERVAL = 1 / 144  # The shortest; a screen's refresh rate lengthens it.


def run_viewer(world: World, title: str) -> None:
    """Fly through `world` until the user quits. Call it on the main thread."""
    window, context = _open_window(title)
    try:
        from q3bsp.viewer.viewer import Viewer  # Importing pyglet's keys loads OpenGL.

        viewer = Viewer(window, context, world)  # pyglet holds its handlers weakly.
        viewer.show()
        pyglet.app.run(_FRAME_INTERVAL)
    finally:
        context.release()
        window.close()


def _open_window(title: str) -> tuple["pyglet.window.BaseWindow", moderngl.Context]:
    pyglet.options.shadow_window = False  # It would be opened on import, outside the checks below.
    pyglet.options.debug_gl = False
    try:
        from pyglet.display import get_display
        from pyglet.gl import Config
        from pyglet.window import Window
    except (ImportError, AttributeError) as error:  # The second is how pyglet misses libXrender.
        raise NoOpenGLError(error) from error
    try:
        get_display()
    except Exception as error:  # Each platform has a class of its own for this.
        raise NoDisplayError from error
    try:
        config = Config(  # type: ignore[abstract]
            major_version=3, minor_version=3, forward_compatible=True, double_buffer=True, depth_size=24
        )
        window = Window(*SIZE, caption=title, resizable=True, visible=False, config=config)
        moderngl.init_context()  # Or moderngl would go on with the last context that it made.
        return window, moderngl.get_context()
    except Exception as error:  # These share no base class.
        raise NoOpenGLError(str(error) or type(error).__name__) from error
