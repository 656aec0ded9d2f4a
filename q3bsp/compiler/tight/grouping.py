"""Things sorted by their leaf."""

from typing import NamedTuple

import numpy as np

from q3bsp.geometry.arrays import I64, Bool, Ints, offsets


class ByLeaf(NamedTuple):
    """Leaf i has items[start[i]:start[i + 1]]."""

    start: I64
    items: I64

    @staticmethod
    def of(leaf: Ints, leaves: int) -> "ByLeaf":
        keys = leaf.astype(np.uint16) if leaves <= 1 << 16 else leaf  # numpy sorts short keys by radix.
        return ByLeaf(offsets(np.bincount(leaf, minlength=leaves)), np.argsort(keys, kind="stable"))

    def has_any(self, leaf: Ints) -> Bool:
        return np.diff(self.start)[leaf] > 0

    def pick(self, leaf: Ints, rng: np.random.Generator) -> I64:
        """A random item of each of these leaves, which must have some."""
        return self.items[rng.integers(self.start[leaf], self.start[leaf + 1])]
