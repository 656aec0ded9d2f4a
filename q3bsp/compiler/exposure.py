"""Which parts of which sides can be seen at all."""

import numpy as np

from q3bsp.compiler.brushes import by_material
from q3bsp.compiler.fog import NO_FOG, FoggedFaces, cut_by_fog
from q3bsp.compiler.leaves import Leaves
from q3bsp.compiler.scene import WORLD, Scene
from q3bsp.geometry.arrays import I64, Bool
from q3bsp.geometry.boxes import grown, overlapping, point_boxes
from q3bsp.geometry.kernel import kernel
from q3bsp.geometry.pile import Pile, extent
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import CLEAR_OF_SKIN, ON_PLANE
from q3bsp.geometry.vectors import dot, plane_at, xyz
from q3bsp.space.sift import outlines, sift


def visible_polygons(scene: Scene, leaves: Leaves) -> FoggedFaces:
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
