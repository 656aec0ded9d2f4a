"""Choosing the detail brushes that may block sight, as structural ones do."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from q3bsp.compiler.bevels import Hulls
from q3bsp.compiler.brushes import by_material
from q3bsp.compiler.exposure import visible_polygons
from q3bsp.compiler.hollows import Hollows
from q3bsp.compiler.interior import LARGEST_POCKET, Interior, may_be_buried, narrowed
from q3bsp.compiler.leaves import Leaves, bordering_sides, build_leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.geometry.arrays import F64, I64, Bool, owners, select
from q3bsp.geometry.boxes import overlapping, point_boxes
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import CLEAR_OF_SKIN, SKIN
from q3bsp.model.materials import Material, SurfaceBit
from q3bsp.space.sift import leaves_touched

_SIZES = 64.0, 96.0, 144.0, 216.0, 324.0, 486.0  # The least that a brush may have, tried in turn.
_SHARE_OF_LEAVES = 0.4  # Of those still to spare. Cuts make better use of the rest.
_SHARE_HOLLOW = 0.1  # Of the area of all walls. One-way portals slow vis down, so fewer are not worth it.
_PLANES_PER_LEAF = 2  # Brushes with more would not fit, and building a tree to learn that takes long.
_MOST_ROUNDS = 16


class Occluded(NamedTuple):
    """A tree that has detail brushes in it."""

    air: Leaves  # With the hollows filled in, since cuts are placed as if those were solid.
    hollow: I64  # The leaves of the hollows.
    drawn: Shapes  # The drawn sides of their brushes.

    @staticmethod
    def of(air: Leaves) -> "Occluded":
        return Occluded(air, np.empty(0, np.int64), Shapes.join([]))

    @property
    def cells(self) -> int:
        return int(self.air.empty.sum()) + len(self.hollow)

    def opened(self) -> tuple[Leaves, Hollows]:
        empty = self.air.empty.copy()
        empty[self.hollow] = True
        leaves = Leaves(self.air.tree, empty)
        return leaves, Hollows(leaves.clusters[self.hollow], self.drawn)


def with_detail_occluders(
    scene: Scene, hulls: Hulls, interior: Interior, leaves: Leaves, most_leaves: int, deadline: float
) -> Occluded:
    """`leaves` made anew, with as many large detail brushes in the tree as there are leaves to spare for."""
    count = leaves.empty.sum()
    allowed = count + _SHARE_OF_LEAVES * (most_leaves - count)
    opaque = _opaque_detail(scene)
    closed = _closed(scene, hulls, interior, opaque, deadline)
    hollow = opaque & ~closed & scene.brushes.any_face(_is_drawn(scene))
    tried = set()
    for chosen in _choices(scene, leaves, closed, hollow):
        either = chosen[0] | chosen[1]
        if not either.any() or time.monotonic() > deadline:
            break
        if either.tobytes() in tried or _drawn_planes(scene, either) > _PLANES_PER_LEAF * allowed:
            continue
        tried.add(either.tobytes())
        finer = _occluded(scene, hulls, interior, *chosen)
        if finer.air.empty.any() and finer.cells <= allowed:
            return finer
    return Occluded.of(leaves)


def _choices(scene: Scene, leaves: Leaves, closed: Bool, hollow: Bool) -> Iterator[tuple[Bool, Bool]]:
    """Ever fewer of the closed and the hollow brushes, and then ever fewer of the closed ones alone."""
    extents = np.sort(np.ptp(scene.brushes.volumes.boxes(), axis=1), axis=1)
    size = np.sqrt(extents[:, 1] * extents[:, 2])
    share = _shares_of_walls(scene, leaves)
    # A hollow brush that is left out bares its neighbours' undrawn sides, so smaller ones are taken.
    for least_hollow, least_closed in pairwise((0.0, *_SIZES)):
        large = hollow & (size >= least_hollow)
        if share[large].sum() >= _SHARE_HOLLOW:
            yield closed & (size >= least_closed), large
    for least in _SIZES:
        yield closed & (size >= least), np.zeros_like(hollow)


def _drawn_planes(scene: Scene, which: Bool) -> int:
    volumes = scene.brushes.volumes
    return len(np.unique(volumes.planes[which[volumes.shape_of_face()] & _is_drawn(scene)].round(3), axis=0))


def _occluded(scene: Scene, hulls: Hulls, interior: Interior, closed: Bool, hollow: Bool) -> Occluded:
    walled = _made_structural(scene, closed)
    empty = narrowed(interior, walled, hulls)
    if not hollow.any():
        return Occluded.of(build_leaves(walled, empty, lambda done: None))
    filled, volumes = _made_structural(walled, hollow), scene.brushes.volumes
    # What they close off from every entity, such as the inside of a tower, is part of their hollow.
    air = narrowed(interior, filled, hulls, math.inf if scene.seeds else LARGEST_POCKET)
    sides, is_hollow = bordering_sides(filled, air), hollow[volumes.shape_of_face()]
    rim = sides.take(np.flatnonzero(is_hollow[sides.faces]))
    leaves = build_leaves(walled, empty, lambda done: None, rim)
    is_air = leaves.empty & np.isin(np.arange(len(leaves.empty)), leaves_touched(leaves.tree, air.rooms)[1])
    drawn = volumes.flat_faces(np.flatnonzero(is_hollow & _is_drawn(scene)))
    return Occluded(Leaves(leaves.tree, is_air), np.flatnonzero(leaves.empty & ~is_air), drawn)


def _opaque_detail(scene: Scene) -> Bool:
    """The detail brushes whose drawn sides all hide what is behind them."""
    brushes = scene.brushes
    hides = by_material(scene.source.materials, _hides)[brushes.material]
    opaque: Bool = brushes.detail & brushes.occluder & scene.solid & (scene.brush_model == WORLD)
    return opaque & ~brushes.any_face(_is_drawn(scene) & ~hides) & ~_holds_an_entity(scene)


def _closed(scene: Scene, hulls: Hulls, interior: Interior, opaque: Bool, deadline: float) -> Bool:
    """Those of the `opaque` brushes that no line of sight can enter.

    One can see in through a side that is not drawn, and then out again through the backs of the others.
    So each such side must be covered by a wall, or by another of these brushes.
    """
    brushes, is_drawn, closed = scene.brushes, _is_drawn(scene), opaque.copy()
    owner = brushes.volumes.shape_of_face()
    for _ in range(_MOST_ROUNDS):
        undrawn = np.flatnonzero(~is_drawn & closed[owner])
        if not len(undrawn):
            return closed
        if time.monotonic() > deadline:
            break
        air = narrowed(interior, _made_structural(scene, closed), hulls)
        faces = brushes.volumes.flat_faces(undrawn)
        bare, _ = leaves_touched(
            air.tree, faces.moved(CLEAR_OF_SKIN * faces.planes[:, :3]), wanted=air.inside
        )
        if not len(bare):
            return closed
        closed[owner[undrawn[bare]]] = False
    return closed & ~brushes.any_face(~is_drawn)  # With no time to tell which are covered.


def _shares_of_walls(scene: Scene, leaves: Leaves) -> F64:
    """How much of the area of all opaque sides that can be seen each brush has."""
    shapes, face, _ = visible_polygons(scene, leaves)
    area = shapes.faces.areas() * by_material(scene.source.materials, _hides)[scene.brushes.material[face]]
    share: F64 = area / max(area.sum(), 1)
    return np.bincount(scene.brushes.volumes.shape_of_face()[face], share, len(scene.brushes)).astype(float)


def _is_drawn(scene: Scene) -> Bool:
    return by_material(scene.source.materials, lambda material: material.drawn)[scene.brushes.material]


def _hides(material: Material) -> bool:
    """The game draws sky at the greatest depth, so whatever is behind a sky side shows through it."""
    return material.covers and not material.surface_flags & SurfaceBit.SKY


def _holds_an_entity(scene: Scene) -> Bool:
    """By brush. An entity in a solid leaf is in no PVS: a speaker there is silent, and a camera blind."""
    volumes, entities = scene.brushes.volumes, scene.source.entities
    origins = np.reshape(
        [at for each, at in scene.seeds.items() if not may_be_buried(entities[each])], (-1, 3)
    )
    entity, brush = overlapping(point_boxes(origins, SKIN), volumes.boxes())
    first, faces = select(volumes.first_face, brush)
    planes, pair = volumes.planes[faces], owners(first)
    clearance = np.where(planes[:, 2] == 1, 0, SKIN)  # A point on a level floor is in the room.
    is_in_front = (planes[:, :3] * origins[entity[pair]]).sum(1) - planes[:, 3] >= clearance
    return np.isin(np.arange(volumes.total), np.delete(brush, pair[is_in_front]))


def _made_structural(scene: Scene, which: Bool) -> Scene:
    return replace(scene, brushes=replace(scene.brushes, detail=scene.brushes.detail & ~which))
