"""Triangles in strict back-to-front order, for what is drawn without the help of the depth buffer."""

import numpy as np

from q3bsp.geometry.arrays import F64, I64, Bool, Records, offsets, owners, ranges
from q3bsp.geometry.vectors import Vector
from q3bsp.model.level import Level
from q3bsp.viewer.batches import Batch, Batcher
from q3bsp.viewer.mesh import Mesh
from q3bsp.viewer.ordering import Ordering


class Fragments:
    """The triangles of some surfaces, cut so that they have an order from every eye."""

    vertices: Records  # The corners that cutting made. They are numbered after the mesh's own.

    def __init__(self, level: Level, mesh: Mesh, chosen: Bool, whole: Bool) -> None:
        """Both masks are by surface. A triangle of a `whole` one is drawn uncut, in one fragment's turn."""
        surfaces = np.flatnonzero(chosen & (np.diff(mesh.first_index) > 0))
        # In one plane the given order holds, so it is the order in which the depth buffer lets them win.
        layers = mesh.vertices["layer"][mesh.indexes[mesh.first_index[surfaces]]]
        blended = mesh.blended[surfaces]
        surfaces = surfaces[np.lexsort((mesh.material[surfaces], np.where(blended, 0, -layers), blended))]
        sizes = np.diff(mesh.first_index)[surfaces]
        triangles = mesh.indexes[ranges(mesh.first_index[surfaces], sizes)].reshape(-1, 3)
        self._surface = surfaces[owners(offsets(sizes // 3))]  # Of each triangle.
        self._ordering = Ordering(level, mesh.vertices["position"][triangles].astype(np.float64))
        self._shown = np.zeros(len(chosen), np.bool_)

        source = self._ordering.source
        is_first = np.zeros(len(source), np.bool_)
        is_first[np.unique(source, return_index=True)[1]] = True
        is_cut = (np.bincount(source)[source] > 1) & ~whole[self._surface[source]]
        self.vertices = _blend(mesh.vertices[triangles[source[is_cut]]], self._ordering.weights[is_cut])
        corners = triangles[source]
        corners[is_cut] = len(mesh.vertices) + np.arange(len(self.vertices)).reshape(-1, 3)
        drawn = is_cut | is_first
        self._batcher = Batcher(
            mesh.material[self._surface[source]], offsets(3 * drawn), corners[drawn].ravel()
        )

    def back_to_front(self, eye: Vector, surfaces: I64) -> Batch:
        self._shown.fill(False)
        self._shown[surfaces] = True
        return self._batcher.in_order(self._ordering.back_to_front(eye, self._shown[self._surface]))


def _blend(corners: Records, weights: F64) -> Records:
    """The vertices at (n, 3, 3) barycentric weights in (n, 3) triangles."""
    blended = np.repeat(corners[:, :1], 3, axis=1)
    for name in ("position", "normal", "coordinates"):
        blended[name] = weights @ corners[name]
    blended["light"] = (weights @ corners["light"]).round().clip(0, 255)
    return blended.ravel()
