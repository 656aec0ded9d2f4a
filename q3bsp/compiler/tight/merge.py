"""Joining the clusters that have the same row, which loses nothing."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from q3bsp.model.level import Level
from q3bsp.model.pvs import Pvs


def with_equal_clusters_merged(level: Level) -> Level:
    """The table is symmetric, so clusters that see the same are also seen by the same."""
    pvs, numbers = level.pvs, dict[bytes, int]()
    assert pvs
    rows = (pvs.runs[first:end].tobytes() for first, end in pairwise(pvs.start))
    merged = np.array([numbers.setdefault(row, len(numbers)) for row in rows])
    _, kept = np.unique(merged, return_index=True)
    packed = np.array([np.packbits(pvs.row(cluster)[kept], bitorder="little") for cluster in kept.tolist()])
    leaves = level.leaves.copy()
    leaves["cluster"] = np.where(leaves["cluster"] < 0, -1, merged[leaves["cluster"]])
    return replace(level, leaves=leaves, pvs=Pvs.from_rows(packed))
