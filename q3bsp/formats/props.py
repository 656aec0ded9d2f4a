"""Adding the meshes of a map's `misc_model` entities, its props, to the map."""

from q3bsp.formats.assets import Assets
from q3bsp.formats.materials import MaterialLibrary
from q3bsp.model.source import SourceMap


def with_props(source: SourceMap, assets: Assets, library: MaterialLibrary) -> SourceMap:
    """A missing model is a warning, and a damaged one raises InputError."""
    props = [
        number for number, each in enumerate(source.entities) if number and each.classname == "misc_model"
    ]
    if not props:
        return source
    from q3bsp.formats.prop_placing import place_props

    return place_props(source, props, assets, library)
