import random

import pytest

from q3bsp import InputError
from q3bsp.formats.prt import read_prt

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
