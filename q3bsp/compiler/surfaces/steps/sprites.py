"""Sprites: the quads of `deformVertexes autosprite` and `autosprite2`, which the game turns to the viewer.

The engine takes vertices in fours and indexes in sixes, so one that is no quad would spoil the later ones.
It swings the two short edges of an `autosprite2`, and tells their directions from the order of the indexes.
"""

import numpy as np

from q3bsp.compiler.scene.assemble import Scene
from q3bsp.compiler.surfaces.draw_surfaces import (
    POSITION,
    ST,
    VERTEX_SIZE,
    Origin,
    Surfaces,
    by_surface,
    row_hashes,
    triangle_planes,
    unit,
)
from q3bsp.geometry.arrays import F64, I64, ranges
from q3bsp.geometry.bvh import corner_boxes, enclosing_boxes
from q3bsp.geometry.components import components
from q3bsp.log import warn
from q3bsp.model.level import SurfaceKind

_INDEXES = np.array([[3, 0, 2], [2, 0, 1]])  # For clockwise corners whose short edges are 0-1 and 2-3.
_STEPS = 1 << 10  # Corners that round alike are one.


def with_sprites(surfaces: Surfaces, scene: Scene) -> Surfaces:
    is_sprite = by_surface(surfaces, scene, lambda material: material.rules.sprite)
    return surfaces.changed(
        is_sprite & (np.diff(surfaces.first_triangle) > 0), lambda own: _sprites(own, scene)
    )


def _sprites(surfaces: Surfaces, scene: Scene) -> Surfaces:
    quads, surface = _quads(surfaces, scene)
    lengths = np.linalg.norm(np.roll(quads[..., POSITION], -1, 1) - quads[..., POSITION], axis=2)
    starts_long = lengths[:, ::2].sum(1) > lengths[:, 1::2].sum(1)
    quads[starts_long] = np.roll(quads[starts_long], 1, 1)

    game, counts = scene.source.game, np.bincount(surface)
    most = np.where(surfaces.traits["kind"] == SurfaceKind.MESH, game.most_vertices, game.most_lit_vertices)
    most_quads = np.minimum(most // 4, game.most_indexes // 6).clip(1)
    place = ranges(np.zeros_like(counts), counts) % most_quads[surface]
    first = np.r_[np.flatnonzero(place == 0), len(place)]
    triangles = (_INDEXES + 4 * place[:, None, None]).reshape(-1, 3)
    sprites = Surfaces(
        surfaces.traits[surface[first[:-1]]], quads.reshape(-1, VERTEX_SIZE), 4 * first, triangles, 2 * first
    )

    swings = by_surface(surfaces, scene, lambda material: material.shader.sprite == "autosprite2")[surface]
    diagonals = np.linalg.norm(quads[:, :2, POSITION] - quads[:, 2:, POSITION], axis=2).max(1)
    radius = np.maximum.reduceat(np.where(swings, np.sort(lengths)[:, 1], diagonals) / 2, first[:-1])
    return sprites.with_traits(reach=sprites.traits["reach"] + radius[:, None, None] * [[-1], [1]])


def _quads(surfaces: Surfaces, scene: Scene) -> tuple[F64, I64]:
    """The (n, 4, VERTEX_SIZE) clockwise corners of each set of joined triangles, and the surface of each."""
    corners, owner = surfaces.corners(), surfaces.triangle_owners()
    values = surfaces.vertices
    point = row_hashes(
        np.c_[surfaces.vertex_owners(), np.rint(np.c_[values[:, POSITION], values[:, ST]] * _STEPS)]
    )[corners]
    keys, edge = np.unique((point + np.roll(point, -1, 1)).ravel(), return_inverse=True)
    links = np.c_[np.arange(len(corners)).repeat(3), len(corners) + edge]
    first, sprite = np.unique(
        components(len(corners) + len(keys), links)[: len(corners)], return_inverse=True
    )
    last = np.zeros_like(first)
    last[sprite] = np.arange(len(sprite))

    is_shared = point[first][:, :, None] == point[last][:, None]
    own, other = is_shared.any(2).argmin(1), is_shared.any(1).argmin(1)
    ring = [
        corners[first, own],
        corners[first, (own + 1) % 3],
        corners[last, other],
        corners[first, (own + 2) % 3],
    ]
    quads = values[np.stack(ring, 1)]
    is_odd = (np.bincount(sprite) != 2) | (is_shared.sum((1, 2)) != 2)
    if is_odd.any():
        quads[is_odd] = _rectangles(values[corners], sprite, first)[is_odd]
    for traits in surfaces.traits[np.unique(owner[first[is_odd]])]:
        place = scene.source.entity_place(traits["entity"])
        if traits["origin"] == Origin.FACE:
            brush = np.searchsorted(scene.brushes.volumes.first_face, traits["number"], "right") - 1
            place = scene.source.brush_place(scene.brushes.source[brush])
        warn(place, "a sprite must have four corners, so it is drawn as the rectangle around it")
    return quads, owner[first]


def _rectangles(triangles: F64, sprite: I64, first: I64) -> F64:
    """The upright rectangle around each sprite's triangles, in the plane and texture of its `first`."""
    a, b, c = triangles[first].swapaxes(0, 1)
    normals = triangle_planes(triangles[first, :, POSITION])[:, :3]
    across = unit(np.cross(np.where(np.abs(normals[:, 2:]) < 0.999, [0, 0, 1], [0, 1, 0]), normals))
    axes = np.stack([across, np.cross(normals, across)], 2)
    flat = (triangles[..., POSITION] - a[sprite, None, POSITION]) @ axes[sprite]
    bounds = enclosing_boxes(corner_boxes(flat), sprite, len(first))
    corners = bounds[:, [[0, 0], [0, 1], [1, 1], [1, 0]], [0, 1]]
    rectangles: F64 = a[:, None] + corners @ np.linalg.pinv(flat[first, 1:]) @ np.stack([b - a, c - a], 1)
    rectangles[..., ST.stop :] = a[:, None, ST.stop :]
    return rectangles
