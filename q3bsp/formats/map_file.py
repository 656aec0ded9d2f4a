"""Quake 3 .map files. See docs/map-files.md."""

import codecs

import numpy as np

from q3bsp.errors import InputError
from q3bsp.formats.map_grammar import (
    CLASSIC_SIDE,
    POINTS,
    PRIMITIVE_SIDE,
    VALVE_SIDE,
    Outline,
    PatchOutline,
    decode,
    outline_map,
)
from q3bsp.formats.map_tokens import Tokens, tokenize
from q3bsp.formats.materials import MaterialLibrary
from q3bsp.formats.texture_axes import classic_matrices, primitive_matrices, valve_matrices
from q3bsp.geometry.arrays import F64, I64, Bool, owners
from q3bsp.model.materials import ContentBit, Material
from q3bsp.model.source import Patch, SourceBrushes, SourceMap

_BATCH = 1 << 14  # Sides converted at once, which bounds the memory for temporaries.
_COLLINEAR = 1e-12  # The sine of the angle at a side's first point, under which rounding decides the plane.


def parse_map(data: bytes, name: str, library: MaterialLibrary | None = None) -> SourceMap:
    """Read the bytes of a .map. `name` is the file, for messages."""
    tokens = tokenize(_plain_text(data, name))
    outline = outline_map(tokens, name)
    textures = _Textures(tokens, name, library or MaterialLibrary())
    brushes = _brushes(tokens, outline, textures)
    patch_lines = tokens.lines(np.array([patch.primitive.token for patch in outline.patches], np.int64))
    patches = tuple(
        _patch(tokens, patch, line, textures)
        for patch, line in zip(outline.patches, patch_lines.tolist(), strict=True)
    )
    entity_lines = tokens.lines(np.array(outline.entity_tokens)).tolist()
    places = tuple(f"line {line}: entity {i}" for i, line in enumerate(entity_lines))
    return SourceMap(name, tuple(outline.entities), places, tuple(textures.materials), brushes, patches)


def _plain_text(data: bytes, name: str) -> bytes:
    """The text stays in bytes, since a map may be in any encoding that agrees with ASCII."""
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0")
    if b"\0" in data:
        raise InputError(f"{name}: holds NUL bytes, so it is binary or UTF-16: save the map as UTF-8 text")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


class _Textures:
    """Numbers the materials that a map names."""

    def __init__(self, tokens: Tokens, name: str, library: MaterialLibrary) -> None:
        self.tokens, self.name, self.library = tokens, name, library
        self.materials: dict[Material, int] = {}
        self.by_spelling: dict[bytes, int] = {}

    def numbers(self, name_tokens: I64) -> I64:
        spellings = self.tokens.spellings(name_tokens)
        for spelling in dict.fromkeys(spellings):
            if spelling not in self.by_spelling:
                try:
                    material = self.library.material("textures/" + decode(spelling))
                except InputError as error:
                    line = self.tokens.lines(name_tokens)[spellings.index(spelling)]
                    raise InputError(f"{self.name}: line {line}: {error}") from None
                self.by_spelling[spelling] = self.materials.setdefault(material, len(self.materials))
        return np.fromiter(map(self.by_spelling.__getitem__, spellings), np.int64, len(spellings))

    def image_sizes(self, numbers: I64) -> F64:
        materials = list(self.materials)
        used, which = np.unique(numbers, return_inverse=True)
        sizes = [self.library.image_size(materials[number].name) for number in used]
        return np.array(sizes, np.float64).reshape(-1, 2)[which]


def _brushes(tokens: Tokens, outline: Outline, textures: _Textures) -> SourceBrushes:
    sides = np.array(outline.sides, np.int64)
    planes, texture = np.empty((len(sides), 4)), np.empty((len(sides), 2, 4))
    material, detail_side = np.empty(len(sides), np.int64), np.empty(len(sides), np.bool_)
    for first in range(0, len(sides), _BATCH):
        batch = slice(first, first + _BATCH)
        planes[batch] = _planes(_numbers(tokens, sides[batch], POINTS).reshape(-1, 3, 3))
        material[batch], texture[batch], detail_side[batch] = _surfaces(
            tokens, sides[batch], planes[batch, :3], textures
        )

    entity, number, brace = np.array(outline.brushes, np.int64).reshape(-1, 3).T.copy()
    first_side = np.append(np.searchsorted(sides, brace), len(sides))
    detail = np.zeros(len(brace), np.bool_)
    detail[owners(first_side)[detail_side]] = True
    return SourceBrushes(first_side, entity, number, tokens.lines(brace), detail, planes, material, texture)


def _planes(points: F64) -> F64:
    """The planes through (n, 3, 3) points that run clockwise as seen from the front."""
    one, other = points[:, 2] - points[:, 0], points[:, 1] - points[:, 0]
    normals = np.cross(one, other)
    length = np.linalg.norm(normals, axis=1)
    collinear = length <= _COLLINEAR * np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    normals /= np.where(collinear, np.inf, length)[:, None]
    return np.column_stack([normals, (normals * points[:, 0]).sum(axis=1)]) + 0.0  # No negative zeros.


def _surfaces(tokens: Tokens, sides: I64, normals: F64, textures: _Textures) -> tuple[I64, F64, Bool]:
    """Each side's material, texture matrix and detail mark."""
    kinds = np.frombuffer(tokens.kinds, np.uint8)
    primitive = kinds[sides + len(POINTS)] == ord("(")
    valve = kinds[sides + len(POINTS) + 1] == ord("[")
    classic = ~(primitive | valve)
    material = textures.numbers(sides + np.where(primitive, PRIMITIVE_SIDE.index("t"), len(POINTS)))

    def placement(which: Bool, shape: str) -> F64:
        return _numbers(tokens, sides[which] + len(POINTS), shape.removeprefix(POINTS))

    texture = np.empty((len(sides), 2, 4))
    texture[classic] = classic_matrices(normals[classic], placement(classic, CLASSIC_SIDE))
    texture[valve] = valve_matrices(placement(valve, VALVE_SIDE))
    texture[primitive] = primitive_matrices(normals[primitive], placement(primitive, PRIMITIVE_SIDE))
    texture[~primitive] /= textures.image_sizes(material[~primitive])[:, :, None]

    flags = sides + np.select([primitive, valve], [len(PRIMITIVE_SIDE), len(VALVE_SIDE)], len(CLASSIC_SIDE))
    detail = (kinds[flags] == ord("n")) & (tokens.values[flags] // int(ContentBit.DETAIL) % 2 == 1)
    return material, texture, detail


def _numbers(tokens: Tokens, firsts: I64, shape: str) -> F64:
    """A row of numbers for each run of tokens that has this shape."""
    return tokens.values[np.add.outer(firsts, [i for i, kind in enumerate(shape) if kind == "n"])]


def _patch(tokens: Tokens, patch: PatchOutline, line: int, textures: _Textures) -> Patch:
    is_number = np.frombuffer(tokens.kinds[patch.grid], np.uint8) == ord("n")
    controls = tokens.values[patch.grid][is_number].reshape(patch.columns, -1, 5).transpose(1, 0, 2).copy()
    material = int(textures.numbers(np.array([patch.name]))[0])
    return Patch(controls, material, patch.primitive.entity, patch.primitive.number, line)
