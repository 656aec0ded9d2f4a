"""Choosing the detail brushes that may block sight, as structural ones do."""

import time
from dataclasses import replace

import numpy as np

from q3bsp.compiler.bevels import Hulls
from q3bsp.compiler.brushes import by_material
from q3bsp.compiler.interior import Interior, may_be_buried, narrowed
from q3bsp.compiler.leaves import Leaves, build_leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.geometry.arrays import Bool, owners, select
from q3bsp.geometry.boxes import overlapping, point_boxes
from q3bsp.geometry.tolerances import CLEAR_OF_SKIN, SKIN
from q3bsp.model.materials import Material, SurfaceBit
from q3bsp.space.sift import leaves_touched

_SIZES = 64.0, 96.0, 144.0, 216.0, 324.0, 486.0  # The least that a brush may have, tried in turn.
_SHARE_OF_LEAVES = 0.4  # Of those still to spare. Cuts make better use of the rest.
_MOST_ROUNDS = 16


def with_detail_occluders(
    scene: Scene, hulls: Hulls, interior: Interior, leaves: Leaves, most_leaves: int, deadline: float
) -> Leaves:
    """`leaves` made anew, with as many large detail brushes solid as there are leaves to spare for."""
    count = leaves.empty.sum()
    allowed = count + _SHARE_OF_LEAVES * (most_leaves - count)
    opaque = _opaque_detail(scene, hulls, interior, deadline)
    extents = np.sort(np.ptp(scene.brushes.volumes.boxes(), axis=1), axis=1)
    for size in _SIZES:
        chosen = opaque & (extents[:, 1] * extents[:, 2] >= size**2)
        if not chosen.any() or time.monotonic() > deadline:
            break
        blocking = _made_structural(scene, chosen)
        finer = build_leaves(blocking, narrowed(interior, blocking, hulls), lambda done: None)
        if 0 < finer.empty.sum() <= allowed:
            return finer
    return leaves


def _opaque_detail(scene: Scene, hulls: Hulls, interior: Interior, deadline: float) -> Bool:
    """The detail brushes that no line of sight can enter.

    One can see in through a side that is not drawn, and then out again through the backs of the others.
    So each such side must be covered by a wall, or by another of these brushes.
    """
    brushes, materials = scene.brushes, scene.source.materials
    is_drawn = by_material(materials, lambda material: material.drawn)[brushes.material]
    covers = by_material(materials, _hides)[brushes.material]
    opaque: Bool = brushes.detail & brushes.occluder & scene.solid & (scene.brush_model == WORLD)
    opaque &= ~brushes.any_face(is_drawn & ~covers)
    opaque &= ~_holds_an_entity(scene)
    owner = brushes.volumes.shape_of_face()
    for _ in range(_MOST_ROUNDS):
        undrawn = np.flatnonzero(~is_drawn & opaque[owner])
        if not len(undrawn):
            return opaque
        if time.monotonic() > deadline:
            break
        air = narrowed(interior, _made_structural(scene, opaque), hulls)
        faces = brushes.volumes.flat_faces(undrawn)
        bare, _ = leaves_touched(
            air.tree, faces.moved(CLEAR_OF_SKIN * faces.planes[:, :3]), wanted=air.inside
        )
        if not len(bare):
            return opaque
        opaque[owner[undrawn[bare]]] = False
    opaque &= ~brushes.any_face(~is_drawn)  # With no time to tell which are covered.
    return opaque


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
