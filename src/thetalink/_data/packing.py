"""Packing of numeric matrices, and of rows that are already packed into bytes."""

from collections.abc import Callable

import numpy as np

from thetalink._data.arrays import Array, Matrix, iter_row_chunks
from thetalink._data.storage import BitStorage, allocate_words, build_from_index_lists

# Maps values to booleans (True for present), or returns None if any value is invalid.
type Binarizer = Callable[[Array], Array | None]

_BYTES_PER_CHUNK = 1 << 19  # A binarizer makes several passes, so a chunk must fit in the cache.
_BIT_VALUES = 1 << np.arange(8, dtype=np.uint8)
_MIN_COLUMN_MAJOR_ROWS = 32  # With fewer rows, a row-major copy is faster than packing by column.


def binarize_strict(values: Array) -> Array | None:
    """Accept only 0 and 1."""
    if values.dtype.kind == "b":
        return values
    if values.itemsize == 1:  # Bytes of 0 and 1 have the memory layout of booleans.
        return values.view(bool) if values.view(np.uint8).max(initial=0) <= 1 else None
    is_present: Array = values == 1
    return is_present if np.count_nonzero(is_present) == np.count_nonzero(values != 0) else None


def binarize_nonzero(values: Array) -> Array | None:
    """Treat every nonzero value as present. NaN is invalid."""
    if values.dtype.kind == "b":
        return values
    return None if _has_nan(values) else values != 0


def create_threshold_binarizer(threshold: float) -> Binarizer:
    """Return a binarizer that treats values above `threshold` as present. NaN is invalid."""
    return lambda values: None if _has_nan(values) else values > threshold


def pack_matrix(matrix: Matrix, binarize: Binarizer) -> BitStorage | None:
    """Pack a dense or canonical CSR matrix. Return None if `binarize` rejects a value."""
    n_rows, n_bits = matrix.shape
    if not isinstance(matrix, np.ndarray):
        is_present = binarize(matrix.data)
        if is_present is None:
            return None
        if is_present.all():
            return build_from_index_lists(matrix.indices, matrix.indptr, n_bits)
        starts = matrix.indptr - np.searchsorted(np.flatnonzero(~is_present), matrix.indptr)
        return build_from_index_lists(matrix.indices[is_present], starts, n_bits)
    words = allocate_words(n_rows, n_bits)
    for start, chunk in iter_row_chunks(matrix, _BYTES_PER_CHUNK // matrix.itemsize):
        is_present = binarize(chunk)
        if is_present is None:
            return None
        write_booleans(words, is_present, start, 0)
    return BitStorage(words, None, n_rows)


def write_booleans(words: Array, block: Array, first_row: int, first_feature: int) -> None:
    """Pack a boolean `block` into `words`. `first_feature` must be a multiple of 8."""
    n_rows, n_bits = block.shape
    n_bytes = (n_bits + 7) // 8
    if abs(block.strides[0]) >= abs(block.strides[1]) or n_rows < _MIN_COLUMN_MAJOR_ROWS:
        packed = np.packbits(np.ascontiguousarray(block), axis=1, bitorder="little")
    else:
        # DataFrames and Parquet files are column-major, where np.packbits is slow. Each byte is
        # computed as a weighted sum of 8 columns instead.
        columns = np.zeros((n_bytes, 8, n_rows), np.uint8)
        np.not_equal(block.T, False, out=columns.view(bool).reshape(-1, n_rows)[:n_bits])
        packed = np.einsum("jbi,b->ji", columns, _BIT_VALUES).T
    first_byte = first_feature // 8
    words.view(np.uint8)[first_row : first_row + n_rows, first_byte : first_byte + n_bytes] = packed


def repack_bytes(packed: Array, n_bits: int, bitorder: str | None) -> BitStorage:
    """Validate and copy rows that are packed into uint8 or uint64, as in `Bits.from_packed`."""
    if packed.ndim != 2 or packed.dtype.kind != "u" or packed.itemsize not in (1, 8):
        raise ValueError(
            "packed must be a 2-dimensional array of uint8 or uint64, "
            f"not {packed.dtype} of shape {packed.shape}"
        )
    n_columns = -(-n_bits // (8 * packed.itemsize))
    if packed.shape[1] != n_columns:
        raise ValueError(
            f"n_bits={n_bits} requires {n_columns} columns of {packed.dtype}, "
            f"but packed has {packed.shape[1]}"
        )
    if bitorder not in (None, "little", "big"):
        raise ValueError(f'bitorder must be "little" or "big", not {bitorder!r}')
    if bitorder is None and n_bits % 8:
        raise ValueError(
            f"bitorder is required because n_bits={n_bits} is not a multiple of 8: "
            '"big" for numpy.packbits, "little" for FPS and RDKit'
        )

    words = allocate_words(len(packed), n_bits)
    target = words.view(np.uint8 if packed.itemsize == 1 else np.uint64)[:, :n_columns]
    for start, chunk in iter_row_chunks(packed):
        target[start : start + len(chunk)] = chunk
        if bitorder == "big":
            _reverse_bits_in_bytes(words[start : start + len(chunk)])
    if n_bits % 64 and (padding := words[:, -1] >> np.uint64(n_bits % 64)).any():
        raise ValueError(
            f"row {np.flatnonzero(padding)[0]} has padding bits set beyond n_bits={n_bits}. "
            "Check n_bits and bitorder."
        )
    return BitStorage(words, None, len(words))


def _has_nan(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.count_nonzero(np.isnan(values)))


def _reverse_bits_in_bytes(words: Array) -> None:
    """Swap adjacent bits, then adjacent pairs of bits, then the nibbles of each byte, in place."""
    for shift in (1, 2, 4):
        mask = np.uint64((2**64 - 1) // (2**shift + 1))  # 0x5555..., 0x3333..., 0x0F0F...
        words[...] = (words & mask) << shift | (words >> shift) & mask
