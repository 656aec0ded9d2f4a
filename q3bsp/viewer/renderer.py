"""Draw frames of a level with OpenGL 3.3. Needs a context, and no window."""

from collections.abc import Callable

import moderngl
import numpy as np

from q3bsp.model.contents import Contents
from q3bsp.viewer.camera import Camera
from q3bsp.viewer.culling import DrawList
from q3bsp.viewer.frame import Frame as Frame
from q3bsp.viewer.frame import FrameStats as FrameStats
from q3bsp.viewer.frame import view_uniforms
from q3bsp.viewer.prepared import Prepared, prepare
from q3bsp.viewer.programs import BLEND_OVER, Blitter, load_program
from q3bsp.world import World

BACKGROUND = (0.09, 0.11, 0.15)
_LOG_DEPTH_SIZE = 8192.0  # Past this distance, 24 bits of ordinary depth cannot tell one unit from the next.
_MOST_SAMPLES = 4096 * 2304  # A larger picture is not smoothed.
_GL_DEPTH_CLAMP = 0x864F


class Renderer:
    """Keeps one level's vertices on the GPU. A frame sends only its draw list, in two draw calls."""

    def __init__(self, context: moderngl.Context, level: Prepared | World, *, smooth: bool = True) -> None:
        """If `smooth`, each pixel is the mean of four samples. A bare World is prepared with no assets."""
        prepared = level if isinstance(level, Prepared) else prepare(level)
        world, mesh, self._culler = prepared.world, prepared.mesh, prepared.culler
        self._context, self._world, self._smooth = context, world, smooth
        positions = mesh.vertices["position"]
        is_large = len(positions) > 0 and np.linalg.norm(np.ptp(positions, axis=0)) > _LOG_DEPTH_SIZE
        self.defines = ("LOG_DEPTH",) if is_large else ()
        self._program = load_program(context, "level", *self.defines)
        # OpenGL has no empty buffers.
        self._vertices = vertices = context.buffer(mesh.vertices.tobytes() or bytes(mesh.vertices.itemsize))
        self._indexes = context.buffer(reserve=max(mesh.indexes.nbytes, 4), dynamic=True)
        layout = (vertices, "3f 3f 4f1 f f", "position", "normal", "color", "is_sky", "layer")
        self._triangles = context.vertex_array(self._program, [layout], self._indexes)
        self._blitter = Blitter(context)
        self._canvas = _Canvas(context, (1, 1))

    def draw(
        self,
        target: moderngl.Framebuffer,
        camera: Camera,
        *,
        use_pvs: bool = True,
        frozen: Camera | None = None,
        painter: bool = False,
        seconds: float = 0.0,
        overlay: Callable[[Frame], None] | None = None,
    ) -> FrameStats:
        """Fill `target`, which has 24 bits of depth. The PVS and frustum are `frozen`'s, if given."""
        width, height = target.viewport[2:]
        leaf = int(self._world.leaf_at(camera.position))
        cluster = self._world.level.leaves["cluster"][self._world.leaf_at((frozen or camera).position)]
        # Inside detail too, since the faces that it buries are not there to hide anything.
        if Contents.OCCLUDER in self._world.contents_at((frozen or camera).position):
            cluster = -1
        frame = self._culler.cull(frozen or camera, width / height, int(cluster) if use_pvs else -1)

        canvas = self._double_canvas(width, height) if self._smooth else None
        framebuffer = canvas.framebuffer if canvas else target
        framebuffer.use()
        framebuffer.clear(*BACKGROUND, 1.0)
        for name, value in view_uniforms(camera, *framebuffer.viewport[2:]).items():
            self._program[name].write(value)
        self._submit(frame, framebuffer)
        if overlay:

            def again(program: moderngl.Program) -> None:
                layout = (self._vertices, "3f 3f 8x f", "position", "normal", "layer")
                triangles = self._context.vertex_array(program, [layout], self._indexes, skip_errors=True)
                triangles.render(vertices=len(frame.indexes))
                triangles.release()

            surfaces = np.append(frame.opaque, frame.blended)
            overlay(Frame(framebuffer, camera, frame.leaves, surfaces, self.defines, again))
        if canvas:
            target.use()
            self._context.enable_only(moderngl.NOTHING)
            self._blitter.draw(canvas.color)
        culler = self._culler
        return FrameStats(
            leaf, len(frame.leaves), culler.leaves_total, len(frame.indexes) // 3, culler.triangles_total
        )

    def release(self) -> None:
        for part in (
            self._triangles,
            self._program,
            self._vertices,
            self._indexes,
            self._blitter,
            self._canvas,
        ):
            part.release()

    def _double_canvas(self, width: int, height: int) -> "_Canvas | None":
        """Not multisampling, which with LOG_DEPTH would take an edge's depth from outside its triangle."""
        size = 2 * width, 2 * height
        if size[0] * size[1] > _MOST_SAMPLES or max(size) > largest_side(self._context):
            return None
        if self._canvas.color.size != size:
            self._canvas.release()
            self._canvas = _Canvas(self._context, size)
        return self._canvas

    def _submit(self, frame: DrawList, framebuffer: moderngl.Framebuffer) -> None:
        context = self._context
        self._indexes.orphan()  # So as not to wait for the last frame.
        self._indexes.write(frame.indexes)
        context.front_face = "cw"
        context.enable_only(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
        context.enable_direct(_GL_DEPTH_CLAMP)  # No near plane, which would cut holes in close walls.
        self._triangles.render(vertices=frame.opaque_indexes)
        context.enable(moderngl.BLEND)
        context.blend_func = BLEND_OVER
        framebuffer.depth_mask = False
        self._triangles.render(vertices=len(frame.indexes) - frame.opaque_indexes, first=frame.opaque_indexes)
        framebuffer.depth_mask = True


def largest_side(context: moderngl.Context) -> int:
    """In pixels, of a picture that this OpenGL can draw."""
    return int(min(context.info["GL_MAX_TEXTURE_SIZE"], context.info["GL_MAX_RENDERBUFFER_SIZE"]))


class _Canvas:
    """Where the level is drawn at twice the size of its target."""

    def __init__(self, context: moderngl.Context, size: tuple[int, int]) -> None:
        self.color = context.texture(size, 4)
        self._depth = context.depth_renderbuffer(size)
        self.framebuffer = context.framebuffer([self.color], self._depth)

    def release(self) -> None:
        for resource in (self.framebuffer, self.color, self._depth):
            resource.release()
