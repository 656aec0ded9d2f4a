import numpy as np
import pytest

from q3bsp.geometry.arrays import offsets
from q3bsp.model.level import SURFACE, SurfaceKind
from q3bsp.query.facets import patch_steps

FLAT = np.indices((5, 3, 1)).reshape(3, 5, 3).transpose(1, 2, 0) * 512.0


def steps_of(*grids):
    """For these patches, with a flat surface after them."""
    surfaces = np.zeros(len(grids) + 1, SURFACE)
    surfaces["kind"] = [SurfaceKind.PATCH] * len(grids) + [SurfaceKind.PLANAR]
    surfaces["patch_rows"][:-1], surfaces["patch_columns"][:-1], _ = np.transpose([g.shape for g in grids])
    surfaces["vertex_count"] = [*(grid.size // 3 for grid in grids), 3]
    surfaces["first_vertex"] = offsets(surfaces["vertex_count"])[:-1]
    return patch_steps(
        surfaces, np.concatenate([*(g.reshape(-1, 3) for g in grids), 999 * np.eye(3)])
    ).tolist()


def raised(where, height):
    grid = FLAT.copy()
    grid[..., 2][where] += height
    return grid


@pytest.mark.parametrize(
    ("grid", "steps"),
    [
        (FLAT, 1),
        (
            raised(np.s_[3], 50),
            5,
        ),  # A parabola sags by half its control point's height, over the steps squared.
        (raised(np.s_[3], 51), 6),
        (raised(np.s_[:, 1], 18), 3),
        (raised(np.s_[1], 5000), 16),
        (
            raised(np.s_[:], np.outer(range(5), range(3)) * 16),
            4,
        ),  # Twisted, with every row and column straight.
        (raised(np.s_[2, 2], np.nan), 0),
        (raised(np.s_[0, 0], 1e30), 0),
    ],
)
def test_a_patch_gets_the_steps_that_keep_it_within_a_unit_whatever_its_neighbours(grid, steps):
    assert steps_of(grid, FLAT + 700, grid.swapaxes(0, 1)) == [steps, 1, steps, 1]
