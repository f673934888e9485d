"""Helpers for square matrices and their condensed form, the flattened upper triangle."""

import math
from collections.abc import Iterator

import numpy as np

from thetalink._data.arrays import Array

_TILE_SIZE = 256  # A tile and its transposed counterpart fit in the CPU cache.


def count_condensed_items(length: int) -> int:
    """Return the largest n for which n(n-1)/2 <= `length`."""
    return (1 + math.isqrt(1 + 8 * length)) // 2


def iter_asymmetric_tiles(matrix: Array) -> Iterator[tuple[int, int, Array, Array]]:
    """Yield each tile on or above the diagonal in which `matrix` differs from `matrix.T`.

    Each result is (first row, first column, view of `matrix`, view of `matrix.T`).
    """
    for row in range(0, len(matrix), _TILE_SIZE):
        for column in range(row, len(matrix), _TILE_SIZE):
            tile = np.s_[row : row + _TILE_SIZE, column : column + _TILE_SIZE]
            upper, lower = matrix[tile], matrix.T[tile]
            if not np.array_equal(upper, lower.copy()):  # Contiguous arrays compare faster.
                yield row, column, upper, lower
