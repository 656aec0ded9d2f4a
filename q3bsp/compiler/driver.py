"""The compiler, as the list of its stages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from q3bsp.compiler.bevels import add_bevels
from q3bsp.compiler.cuts import cut_large_leaves
from q3bsp.compiler.faces import face_surfaces
from q3bsp.compiler.interior import find_interior
from q3bsp.compiler.leaves import build_leaves
from q3bsp.compiler.lumps import pack_level
from q3bsp.compiler.options import CompileOptions
from q3bsp.compiler.patches import patch_surfaces
from q3bsp.compiler.scene import build_scene
from q3bsp.compiler.surfaces import Surfaces
from q3bsp.model.level import Level
from q3bsp.model.pvs import Pvs
from q3bsp.model.source import SourceMap
from q3bsp.model.summary import CompileSummary
from q3bsp.progress import Progress, no_progress
from q3bsp.space.portals import find_portals


def compile_source(
    source: SourceMap, options: CompileOptions, progress: Progress = no_progress
) -> tuple[Level, CompileSummary]:
    """Raises LeakError, or InputError for a map that is past a limit or holds no space."""
    seconds: dict[str, float] = {}
    stage = partial(_stage, seconds, progress)

    with stage("brushes"):
        scene = build_scene(source)
        hulls = add_bevels(scene.brushes.volumes)
    with stage("interior") as advance:
        interior = find_interior(scene, hulls, options.open_world, advance)
    with stage("tree") as advance:
        leaves = cut_large_leaves(scene, build_leaves(scene, interior, advance))
    with stage("surfaces"):
        surfaces = Surfaces.join([face_surfaces(scene, leaves), patch_surfaces(scene, leaves)])
    with stage("portals"):
        portals = find_portals(leaves.tree, scene.box, leaves.empty)
        portals = portals._replace(cells=leaves.clusters[portals.cells])
    pvs = None
    if options.vis != "none":
        with stage("vis"):
            from q3bsp.vis.solver import compute_visibility

            cells = int(leaves.empty.sum())
            pvs = Pvs.from_rows(
                compute_visibility(portals, cells, threads=options.threads, progress=progress)
            )
    with stage("pack"):
        level = pack_level(scene, hulls, leaves, surfaces, pvs)
    return level, CompileSummary(seconds, len(portals.cells), interior.open_world)


@contextmanager
def _stage(seconds: dict[str, float], progress: Progress, name: str) -> Iterator[Callable[[float], None]]:
    """Time a stage, and hand it a way to say how far it has come."""
    started = time.perf_counter()
    progress(name, 0.0)
    yield partial(progress, name)
    progress(name, 1.0)
    seconds[name] = time.perf_counter() - started
