"""Precomputed matrices of distances or similarities, in condensed or square form."""

import math
import os
import warnings
from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
lazy from scipy.cluster.hierarchy import ClusterWarning

from thetalink._core import Source
from thetalink._data.arrays import (
    Array,
    find_cell,
    format_cell_location,
    iter_row_chunks,
    require_two_rows,
    to_numeric_array,
)
from thetalink._data.condensed import count_condensed_items, iter_asymmetric_tiles
from thetalink._runtime import memory

_PACKAGE_DIRECTORY = f"{Path(__file__).parents[1]}{os.sep}"
_SCIPY_TOLERANCE = 1e-8  # The absolute tolerance of SciPy's test for a distance matrix.


def to_dissimilarity(similarities: Any) -> Array:
    """Convert similarities to dissimilarities, by subtracting each from the largest.

    Parameters
    ----------
    similarities : array-like
        A square or condensed matrix of finite values.

    Returns
    -------
    ndarray
        A new array of the same shape: float32 for float32 input, and otherwise float64. The
        diagonal of a square result is 0.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.to_dissimilarity([[100, 97], [97, 100]]).tolist()
    [[0.0, 3.0], [3.0, 0.0]]
    """
    values = to_numeric_array(similarities)
    if not isinstance(values, np.ndarray):
        raise ValueError("similarities must be a dense matrix, not a sparse one")
    if values.ndim == 1:
        infer_item_count(len(values))
    elif values.ndim != 2 or values.shape[0] != values.shape[1] or not values.size:
        raise ValueError(f"similarities must be square or condensed, not of shape {values.shape}")
    dtype: np.dtype[Any] = np.dtype(np.float32 if values.dtype == np.float32 else np.float64)
    memory.require_memory(values.size * dtype.itemsize, "the result", "Pass float32 values.")
    extrema = np.array([(chunk.min(), chunk.max()) for _, chunk in iter_row_chunks(values)])
    maximum = extrema.max()
    if not float(maximum) - float(extrema.min()) <= float(np.finfo(dtype).max):
        _reject_non_finite(values, "similarities")
        raise ValueError(f"the range of similarities overflows {dtype}. Divide them by a constant.")
    result: Array = np.subtract(maximum, values, dtype=dtype)
    if result.ndim == 2:
        np.fill_diagonal(result, 0)
    return result


def get_row_offset(n_items: int, row: Any) -> Any:
    """Return the offset such that pair (row, column) has condensed index offset + column.

    This requires row < column. `row` is an integer or an array of integers.
    """
    return row * (2 * n_items - row - 3) // 2 - 1


def infer_item_count(length: int) -> int:
    """Return the number of items of a condensed matrix with `length` entries."""
    n_items = count_condensed_items(length)
    if length == 0:
        raise ValueError("at least two rows are needed, but the distance matrix is empty")
    if n_items * (n_items - 1) // 2 != length:
        raise ValueError(
            "a condensed distance matrix has n(n-1)/2 entries, a binomial coefficient, but the "
            f"input has length {length}. To cluster scalar values, reshape them to one column."
        )
    return n_items


def create_condensed_source(values: Array, n_items: int, sqrt: bool = False) -> Source:
    """Return a source that reads contiguous, aligned float64 or float32 `values` in place."""
    layout = "condensed32" if values.itemsize == 4 else "condensed"
    side = values, None, n_items
    return Source(layout, side, side, 0, "mismatches", 1.0, bool(sqrt))


def describe_first_match(distances: Array, predicate: Callable[[Array], Array]) -> str | None:
    """Describe the first condensed distance that satisfies `predicate`, for an error message."""
    match = find_cell(distances, predicate)
    if match is None:
        return None
    (index,), value = match
    n_items = infer_item_count(len(distances))
    row = bisect_right(range(n_items - 1), index, key=lambda i: get_row_offset(n_items, i) + i + 1)
    row -= 1
    column = index - get_row_offset(n_items, row)
    return (
        f"the distance between rows {row} and {column} is {'NaN' if math.isnan(value) else value}"
    )


def validate_distance_matrix(matrix: Array) -> None:
    """Require a square, finite, symmetric matrix with a zero diagonal, up to rounding errors."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f'metric="precomputed" needs a square matrix, not shape {matrix.shape}')
    require_two_rows(len(matrix))
    _reject_non_finite(matrix, "distances")
    tolerance = _estimate_tolerance(matrix)
    if match := find_cell(matrix.diagonal(), lambda chunk: np.abs(chunk) > tolerance):
        (row,), value = match
        raise ValueError(
            f"row {row} is at distance {value} from itself, not 0. "
            "For similarities, use to_dissimilarity, or metric='precomputed-similarity' in cluster."
        )
    if cell := _find_asymmetric_cell(matrix, tolerance):
        raise ValueError(
            f"the distance matrix is not symmetric: {format_cell_location(cell)} is "
            f"{matrix[cell]}, but {format_cell_location(cell[::-1])} is {matrix[cell[::-1]]}"
        )


def copy_upper_triangle(matrix: Array, out: Array) -> None:
    """Write the condensed form of a square `matrix` to `out`."""
    n_items = len(matrix)
    for row in range(n_items - 1):
        offset = get_row_offset(n_items, row)
        out[offset + row + 1 : offset + n_items] = matrix[row, row + 1 :]


def take_condensed_subset(matrix: Array, rows: Array) -> Array:
    """Return the condensed distances among the ascending `rows` of a square or condensed matrix."""
    is_square, n_selected = matrix.ndim == 2, len(rows)
    n_items = len(matrix) if is_square else infer_item_count(len(matrix))
    dtype = np.dtype(np.float32 if matrix.dtype == np.float32 else np.float64)
    length = n_selected * (n_selected - 1) // 2
    memory.require_memory(length * dtype.itemsize, "a copy of the distances", "Pass fewer rows.")
    out = np.empty(length, dtype)
    for index, row in enumerate(rows[:-1].tolist()):
        columns, offset = rows[index + 1 :], get_row_offset(n_selected, index)
        out[offset + index + 1 : offset + n_selected] = (
            matrix[row, columns] if is_square else matrix[get_row_offset(n_items, row) + columns]
        )
    return out


def warn_if_pairwise_matrix(matrix: Array) -> None:
    """Warn if square observations look like distances, by SciPy's test, or like similarities."""
    if not len(matrix):
        return
    diagonal = matrix.diagonal()
    if np.abs(diagonal).max() <= _SCIPY_TOLERANCE:
        if not matrix.min() >= 0 or _find_asymmetric_cell(matrix, _SCIPY_TOLERANCE):
            return
        message = (
            "The symmetric non-negative hollow observation matrix looks suspiciously like an "
            'uncondensed distance matrix. If it is one, pass metric="precomputed".'
        )
    else:
        is_diagonal_maximal = (
            diagonal.min() > 0 and (matrix.max(axis=1) * (1 - 1e-6) <= diagonal).all()
        )
        if not is_diagonal_maximal or _find_asymmetric_cell(matrix, _SCIPY_TOLERANCE):
            return
        if not find_cell(matrix, lambda chunk: (chunk != 0) & (chunk != matrix[0, 0])):
            return  # Binary data, such as an identity matrix.
        message = (
            "The data looks like a similarity matrix, but its rows are being clustered as "
            'observations. If it is one, pass to_dissimilarity(S) with metric="precomputed".'
        )
    warnings.warn(message, ClusterWarning, stacklevel=2, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def _reject_non_finite(values: Array, description: str) -> None:
    if values.dtype.kind == "f" and (match := find_cell(values, lambda chunk: ~np.isfinite(chunk))):
        index, value = match
        raise ValueError(
            f"{format_cell_location(index)} is {value}, but {description} must be finite"
        )


def _estimate_tolerance(matrix: Array) -> float:
    """Return an absolute tolerance for the rounding errors of a matrix product.

    It is relative to the first decile of a sample, so that a distant outlier cannot inflate it.
    """
    sample = matrix[:: len(matrix) // 32 + 1].astype(np.float64)
    if not sample.any():
        return 0.0
    relative_tolerance = 1e-5 if matrix.itemsize < 8 else 1e-6
    return relative_tolerance * float(np.quantile(np.abs(sample[sample != 0]), 0.1, method="lower"))


def _find_asymmetric_cell(matrix: Array, tolerance: float) -> tuple[int, int] | None:
    """Return an (i, j) for which `numpy.isclose` on [i, j] and [j, i] fails in either order."""
    for first_row, first_column, *tiles in iter_asymmetric_tiles(matrix):
        upper, lower = (tile.astype(np.float64, order="C") for tile in tiles)
        is_close = np.isclose(upper, lower, atol=tolerance)
        is_close &= np.isclose(lower, upper, atol=tolerance)
        if not is_close.all():
            row, column = np.argwhere(~is_close)[0]
            return first_row + int(row), first_column + int(column)
    return None
