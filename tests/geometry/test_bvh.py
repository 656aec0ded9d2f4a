import numpy as np
import pytest

from q3bsp.geometry.bvh import corner_boxes, morton_order, overlapping


@pytest.mark.parametrize("seed", range(4))
def test_morton_order_interleaves_the_bits_of_z_y_and_x(seed):
    cells = np.r_[np.random.default_rng(seed).integers(1 << 16, size=(500, 3)), [[0] * 3, [0xFFFF] * 3]]
    codes = ["".join(map("".join, zip(*(f"{n:016b}" for n in cell[::-1]), strict=True))) for cell in cells]
    np.testing.assert_array_equal(morton_order(cells - 1000.0), np.argsort(codes, kind="stable"))


@pytest.mark.parametrize("count", [0, 1, 64, 300])
def test_the_boxes_of_triangles_overlap_where_brute_force_says(count):
    rng = np.random.default_rng(count)
    corners = rng.uniform(0, 20, (count, 1, 3)).round() + rng.uniform(0, 5, (count, 3, 3)).round()
    meet = (corners.min(1)[:, None] <= corners.max(1)).all(2)
    found = overlapping(corner_boxes(corners), corner_boxes(corners))
    assert sorted(np.transpose(found).tolist()) == np.argwhere(meet & meet.T).tolist()
