"""Which entities have a mesh, and where those meshes stand."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from q3bsp.export.grouping import MOST_DRAW_CALLS
from q3bsp.export.triangles import FARTHEST
from q3bsp.geometry.arrays import F64, I64
from q3bsp.model.entities import Entity
from q3bsp.model.level import Level, models_of
from q3bsp.viewer.materials.assign import HIDDEN, Materials

WORLD, NOT_SHOWN = 0, -1

_SCENERY = "func_static", "func_wall", "func_illusionary"
_MOST_ENTITY_CALLS = MOST_DRAW_CALLS // 4  # Past this, scenery joins the world.


class Owners(NamedTuple):
    model_of_entity: dict[int, int]  # For those that have a mesh.
    model: I64  # By surface: a submodel's number, WORLD or NOT_SHOWN.
    joined: I64  # The surfaces of scenery that has joined the world. No leaf lists them.
    shift: F64  # (surfaces, 3) what puts those in their place


def find_owners(level: Level, materials: Materials) -> Owners:
    submodels = {f"*{number}": number for number in range(1, len(level.models))}
    shown = {
        number: submodels[entity.get("model")]
        for number, entity in enumerate(level.entities[1:], 1)
        if entity.get("model") in submodels and not entity.classname.startswith("trigger_")
    }
    model = models_of(level, "surface")
    model[~np.isin(model, [WORLD, *shown.values()])] = NOT_SHOWN
    drawn = np.column_stack([model, level.surfaces["shader"]])[
        (model > WORLD) & (materials.of_surface != HIDDEN)
    ]
    origins, is_scenery = np.zeros((len(level.models), 3)), np.zeros(len(level.models), np.bool_)
    if len(np.unique(drawn, axis=0)) > _MOST_ENTITY_CALLS:
        users = Counter(shown.values())
        for number, own in list(shown.items()):
            if users[own] == 1 and _is_scenery(entity := level.entities[number]):
                origins[own], is_scenery[own] = origin_of(entity) or 0, True
                del shown[number]
    joined, shift = np.flatnonzero(is_scenery[model.clip(0)]), origins[model.clip(0)]
    model[joined] = WORLD
    return Owners(shown, model, joined, shift)


def origin_of(entity: Entity) -> list[float] | None:
    return np.clip(entity.origin, -FARTHEST, FARTHEST).tolist() if entity.origin else None


def _is_scenery(entity: Entity) -> bool:
    """Nothing in the game can move it or take it away."""
    return entity.classname in _SCENERY and not entity.get("targetname") and not entity.get("team")
