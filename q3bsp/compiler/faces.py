"""The sides of brushes that can be seen, as surfaces."""

import numpy as np

from q3bsp.compiler.batches import batch_triangles
from q3bsp.compiler.brushes import by_material
from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.compiler.seams import Mesh, watertight_mesh
from q3bsp.compiler.surfaces import Surfaces, surface_records, vertex_records
from q3bsp.geometry.arrays import F64, I64, Bool, owners
from q3bsp.geometry.boxes import grown, overlapping, point_boxes
from q3bsp.geometry.kernel import kernel
from q3bsp.geometry.pile import Pile, extent
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import CLEAR_OF_SKIN, ON_PLANE
from q3bsp.geometry.vectors import dot, plane_at, xyz
from q3bsp.model.level import SurfaceKind
from q3bsp.space.sift import leaves_touched, outlines, sift

_MOST_VERTICES = 64  # The engine's limit for a planar surface.


def face_surfaces(scene: Scene, leaves: Leaves) -> Surfaces:
    """Each drawn side that can be seen, as one or more planar surfaces."""
    brushes, volumes = scene.brushes, scene.brushes.volumes
    model_of_face = scene.brush_model[volumes.shape_of_face()]
    faces, polygons = _visible_polygons(scene, model_of_face, leaves)
    model, planes = model_of_face[faces], volumes.planes[faces]
    mesh, listings = _listed_triangles(watertight_mesh(polygons, model), planes, model, leaves)

    polygon, point = np.repeat(mesh.polygon, 3), mesh.triangles.ravel()
    _, corner, vertex = np.unique(polygon * len(mesh.points) + point, return_index=True, return_inverse=True)
    batches = batch_triangles(vertex.reshape(-1, 3), mesh.polygon, _MOST_VERTICES)
    polygon, position = polygon[corner[batches.vertices]], mesh.points[point[corner[batches.vertices]]]
    texture = _near_unit_square(brushes.texture[faces], polygons)[polygon]
    st = np.einsum("vij,vj->vi", texture[:, :, :3], position) + texture[:, :, 3]
    vertices = vertex_records(position, st, planes[polygon, :3])

    polygon = polygon[batches.first_vertex[:-1]]
    counts = np.diff(batches.first_vertex), 3 * np.bincount(batches.of_triangle)
    records = surface_records(SurfaceKind.PLANAR, brushes.material[faces[polygon]], *counts)
    records["normal"] = planes[polygon, :3]
    listings[:, 0] = batches.of_triangle[listings[:, 0]]
    return Surfaces(records, vertices, batches.indexes.ravel(), model[polygon], listings)


def _visible_polygons(scene: Scene, model_of_face: I64, leaves: Leaves) -> tuple[I64, Polygons]:
    """The faces to draw. Those of the world are trimmed to the hull of their pieces in empty leaves."""
    volumes = scene.brushes.volumes
    is_drawn = by_material(scene.source.materials, lambda material: material.drawn)
    drawn = np.flatnonzero(is_drawn[scene.brushes.material])
    drawn = drawn[~_buried(scene, drawn)]
    in_world, in_models = drawn[model_of_face[drawn] == WORLD], drawn[model_of_face[drawn] != WORLD]
    sides = Shapes.flat(volumes.faces.take(in_world), volumes.planes[in_world])
    seen, trimmed = outlines(sides, sift(leaves.tree, sides, wanted=leaves.empty, lift=CLEAR_OF_SKIN))
    return np.r_[in_world[seen], in_models], Polygons.join([trimmed, volumes.faces.take(in_models)])


def _listed_triangles(mesh: Mesh, planes: F64, model: I64, leaves: Leaves) -> tuple[Mesh, I64]:
    """The mesh less the world's triangles that touch no empty leaf, and each (triangle, leaf) that touch."""
    is_kept = model[mesh.polygon] != WORLD
    in_world = np.flatnonzero(~is_kept)
    corners = Polygons(mesh.points[mesh.triangles[in_world].ravel()], 3 * np.arange(len(in_world) + 1))
    shapes = Shapes.flat(corners, planes[mesh.polygon[in_world]])
    triangle, leaf = leaves_touched(leaves.tree, shapes, wanted=leaves.empty, lift=CLEAR_OF_SKIN)
    is_kept[in_world[triangle]] = True
    listings = np.c_[np.cumsum(is_kept)[in_world[triangle]] - 1, leaf]
    return Mesh(mesh.points, mesh.triangles[is_kept], mesh.polygon[is_kept]), listings


def _near_unit_square(texture: F64, polygons: Polygons) -> F64:
    """Textures moved by whole repeats to lie round the unit square, where clamped images expect them."""
    st = np.einsum("vij,vj->vi", texture[owners(polygons.start), :, :3], polygons.points)
    first = polygons.start[:-1]
    middle = (np.minimum.reduceat(st, first) + np.maximum.reduceat(st, first)) / 2 + texture[:, :, 3]
    moved = texture.copy()
    moved[:, :, 3] -= np.floor(middle)
    return moved


def _buried(scene: Scene, faces: I64) -> Bool:
    """Which of these faces lie within another brush of their model that is opaque on every side."""
    brushes, volumes = scene.brushes, scene.brushes.volumes
    may_show_inside = by_material(scene.source.materials, lambda each: not (each.drawn and each.covers))
    covers = np.flatnonzero(brushes.occluder & ~brushes.any_face(may_show_inside[brushes.material]))
    centres = point_boxes(volumes.faces.centres()[faces])
    query, cover = overlapping(centres, grown(volumes.boxes()[covers], ON_PLANE))
    owner, cover = volumes.shape_of_face()[faces[query]], covers[cover]
    rivals = (owner != cover) & (scene.brush_model[owner] == scene.brush_model[cover])
    buried = np.zeros(volumes.faces.total, bool)
    _mark_buried(Pile.of(volumes), volumes.first_face, faces[query[rivals]], cover[rivals], buried)
    return buried[faces]


@kernel
def _mark_buried(sides: Pile, first_side: I64, faces: I64, covers: I64, buried: Bool) -> None:
    for pair in range(len(faces)):
        face, within = faces[pair], True
        for side in range(first_side[covers[pair]], first_side[covers[pair] + 1]):
            low, high = extent(sides, face, face + 1, plane_at(sides.planes, side))
            shows_flush = low >= -ON_PLANE and dot(xyz(sides.planes, face), xyz(sides.planes, side)) > 0
            if high > ON_PLANE or shows_flush:
                within = False
                break
        buried[face] |= within
