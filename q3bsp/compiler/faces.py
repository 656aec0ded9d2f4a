"""The sides of brushes that can be seen, as surfaces."""

import numpy as np

from q3bsp.compiler.brushes import by_material
from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.compiler.surfaces import Surfaces, surface_records, vertex_records
from q3bsp.geometry.arrays import F64, I64, Bool, owners, ranges
from q3bsp.geometry.boxes import grown, overlapping, point_boxes
from q3bsp.geometry.kernel import kernel
from q3bsp.geometry.pile import Pile, extent
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import CLEAR_OF_SKIN, ON_PLANE
from q3bsp.geometry.vectors import dot, plane_at, xyz
from q3bsp.model.level import SurfaceKind
from q3bsp.space.sift import outlines, sift

_MOST_PLANAR_VERTICES = 64  # The engine's limit.


def face_surfaces(scene: Scene, leaves: Leaves) -> Surfaces:
    """Each drawn side, once. In the world it is trimmed to the hull of its pieces in empty leaves."""
    brushes, volumes = scene.brushes, scene.brushes.volumes
    drawn = np.flatnonzero(
        by_material(scene.source.materials, lambda material: material.drawn)[brushes.material]
    )
    drawn = drawn[~_buried(scene, drawn)]
    model = scene.brush_model[volumes.shape_of_face()]
    in_world, in_models = drawn[model[drawn] == WORLD], drawn[model[drawn] != WORLD]

    sides = Shapes.flat(volumes.faces.take(in_world), volumes.planes[in_world])
    pieces = sift(leaves.tree, sides, wanted=leaves.empty, lift=CLEAR_OF_SKIN)
    seen, trimmed = outlines(sides, pieces)
    listed = np.isin(pieces.source, seen)
    listings = np.c_[np.searchsorted(seen, pieces.source[listed]), pieces.leaf[listed]]

    faces = np.r_[in_world[seen], in_models]
    polygons = Polygons.join([trimmed, volumes.faces.take(in_models)])
    normals, sizes = volumes.planes[faces, :3], polygons.sizes()
    records = surface_records(SurfaceKind.PLANAR, brushes.material[faces], sizes, 3 * (sizes - 2))
    records["normal"] = normals
    records["kind"][sizes > _MOST_PLANAR_VERTICES] = SurfaceKind.MESH
    st = _texture_coordinates(polygons, brushes.texture[faces])
    vertices = vertex_records(polygons.points, st, normals[owners(polygons.start)])
    second = ranges(np.ones_like(sizes), sizes - 2)
    fans = np.stack([np.zeros_like(second), second, second + 1], 1).astype(np.int32).ravel()
    return Surfaces(records, vertices, fans, model[faces], listings)


def _texture_coordinates(polygons: Polygons, texture: F64) -> F64:
    """Moved by whole repeats to lie round the unit square, where clamped images expect them."""
    owner = owners(polygons.start)
    st = np.einsum("vij,vj->vi", texture[owner, :, :3], polygons.points)
    first = polygons.start[:-1]
    middle = (np.minimum.reduceat(st, first) + np.maximum.reduceat(st, first)) / 2 + texture[:, :, 3]
    moved: F64 = st + (texture[:, :, 3] - np.floor(middle))[owner]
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
