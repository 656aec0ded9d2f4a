"""Where the game puts brush entities."""

import numpy as np

from q3bsp.compiler.scene import Scene
from q3bsp.geometry.arrays import F64
from q3bsp.geometry.shapes import Shapes
from q3bsp.model.entities import Entity


def model_entities(scene: Scene) -> dict[int, Entity]:
    """The brush entities by their models, in file order."""
    number = {f"*{model}": model for model in range(1, scene.model_count)}
    return {number[key]: entity for entity in scene.entities if (key := entity.get("model")) in number}


def model_origins(scene: Scene) -> F64:
    origins = np.zeros((scene.model_count, 3))
    for model, entity in model_entities(scene).items():
        origins[model] = entity.origin or 0
    return origins


def placed_volumes(scene: Scene) -> Shapes:
    """The brushes, each moved by its entity's origin."""
    return scene.brushes.volumes.moved(model_origins(scene)[scene.brush_model])
