"""A map as its author wrote it, whatever the file format."""

from dataclasses import dataclass

from q3bsp.geometry.arrays import F64, I64, Bool
from q3bsp.model.entities import Entity
from q3bsp.model.materials import Material


@dataclass(frozen=True)
class SourceBrushes:
    """All brushes in file order. Brush i is the space behind sides first_side[i]:first_side[i + 1].

    A brush may be degenerate, and may repeat a plane: the compiler repairs or drops it.
    """

    first_side: I64  # (n + 1,)
    entity: I64  # (n,) index into SourceMap.entities
    number: I64  # (n,) among the brushes and patches of its entity, as editors count
    line: I64  # (n,) 0 if the format has no lines to tell
    detail: Bool  # (n,) marked so in the map; a material can make it detail too
    planes: F64  # (sides, 4) unit normals that point out; all zero where a side's points are on one line
    material: I64  # (sides,) index into SourceMap.materials
    texture: F64  # (sides, 2, 4) maps (x, y, z, 1) to (s, t)


@dataclass(frozen=True)
class Patch:
    """A grid of quadratic Bezier pieces."""

    controls: F64  # (rows, columns, 5) x, y, z, s, t; both counts are odd
    material: int
    entity: int
    number: int
    line: int


@dataclass(frozen=True)
class SourceMap:
    """Entities are numbered as in the file, groups included. Entity 0 is the world."""

    name: str  # The file, for messages.
    entities: tuple[Entity, ...]
    entity_places: tuple[str, ...]  # For messages: "line 12: entity 3", or a JSON path.
    materials: tuple[Material, ...]
    brushes: SourceBrushes
    patches: tuple[Patch, ...] = ()

    def entity_place(self, entity: int) -> str:
        classname = self.entities[entity].get("classname", "no classname")
        return f"{self.name}: {self.entity_places[entity]} ({classname})"

    def brush_place(self, brush: int) -> str:
        return self.place(self.brushes.line[brush], self.brushes.entity[brush], self.brushes.number[brush])

    def place(self, line: int, entity: int, number: int) -> str:
        """Where a brush or a patch stands in the file."""
        if line == 0:
            return f"{self.name}: $.brushes[{number}]"
        return f"{self.name}: line {line}: entity {entity}, brush {number}"
