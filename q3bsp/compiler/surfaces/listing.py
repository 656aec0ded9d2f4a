"""Listing the world's surfaces in the empty leaves that they touch. What touches none is dropped."""

from typing import NamedTuple

import numpy as np

from q3bsp.bsp.filter import leaves_touched
from q3bsp.compiler.scene.assemble import WORLD
from q3bsp.compiler.surfaces.draw_surfaces import POSITION, Origin, Surfaces, triangle_planes, triangle_shapes
from q3bsp.compiler.surfaces.patches import curve_boxes
from q3bsp.compiler.tree.leaves import Leaves
from q3bsp.geometry.arrays import F64, I64, Bool
from q3bsp.geometry.bvh import corner_boxes, grown
from q3bsp.geometry.polytopes import Polytopes
from q3bsp.geometry.tolerances import CLEAR_OF_SKIN
from q3bsp.model.level import SurfaceKind

_MARGIN = 0.5  # Lets a patch that is flush with a wall reach the leaf in front of it.


class Listed(NamedTuple):
    surfaces: Surfaces
    listings: I64  # (n, 2) a surface of the world, and a leaf that lists it; pairs may repeat

    def is_needed(self) -> Bool:
        is_listed = np.bincount(self.listings[:, 0], minlength=len(self.surfaces)) > 0
        is_needed: Bool = is_listed | (self.surfaces.traits["model"] != WORLD)
        return is_needed

    @staticmethod
    def join(*parts: "Listed") -> "Listed":
        """The parts' surfaces that are needed, sorted by model and otherwise in order."""
        first = np.cumsum([0, *(len(part.surfaces) for part in parts)])
        listings = np.concatenate([part.listings + np.array([first[i], 0]) for i, part in enumerate(parts)])
        surfaces = Surfaces.join([part.surfaces for part in parts])
        kept = np.flatnonzero(Listed(surfaces, listings).is_needed())
        kept = kept[np.argsort(surfaces.traits["model"][kept], kind="stable")]
        place = np.empty(len(surfaces), np.int64)
        place[kept] = np.arange(len(kept))
        return Listed(surfaces.take(kept), np.c_[place[listings[:, 0]], listings[:, 1]])


def triangle_listings(surfaces: Surfaces, leaves: Leaves) -> I64:
    """Each (triangle, leaf) that touch: in front of a face, and on both sides of anything else."""
    owner, corners = surfaces.triangle_owners(), surfaces.vertices[:, POSITION][surfaces.corners()]
    traits = surfaces.traits
    in_world, moves = traits["model"][owner] == WORLD, traits["reach"][owner].any((1, 2))
    planes = traits["plane"][owner]
    is_curved = ~planes.any(1)
    planes[is_curved] = triangle_planes(corners[is_curved])
    is_face = ((traits["origin"] == Origin.FACE) & (traits["is_back"] == 0))[owner]

    found = []
    for chosen, way in (in_world & ~moves, 1), (in_world & ~moves & ~is_face, -1):
        shapes = triangle_shapes(corners[chosen, ::way], way * planes[chosen])
        triangle, leaf = leaves_touched(leaves.tree, shapes, wanted=leaves.empty, lift=CLEAR_OF_SKIN)
        found.append(np.c_[np.flatnonzero(chosen)[triangle], leaf])
    moving = np.flatnonzero(in_world & moves)
    boxes = corner_boxes(corners[moving]) + traits["reach"][owner[moving]]
    return np.concatenate([*found, _box_listings(moving, boxes, leaves)])


def listed_whole(surfaces: Surfaces, leaves: Leaves) -> Listed:
    """For the surfaces that are stored as they are: patches, sprites and flares."""
    surfaces = surfaces.take(np.lexsort((surfaces.traits["number"], surfaces.traits["origin"])))
    traits = surfaces.traits
    flares = np.flatnonzero(traits["kind"] == SurfaceKind.FLARE)
    items, boxes = [flares], [surfaces.take(flares).boxes()]
    for alike, rows in surfaces.grids():
        of_patches = curve_boxes(surfaces.vertices[rows, POSITION])
        items.append(alike.repeat(of_patches.shape[1]))
        boxes.append(of_patches.reshape(-1, 2, 3))
    surface = np.concatenate(items)
    in_world = traits["model"][surface] == WORLD
    surface, reached = surface[in_world], (np.concatenate(boxes) + traits["reach"][surface])[in_world]
    triangle, leaf = triangle_listings(surfaces, leaves).T
    of_sprites = np.c_[surfaces.triangle_owners()[triangle], leaf]
    return Listed(surfaces, np.r_[_box_listings(surface, reached, leaves), of_sprites])


def _box_listings(items: I64, boxes: F64, leaves: Leaves) -> I64:
    box, leaf = leaves_touched(leaves.tree, Polytopes.of_boxes(grown(boxes, _MARGIN)), wanted=leaves.empty)
    return np.column_stack([items[box], leaf])
