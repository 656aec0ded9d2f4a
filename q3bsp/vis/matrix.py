"""A relation between cells as rows of 64-bit words, lowest bit first."""

import numpy as np

from q3bsp.geometry.arrays import U8, U64
from q3bsp.geometry.kernel import inline
from q3bsp.vis.casts import signed, unsigned
from q3bsp.vis.intrinsics import set_bit


def empty_matrix(rows: int, cells: int) -> U64:
    return np.zeros((rows, (cells + 63) // 64), np.uint64)


def as_bytes(matrix: U64) -> U8:
    """The square `matrix` with rows of whole bytes instead of whole words."""
    return np.ascontiguousarray(matrix.astype("<u8", copy=False).view(np.uint8)[:, : (len(matrix) + 7) // 8])


@inline
def has(matrix: U64, row: int, cell: int) -> bool:
    word = matrix[unsigned(row), unsigned(cell >> 6)]
    return bool(signed(word) >> (cell & 63) & 1)


@inline
def add(matrix: U64, row: int, cell: int) -> None:
    """Set one bit. Threads may do so at once, in any order, with the same result."""
    set_bit(matrix, row * matrix.shape[1] + (cell >> 6), cell & 63)


@inline
def join(matrix: U64, a: int, b: int) -> None:
    add(matrix, a, b)
    add(matrix, b, a)
