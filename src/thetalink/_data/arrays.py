"""Conversion of user input to numeric arrays, and location of invalid cells."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
lazy from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from thetalink import _core
from thetalink._runtime import memory

type Array = NDArray[Any]
type Matrix = Array | csr_array[Any, tuple[int, int]]

# A chunk of this size fits in the CPU cache, and Python handles Ctrl-C between chunks.
CELLS_PER_CHUNK = 1 << 16


def to_numeric_array(data: Any) -> Matrix:
    """Return a bool, integer or float array, or a canonical CSR array. Copy only if necessary."""
    if type(data) is not np.ndarray:
        if is_sparse(data):
            return _to_canonical_csr(data)
        _reject_masked_cells(data)
        array = np.asarray(data) if hasattr(data, "__array__") else None
        is_numeric = array is not None and array.dtype.kind in "biuf"
        data = array if is_numeric else np.asarray(data, dtype=np.float64)
    values: Array = data
    if values.dtype.kind not in "biuf" or values.itemsize > 8:
        return values.astype(np.float64)
    return values


def to_matrix(data: Any, parameter: str) -> Matrix:
    """Return `to_numeric_array(data)`, which must be two-dimensional and within the size limits."""
    matrix = to_numeric_array(data)
    if matrix.ndim != 2:
        raise ValueError(
            f"{parameter} must have 2 dimensions, one row per item, not shape {matrix.shape}"
        )
    check_size(*matrix.shape)
    return matrix


def to_core_array(array: Array, dtype: type[np.generic]) -> Array:
    """Return a C-contiguous, aligned array in native byte order. Copy only if necessary."""
    if array.dtype != dtype or not array.flags.c_contiguous:
        n_bytes = np.dtype(dtype).itemsize * array.size
        memory.require_memory(n_bytes, "a copy of the data", "Pass fewer rows or columns.")
    array = np.ascontiguousarray(array, dtype=dtype)
    return array if array.flags.aligned else array.copy()


def is_sparse(data: Any) -> bool:
    """Return whether `data` is a SciPy sparse array or matrix, without importing SciPy."""
    sparse_module = sys.modules.get("scipy.sparse")
    return sparse_module is not None and bool(sparse_module.issparse(data))


def validate_sparse_structure(matrix: Any) -> None:
    """Reject a shape or indices that would make SciPy or the core access memory out of bounds."""
    if matrix.ndim != 2:
        raise ValueError(f"sparse data must have 2 dimensions, not shape {matrix.shape}")
    check_size(*matrix.shape)
    if hasattr(matrix, "indptr"):
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("the sparse matrix is invalid: indptr is not in ascending order")
        # check_format can modify its object, so it runs on a shallow copy.
        type(matrix)(matrix).check_format(full_check=True)
    elif matrix.format == "coo":
        type(matrix)((matrix.data, matrix.coords), shape=matrix.shape)  # Checks the coordinates.


def check_size(n_rows: int, n_columns: int) -> None:
    """Raise ValueError if the shape exceeds the core's limits."""
    if n_rows > _core.MAX_ITEMS or n_columns >= _core.MAX_WIDTH:
        raise ValueError(
            f"the data has {n_rows:,} rows and {n_columns:,} columns; "
            f"the limits are {_core.MAX_ITEMS:,} and {_core.MAX_WIDTH - 1:,}"
        )


def require_two_rows(n_rows: int) -> None:
    if n_rows < 2:
        raise ValueError(f"at least two rows are needed, but the data has {n_rows}")


def iter_row_chunks(array: Array, n_cells: int = CELLS_PER_CHUNK) -> Iterator[tuple[int, Array]]:
    """Yield (index of the first row, view) for consecutive chunks of about `n_cells` cells."""
    step = max(n_cells * len(array) // max(array.size, 1), 1)
    for start in range(0, len(array), step):
        yield start, array[start : start + step]


def find_cell(
    matrix: Matrix, predicate: Callable[[Array], Array]
) -> tuple[tuple[int, ...], Any] | None:
    """Return the index and value of the first cell that satisfies the vectorized `predicate`.

    In a sparse matrix, only the stored cells are searched.
    """
    if not isinstance(matrix, np.ndarray):
        match = find_cell(matrix.data, predicate)
        if match is None:
            return None
        (offset,), value = match
        row = int(np.searchsorted(matrix.indptr, offset, "right")) - 1
        return (row, int(matrix.indices[offset])), value
    for start, chunk in iter_row_chunks(matrix):
        is_match = predicate(chunk)
        if np.count_nonzero(is_match):  # Less call overhead than `any`.
            row, *other_axes = map(int, np.unravel_index(is_match.argmax(), is_match.shape))
            return (start + row, *other_axes), chunk[row, *other_axes].item()
    return None


def format_cell_location(index: tuple[int, ...]) -> str:
    if len(index) == 2:
        return f"row {index[0]}, column {index[1]}"
    return f"entry {', '.join(map(str, index))}"


def reject_nan(matrix: Matrix) -> None:
    if matrix.dtype.kind == "f" and (match := find_cell(matrix, np.isnan)):
        raise ValueError(
            f"{format_cell_location(match[0])} is NaN, but distances need finite values. "
            "Replace the value, drop its row or column, or for binary data use "
            'Bits(data, missing="pairwise").'
        )


def _reject_masked_cells(data: Any) -> None:
    if "numpy.ma" not in sys.modules:  # Then no masked array exists, and the import is avoided.
        return
    if isinstance(data, list | tuple) and np.ma.MaskedArray in set(map(type, data)):
        data = np.ma.array(data)
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        index = tuple(map(int, np.unravel_index(data.mask.argmax(), data.shape)))
        raise ValueError(
            f"{format_cell_location(index)} is masked. Replace masked cells with .filled(value), "
            'drop their rows or columns, or for binary data use Bits(data, missing="pairwise").'
        )


def _to_canonical_csr(matrix: Any) -> Matrix:
    validate_sparse_structure(matrix)
    csr: csr_array[Any, tuple[int, int]] = csr_array(matrix)  # Shares the arrays of a CSR input.
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    csr.data = np.asarray(to_numeric_array(csr.data))
    return csr
