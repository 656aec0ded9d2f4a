"""Antiportals: faces across which a mapper wants sight to stop, though nothing is there."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from q3bsp.geometry.arrays import F64, offsets, owners, ranges
from q3bsp.geometry.boxes import grown, overlapping
from q3bsp.geometry.halfspaces import volumes_behind
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.shapes import Shapes
from q3bsp.model.level import Level
from q3bsp.model.materials import ContentBit
from q3bsp.model.tree import Portals, Tree
from q3bsp.space.sift import sift

FLUSH = 0.1  # As with cracks between solids, a gap this narrow round an antiportal is closed.
_UNCOVERED = np.array([True, False])


def antiportal_faces(level: Level, other_names: Collection[str] = ()) -> Shapes:
    """A .bsp has no flag for them: they are structural sides with "antiportal" in the shader's name."""
    names = (name.decode(errors="surrogateescape") for name in level.shaders["name"])
    is_antiportal = np.array(["antiportal" in name.lower() or name in other_names for name in names])
    world = level.models[0]
    brushes = level.brushes[world["first_brush"] :][: world["brush_count"]]
    contents = level.shaders["contents"][brushes["shader"]]
    is_detail = contents & int(ContentBit.DETAIL | ContentBit.TRANSLUCENT) != 0
    brushes = brushes[~is_detail | (contents & int(ContentBit.STRUCTURAL) != 0)]
    marked = np.r_[0, np.cumsum(is_antiportal[level.brush_sides["shader"]])]
    brushes = brushes[marked[brushes["first_side"] + brushes["side_count"]] > marked[brushes["first_side"]]]
    sides = level.brush_sides[ranges(brushes["first_side"], brushes["side_count"])]
    volumes, side = volumes_behind(
        level.planes[sides["plane"]].astype(np.float64), offsets(brushes["side_count"])
    )
    faces = np.flatnonzero(is_antiportal[sides["shader"][side]])
    return volumes.flat_faces(faces)


def scripted_antiportals(level: Level, folders: list[Path]) -> set[str]:
    """The names of the level's shaders that the scripts in this game data make antiportals."""
    if not folders:
        return set()
    from q3bsp.formats.assets import Assets
    from q3bsp.formats.materials import MaterialLibrary

    names = (name.decode(errors="surrogateescape") for name in level.shaders["name"])
    with Assets(folders) as game_data:
        library = MaterialLibrary(game_data)
        return {name for name in names if library.material(name).antiportal}


def without_antiportals(portals: Portals, antiportals: Shapes) -> Portals:
    """The portals, less the parts of them that these faces cover."""
    if not antiportals.total:
        return portals
    shapes = Shapes.flat(portals.polygons, portals.planes)
    near_portal, near_face = overlapping(shapes.boxes(), grown(antiportals.boxes(), FLUSH))
    affected = np.unique(near_portal)
    source, pieces = affected, shapes.take(affected)
    for face in np.unique(near_face):
        plane, corners = antiportals.planes[face], antiportals.faces.corners(face)
        is_off = np.abs(pieces.faces.points @ plane[:3] - plane[3]) > FLUSH
        is_flush = np.bincount(owners(pieces.faces.start), is_off, pieces.total) == 0
        is_flush &= np.isin(source, near_portal[near_face == face])
        flush, others = np.flatnonzero(is_flush), np.flatnonzero(~is_flush)
        cut, _, rest = sift(fence(corners, plane), pieces.take(flush), wanted=_UNCOVERED, tolerance=FLUSH)
        source, pieces = np.r_[source[others], source[flush[cut]]], Shapes.join([pieces.take(others), rest])
    untouched = np.setdiff1d(np.arange(shapes.total), affected)
    source = np.r_[untouched, source]
    polygons = Polygons.join([portals.polygons.take(untouched), pieces.faces])
    return Portals(polygons, portals.planes[source], portals.cells[source])


def fence(corners: F64, plane: F64) -> Tree:
    """A tree of upright planes on a polygon's edges. Leaf 0 is outside them, and leaf 1 within."""
    outward = np.cross(plane[:3], np.roll(corners, -1, axis=0) - corners)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    return Tree.of_convex(np.c_[outward, (outward * corners).sum(1)])
