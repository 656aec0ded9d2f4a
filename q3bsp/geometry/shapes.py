"""Many convex shapes in flat arrays. A shape is one polygon, or a volume closed by its faces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64, I64, Ints, offsets, owners, select
from q3bsp.geometry.polygons import Polygons

AXIAL_NORMALS = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]], np.float64)

# For each face of a box in the order above and each of its corners, which of low (0) or high (1) x, y and z.
_BOX_CORNERS = np.array(
    [
        [[0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]],
        [[1, 0, 0], [1, 0, 1], [1, 1, 1], [1, 1, 0]],
        [[0, 0, 0], [0, 0, 1], [1, 0, 1], [1, 0, 0]],
        [[0, 1, 0], [1, 1, 0], [1, 1, 1], [0, 1, 1]],
        [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]],
        [[0, 0, 1], [0, 1, 1], [1, 1, 1], [1, 0, 1]],
    ]
)


def box_planes(boxes: F64) -> F64:
    """The (n, 6, 4) outward planes of (n, 2, 3) boxes: -x, +x, -y, +y, -z, +z."""
    planes = np.empty((len(boxes), 6, 4))
    planes[:, :, :3] = AXIAL_NORMALS
    planes[:, 0::2, 3], planes[:, 1::2, 3] = -boxes[:, 0], boxes[:, 1]
    return planes


class Shapes(NamedTuple):
    """Shape i has the faces first_face[i]:first_face[i + 1]. A volume's faces look outwards."""

    faces: Polygons
    planes: F64  # (faces, 4)
    first_face: I64  # (n + 1,)

    @staticmethod
    def flat(polygons: Polygons, planes: F64) -> "Shapes":
        """One shape for each polygon."""
        return Shapes(polygons, np.ascontiguousarray(planes), np.arange(polygons.total + 1))

    @staticmethod
    def of_boxes(boxes: F64) -> "Shapes":
        points = np.ascontiguousarray(boxes[:, _BOX_CORNERS, np.arange(3)].reshape(-1, 3))
        faces = Polygons(points, np.arange(0, len(points) + 1, 4))
        return Shapes(faces, box_planes(boxes).reshape(-1, 4), np.arange(0, faces.total + 1, 6))

    @staticmethod
    def join(parts: Sequence["Shapes"]) -> "Shapes":
        planes = np.concatenate([np.empty((0, 4)), *(part.planes for part in parts)])
        counts = np.concatenate([np.empty(0, np.int64), *(np.diff(part.first_face) for part in parts)])
        return Shapes(Polygons.join([part.faces for part in parts]), planes, offsets(counts))

    @property
    def total(self) -> int:
        return len(self.first_face) - 1

    def take(self, which: Ints) -> "Shapes":
        first_face, faces = select(self.first_face, which)
        return Shapes(self.faces.take(faces), self.planes[faces], first_face)

    def flat_faces(self, faces: Ints) -> "Shapes":
        """These faces, each as a shape of its own."""
        return Shapes.flat(self.faces.take(faces), self.planes[faces])

    def shape_of_face(self) -> I64:
        return owners(self.first_face)

    def moved(self, shifts: F64) -> "Shapes":
        """Each shape moved by its row of the (n, 3) `shifts`."""
        by_face = shifts[self.shape_of_face()]
        planes = self.planes.copy()
        planes[:, 3] += (planes[:, :3] * by_face).sum(1)
        points = self.faces.points + by_face[owners(self.faces.start)]
        return Shapes(Polygons(points, self.faces.start), planes, self.first_face)

    def boxes(self) -> F64:
        """The (n, 2, 3) lowest and highest corners; zero for a shape with no faces."""
        first_point = self.faces.start[self.first_face]
        filled = np.diff(first_point) > 0
        boxes = np.zeros((self.total, 2, 3))
        boxes[filled, 0] = np.minimum.reduceat(self.faces.points, first_point[:-1][filled])
        boxes[filled, 1] = np.maximum.reduceat(self.faces.points, first_point[:-1][filled])
        return boxes

    def thicknesses(self) -> F64:
        """Twice the volume over the area: the thickness of a slab, and a third of a cube's."""
        areas = np.bincount(self.shape_of_face(), self.faces.areas(), self.total)
        return 2 * self.volumes() / np.maximum(areas, 1e-30)

    def volumes(self) -> F64:
        owner = self.shape_of_face()
        apex = self.faces.points[self.faces.start[self.first_face[owner]]]
        heights = self.planes[:, 3] - (self.planes[:, :3] * apex).sum(1)
        return np.bincount(owner, self.faces.areas() * heights / 3, self.total).astype(np.float64)
