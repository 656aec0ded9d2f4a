"""`_decal` entities: patches that are projected onto the surfaces between them and their target."""

import numpy as np

from q3bsp.bsp.filter import filter_down
from q3bsp.compiler.scene.assemble import Scene, model_origins
from q3bsp.compiler.surfaces.draw_surfaces import (
    ALPHA,
    NORMAL,
    POSITION,
    ST,
    Origin,
    Surfaces,
    by_surface,
    check_triangles,
    fans,
    placed_positions,
    triangle_planes,
    triangle_shapes,
    unit,
    white_vertices,
)
from q3bsp.compiler.surfaces.patches import patch_surfaces
from q3bsp.compiler.surfaces.steps.patch_meshes import as_triangles
from q3bsp.geometry.arrays import F64, owners
from q3bsp.geometry.bvh import corner_boxes, grown, overlapping
from q3bsp.geometry.tolerances import ON_PLANE
from q3bsp.model.level import SurfaceKind
from q3bsp.model.materials import SurfaceBit
from q3bsp.model.tree import Tree

_EDGE_ON = 1e-4  # As a cosine. What stands edge-on is marked too, so that a decal runs on over a step.
_SIDES = 5


def with_decals(surfaces: Surfaces, scene: Scene) -> Surfaces:
    if not scene.source.references.decals:
        return surfaces
    patches, vectors = zip(*scene.source.references.decals, strict=True)
    decals = as_triangles(patch_surfaces(patches, np.zeros(len(patches), np.int64)), scene)
    decal, starts = decals.triangle_owners(), decals.vertices[decals.corners()]
    sweeps = np.array(vectors)[decals.traits["number"][decal]]
    has_volume = np.abs((triangle_planes(starts[..., POSITION])[:, :3] * sweeps).sum(1)) > ON_PLANE
    decal, starts, sweeps = decal[has_volume], starts[has_volume], sweeps[has_volume]
    if not len(decal):
        return surfaces
    swept = np.concatenate([starts[..., POSITION], starts[..., POSITION] + sweeps[:, None]], 1)
    boxes = grown(corner_boxes(swept), ON_PLANE)

    targets = as_triangles(_markable(surfaces, scene, boxes), scene)
    corners = placed_positions(targets, scene)[targets.corners()]
    planes = triangle_planes(corners)
    prism, triangle = overlapping(boxes, corner_boxes(corners))
    is_facing = (planes[triangle, :3] * unit(sweeps)[prism]).sum(1) < _EDGE_ON
    prism, triangle = prism[is_facing], triangle[is_facing]
    check_triangles(scene, len(prism), "projecting decals")
    pair, _, pieces = filter_down(
        _chains(_prisms(starts[..., POSITION], sweeps)),
        triangle_shapes(corners[triangle], planes[triangle]),
        wanted=np.array([False, True]),
        below=_SIDES * prism,
    )
    prism, triangle, owner = prism[pair], triangle[pair], owners(pieces.faces.start)

    points, own = pieces.faces.points, decals.traits[decal[prism]]
    weights, _ = _projected(corners[triangle[owner]], planes[triangle[owner], :3], points)
    vertices = np.einsum("vc,vck->vk", weights, targets.vertices[targets.corners()[triangle[owner]]])
    weights, depth = _projected(starts[prism[owner], :, POSITION], sweeps[prism[owner]], points)
    st = np.einsum("vc,vck->vk", weights, starts[prism[owner], :, ST])
    vertices = white_vertices(vertices[:, POSITION], st, unit(vertices[:, NORMAL]))
    vertices[:, ALPHA] = 255 * (1 - depth).clip(0, 1)
    marks = Surfaces(
        targets.traits[targets.triangle_owners()[triangle]],
        vertices,
        pieces.faces.start,
        *fans(pieces.faces.sizes()),
    )
    marks = marks.with_traits(
        kind=SurfaceKind.PLANAR,
        origin=Origin.DECAL,
        number=own["number"],
        material=own["material"],
        grid=0,
        plane=0,
    )
    return Surfaces.join([surfaces, marks])


def _markable(surfaces: Surfaces, scene: Scene, boxes: F64) -> Surfaces:
    takes_marks = by_surface(
        surfaces, scene, lambda m: m.drawn and not (m.surface_flags & SurfaceBit.NOMARKS or m.rules.sprite)
    )
    _, near = overlapping(boxes, surfaces.boxes() + model_origins(scene)[surfaces.traits["model"], None])
    return surfaces.take(np.unique(near[takes_marks[near]]))


def _prisms(corners: F64, sweeps: F64) -> F64:
    """The (n, 5, 4) outward planes of swept triangles. The ends stand off, to take in what lies on them."""
    front = triangle_planes(corners)[:, None, :3]
    sides = unit(np.cross(np.roll(corners, -1, 1) - corners, sweeps[:, None]))
    way = np.sign((front * sweeps[:, None]).sum(2, keepdims=True))
    normals = way * np.concatenate([-front, front, -sides], 1)
    through = np.concatenate([corners[:, :1], corners[:, :1] + sweeps[:, None], corners], 1)
    distances = (normals * through).sum(2) + ON_PLANE * (np.arange(_SIDES) < 2)
    return np.concatenate([normals, distances[..., None]], 2)


def _chains(prisms: F64) -> Tree:
    """`Tree.of_convex` for each prism, end to end in one tree."""
    tree = Tree.of_convex(prisms.reshape(-1, 4))
    tree.children[_SIDES - 1 :: _SIDES, 1] = ~1
    return tree


def _projected(corners: F64, sweeps: F64, points: F64) -> tuple[F64, F64]:
    """The barycentric weights from which each point is reached, and the share of the sweep that it takes."""
    a, b, c = corners.swapaxes(0, 1)
    u, v, depth = np.linalg.solve(np.stack([b - a, c - a, sweeps], 2), (points - a)[..., None])[..., 0].T
    return np.column_stack([1 - u - v, u, v]), depth
