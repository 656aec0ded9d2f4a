"""What shaders ask of the compiler: fog, the _skybox room, tiles and the light grid's bounds."""

import numpy as np
import pytest
from brush_worlds import (
    compiled_map,
    drawn_area,
    map_brush,
    map_entity,
    map_patch,
    map_room,
    surfaces_of_leaf,
    triangles,
)

from q3bsp.model.level import SurfaceKind

ROOM = map_room((0, 0, 0), (256, 256, 256))
SHADERS = """
textures/test/fog { surfaceparm fog
surfaceparm trans
surfaceparm nonsolid
fogparms ( 1 1 1 ) 256 }
textures/test/sky { surfaceparm sky
skyparms - - - }
textures/test/waves { tessSize 64 }
textures/test/global { q3map_globaltexture }
"""


@pytest.fixture
def build(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/test.shader").write_text(SHADERS)
    return lambda *entities: compiled_map(tmp_path, *entities, assets=tmp_path)


@pytest.mark.parametrize("overlap", [0, 8])
def test_faces_are_cut_at_the_top_of_a_fog(build, overlap):
    fog = map_brush((-overlap,) * 3, (256 + overlap, 256 + overlap, 64), "test/fog")
    level = build(map_entity("worldspawn", ROOM + fog)).level
    assert level.fogs.tolist() == [(b"textures/test/fog", 6, 5)]
    is_fogged = level.surfaces["fog"] == 0
    assert triangles(level, is_fogged)[:, :, 2].max() == triangles(level, ~is_fogged)[:, :, 2].min() == 64
    assert drawn_area(level, is_fogged) == 2 * 256**2 + 4 * 256 * 64
    own = level.surfaces[level.shaders["name"][level.surfaces["shader"]] == b"textures/test/fog"]
    assert sorted(zip(own["normal"][:, 2], own["fog"], strict=True)) == [(-1, 0), (1, -1)]


def test_a_fog_that_fills_its_room_has_no_visible_side(build):
    level = build(map_entity("worldspawn", ROOM + map_brush((-8,) * 3, (264,) * 3, "test/fog"))).level
    assert level.fogs["visible_side"].tolist() == [-1]
    assert level.surfaces["fog"].tolist() == [0] * 6


def test_patches_and_brush_entities_take_the_fog_that_they_stand_in(build):
    fog = map_brush((0, 0, 0), (256, 256, 64), "test/fog")
    sheets = [map_patch([[(x, y, z) for x in (10, 50, 90)] for y in (10, 50, 90)]) for z in (30, 100)]
    crate = map_brush((100, 100, 8), (120, 120, 28))
    level = build(
        map_entity("worldspawn", ROOM + fog + "".join(sheets)),
        map_entity("func_static", crate),
        map_entity("func_static", crate, origin="0 0 100"),
    ).level
    assert level.surfaces["fog"][level.surfaces["kind"] == SurfaceKind.PATCH].tolist() == [0, -1]
    assert level.surfaces["fog"][-12:].tolist() == [0] * 6 + [-1] * 6


def test_a_skybox_room_is_shown_enlarged_where_there_is_sky(build):
    yard = map_room((0, 0, 0), (256, 256, 256), "test/sky")
    cellar = map_room((512, 0, 0), (768, 256, 256))
    model = map_room((1000, 0, 0), (1100, 100, 100), "test/hills")
    world = build(
        map_entity("worldspawn", yard + cellar + model),
        *(map_entity("info_player_deathmatch", origin=f"{x} 64 64") for x in (64, 600)),
        map_entity("_skybox", origin="1050 50 10", _scale=20),
    )
    level, leaf = world.level, world.leaf_at((64, 64, 64))
    corners = triangles(level, surfaces_of_leaf(level, leaf)).reshape(-1, 3)
    expected = [[-1000, -1000, -200], [1000, 1000, 1800]]
    assert (
        [corners.min(0).tolist(), corners.max(0).tolist()] == level.leaves["box"][leaf].tolist() == expected
    )
    assert len(surfaces_of_leaf(level, world.leaf_at((600, 64, 64)))) == 6
    assert level.models["surface_count"].tolist() == [24]


def test_a_lightgrid_brush_sets_the_box_of_the_world(build):
    level = build(
        map_entity("worldspawn", ROOM + map_brush((8, 8, 8), (64, 64, 64), "common/lightgrid"))
    ).level
    assert np.array_equal(level.models["box"], [[[8, 8, 8], [64, 64, 64]]])


def test_tess_size_cuts_faces_on_a_grid(build):
    level = build(map_entity("worldspawn", map_room((0, 0, 0), (256, 200, 64), "test/waves"))).level
    floor = level.surfaces["normal"][:, 2] == 1
    assert len(triangles(level, floor)) == 2 * 4 * 4
    assert np.ptp(triangles(level, floor), axis=1).max() == 64
    assert drawn_area(level, floor) == 256 * 200


@pytest.mark.parametrize(
    ("texture", "face_s", "patch_s"), [("base/wall", [0, 1], 0.25), ("test/global", [10, 11], 7.25)]
)
def test_textures_move_by_whole_repeats_unless_they_are_global(build, texture, face_s, patch_s):
    sheet = map_patch([[(x, y, 9) for x in (322, 330, 340)] for y in (2, 10, 20)], texture).replace(
        "9.0 0 0", "9.0 7.25 0"
    )
    level = build(map_entity("worldspawn", map_room((320, 0, 0), (352, 32, 32), texture) + sheet)).level
    assert np.unique(level.vertices["st"][level.vertices["position"][:, 2] == 9, 0]) == [patch_s]
    (floor,) = level.surfaces[(level.surfaces["normal"][:, 2] == 1) & (level.surfaces["index_count"] > 0)]
    assert np.unique(level.vertices["st"][floor["first_vertex"] :][:4, 0]).tolist() == face_s
