import numpy as np
import pytest

from q3bsp._jit.simd import LANES
from q3bsp.light.rays.packets import NORMAL, POSITION, ROWS, USED, group_samples

KINDS = np.array([(16.0, 1, 0), (16.0, 2, 1), (40.0, 1, 0)])


@pytest.mark.parametrize("count", [0, 1, 17, 5000])
def test_each_sample_gets_one_lane_among_neighbours_that_are_like_it(count):
    rng = np.random.default_rng(count)
    positions, normals = rng.uniform(-60, 60, (2, count, 3)).astype(np.float32)
    kind = rng.integers(len(KINDS), size=count)
    packets = group_samples(positions, normals, kind, KINDS)
    np.testing.assert_array_equal(packets.gathered(packets.rows, POSITION), positions)
    np.testing.assert_array_equal(packets.gathered(packets.rows, NORMAL), normals)
    rows, traits = packets.rows.reshape(-1, ROWS, LANES), packets.traits[packets.slot // LANES]
    np.testing.assert_array_equal(np.flatnonzero(rows[:, USED] > 0), np.sort(packets.slot))
    np.testing.assert_array_equal(np.c_[traits["spacing"], traits["receives"], traits["sides"]], KINDS[kind])
    np.testing.assert_array_equal(traits["axis"], np.abs(normals).argmax(1))
    # Unused lanes count too, as they widen the packet's box.
    assert (np.ptp(rows[:, POSITION : POSITION + 3], axis=2) <= 4 * packets.traits["spacing"][:, None]).all()
    facing = rows[np.arange(len(rows)), NORMAL + packets.traits["axis"]]
    assert not np.ptp(np.sign(facing), axis=1).any()


def test_a_flat_sheet_of_texels_fills_its_packets():
    positions = (16 * np.indices((40, 24, 1)).reshape(3, -1).T).astype(np.float32, order="C")
    normals = np.full(positions.shape, (0, 0, 1), np.float32)
    assert (
        len(group_samples(positions, normals, np.zeros(len(normals), int), KINDS).traits) == 40 * 24 / LANES
    )
