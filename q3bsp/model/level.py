"""A compiled level: the lumps of IBSP 46 as arrays of records."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from q3bsp.errors import InputError
from q3bsp.geometry.arrays import F32, F64, I32, I64, U8, Bool, Records, ranges
from q3bsp.geometry.bvh import box_around, grown
from q3bsp.geometry.tolerances import FAR
from q3bsp.model.entities import Entity
from q3bsp.model.pvs import Pvs
from q3bsp.model.tree import Tree


def _ints(*names: str) -> list[tuple[str, str]]:
    return [(name, "<i4") for name in names]


SHADER = np.dtype([("name", "S64"), ("surface_flags", "<u4"), ("contents", "<u4")])
NODE = np.dtype([("plane", "<i4"), ("children", "<i4", 2), ("box", "<i4", (2, 3))])
LEAF = np.dtype(
    [
        *_ints("cluster", "area"),  # Both are -1 in a leaf that is not empty.
        ("box", "<i4", (2, 3)),
        *_ints("first_surface", "surface_count", "first_brush", "brush_count"),
    ]
)
MODEL = np.dtype(
    [("box", "<f4", (2, 3)), *_ints("first_surface", "surface_count", "first_brush", "brush_count")]
)
BRUSH = np.dtype(_ints("first_side", "side_count", "shader"))
BRUSH_SIDE = np.dtype(_ints("plane", "shader"))
VERTEX = np.dtype(
    [
        ("position", "<f4", 3),
        ("st", "<f4", 2),
        ("lightmap_st", "<f4", 2),
        ("normal", "<f4", 3),
        ("color", "u1", 4),
    ]
)
FOG = np.dtype([("name", "S64"), *_ints("brush", "visible_side")])
SURFACE = np.dtype(
    [
        *_ints("shader", "fog", "kind", "first_vertex", "vertex_count", "first_index", "index_count"),
        ("lightmap", "<i4"),
        ("lightmap_rect", "<i4", 4),
        ("origin", "<f4", 3),
        ("patch_box", "<f4", (2, 3)),
        ("normal", "<f4", 3),
        *_ints("patch_columns", "patch_rows"),
    ]
)

VERTEX_LIT = -3  # The lightmap number of a surface that has none.


class SurfaceKind(IntEnum):
    PLANAR = 1
    PATCH = 2
    MESH = 3
    FLARE = 4


class Provenance(NamedTuple):
    """Where each surface came from, for the light stage."""

    entity: I64  # In the source map, so it may be a group or a misc_model.
    original: I64  # For a skybox surface, the one that it is an enlarged copy of; otherwise -1.
    material: I64  # In the source map, or -1 if unknown. The level may store another name for it.


class ClipHull(NamedTuple):
    """Quake 1's form of collision for one size of box: a tree of where the box's origin may be."""

    box: F64  # (2, 3) round the origin
    tree: Tree
    is_solid: Bool  # By leaf.


class Original(NamedTuple):
    """The Quake 1 or 2 file that a level was converted from."""

    format: str
    data: bytes
    hulls: tuple[ClipHull, ...] | None  # None if the brushes include the clip brushes.

    def __repr__(self) -> str:
        return f"<Original: {self.format}, {len(self.data):,} bytes>"


@dataclass(frozen=True)
class Level:
    """docs/programmer/level.md describes every field.

    Every index in it is in range, and its tree has no cycle: kernels rely on that. Give a kernel only copies
    of these arrays, as they may be read-only, for which numba would build it a second time.
    """

    entities: tuple[Entity, ...]
    shaders: Records  # SHADER
    planes: F32  # (n, 4)
    nodes: Records  # NODE
    leaves: Records  # LEAF
    leaf_surfaces: I32
    leaf_brushes: I32
    models: Records  # MODEL; model 0 is the world
    brushes: Records  # BRUSH
    brush_sides: Records  # BRUSH_SIDE
    vertices: Records  # VERTEX
    indexes: I32  # Counted from the surface's first vertex; triangles are clockwise.
    fogs: Records  # FOG
    surfaces: Records  # SURFACE
    lightmaps: U8  # (pages, side, side, 3); the side is 128 unless they are external
    light_grid: U8  # (cells, 8)
    pvs: Pvs | None  # None: every cluster sees every other.
    provenance: Provenance | None = None  # Known after a compile, and not stored.
    external_pages: bool = False  # The lightmaps are stored beside the .bsp, and not in it.
    original: Original | None = None

    @cached_property
    def tree(self) -> Tree:
        planes = self.planes[self.nodes["plane"]].astype(np.float64)
        return Tree(planes, np.array(self.nodes["children"], np.int32, order="C"))

    def __repr__(self) -> str:
        names = "entities", "brushes", "nodes", "leaves", "surfaces", "lightmaps"
        counts = ", ".join(f"{len(getattr(self, name)):,} {name}" for name in names)
        return f"<Level: {counts}, {f'a PVS of {self.pvs.clusters:,} clusters' if self.pvs else 'no PVS'}>"


def read_only(level: Level) -> Level:
    """The same level, with its arrays locked."""
    for value in *vars(level).values(), *(level.provenance or ()):
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return level


def is_lit(level: Level) -> bool:
    has_pages = len(level.lightmaps) or (level.surfaces["lightmap"] >= 0).any()
    return bool(has_pages or level.light_grid.any()) or has_vertex_light(level)


def has_vertex_light(level: Level) -> bool:
    """Before lighting, all brushes and patches are black or white. Models bring their own colours."""
    surfaces = level.surfaces[np.isin(level.surfaces["kind"], (SurfaceKind.PLANAR, SurfaceKind.PATCH))]
    colors = level.vertices["color"][ranges(surfaces["first_vertex"], surfaces["vertex_count"]), :3]
    return len(np.unique(colors.sum(axis=1))) > 2


def unit_tree(level: Level) -> Tree:
    """The level's tree with normals of unit length, which a file need not have."""
    lengths = np.linalg.norm(level.tree.planes[:, :3], axis=1, keepdims=True)
    if not lengths.all():
        raise InputError(f"the plane of node {lengths.argmin()} has no direction")
    return Tree(level.tree.planes / lengths, level.tree.children)


def world_box(level: Level) -> F64:
    """A box around all that the file holds, to bound the outer leaves, which are infinite."""
    stated = np.r_[level.nodes["box"][:1], level.leaves["box"], np.nan_to_num(level.models["box"][:1])]
    return np.clip(grown(box_around(stated.astype(np.float64)), 64), -FAR / 2, FAR / 2)


def models_of(level: Level, kind: Literal["surface", "brush"]) -> I64:
    """The model of each surface or each brush, or -1."""
    models = np.full(len(level.surfaces if kind == "surface" else level.brushes), -1)
    runs = level.models[[f"first_{kind}", f"{kind}_count"]].tolist()
    for model, (first, count) in reversed([*enumerate(runs)]):
        models[first : first + count] = model
    return models


def entities_with_models(level: Level) -> list[tuple[int, Entity]]:
    """Each brush entity but the world, after the number of its model. Clones share a model."""
    numbers = {f"*{model}": model for model in range(1, len(level.models))}
    return [(model, each) for each in level.entities if (model := numbers.get(each.get("model")))]


def model_entities(level: Level) -> dict[int, Entity]:
    """The first entity that has each brush model."""
    return dict(reversed(entities_with_models(level)))


def model_origins(level: Level) -> F64:
    """(models, 3): what the game adds to each model's coordinates."""
    origins = np.zeros((len(level.models), 3))
    for model, entity in model_entities(level).items():
        origins[model] = entity.origin or 0
    return origins.clip(-FAR, FAR)
