"""World, the public face of a compiled level, and the ways to get one."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from q3bsp.compiler.options import CompileOptions, VisMode, VisOptions
from q3bsp.errors import InputError
from q3bsp.files import StrPath, is_map, read_file, write_file
from q3bsp.formats.ibsp import MAX_BYTES, read_ibsp, write_ibsp
from q3bsp.geometry.arrays import F64, I32, Bool, Ints
from q3bsp.model.contents import Contents
from q3bsp.model.level import Level
from q3bsp.model.source import SourceMap
from q3bsp.model.summary import CompileSummary
from q3bsp.progress import Progress, Stages, no_progress
from q3bsp.space.arguments import Point, as_boxes, as_leaves, as_points, paired_points, plain
from q3bsp.space.contents import LeafBrushes, find_contents
from q3bsp.space.facets import Facets
from q3bsp.space.figures import Figures, measure
from q3bsp.space.locate import find_leaves
from q3bsp.space.order import LeafList, front_to_back, list_leaves
from q3bsp.space.sight_lines import Screens, find_clear
from q3bsp.space.trace import Obstacles, Trace, trace_boxes


class World:
    """A compiled level to ask about. It never changes, so threads may share it.

    Points are (3,) or (..., 3) in map units, and leaves are a number or an array. Two arguments
    broadcast together. One question gets a plain Python value, and many get an array.
    """

    def __init__(
        self, level: Level, summary: CompileSummary | None = None, source: SourceMap | None = None
    ) -> None:
        self.level = level
        self.summary = summary  # None for a level that was loaded.
        self._source = source

    def save(self, path: StrPath) -> None:
        """Write an IBSP 46 file. If that fails, what was at `path` stays."""
        if is_map(path):
            raise InputError(f"{path}: that is the name of a source map; a compiled level goes in a .bsp")
        write_file(path, write_ibsp(self.level))

    def portal_file(self) -> bytes:
        """The text of a `.prt` as q3map2 writes it, for map editors and for `q3map2 -vis`."""
        from q3bsp.compiler.antiportals import antiportal_faces, without_antiportals
        from q3bsp.compiler.cells import cells_of_tree
        from q3bsp.formats.prt import write_prt

        cells = cells_of_tree(self.level)
        names = {each.name for each in self._source.materials if each.antiportal} if self._source else ()
        portals = without_antiportals(cells.portals, antiportal_faces(self.level, names))
        portals = portals._replace(cells=cells.cluster[portals.cells])
        between_clusters = np.flatnonzero(portals.cells[:, 0] != portals.cells[:, 1])
        return write_prt(portals.take(between_clusters), int(self.level.leaves["cluster"].max()) + 1)

    def surface_file(self, sample_size: int = 16, min_sample_size: int = 1) -> bytes:
        """The text of the `.srf` that `q3map2 -light` needs. Sizes are map units to a lightmap texel."""
        from q3bsp.formats.srf import MAX_SAMPLE_SIZE, write_srf

        for size in sample_size, min_sample_size:
            if not 1 <= size <= MAX_SAMPLE_SIZE:
                raise InputError(f"a sample size is from 1 to {MAX_SAMPLE_SIZE:,}; got {size}")
        return write_srf(self.level, self._source, int(sample_size), int(min_sample_size))

    @cached_property
    def figures(self) -> Figures:
        return measure(self.level, self._listed)

    @overload
    def leaf_at(self, points: Point) -> int: ...
    @overload
    def leaf_at(self, points: ArrayLike) -> Any: ...
    def leaf_at(self, points: ArrayLike) -> Any:
        """The leaf that holds each point. A point on a node's plane is in front of it."""
        return plain(self._locate(as_points(points)))

    @overload
    def cluster_of(self, leaves: int) -> int: ...
    @overload
    def cluster_of(self, leaves: ArrayLike) -> Any: ...
    def cluster_of(self, leaves: ArrayLike) -> Any:
        """Each leaf's row of the PVS, or -1 if the leaf is not empty."""
        return plain(self._clusters[self._as_leaves(leaves)])

    @overload
    def contents_at(self, points: Point) -> Contents: ...
    @overload
    def contents_at(self, points: ArrayLike) -> Any: ...
    def contents_at(self, points: ArrayLike) -> Any:
        """The properties of all world brushes at each point, detail included; integers for many points."""
        xyz = as_points(points)
        contents = find_contents(self._brushes, xyz.reshape(-1, 3), self._locate(xyz).ravel())
        return Contents(contents.item()) if xyz.ndim == 1 else contents.reshape(xyz.shape[:-1])

    @overload
    def leaf_sees(self, a: int, b: int) -> bool: ...
    @overload
    def leaf_sees(self, a: ArrayLike, b: ArrayLike) -> Any: ...
    def leaf_sees(self, a: ArrayLike, b: ArrayLike) -> Any:
        """Whether the PVS lets leaf a see leaf b. A leaf that is not empty neither sees nor is seen."""
        return plain(self._sees(self._as_leaves(a), self._as_leaves(b)))

    @overload
    def might_see(self, p: Point, q: Point) -> bool: ...
    @overload
    def might_see(self, p: ArrayLike, q: ArrayLike) -> Any: ...
    def might_see(self, p: ArrayLike, q: ArrayLike) -> Any:
        """Whether the PVS lets point p see point q. False is certain, and True may be cautious."""
        return plain(self._sees(self._locate(as_points(p)), self._locate(as_points(q))))

    @overload
    def line_of_sight(self, p: Point, q: Point) -> bool: ...
    @overload
    def line_of_sight(self, p: ArrayLike, q: ArrayLike) -> Any: ...
    def line_of_sight(self, p: ArrayLike, q: ArrayLike) -> Any:
        """Whether an eye at p sees q, past solid leaves and the drawn sides of opaque detail brushes.

        A side blocks only from its front, as it is drawn. Patches, models and doors never block.
        """
        shape, (eyes, targets) = paired_points(as_points(p), as_points(q))
        return plain(find_clear(self.level.tree, self._depth, self._screens, eyes, targets).reshape(shape))

    @overload
    def trace(
        self, start: Point, end: Point, mins: Point = ..., maxs: Point = ..., *, mask: Contents = ...
    ) -> Trace[float, int, bool]: ...
    @overload
    def trace(
        self,
        start: ArrayLike,
        end: ArrayLike,
        mins: ArrayLike = ...,
        maxs: ArrayLike = ...,
        *,
        mask: Contents = ...,
    ) -> Trace[Any, Any, Any]: ...
    def trace(
        self,
        start: ArrayLike,
        end: ArrayLike,
        mins: ArrayLike = (0, 0, 0),
        maxs: ArrayLike = (0, 0, 0),
        *,
        mask: Contents = Contents.COLLIDABLE,
    ) -> Trace[Any, Any, Any]:
        """Move a point, or the box from `mins` to `maxs` round it, until it is 0.125 short of an obstacle.

        Obstacles are the world's brushes and patches that have any of the properties in `mask`.
        """
        if not isinstance(mask, int | np.integer) or not 0 <= mask < 2 * max(Contents):
            raise InputError(f"a mask is made of q3bsp.Contents flags; got {mask!r}")
        shape, (starts, ends, low, high) = paired_points(
            as_points(start), as_points(end), *as_boxes(mins, maxs)
        )
        found = trace_boxes(self._obstacles, starts, ends, low, high, int(mask))
        return Trace(*(plain(field.reshape(shape + field.shape[1:])) for field in vars(found).values()))

    def visible_leaves(self, leaf: int) -> I32:
        """The empty leaves that one leaf may see, itself included, in rising order."""
        number = self._as_leaves(leaf)
        if number.ndim:
            raise InputError(f"expected one leaf number; got an array of shape {number.shape}")
        return np.flatnonzero(self._visible_from(int(number))).astype(np.int32)

    def leaves_from(
        self,
        eye: ArrayLike,
        order: Literal["front_to_back", "back_to_front"] = "front_to_back",
        *,
        visible_only: bool = False,
    ) -> I32:
        """The empty leaves in drawing order from one point: all of them, or those that it may see."""
        if order not in ("front_to_back", "back_to_front"):
            raise InputError(f"order must be 'front_to_back' or 'back_to_front'; got {order!r}")
        xyz = as_points(eye)
        if xyz.ndim != 1:
            raise InputError(f"expected one point; got an array of shape {xyz.shape}")
        leaves = front_to_back(self.level.tree, self._listed, xyz)
        wanted = self._visible_from(leaves[0]) if visible_only else self._clusters >= 0
        leaves = leaves[wanted[leaves]]
        return leaves if order == "front_to_back" else leaves[::-1].copy()

    @cached_property
    def _listed(self) -> LeafList:
        return list_leaves(self.level.tree)

    @cached_property
    def _clusters(self) -> I32:
        """By leaf. q3map2 writes leaves that hang from no node, yet claim cluster 0: they get -1."""
        clusters = np.full(len(self.level.leaves), -1, np.int32)
        clusters[self._listed.leaves] = self.level.leaves["cluster"][self._listed.leaves]
        return clusters

    @cached_property
    def _brushes(self) -> LeafBrushes:
        return LeafBrushes.of(self.level)

    @cached_property
    def _depth(self) -> int:
        return int(self._listed.depths.max())

    @cached_property
    def _screens(self) -> Screens:
        return Screens.of(self.level, self._brushes)

    @cached_property
    def _obstacles(self) -> Obstacles:
        return Obstacles(self.level.tree, self._depth, self._brushes, Facets.of(self.level))

    def _locate(self, xyz: F64) -> I32:
        return find_leaves(self.level.tree, xyz.reshape(-1, 3)).reshape(xyz.shape[:-1])

    def _visible_from(self, leaf: int) -> Bool:
        clusters, pvs = self._clusters, self.level.pvs
        visible: Bool = (clusters >= 0) & (clusters[leaf] >= 0)
        return visible & pvs.row(clusters[leaf])[clusters] if pvs and clusters[leaf] >= 0 else visible

    def _sees(self, a: Ints, b: Ints) -> Bool:
        try:
            rows, columns = np.broadcast_arrays(self._clusters[a], self._clusters[b])
        except ValueError:
            raise InputError(f"cannot pair {a.shape} places with {b.shape}: they must broadcast") from None
        seen = np.array((rows >= 0) & (columns >= 0))
        if self.level.pvs:
            both_empty = seen.copy()
            seen[both_empty] = self.level.pvs.sees(rows[both_empty], columns[both_empty])
        return seen

    def _as_leaves(self, leaves: ArrayLike) -> Ints:
        return as_leaves(leaves, len(self.level.leaves))


def load(path: StrPath) -> World:
    """Read a `.bsp` from any Quake 3 compiler."""
    if is_map(path):
        raise InputError(f"{path}: that is a source map, and compile_map reads those")
    return World(read_ibsp(read_file(path, MAX_BYTES), os.fspath(path)))


def compile_map(
    path: StrPath,
    *,
    assets: StrPath | Iterable[StrPath] = (),
    vis: VisMode = "full",
    budget: float | None = None,
    threads: int | None = None,
    open_world: bool = False,
    keep_lights: bool = False,
    progress: Progress = no_progress,
) -> World:
    """Compile a `.json` or `.map` file in memory. Raises LeakError if an entity can reach the outside.

    `assets` are folders of game data. `budget` is in seconds, and cuts vis short to keep to it.
    `threads` defaults to the cores that this process may use. `keep_lights` stores light entities.
    """
    options = CompileOptions(vis, _available_cores() if threads is None else threads, budget, open_world)
    # Imported here so that a program that only asks questions starts quickly.
    from q3bsp.compiler.driver import compile_source
    from q3bsp.formats.source import read_source

    stage = Stages(progress)
    with stage("read"):
        source = read_source(Path(path), _as_folders(assets))
    if keep_lights:  # The key also tells q3map2's light stage not to load them from the map a second time.
        worldspawn, *others = source.entities
        source = replace(source, entities=(worldspawn.with_value("_keepLights", "1"), *others))
    return World(*compile_source(source, options, stage), source)


def redo_vis(
    world: World,
    *,
    prt: StrPath | None = None,
    assets: StrPath | Iterable[StrPath] = (),
    vis: VisMode = "full",
    budget: float | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> World:
    """The same level with a new PVS. The portals come from its tree, or from the portal file `prt`.

    The shader scripts in `assets` tell which sides are antiportals.
    """
    options = VisOptions(vis, _available_cores() if threads is None else threads, budget)
    from q3bsp.compiler.sight import add_pvs
    from q3bsp.formats.prt import MAX_PRT_BYTES, read_prt

    portal_file = None if prt is None else read_prt(read_file(prt, MAX_PRT_BYTES), os.fspath(prt))
    antiportals = _antiportal_names(world.level, _as_folders(assets))
    return World(*add_pvs(world.level, options, Stages(progress), portal_file, antiportals), world._source)


def _antiportal_names(level: Level, folders: list[Path]) -> set[str]:
    if not folders:
        return set()
    from q3bsp.formats.assets import Assets
    from q3bsp.formats.materials import MaterialLibrary

    names = (name.decode(errors="surrogateescape") for name in level.shaders["name"])
    with Assets(folders) as game_data:
        library = MaterialLibrary(game_data)
        return {name for name in names if library.material(name).antiportal}


def _as_folders(assets: StrPath | Iterable[StrPath]) -> list[Path]:
    return [Path(folder) for folder in ([assets] if isinstance(assets, str | os.PathLike) else assets)]


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
