import numpy as np
import pytest

from q3bsp.geometry.bezier import tessellate


def de_casteljau(three, t):
    first, second = three[:2] + t * (three[1:] - three[:2])
    return first + t * (second - first)


@pytest.mark.parametrize("seed", range(8))
def test_points_lie_on_the_pieces(seed):
    rng = np.random.default_rng(seed)
    down, across, steps = rng.integers(1, 5, 3)
    controls = rng.uniform(-500, 500, (2 * down + 1, 2 * across + 1, 5))
    points, _ = tessellate(controls, steps)
    assert points.shape == (down * steps + 1, across * steps + 1, 5)
    for i, j, v, u in np.ndindex(down, across, steps + 1, steps + 1):
        piece = controls[2 * i : 2 * i + 3, 2 * j : 2 * j + 3]
        expected = de_casteljau(de_casteljau(piece, v / steps), u / steps)
        np.testing.assert_allclose(points[i * steps + v, j * steps + u], expected, atol=1e-9)


def test_the_corners_of_pieces_are_exact():
    controls = np.random.default_rng(0).uniform(-1e5, 1e5, (5, 7, 3))
    points, _ = tessellate(controls, 3)
    np.testing.assert_array_equal(points[::3, ::3], controls[::2, ::2])


def test_triangles_cover_the_patch_and_are_clockwise_from_the_front():
    controls = np.array([[(10.0 * column, 10.0 * row, 0) for column in range(5)] for row in range(3)])
    points, triangles = tessellate(controls, 4)
    a, b, c = points.reshape(-1, 3)[triangles.T]
    areas = np.cross(c - a, b - a)[:, 2] / 2
    assert len(triangles) == 2 * 8 * 4
    np.testing.assert_allclose(areas, 40 * 20 / len(triangles))


@pytest.mark.parametrize(("rows", "columns", "steps"), [(1, 3, 4), (4, 3, 4), (3, 6, 4), (3, 3, 0)])
def test_bad_sizes_are_refused(rows, columns, steps):
    with pytest.raises(ValueError, match="cannot cut"):
        tessellate(np.zeros((rows, columns, 3)), steps)
