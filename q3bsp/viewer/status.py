"""The line of figures at the foot of the window."""

from q3bsp.viewer.camera import Camera
from q3bsp.viewer.culling import cluster_at
from q3bsp.viewer.frame import FrameStats
from q3bsp.viewer.overlays.switches import Switches
from q3bsp.world import World

_INTERVAL = 0.25  # Seconds. Figures that change faster cannot be read.


class StatusLine:
    def __init__(self) -> None:
        self.row = ("", "")
        self._frame_seconds: list[float] = []
        self._due = 0.0

    def count(
        self,
        world: World,
        switches: Switches,
        camera: Camera,
        stats: FrameStats,
        started: float,
        ended: float,
    ) -> None:
        """Take note of a frame."""
        self._frame_seconds.append(ended - started)
        if started >= self._due:
            self.row = _pvs_state(world, switches, camera), _figures(stats, self._frame_seconds)
            self._frame_seconds, self._due = [], started + _INTERVAL


def _pvs_state(world: World, switches: Switches, camera: Camera) -> str:
    if world.level.pvs is None:
        return "No PVS"
    if not switches.use_pvs:
        return "PVS off"
    if switches.frozen:
        return f"PVS frozen at leaf {world.leaf_at(switches.frozen.position)}"
    return "PVS on" if cluster_at(world, camera.position) >= 0 else "In a wall or outside: no PVS"


def _figures(stats: FrameStats, frame_seconds: list[float]) -> str:
    return (
        f"leaf {stats.leaf}   |   leaves {stats.leaves_drawn:,} of {stats.leaves_total:,}   |   "
        f"triangles {stats.triangles_drawn:,} of {stats.triangles_total:,}   |   "
        f"{1000 * sum(frame_seconds) / len(frame_seconds):.1f} ms"
    )
