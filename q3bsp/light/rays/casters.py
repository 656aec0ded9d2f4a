"""Which triangles of a level cast shadows."""

import numpy as np

from q3bsp.bsp.filter import Pieces, filter_down, piece_hulls
from q3bsp.bsp.traverse import find_leaves
from q3bsp.geometry.arrays import F64, I32, I64, U8, Bool, owners
from q3bsp.geometry.bvh import corner_boxes, grown
from q3bsp.geometry.polytopes import Polytopes
from q3bsp.light.geometry import ST, LightMesh, affine_maps, is_open
from q3bsp.light.optics import Optics
from q3bsp.light.rays.tracing import CAULK, FILTERS, PATCH, SKY, STRUCTURAL, TWO_SIDED, Casters
from q3bsp.light.rays.wide_bvh import build_wide_bvh
from q3bsp.model.level import Level, SurfaceKind, models_of, unit_tree
from q3bsp.model.materials import SurfaceBit
from q3bsp.model.mesh_level import is_mesh_level

_OFF_FACE = 0.2  # How far to either side of a face its leaves are looked for.
# Triangles are grown, so that no ray slips between two: by this, and by float32's error where they lie.
_OVERLAP, _RELATIVE_OVERLAP = 0.01, 5e-7


def build_casters(
    level: Level, mesh: LightMesh, optics: Optics, groups: I64, brushes: tuple[Polytopes, I64]
) -> tuple[Casters, Casters, I64]:
    """All casters; the sky alone, with shader numbers as its groups; and each caster's triangle in `mesh`.

    `groups` are the surfaces' shadow groups. The undrawn sides of brushes come last.
    """
    shader = level.surfaces["shader"][mesh.surface]
    own, corners = optics.table.take(shader), mesh.corners()
    in_world = models_of(level, "surface")[mesh.surface] == 0
    kind = level.surfaces["kind"][mesh.surface]
    is_flat = kind == SurfaceKind.PLANAR
    # Behind a wall is a solid leaf. A tight level fills its detail in too, so its shadow groups stand.
    is_wall = in_world & is_flat & _backs_on_solid(level, corners.mean(1), mesh.normals) & own["opaque"]
    is_wall |= own["sky"] & is_mesh_level(level)  # That has no solid leaves.
    flags = STRUCTURAL * is_wall + SKY * own["sky"] + TWO_SIDED * (own["two_sided"] & ~is_wall)
    flags += FILTERS * own["is_filter"] + PATCH * (kind == SurfaceKind.PATCH)
    casts = (own["opaque"] | own["is_filter"]) & ~own["sky"] & ~own["sprite"]
    casts &= groups[mesh.surface] != 0
    chosen, sky = np.flatnonzero(casts | is_wall), np.flatnonzero(own["sky"] & is_wall)
    filtering = chosen[own["is_filter"][chosen]]
    filters = affine_maps(corners[filtering], mesh.corners(filtering, ST)).reshape(-1, 8)
    rows = np.c_[flags[chosen], groups[mesh.surface[chosen]], np.searchsorted(filtering, chosen)]
    caulk, is_structural = _undrawn_sides(level, *brushes)
    rows = np.r_[rows, np.where(is_structural[:, None], [STRUCTURAL, 1, 0], [CAULK, 1, 0])]
    sky_rows = np.c_[np.full(len(sky), STRUCTURAL), shader[sky], sky]
    return (
        casters_of(
            np.r_[corners[chosen], caulk],
            rows,
            np.c_[filters, own["filter_number"][filtering]],
            optics.filters,
        ),
        casters_of(corners[sky], sky_rows, np.empty((0, 9)), optics.filters),
        chosen,
    )


def _backs_on_solid(level: Level, points: F64, normals: F64) -> Bool:
    clusters: I32 = level.leaves["cluster"][find_leaves(level.tree, points - _OFF_FACE * normals)]
    return clusters < 0


def _undrawn_sides(level: Level, volumes: Polytopes, shader: I64) -> tuple[F64, Bool]:
    """The (n, 3, 3) triangles of the undrawn sides that are in the open, and which are structural."""
    faces = volumes.flat_faces(np.flatnonzero(level.shaders["surface_flags"][shader] & SurfaceBit.NODRAW))
    source, _, parts = filter_down(
        unit_tree(level), faces, wanted=level.leaves["cluster"] >= 0, lift=_OFF_FACE
    )
    centres, normals, owner = parts.faces.centres(), parts.planes[:, :3], owners(parts.faces.start)
    spots = np.r_[centres, 0.1 * centres[owner] + 0.9 * parts.faces.points]
    owner = np.r_[np.arange(parts.total), owner]
    is_wall = _backs_on_solid(level, centres, normals)
    shows = np.bincount(owner, is_open(level, spots + _OFF_FACE * normals[owner]), parts.total) > 0
    kept = np.flatnonzero(is_wall | shows)
    face, hulls = piece_hulls(faces, Pieces(source[kept], kept, parts.take(kept)))
    triangles, first = hulls.fans()
    return hulls.points[triangles], np.isin(face, source[is_wall]).repeat(np.diff(first))


def casters_of(corners: F64, flags: I64, filters: F64, images: U8) -> Casters:
    """From the (n, 3, 3) corners of triangles. The rest are as `Casters` has them."""
    edges = np.roll(corners, -1, 1) - corners
    normals = np.cross(edges[:, 1], edges[:, 0])[:, None]
    normals = np.concatenate([normals, np.cross(edges, normals)], 1)
    normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-30)
    distances = np.einsum("npi,npi->np", normals, corners[:, [0, 0, 1, 2]])
    overlap = _OVERLAP + _RELATIVE_OVERLAP * np.abs(corners).max(initial=0)
    distances[:, 1:] -= overlap
    boxes = grown(corner_boxes(corners), overlap)
    planes = np.concatenate([normals, distances[..., None]], 2).reshape(-1, 16).astype(np.float32)
    bvh = build_wide_bvh(boxes.astype(np.float32))
    return Casters(
        bvh, planes, np.array(flags, np.int32, order="C"), np.array(filters, np.float32, order="C"), images
    )
