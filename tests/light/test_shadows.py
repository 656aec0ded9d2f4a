"""What casts a shadow, and the faults that mappers know from other compilers."""

import io
from itertools import pairwise

import numpy as np
import pytest
from editor_maps import (
    ROOM,
    box_text,
    detail,
    entity_text,
    patch_text,
    room_text,
    turned_box_text,
    walls_text,
)
from lit_levels import grid_at, lamp, light_at, lit, shader
from PIL import Image

from q3bsp import InputError

FOOT, OPEN = (0, 0, -128), 137  # The point under a lamp at z = 1, and its light.
SLAB = (-40, -40, -80), (40, 40, -72)
SHEET = [[(x, y, -72) for y in (-40, 0, 40)] for x in (-40, 0, 40)]
CAULK = shader("caulk", "surfaceparm nodraw", "surfaceparm nolightmap")


def image(color):
    stream = io.BytesIO()
    Image.new("RGBA", (4, 4), color).save(stream, "TGA")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("world", "entity", "options", "expected"),
    [
        (box_text(*SLAB), "", {}, 0),
        (detail(box_text(*SLAB)), "", {}, 0),
        (box_text(*SLAB, "mine/caulk"), "", {}, 0),
        (detail(box_text(*SLAB, "mine/caulk")), "", {}, OPEN),
        (box_text(*SLAB, "mine/glass"), "", {}, OPEN),
        (patch_text(SHEET), "", {}, 0),
        (patch_text(SHEET[::-1]), "", {}, 0),
        (patch_text(SHEET), "", {"patch_shadows": False}, OPEN),
        ("", entity_text("func_static", box_text(*SLAB)), {}, OPEN),
        ("", entity_text("func_static", box_text(*SLAB), _castshadows=1), {}, 0),
        ("", entity_text("func_group", detail(box_text(*SLAB)), _cs=0), {}, OPEN),
        ("", entity_text("func_group", detail(box_text(*SLAB)), _cs=-2), {}, OPEN),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_what_casts_a_shadow(tmp_path, world, entity, options, expected):
    text = room_text(lamp(0, 0, 1), entity, walls=[*ROOM, world])
    level = lit(tmp_path, text, CAULK, shader("glass", "surfaceparm trans"), **options)
    np.testing.assert_allclose(light_at(level, FOOT), expected, atol=1)


@pytest.mark.parametrize(
    ("surfaceparm", "passes"), [("alphashadow", (0.75, 0.75, 0.75)), ("lightfilter", (1, 0.5, 0))]
)
def test_grates_and_tinted_glass_pass_part_of_the_light(tmp_path, surfaceparm, passes):
    text = room_text(lamp(0, 0, 1), walls=[*ROOM, patch_text(SHEET, "mine/pane")])
    pane = shader("pane", "surfaceparm trans", f"surfaceparm {surfaceparm}")
    level = lit(tmp_path, text, pane, files={"textures/mine/pane.tga": image((255, 128, 0, 64))})
    np.testing.assert_allclose(light_at(level, (16, 0, -128))[0], 134 * np.array(passes), atol=1.5)


@pytest.mark.parametrize("seed", range(4))
def test_faces_in_one_plane_meet_with_no_seam(tmp_path, seed):
    rng = np.random.default_rng(seed)
    cuts = np.r_[-1040, np.sort(rng.choice(np.arange(-90, 90, 7), 3, replace=False)), 1040]
    tiles = [box_text((a, -1040, -144), (b, 1040, -128), f"mine/t{a}") for a, b in pairwise(cuts)]
    walls = [*walls_text(1024), *tiles, detail(box_text((-20, -20, -90), (20, 20, -80)))]
    level = lit(tmp_path, room_text(lamp(*rng.uniform(-30, 30, 2), 0), walls=walls), bounces=1, page_size=256)
    seams = np.array([(x, y, -128) for x in cuts[1:-1] for y in range(-100, 100, 9)], float)
    left, right = (light_at(level, seams + side * np.eye(3)[0]) for side in (-0.01, 0.01))
    assert np.ptp(left) > 60 and np.abs(left - right).max() < 1.5


def test_a_shadow_has_a_straight_edge(tmp_path):
    roof = detail(turned_box_text((0, -300, -64), (300, 300, -63), 20, (0, 0, 0)))
    level = lit(tmp_path, room_text(lamp(0, 0, 120, 900, spawnflags=1, fade=3), walls=[*ROOM, roof]))
    edge = np.linspace(-60, 60, 61)[:, None] * (-np.sin(np.radians(20)), np.cos(np.radians(20)), 0) + FOOT
    unshaded = 0.9375 * 900 - 3 * np.linalg.norm(edge - (0, 0, 119), axis=1)
    assert np.abs(light_at(level, edge)[:, 0] / unshaded - 0.5).max() < 0.12


def test_a_pipe_that_enters_the_floor_has_no_black_rim(tmp_path):
    ring = [(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0)]
    pipe = patch_text([[(24 * x, 24 * y, z) for z in (-150, -60, 30)] for x, y in ring[::-1]])
    lamps = [lamp(100 * x, 100 * y, -100) for x, y in ring[:8:2]]
    level = lit(tmp_path, room_text(*lamps, walls=[*ROOM, pipe]))
    for x, y in ring[:8:2]:
        assert light_at(level, (24 * x, 24 * y, -127.5), (x, y, 0), within=1).min() > 200
        assert light_at(level, (25 * x, 25 * y, -128)).min() > 60


def test_a_grid_point_in_a_wall_takes_the_light_beside_it(tmp_path):
    post = box_text((-12, -12, -128), (12, 12, 128))
    lamps = [lamp(100 * x, 100 * y, 0) for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    for each in post, detail(post):
        ambient, directed, _ = grid_at(lit(tmp_path, room_text(*lamps, walls=[*ROOM, each])), (0, 0, 0))
        assert ambient.all() and directed.min() > 150


def test_a_door_with_an_origin_is_lit_where_it_stands(tmp_path):
    hinge = box_text((60, -4, -68), (68, 4, -60), "mine/origin")
    door = entity_text("func_door", box_text((48, -16, -72), (80, 16, -64)), hinge)
    level = lit(tmp_path, room_text(lamp(64, 0, 65), door), shader("origin", "surfaceparm origin"))
    assert level.entities[-1].origin == (64, 0, -64)
    np.testing.assert_allclose(light_at(level, (0, 0, 0)), OPEN, atol=1)


@pytest.mark.parametrize(("bounces", "color"), [(1, (200, 200, 200)), (8, (200, 100, 0))])
def test_bounce_in_an_evenly_lit_room_is_a_geometric_series(tmp_path, bounces, color):
    files = {"textures/mine/wall.tga": image((*color, 255))}
    level = lit(tmp_path, room_text(_ambient=100), bounces=bounces, files=files)
    expected = 100 * sum((0.551 * np.array(color) / 255) ** k for k in range(bounces + 1))
    points = [(x, y, -128) for x in (-127, 0, 50) for y in (-127, 30)]
    np.testing.assert_allclose(light_at(level, points), np.tile(expected, (6, 1)), atol=1.5)


def test_dirt_darkens_corners_and_not_open_floor(tmp_path):
    level = lit(tmp_path, room_text(_ambient=100, walls=walls_text(512)), dirt=True)
    middle, edge, corner = light_at(level, [(0, 0, -512), (511, 0, -512), (511, 511, -512)])[:, 0]
    assert middle == pytest.approx(100, abs=0.1) and 75 > edge > corner > 10


def test_floodlight_is_full_only_in_the_open(tmp_path):
    level = lit(tmp_path, room_text(_floodlight="1 1 1 200 80", walls=walls_text(512)))
    middle, corner = light_at(level, [(0, 0, -512), (511, 511, -512)])[:, 0]
    assert middle == pytest.approx(80, abs=1) and 10 < corner < 40


def test_a_deluxemap_points_at_the_light(tmp_path):
    level = lit(tmp_path, room_text(lamp(96, 0, -31)), deluxe=True)
    assert not (level.surfaces["lightmap"] % 2).any()
    np.testing.assert_allclose(
        light_at(level, FOOT, page_offset=1)[0] / 127.5 - 1, np.sqrt([0.5, 0, 0.5]), atol=0.02
    )


def test_without_lightmaps_the_light_is_in_the_vertices(tmp_path):
    level = lit(tmp_path, room_text(lamp(0, 0, 0, 900)), lightmaps=False)
    assert not len(level.lightmaps) and (level.surfaces["lightmap"] < 0).all()
    np.testing.assert_allclose(level.vertices["color"][:, :3], 7500 * 900 / (3**1.5 * 128**2), atol=3)


def test_any_number_of_threads_gives_the_same_bytes(tmp_path):
    rng = np.random.default_rng(0)
    blocks = [detail(box_text(low, low + 90)) for low in rng.integers(-500, 400, (30, 3))]
    text = room_text(
        *(lamp(*at, 2000) for at in rng.integers(-500, 500, (9, 3))), walls=walls_text(512) + blocks
    )
    one, three = (
        lit(tmp_path, text, bounces=2, dirt=True, bounce_grid=True, threads=count) for count in (1, 3)
    )
    for name in "lightmaps", "light_grid", "vertices":
        assert getattr(one, name).tobytes() == getattr(three, name).tobytes()


def test_images_give_the_same_light_and_warnings_on_any_number_of_threads(tmp_path, caplog):
    walls = [ROOM[4], *(wall for k, wall in enumerate(walls_text(128, "mine/sky")) if k != 4)]
    text = room_text(walls=[*walls, patch_text(SHEET, "mine/pane")])
    sky = shader("sky", "surfaceparm sky", "skyParms env/box - -", "q3map_skylight 200 3")
    pane = shader("pane", "surfaceparm trans", "surfaceparm lightfilter")
    files = {f"env/box_{side}.tga": image((255, 128, 0, 255)) for side in ("up", "lf", "rt", "ft")}
    files |= {"env/box_bk.tga": b"no image", "textures/mine/pane.tga": image((0, 255, 0, 255))}
    results = []
    for threads in 1, 2:
        caplog.clear()
        level = lit(tmp_path, text, sky, pane, files=files, bounces=1, threads=threads)
        results.append((level.lightmaps.tobytes(), caplog.messages))
    assert results[0] == results[1] and caplog.text.count("box_bk.tga: it is damaged") == 1
    (red, green, blue), under_pane = light_at(level, [(112, 112, -128), FOOT])
    assert red > 1.5 * green > 5 * blue  # An orange sky, but for the damaged side, which is grey.
    assert under_pane[0] < red - 5 and under_pane[1] == pytest.approx(green)


def test_a_huge_sky_box_gets_a_grid_that_the_game_can_hold(tmp_path):
    sky = shader("sky", "surfaceparm sky", "surfaceparm nolightmap", "q3map_sun 1 1 1 90 0 90")
    level = lit(tmp_path, room_text(walls=[*walls_text(30_000, "mine/sky"), ROOM[4]]), sky)
    cell = level.entities[0].numbers("gridsize", 3)
    assert len(level.light_grid) <= 1 << 20 and grid_at(level, (20_000, 0, 0), cell)[1].tolist() == [90] * 3
    np.testing.assert_allclose(light_at(level, FOOT), 90, atol=0.1)


def test_a_level_with_nothing_drawn_still_gets_a_grid(tmp_path):
    level = lit(tmp_path, room_text(lamp(0, 0, 100), walls=walls_text(128, "mine/caulk")), CAULK, bounces=2)
    assert not len(level.lightmaps) and grid_at(level, (0, 0, 0))[1].min() > 200


def test_too_many_texels_are_refused(tmp_path):
    with pytest.raises(InputError, match="texels, and the limit is 16,777,216"):
        lit(tmp_path, room_text(_ambient=9, walls=walls_text(2000)), sample_size=1, page_size=4096)
