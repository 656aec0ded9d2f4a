"""Making static models solid, with an unseen brush behind each convex polygon of the mesh.

A brush's front is its polygon. The spawnflags choose its back, and how its sides lean.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntFlag
from typing import NamedTuple

import numpy as np

from q3bsp.formats.meshes.common import unit
from q3bsp.geometry.arrays import F64, I64, owners
from q3bsp.geometry.bvh import corner_boxes, enclosing_boxes, point_boxes
from q3bsp.geometry.convex_merge import merge_triangles
from q3bsp.geometry.polygons import Polygons
from q3bsp.model.materials import ContentBit, Material, SurfaceBit
from q3bsp.model.source import OF_STATIC_MODEL, SourceMap, TriangleMesh

DEFAULT_DEPTH = 2.0

_NARROWEST = 0.01  # Narrower polygons get no brush: their neighbours block the way.
_LEAST_SLOPE = 0.05  # The sine of the sharpest angle between a brush's front and a side.
_MOST_FLARE = 0.2  # The sine of how far a side may lean out before it is mitred: about q3map2's.
_NO_FACING = 0.01  # Normals whose sum is less than this cancel out, as those of a ball do. Then Z is taken.
_TIE = 1e-6
_SHAPES_THE_LEVEL = ContentBit.STRUCTURAL | ContentBit.ORIGIN | ContentBit.AREAPORTAL | ContentBit.FOG


class Clip(IntFlag):
    """The spawnflags that shape the brushes. With none, each goes back along its polygon's nearest axis."""

    FACE_NORMALS = 8
    MAIN_AXIS = 16
    VERTEX_NORMALS = 128
    PYRAMIDS = 256
    DOWN = 512
    UP = 1024
    TO_BOUNDS = 2048
    AXIAL_BACK = 4096


_DIRECTED = Clip.MAIN_AXIS, Clip.DOWN, Clip.UP, Clip.DOWN | Clip.UP
CLIP_BITS = sum(Clip)
CLIP_MODES = frozenset(
    [
        shape | more
        for shape in (0, Clip.FACE_NORMALS, Clip.VERTEX_NORMALS, Clip.AXIAL_BACK)
        for more in (0, Clip.PYRAMIDS)
    ]
    + [shape | more for shape in _DIRECTED for more in (0, Clip.TO_BOUNDS, Clip.AXIAL_BACK)]
)


class SolidMesh(NamedTuple):
    """The triangles of one material of a placed model's file."""

    mesh: TriangleMesh  # Its one material indexes SourceMap.materials. No triangle is degenerate.
    entity: int
    mode: int  # One of CLIP_MODES.
    depth: float


class _Fronts(NamedTuple):
    """Polygons that share a mode. The arrays are by polygon, but for `vertex_normals`."""

    polygons: Polygons
    normals: F64
    depth: F64
    mesh_box: F64
    mesh_axis: F64  # The axis that most of its mesh's triangles face.
    vertex_normals: F64  # Only with Clip.VERTEX_NORMALS.

    def edges(self) -> F64:
        return unit(self.polygons.points[self.polygons.following()] - self.polygons.points)


def with_clip_brushes(source: SourceMap, solids: list[SolidMesh]) -> SourceMap:
    solids = sorted(solids, key=lambda each: each.mode)
    planes, sizes, solid_of_brush, done = [], [], [], 0
    for mode, count in zip(*np.unique([each.mode for each in solids], return_counts=True), strict=True):
        fronts, solid = _fronts(solids[done : done + count], Clip(int(mode)))
        planes.append(_planes(fronts, Clip(int(mode))))
        sizes.append(fronts.polygons.sizes() + 2)
        solid_of_brush.append(done + solid)
        done += count
    sides, solid = np.concatenate(sizes), np.concatenate(solid_of_brush)
    used, material = np.unique([each.mesh.material[0] for each in solids], return_inverse=True)
    old = source.brushes
    brushes = replace(
        old,
        first_side=np.r_[old.first_side, old.first_side[-1] + sides.cumsum()],
        entity=np.r_[old.entity, np.array([each.entity for each in solids])[solid]],
        number=np.r_[old.number, np.full(len(solid), OF_STATIC_MODEL)],
        line=np.r_[old.line, np.zeros(len(solid), np.int64)],
        detail=np.r_[old.detail, np.ones(len(solid), bool)],
        planes=np.concatenate([old.planes, *planes]),
        material=np.r_[old.material, len(source.materials) + material[solid].repeat(sides)],
        texture=np.r_[old.texture, np.zeros((sides.sum(), 2, 4))],
    )
    clips = (_clip_material(source.materials[each]) for each in used)
    return replace(source, materials=(*source.materials, *clips), brushes=brushes)


def _fronts(solids: Sequence[SolidMesh], mode: Clip) -> tuple[_Fronts, I64]:
    """The polygons that get a brush, and which of the `solids` each is from."""
    mesh = TriangleMesh.join([each.mesh for each in solids])
    solid = np.repeat(np.arange(len(solids)), [len(each.mesh.triangles) for each in solids])
    corners, normals = mesh.positions[mesh.triangles], unit(mesh.area_vectors())
    if Clip.VERTEX_NORMALS in mode:  # The sides of neighbours lean differently, so none can merge.
        polygons, first = (
            Polygons(corners.reshape(-1, 3), 3 * np.arange(len(solid) + 1)),
            np.arange(len(solid)),
        )
    else:
        polygons, first = merge_triangles(corners, solid)
    lengths = np.linalg.norm(polygons.points[polygons.following()] - polygons.points, axis=1)
    perimeters = np.bincount(owners(polygons.start), lengths, polygons.total)
    wide = np.flatnonzero(4 * polygons.areas() > _NARROWEST * perimeters)
    first = first[wide]
    facing = np.add.reduceat(normals, np.searchsorted(solid, np.arange(len(solids))))
    fronts = _Fronts(
        polygons=polygons.take(wide),
        normals=normals[first],
        depth=np.array([each.depth for each in solids])[solid[first]],
        mesh_box=enclosing_boxes(corner_boxes(corners), solid, len(solids))[solid[first]],
        mesh_axis=np.where(
            np.abs(facing).max(1, keepdims=True) > _NO_FACING, _nearest_axes(facing), (0, 0, 1)
        )[solid[first]],
        vertex_normals=mesh.normals[mesh.triangles[first]].reshape(-1, 3),
    )
    return fronts, solid[first]


def _planes(fronts: _Fronts, mode: Clip) -> F64:
    """The planes of each brush in turn: its front, its back, and a side for each edge."""
    points, start = fronts.polygons
    front = np.c_[fronts.normals, (fronts.normals * points[start[:-1]]).sum(1)]
    if mode == Clip.PYRAMIDS | Clip.AXIAL_BACK:
        sides, back = _axial_sides(fronts), _extruded(fronts, Clip.AXIAL_BACK)[1]
    elif mode & (Clip.FACE_NORMALS | Clip.VERTEX_NORMALS | Clip.PYRAMIDS):
        sides, back = _leaning_sides(fronts, mode), np.c_[-fronts.normals, fronts.depth - front[:, 3]]
    else:
        sides, back = _extruded(fronts, mode)
    planes = np.r_[front, back, np.c_[sides, (sides * points).sum(1)]]
    brush = np.r_[np.arange(len(front)), np.arange(len(front)), owners(start)]
    in_order: F64 = planes[np.argsort(brush, kind="stable")] + 0.0
    return in_order


def _extruded(fronts: _Fronts, mode: Clip) -> tuple[F64, F64]:
    """The normals of the sides, and the planes of the backs, of brushes that go back along an axis."""
    normals, (points, start) = fronts.normals, fronts.polygons
    nearest = wanted = _nearest_axes(normals)
    if Clip.MAIN_AXIS in mode:
        wanted = fronts.mesh_axis
    elif mode & (Clip.DOWN | Clip.UP):
        faces_up = normals[:, 2:] > 0 if Clip.DOWN | Clip.UP in mode else Clip.DOWN in mode
        wanted = np.where(faces_up, 1, -1) * np.array([0.0, 0, 1])
    # A polygon that is edge-on to that axis, or faces away, gets the plain brush.
    fits = (normals * wanted).sum(1, keepdims=True) >= _LEAST_SLOPE
    axes = np.where(fits, wanted, nearest)
    reach = fronts.depth * (normals * axes).sum(1)
    back = np.c_[-normals, reach - (normals * points[start[:-1]]).sum(1)]
    if mode & (Clip.TO_BOUNDS | Clip.AXIAL_BACK):
        own_box = enclosing_boxes(point_boxes(points), owners(start), len(normals))
        box = fronts.mesh_box if Clip.TO_BOUNDS in mode else own_box
        back = np.where(fits, np.c_[-axes, fronts.depth - (box * axes[:, None]).sum(2).min(1)], back)
    return unit(np.cross(axes[owners(start)], fronts.edges())), back


def _leaning_sides(fronts: _Fronts, mode: Clip) -> F64:
    polygon, edges = owners(fronts.polygons.start), fronts.edges()
    normals = fronts.normals[polygon]
    if mode == Clip.PYRAMIDS:
        apexes = _centroids(fronts.polygons) - fronts.depth[:, None] * fronts.normals
        return unit(np.cross(fronts.polygons.points - apexes[polygon], edges))
    square = unit(np.cross(normals, edges))
    mitred = unit(square - normals)
    if Clip.FACE_NORMALS in mode:
        return mitred if mode & Clip.PYRAMIDS else square
    along = fronts.vertex_normals + fronts.vertex_normals[fronts.polygons.following()]
    sides = unit(np.cross(along, edges))
    is_sound = (sides * square).sum(1, keepdims=True) >= _LEAST_SLOPE
    if not mode & Clip.PYRAMIDS:
        is_sound &= (sides * normals).sum(1, keepdims=True) <= _MOST_FLARE
    return np.where(is_sound, sides, mitred)


def _axial_sides(fronts: _Fronts) -> F64:
    """Of the planes through an edge that hold an axis, the one that leans in furthest. Each saves a bevel."""
    edges, normals = fronts.edges()[:, None], fronts.normals[owners(fronts.polygons.start), None]
    choices = np.cross(np.eye(3), edges)
    exists = np.linalg.norm(choices, axis=2) > _TIE
    outwards = (unit(choices) * np.cross(normals, edges)).sum(2)
    choices = unit(choices) * np.sign(outwards)[:, :, None]
    lean = np.where(exists & (np.abs(outwards) >= _LEAST_SLOPE), (choices * normals).sum(2), np.inf)
    sides: F64 = choices[np.arange(len(choices)), lean.argmin(1)]
    return sides


def _centroids(polygons: Polygons) -> F64:
    polygon, middles = owners(polygons.start), polygons.centres()
    spokes = polygons.points - middles[polygon]
    following = spokes[polygons.following()]
    areas = np.linalg.norm(np.cross(spokes, following), axis=1, keepdims=True)
    moments = np.add.reduceat(np.c_[areas * (spokes + following) / 3, areas], polygons.start[:-1])
    centroids: F64 = middles + moments[:, :3] / moments[:, 3:]
    return centroids


def _nearest_axes(vectors: F64) -> F64:
    """Of two that are equally near, the first."""
    sizes = np.abs(vectors)
    axes: F64 = np.eye(3)[(sizes >= sizes.max(1, keepdims=True) - _TIE).argmax(1)] * np.sign(vectors)
    return axes


def _clip_material(material: Material) -> Material:
    """A material that blocks the same things and has the same footsteps, but is invisible."""
    contents = material.contents & ~int(_SHAPES_THE_LEVEL) | ContentBit.TRANSLUCENT
    return Material(
        material.name, int(contents), int(material.surface_flags | SurfaceBit.NODRAW), covers=False
    )
