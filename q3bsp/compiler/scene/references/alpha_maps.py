"""Loading the alpha maps of terrain, and the shaders of its layers."""

from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np

from q3bsp.compiler.scene.references.keys import shader_in_key
from q3bsp.compiler.scene.references.material_table import MaterialTable
from q3bsp.errors import InputError
from q3bsp.formats.assets.images import as_rgb, open_image
from q3bsp.formats.assets.pk3 import Assets
from q3bsp.geometry.arrays import F64, U8, owners
from q3bsp.geometry.tolerances import MAX_COORDINATE
from q3bsp.log import warn
from q3bsp.model.entities import Entity
from q3bsp.model.materials import Material
from q3bsp.model.source import SourceMap, Terrain

MAX_LAYERS = 256
MAX_PIXELS = 1 << 26


def load_terrains(source: SourceMap, assets: Assets, table: MaterialTable) -> dict[int, Terrain]:
    """By entity. An alpha map that cannot be used is a warning, as any other missing image is."""
    brushes, terrains = source.brushes, {}
    is_indexed = np.array([material.rules.indexed for material in source.materials], np.bool_)
    sides = np.c_[brushes.entity[owners(brushes.first_side)], brushes.material][is_indexed[brushes.material]]
    uses = {*map(tuple, np.unique(sides, axis=0).tolist())}
    uses |= {(patch.entity, patch.material) for patch in source.patches if is_indexed[patch.material]}
    indexed: dict[int, list[int]] = {}
    for number, material in sorted(uses):
        indexed.setdefault(number, []).append(material)

    for number, entity in enumerate(source.entities):
        place, file = source.entity_place(number), entity.get("_indexmap") or entity.get("alphamap")
        if file and number in indexed:
            try:
                terrains[number] = _terrain(entity, file, indexed[number], assets, table)
            except InputError as error:
                warn(place, f"its terrain is not drawn: {error}")
        elif file:
            warn(place, "its alpha map is ignored, as none of its shaders has q3map_terrain or q3map_indexed")
        elif any(not source.materials[material].drawn for material in indexed.get(number, ())):
            warn(place, "its terrain is not drawn, as it has no _indexmap")
    return terrains


def _terrain(entity: Entity, file: str, indexed: list[int], assets: Assets, table: MaterialTable) -> Terrain:
    (count,) = entity.numbers("_layers", 1) or entity.numbers("layers", 1) or (0,)
    name = shader_in_key(entity, "_shader") or shader_in_key(entity, "shader")
    if not name or not 1 <= count <= MAX_LAYERS:
        raise InputError(
            f"an alpha map needs the keys _shader, and _layers with a number from 1 to {MAX_LAYERS}"
        )
    layers, library = _layers(file, int(count), assets), table.library
    materials, missing = {}, set()
    for parent, (low, high) in product(indexed, combinations_with_replacement(np.unique(layers).tolist(), 2)):
        blend = f"{name}_{low}" if low == high else f"{name}_{low}to{high}"
        number = materials[parent, low, high] = table.number(
            _inheriting(blend, table.materials[parent], table)
        )
        if not (library.has_script(blend) or library.has_image(blend)):
            missing.add(number)
    return Terrain(layers, _offsets(entity), materials, frozenset(missing))


def _layers(name: str, count: int, assets: Assets) -> U8:
    if not (file := name if name in assets else assets.find_image(name)):
        advice = "" if assets.folders else "; name the game's folder with --assets"
        raise InputError(f"the alpha map {name!r} is not in the game data{advice}")
    if file.lower().endswith(".lbm"):
        raise InputError(f"the alpha map {name!r} is in a format that is not read: save it as .pcx")
    with open_image(assets, file) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"an alpha map may have {MAX_PIXELS:,} pixels")
        if image.mode in ("P", "L") and file.lower().endswith((".pcx", ".bmp")):
            pixels, by_value = image, np.arange(256).clip(max=count - 1)
        else:
            pixels, by_value = as_rgb(image).getchannel("R"), np.arange(256) * count // 256
        layers: U8 = by_value.astype(np.uint8)[np.asarray(pixels)]
    return layers


def _offsets(entity: Entity) -> F64:
    key = "_offsets" if entity.get("_offsets") else "offsets"
    offsets = entity.numbers(key, len(entity.get(key).split()))
    if offsets is None or any(abs(each) > MAX_COORDINATE for each in offsets):
        raise InputError(f'{key} "{entity.get(key)[:80]}" is not a height for each layer')
    return np.array([*offsets, *[0.0] * MAX_LAYERS])


def _inheriting(name: str, parent: Material, table: MaterialTable) -> Material:
    """A layer's material, with what it takes over from the indexed one."""
    material, given = table.library.material(name), parent.rules
    own, tc_gen = material.rules, given.tc_gen
    if given.terrain and not tc_gen:
        width, height = table.library.image_size(parent.name)
        tc_gen = 2 / width, 0.0, 0.0, 0.0, 2 / height, 0.0
    rules = own._replace(
        indexed=False,
        force_meta=own.force_meta or given.force_meta,
        nonplanar=own.nonplanar or given.nonplanar,
        no_clip=given.no_clip,
        tc_gen=own.tc_gen or tc_gen,
        shade_angle=own.shade_angle or given.shade_angle,
        lightmap_axis=own.lightmap_axis or given.lightmap_axis,
    )
    return replace(material, rules=rules, global_texture=material.global_texture or parent.global_texture)
