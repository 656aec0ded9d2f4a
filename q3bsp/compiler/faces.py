"""The sides of brushes that can be seen, as surfaces."""

import numpy as np

from q3bsp.compiler.batches import batch_triangles
from q3bsp.compiler.brushes import by_material
from q3bsp.compiler.fog import NO_FOG, FoggedFaces, cut_by_fog
from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.compiler.seams import Mesh, watertight_mesh
from q3bsp.compiler.surfaces import Surfaces, surface_records, vertex_records
from q3bsp.geometry.arrays import F64, I64, Bool, distinct_rows, owners
from q3bsp.geometry.boxes import grown, overlapping, point_boxes
from q3bsp.geometry.components import components
from q3bsp.geometry.kernel import kernel
from q3bsp.geometry.pile import Pile, extent
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import CLEAR_OF_SKIN, ON_PLANE
from q3bsp.geometry.vectors import dot, plane_at, xyz
from q3bsp.model.level import SurfaceKind
from q3bsp.space.sift import leaves_touched, outlines, sift

_MOST_VERTICES = 64  # The engine's limit for a planar surface.
_ST_STEPS = 1 << 14  # Texture coordinates and planes are the same if they round alike.
_PLANE_STEPS = np.array([1e5, 1e5, 1e5, 1e2])


def face_surfaces(scene: Scene, leaves: Leaves) -> Surfaces:
    """The drawn sides that can be seen, as planar surfaces."""
    shapes, face, fog = _visible_polygons(scene, leaves)
    model, material = (
        scene.brush_model[scene.brushes.volumes.shape_of_face()[face]],
        scene.brushes.material[face],
    )
    mesh, listings = _listed_triangles(watertight_mesh(shapes.faces, model), shapes.planes, model, leaves)
    group = _merged(mesh, listings, shapes.planes, np.c_[material, fog])
    order = np.argsort(group[mesh.polygon], kind="stable")

    polygon, point = np.repeat(mesh.polygon[order], 3), mesh.triangles[order].ravel()
    texture = _near_unit_square(scene.brushes.texture[face], shapes.faces)
    st = np.stack(
        [(row[polygon, :3] * mesh.points[point]).sum(1) + row[polygon, 3] for row in texture.swapaxes(0, 1)],
        1,
    )
    corner, vertex = distinct_rows(np.c_[group[polygon] * len(mesh.points) + point, np.rint(st * _ST_STEPS)])
    batches = batch_triangles(vertex.reshape(-1, 3), group[polygon[::3]], _MOST_VERTICES)
    corner = corner[batches.vertices]
    vertices = vertex_records(mesh.points[point[corner]], st[corner], shapes.planes[polygon[corner], :3])

    polygon = polygon[corner[batches.first_vertex[:-1]]]
    counts = np.diff(batches.first_vertex), 3 * np.bincount(batches.of_triangle)
    records = surface_records(SurfaceKind.PLANAR, material[polygon], *counts)
    records["normal"], records["fog"] = shapes.planes[polygon, :3], fog[polygon]
    listings[:, 0] = batches.of_triangle[np.argsort(order)[listings[:, 0]]]
    return Surfaces(records, vertices, batches.indexes.ravel(), model[polygon], listings)


def _visible_polygons(scene: Scene, leaves: Leaves) -> FoggedFaces:
    """The faces to draw. Those of the world are trimmed to the hull of their pieces in empty leaves."""
    volumes = scene.brushes.volumes
    is_drawn = by_material(scene.source.materials, lambda material: material.drawn)
    drawn = np.flatnonzero(is_drawn[scene.brushes.material])
    drawn = drawn[~_buried(scene, drawn)]
    is_world = scene.brush_model[volumes.shape_of_face()[drawn]] == WORLD
    sides, others = volumes.flat_faces(drawn[is_world]), drawn[~is_world]
    seen, trimmed = outlines(sides, sift(leaves.tree, sides, wanted=leaves.empty, lift=CLEAR_OF_SKIN))
    shapes, face, fog = cut_by_fog(scene, Shapes.flat(trimmed, sides.planes[seen]), drawn[is_world][seen])
    shapes = Shapes.join([shapes, volumes.flat_faces(others)])
    return FoggedFaces(shapes, np.r_[face, others], np.r_[fog, np.full(len(others), NO_FOG)])


def _merged(mesh: Mesh, listings: I64, planes: F64, looks: I64) -> I64:
    """A number for each polygon, shared by those that touch, lie in one plane and have the same `looks`.

    They must also lie in the same leaves, or a merged surface would be drawn where its parts are not.
    """
    polygon, leaf = mesh.polygon[listings[:, 0]], listings[:, 1]
    once, _ = distinct_rows(np.c_[polygon, leaf])
    leaf_set = np.bincount(polygon[once], np.sqrt(leaf[once] + np.pi), len(planes))  # As good as a hash.
    _, kind = distinct_rows(np.c_[looks, leaf_set, np.rint(planes * _PLANE_STEPS)])
    polygon = np.repeat(mesh.polygon, 3)
    meetings, meeting = np.unique(
        kind[polygon] * len(mesh.points) + mesh.triangles.ravel(), return_inverse=True
    )
    return components(len(planes) + len(meetings), np.c_[polygon, len(planes) + meeting])[: len(planes)]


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
