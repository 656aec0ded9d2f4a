"""Draw frames of a level with OpenGL 3.3. Needs a context, and no window."""

from dataclasses import dataclass

import moderngl
import numpy as np

from q3bsp.model.contents import Contents
from q3bsp.viewer.camera import Camera
from q3bsp.viewer.culling import Culler, DrawList
from q3bsp.viewer.mesh import build_mesh
from q3bsp.viewer.programs import BLEND_OVER, Blitter, load_program
from q3bsp.world import World

BACKGROUND = (0.09, 0.11, 0.15)
GRID_PERIOD = 512.0  # The pattern in level.frag repeats at this distance.
_LOG_DEPTH_SIZE = 8192.0  # Past this distance, 24 bits of ordinary depth cannot tell one unit from the next.
_MOST_SAMPLES = 4096 * 2304  # A larger picture is not smoothed.
_GL_DEPTH_CLAMP = 0x864F


@dataclass(frozen=True)
class FrameStats:
    """What a frame drew. Only empty leaves are counted."""

    leaf: int  # The camera's.
    leaves_drawn: int
    leaves_total: int
    triangles_drawn: int
    triangles_total: int


class Renderer:
    """Keeps one level's vertices on the GPU. A frame sends only its draw list, in two draw calls."""

    def __init__(self, context: moderngl.Context, world: World, *, smooth: bool = True) -> None:
        """If `smooth`, each pixel is the mean of four samples."""
        self._context, self._world, self._smooth = context, world, smooth
        mesh = build_mesh(world.level)
        self._culler = Culler(world.level, mesh)
        positions = mesh.vertices["position"]
        is_large = len(positions) > 0 and np.linalg.norm(np.ptp(positions, axis=0)) > _LOG_DEPTH_SIZE
        self._program = load_program(context, "level", *(["LOG_DEPTH"] if is_large else []))
        # OpenGL has no empty buffers.
        vertices = context.buffer(mesh.vertices.tobytes() or bytes(mesh.vertices.itemsize))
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
        frozen_leaf: int | None = None,
    ) -> FrameStats:
        """Fill `target`, which has 24 bits of depth. The PVS is `frozen_leaf`'s, or else the camera's."""
        width, height = target.viewport[2:]
        leaf = int(self._world.leaf_at(camera.position))
        cluster = self._world.level.leaves["cluster"][leaf if frozen_leaf is None else frozen_leaf]
        # Inside detail too, since the faces that it buries are not there to hide anything.
        if frozen_leaf is None and Contents.OCCLUDER in self._world.contents_at(camera.position):
            cluster = -1
        frame = self._culler.cull(camera, width / height, int(cluster) if use_pvs else -1)

        canvas = self._double_canvas(width, height) if self._smooth else None
        framebuffer = canvas.framebuffer if canvas else target
        framebuffer.use()
        framebuffer.clear(*BACKGROUND, 1.0)
        self._aim(camera, *framebuffer.viewport[2:])
        self._submit(frame, framebuffer)
        if canvas:
            target.use()
            self._context.enable_only(moderngl.NOTHING)
            self._blitter.draw(canvas.color)
        culler = self._culler
        return FrameStats(
            leaf, frame.leaves, culler.leaves_total, len(frame.indexes) // 3, culler.triangles_total
        )

    def _double_canvas(self, width: int, height: int) -> "_Canvas | None":
        """Not multisampling, which with LOG_DEPTH would take an edge's depth from outside its triangle."""
        size = 2 * width, 2 * height
        if size[0] * size[1] > _MOST_SAMPLES or max(size) > largest_side(self._context):
            return None
        if self._canvas.color.size != size:
            self._canvas.release()
            self._canvas = _Canvas(self._context, size)
        return self._canvas

    def _aim(self, camera: Camera, width: int, height: int) -> None:
        """The shaders work in offsets from the eye, which stay precise however far away the origin is."""
        eye = np.array(camera.position, np.float32)
        self._program["eye"] = eye.tolist()
        self._program["eye_in_grid"] = (eye % GRID_PERIOD).tolist()
        self._program["projection"] = camera.projection(width / height).T.ravel().tolist()
        self._program["pixel_size"] = 2 / width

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
