"""Loading the shaders, images and models that a map's shaders and entity keys refer to."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from q3bsp.compiler.scene.references.keys import cel_shaders, light_flare, patch_error, shader_in_key
from q3bsp.compiler.scene.references.material_table import MaterialTable
from q3bsp.errors import InputError
from q3bsp.formats.assets.material_library import MaterialLibrary
from q3bsp.formats.assets.pk3 import Assets
from q3bsp.log import warn
from q3bsp.model.entities import Entity
from q3bsp.model.materials import BLOCKING, Material, SurfaceBit
from q3bsp.model.source import SourceMap, TriangleMesh


def with_references(source: SourceMap, assets: Assets, library: MaterialLibrary) -> SourceMap:
    if decals := [
        number for number, each in enumerate(source.entities) if each.classname == "_decal" and number
    ]:
        from q3bsp.compiler.scene.references.decals import with_decals_apart

        source = with_decals_apart(source, decals)
    table, terrains, has_flares = MaterialTable(source, library), {}, source.switches.flares
    keys = {key.lower() for entity in source.entities for key, _ in entity.pairs}
    if keys & {"_indexmap", "alphamap"} or any(each.rules.indexed for each in source.materials):
        from q3bsp.compiler.scene.references.alpha_maps import load_terrains

        terrains = load_terrains(source, assets, table)
    names = [
        shader_in_key(source.entities[0], "_foghull"),
        *(cel_shaders(source) if "_celshader" in keys else ()),
    ]
    for name in filter(None, [*names, *(map(light_flare, source.entities) if has_flares else ())]):
        table.refer(name)

    meshes: dict[str, TriangleMesh] = {}
    colors: dict[int, tuple[float, ...]] = {}
    for number, material in enumerate(table.materials):  # The list grows meanwhile.
        rules, place = material.rules, f"{source.name}: the shader {material.name}"
        for line in rules.malformed:
            warn(place, f"{line[:120]!r} is ignored, as its values are not those that it takes")
        try:
            for name in filter(None, (rules.clone, rules.back, rules.remap, has_flares * rules.flare)):
                table.refer(name)
            for file in (each.file for each in rules.scatters if each.file not in meshes):
                meshes |= _surface_model(file, assets, table, place)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if has_flares and rules.flare:
            colors[number] = _light_color(material, assets)

    undrawn = _undrawn(source, table)
    references = source.references._replace(
        materials=table.by_name, undrawn=undrawn, terrains=terrains, meshes=meshes, light_colors=colors
    )
    return replace(source, materials=tuple(table.materials), references=references)


def _undrawn(source: SourceMap, table: MaterialTable) -> dict[int, int]:
    if not any(patch_error(source, entity) for entity in {patch.entity for patch in source.patches}):
        return {}
    return {
        number: table.number(Material(each.name, each.contents, int(each.surface_flags | SurfaceBit.NODRAW)))
        for number, each in enumerate(table.materials.copy())
        if each.contents & BLOCKING
    }


def _surface_model(file: str, assets: Assets, table: MaterialTable, place: str) -> dict[str, TriangleMesh]:
    from q3bsp.formats.meshes.lookup import SUFFIXES, MeshFiles

    if not file.lower().endswith(SUFFIXES) or file not in assets:
        warn(place, f"q3map_surfaceModel is ignored, as {file!r} is no model in the game data")
        return {}
    mesh, shaders = MeshFiles(assets, table.library).load(file, 0, None)
    numbers = np.array([table.refer(shader) if shader else -1 for shader in shaders])
    if any(table.materials[number].clip_model for number in numbers[numbers >= 0]):
        warn(place, f"{file!r} is not solid, as q3map_clipModel is followed only in a misc_model")
    is_drawn = np.array([number >= 0 and table.materials[number].drawn for number in numbers])
    mesh = mesh.take(np.flatnonzero(is_drawn[mesh.material] & mesh.area_vectors().any(1)))
    return {file: replace(mesh, material=numbers[mesh.material])}


def _light_color(material: Material, assets: Assets) -> tuple[float, ...]:
    """Its `q3map_lightRGB`, or else the mean of its image."""
    from q3bsp.formats.assets.images import as_rgb, open_image

    shader = material.shader
    if color := Entity((("rgb", " ".join(shader.get("q3map_lightrgb") or ())),)).numbers("rgb", 3):
        return color
    names = [*(shader.get("q3map_lightimage") or ()), *(shader.get("qer_editorimage") or ())]
    names += [*(stage.images[0] for stage in shader.stages if stage.images), material.name + ".tga"]
    if file := next(filter(None, map(assets.find_image, names)), None):
        with suppress(InputError), open_image(assets, file) as image:
            return tuple(np.asarray(as_rgb(image)).mean((0, 1)).tolist())
    return 1.0, 1.0, 1.0
