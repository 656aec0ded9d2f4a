import itertools

import numpy as np
import pytest
from tiny_level import pvs_of

from q3bsp.model import pvs as pvs_module
from q3bsp.model.pvs import Pvs, decode_runs, encode_runs


def plain_code(row):
    code = []
    for value, run in itertools.groupby(row.tolist()):
        length = len(list(run))
        if value:
            code += [value] * length
        else:
            for done in range(0, length, 255):
                code += 0, min(255, length - done)
    return code


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ([255, 0, 0, 0, 1], [255, 0, 3, 1]),
        ([0], [0, 1]),
        ([0] * 255, [0, 255]),
        ([0] * 256, [0, 255, 0, 1]),
        ([0] * 300, [0, 255, 0, 45]),
        ([0] * 510 + [4], [0, 255, 0, 255, 4]),
    ],
)
def test_known_codes(row, code):
    sizes, runs = encode_runs(np.array([row], np.uint8))
    assert (sizes.tolist(), runs.tolist()) == ([len(code)], code)
    assert decode_runs(runs).tolist() == row


@pytest.mark.parametrize("seed", range(20))
def test_each_random_row_is_coded_alone_and_comes_back(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 12), rng.integers(1, 1200)
    filled = rng.random(shape) < rng.choice([0, 0.002, 0.1, 0.9, 1], (shape[0], 1))
    rows = rng.integers(1, 256, shape, np.uint8) * filled
    sizes, runs = encode_runs(rows)
    assert [code.tolist() for code in np.split(runs, np.cumsum(sizes)[:-1])] == list(map(plain_code, rows))
    assert np.array_equal(decode_runs(runs), rows.ravel())


@pytest.mark.parametrize("block_bytes", [1, 100, 1 << 20])
@pytest.mark.parametrize("clusters", [1, 7, 8, 9, 64, 301])
def test_every_query_agrees_with_the_matrix(clusters, block_bytes, monkeypatch):
    monkeypatch.setattr(pvs_module, "_BLOCK_BYTES", block_bytes)
    rng = np.random.default_rng(clusters)
    matrix = rng.random((clusters, clusters)) < rng.random((clusters, 1)) ** 3
    packed = np.packbits(matrix, axis=1, bitorder="little")
    pvs = pvs_of(matrix)
    a, b = rng.integers(clusters, size=(2, 500))
    assert np.array_equal([pvs.row(cluster) for cluster in range(pvs.clusters)], matrix)
    assert np.array_equal(pvs.sees(a, b), matrix[a, b])
    assert pvs.sees(a[:0], b[:0]).shape == (0,)
    assert np.array_equal(pvs.packed_rows(a), packed[a])
    assert np.array_equal(np.concatenate(list(pvs.packed_blocks())), packed)
    assert pvs.share_visible == pytest.approx(matrix.mean())
    assert pvs.raw_bytes == packed.size
    assert pvs.compressed_bytes == sum(len(plain_code(row)) for row in packed)


def test_bits_past_the_last_cluster_are_ignored():
    pvs = Pvs.from_rows(np.full((3, 8), 255, np.uint8))
    assert pvs.runs.tolist() == [7, 7, 7]
    assert pvs.share_visible == 1


def test_no_clusters():
    pvs = Pvs.from_rows(np.zeros((0, 0), np.uint8))
    assert (pvs.clusters, pvs.raw_bytes, pvs.compressed_bytes, list(pvs.packed_blocks())) == (0, 0, 0, [])


def test_rows_that_are_too_short_are_refused():
    with pytest.raises(ValueError, match="9 rows need 2 bytes"):
        Pvs.from_rows(np.zeros((9, 1), np.uint8))
