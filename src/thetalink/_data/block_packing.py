"""Packing of large DataFrames and sparse matrices, one block at a time.

Converting such input to a single array or to CSR takes up to 200 times the memory of the packed
rows. These functions handle valid binary data only. For anything else they return None, and the
caller's general conversion produces the result or the error.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from thetalink._data.arrays import (
    CELLS_PER_CHUNK,
    Array,
    check_size,
    is_sparse,
    validate_sparse_structure,
)
from thetalink._data.packing import Binarizer, write_booleans
from thetalink._data.storage import (
    BitStorage,
    allocate_words,
    count_set_bits,
    prefers_index_lists,
    set_bits,
)

_CELLS_PER_BLOCK = 1 << 18  # 2 MB as float64.


def pack_in_blocks(data: Any, binarize: Binarizer) -> BitStorage | None:
    """Pack a numeric pandas DataFrame, or a CSR, CSC or COO matrix, that exceeds one block."""
    if is_sparse(data):
        is_supported = data.format in ("csr", "csc", "coo") and data.dtype.kind in "biuf"
        return (
            _pack_sparse(data, binarize) if is_supported and data.nnz > _CELLS_PER_BLOCK else None
        )
    if hasattr(data, "iloc") and data.ndim == 2 and data.size > _CELLS_PER_BLOCK:
        return _pack_frame(data, binarize)
    return None


def _pack_frame(frame: Any, binarize: Binarizer) -> BitStorage | None:
    n_rows, n_bits = frame.shape
    dtypes = frame.dtypes.to_list()
    if any(dtype.kind not in "biuf" or hasattr(dtype, "fill_value") for dtype in set(dtypes)):
        return None  # Text, categories and sparse columns have their own conversions.
    check_size(n_rows, n_bits)
    words = allocate_words(n_rows, n_bits)
    block_width = 8 * max(_CELLS_PER_BLOCK // (8 * n_rows), 1)
    block_height = _CELLS_PER_BLOCK // block_width
    for column in range(0, n_bits, block_width):
        columns = frame.iloc[:, column : column + block_width]
        block_dtypes = set(dtypes[column : column + block_width])
        options: dict[str, Any] = {"dtype": np.float64, "na_value": np.nan}  # For nullable dtypes.
        if all(isinstance(dtype, np.dtype) for dtype in block_dtypes):
            options = {"dtype": np.result_type(*block_dtypes)}
        for row in range(0, n_rows, block_height):
            is_present = binarize(columns.iloc[row : row + block_height].to_numpy(**options))
            if is_present is None:
                return None
            write_booleans(words, is_present, row, column)
    return BitStorage(words, None, n_rows)


def _pack_sparse(matrix: Any, binarize: Binarizer) -> BitStorage | None:
    validate_sparse_structure(matrix)
    n_rows, n_bits = matrix.shape
    if prefers_index_lists(n_rows, n_bits, matrix.nnz):
        return None  # The core's tiles will be several times larger than a CSR copy.
    words = allocate_words(n_rows, n_bits)
    n_present = 0
    for rows, features, values in _iter_entries(matrix):
        is_present = binarize(values)
        if is_present is None:
            return None
        if not is_present.all():
            # Duplicate entries add up, so values under a threshold can sum to more than it.
            if values[~is_present].any() and not matrix.has_canonical_format:
                return None
            rows, features = rows[is_present], features[is_present]
        set_bits(words, rows, features)
        n_present += len(rows)
    storage = BitStorage(words, None, n_rows)
    has_duplicates = count_set_bits(storage) != n_present  # A duplicate causes a carry.
    return None if has_duplicates or prefers_index_lists(n_rows, n_bits, n_present) else storage


def _iter_entries(matrix: Any) -> Iterator[tuple[Array, Array, Array]]:
    """Yield (row indices, column indices, values) for consecutive chunks of stored entries."""
    for begin in range(0, matrix.nnz, CELLS_PER_CHUNK):
        end = min(begin + CELLS_PER_CHUNK, matrix.nnz)
        values = matrix.data[begin:end]
        if matrix.format == "coo":
            yield matrix.row[begin:end], matrix.col[begin:end], values
            continue
        bounds = np.array([begin, end - 1], matrix.indptr.dtype)
        first, last = np.searchsorted(matrix.indptr, bounds, "right") - 1
        counts = np.diff(matrix.indptr[first : last + 2].clip(begin, end))
        major, minor = np.repeat(np.arange(first, last + 1), counts), matrix.indices[begin:end]
        yield (major, minor, values) if matrix.format == "csr" else (minor, major, values)
