import random

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from q3bsp import InputError
from q3bsp.formats.prt import read_prt, write_prt
from q3bsp.geometry.polygons import Polygons
from q3bsp.model.tree import Portals

SQUARE = "(0 0 0 ) (0 0 256 ) (0 256 256 ) (0 256.5 0 )"
Q3MAP2 = f"PRT1\n5\n1\n1\n4 0 4 1 {SQUARE}\n4 2 {SQUARE}\n"


@pytest.mark.parametrize(
    "text",
    [
        Q3MAP2,
        "\ufeff" + Q3MAP2.replace("\n", "\r\n\r\n"),
        f"PRT1\n5\n1\n4 0 4 {SQUARE}",
        f"PRT2\n6\n5\n1\n4 0 4 {SQUARE}\n0 5 -1\n1 -1\n2 -1\n3 -1\n4 -1\n",
    ],
)
def test_every_form_gives_the_same_portal(text):
    file = read_prt(text.encode(), "a.prt")
    assert file.clusters == 5
    assert file.joins.tolist() == [[0, 4]]
    assert file.polygons.corners(0).tolist() == [[0, 0, 0], [0, 0, 256], [0, 256, 256], [0, 256.5, 0]]


def test_a_file_may_have_no_portals():
    assert read_prt(b"PRT1\n1\n0\n0\n", "a.prt").polygons.total == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("PRT1", "IBSP", "starts with PRT1"),
        ("5\n1\n1\n", "", "line 2: expected the counts"),
        ("5\n1\n", "5\n9\n", "ends after 2 of its 9"),
        ("4 0 4 1", "4 0 5 1", "line 5: there is no cluster 5"),
        ("4 0 4 1", "4 -1 4 1", "line 5: expected a whole number"),
        ("4 0 4 1", "5 0 4 1", "line 5: expected a portal"),
        ("256.5", "256,5", "line 5.*256,5"),
        ("256.5", "nan", "line 5: expected coordinates"),
    ],
)
def test_mistakes_are_named(old, new, message):
    with pytest.raises(InputError, match=message):
        read_prt(Q3MAP2.replace(old, new, 1).encode(), "a.prt")


def test_damage_is_refused_or_gives_portals_in_range():
    rng, refused = random.Random(1), 0
    for _ in range(2000):
        data = bytearray(Q3MAP2.encode())
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(9)] = bytes(rng.choices(b"019 \n-e()\xff", k=rng.randrange(4)))
        try:
            file = read_prt(bytes(data), "a.prt")
        except InputError:
            refused += 1
        else:
            assert (file.joins < file.clusters).all() and file.polygons.total == len(file.joins)
    assert 200 < refused < 1800


def test_a_portal_is_written_as_q3map2_does():
    square = Polygons.of([[[0, 0, 0], [0, 0, 256], [-1e-9, 256.5, 256], [0, 256.5, 0]]])
    data = write_prt(Portals(square, np.array([[1.0, 0, 0, 0]]), np.array([[0, 4]])), 5)
    assert data == b"PRT1\n5\n1\n0\n4 0 4 0 (0 0 0 ) (0 0 256 ) (0 256.5 256 ) (0 256.5 0 )\n"


def test_no_portals_can_be_written():
    assert (
        write_prt(Portals(Polygons.of([]), np.empty((0, 4)), np.empty((0, 2), int)), 1) == b"PRT1\n1\n0\n0\n"
    )


@pytest.mark.parametrize("distance", [0, 4000, 100_000])
def test_the_first_three_points_give_the_plane_and_no_portal_shrinks(distance):
    rng, rings, planes = np.random.default_rng(distance), [], []
    for _ in range(300):
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.choice([3, 4, 7, 200])))
        ring = np.c_[np.cos(angles), -np.sin(angles) * 10 ** rng.uniform(-6, 0), 0 * angles]
        ring = np.insert(ring, 1, (ring[0] + ring[1]) / 2, axis=0) * 10 ** rng.uniform(-1, 3)
        turn = Rotation.random(random_state=rng)
        rings.append(turn.apply(ring) + rng.uniform(-distance, distance, 3))
        planes.append([*turn.apply([0, 0, 1]), 0])
    data = write_prt(Portals(Polygons.of(rings), np.array(planes), np.tile([0, 1], (300, 1))), 2)
    written = read_prt(data, "a.prt").polygons
    assert max(map(len, data.splitlines())) < 4096 and written.total == 300
    for number, (ring, plane) in enumerate(zip(rings, planes, strict=True)):
        corners = written.corners(number)
        a, b, c = corners[:3].astype(np.float32).astype(float)
        normal = np.cross(c - a, b - a)
        assert normal @ plane[:3] > np.cos(0.011) * np.linalg.norm(normal)
        towards = rng.normal(size=(3, 20))
        assert ((corners @ towards).max(0) > (ring @ towards).max(0) - 1e-5).all()
