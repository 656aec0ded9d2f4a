"""Where a level's areas meet. A .bsp has no record of that, so it is found from brushes and doors."""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import F64, I32, offsets, ranges
from q3bsp.geometry.boxes import box_around, grown
from q3bsp.geometry.halfspaces import volumes_behind
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import FAR
from q3bsp.model.level import Level
from q3bsp.model.materials import ContentBit
from q3bsp.space.doors import AreaPortal
from q3bsp.space.sift import leaves_touched
from q3bsp.space.volumes import unit_tree

_BRUSH_MARGIN = 0.5  # Enough to reach the leaves beyond the side that parts the areas.
_DOOR_MARGIN = 2.0  # What the engine adds to a door's box.


class _Door(NamedTuple):
    models: tuple[int, ...]  # A team moves as one.
    box: F64


def find_area_portals(level: Level, areas: I32) -> tuple[AreaPortal, ...]:
    """One for each areaportal brush that touches several areas, and for each other door that does."""
    if len(np.unique(areas[areas >= 0])) < 2:
        return ()
    doors, (brushes, volumes) = _doors(level), _areaportal_brushes(level)
    door_boxes = grown(np.array([door.box for door in doors]).reshape(-1, 2, 3), _DOOR_MARGIN)
    door_areas = _areas_touched(level, areas, Shapes.of_boxes(door_boxes))
    portals, unused = [], set(range(len(doors)))
    for brush, (low, high), touched in zip(
        brushes, volumes.boxes(), _areas_touched(level, areas, volumes), strict=True
    ):
        if len(touched) > 1:
            near = np.flatnonzero(((door_boxes[:, 0] <= high) & (door_boxes[:, 1] >= low)).all(1)).tolist()
            own = [door for door in near if len(door_areas[door] & touched) > 1]
            portals.append(
                AreaPortal(tuple(sorted(touched)), tuple(doors[door].models for door in own), brush)
            )
            unused -= set(own)
    for door in sorted(unused):
        if len(door_areas[door]) > 1:
            portals.append(AreaPortal(tuple(sorted(door_areas[door])), (doors[door].models,), -1))
    return tuple(portals)


def _doors(level: Level) -> list[_Door]:
    """A door of no brushes hides nothing, and is left out."""
    teams: dict[str | int, dict[int, F64]] = {}
    numbers = {f"*{model}": model for model in np.flatnonzero(level.models["brush_count"]).tolist() if model}
    for entity in level.entities:
        if entity.classname.startswith("func_door") and (model := numbers.get(entity.get("model"))):
            box = np.clip(
                np.nan_to_num(level.models["box"][model] + np.array(entity.origin or (0, 0, 0), float)),
                -FAR / 2,
                FAR / 2,
            )
            teams.setdefault(entity.get("team") or model, {})[model] = box
    return [_Door(tuple(team), box_around(np.array([*team.values()]))) for team in teams.values()]


def _areaportal_brushes(level: Level) -> tuple[list[int], Shapes]:
    """Their numbers, and their volumes with a margin."""
    first, count = level.models[0]["first_brush"], level.models[0]["brush_count"]
    contents = level.shaders["contents"][level.brushes["shader"][first : first + count]]
    numbers = first + np.flatnonzero(contents & int(ContentBit.AREAPORTAL))
    brushes = level.brushes[numbers]
    sides = level.brush_sides[ranges(brushes["first_side"], brushes["side_count"])]
    planes = level.planes[sides["plane"]] + np.array([0, 0, 0, _BRUSH_MARGIN])
    return numbers.tolist(), volumes_behind(planes, offsets(brushes["side_count"]))[0]


def _areas_touched(level: Level, areas: I32, shapes: Shapes) -> list[set[int]]:
    touched: list[set[int]] = [set() for _ in range(shapes.total)]
    for shape, leaf in zip(*leaves_touched(unit_tree(level), shapes, wanted=areas >= 0), strict=True):
        touched[shape].add(int(areas[leaf]))
    return touched
