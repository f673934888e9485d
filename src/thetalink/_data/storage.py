"""The two storage formats for rows of bits: packed words and index lists."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from thetalink._core import TILE_ROWS
from thetalink._data.arrays import (
    CELLS_PER_CHUNK,
    Array,
    iter_row_chunks,
    validate_sparse_structure,
)
from thetalink._runtime import memory

# Including the core's tiles, index lists take 84 bytes per set bit and packed words take 2 bits
# per cell. Packed words are faster, so index lists are used only if they halve the memory.
_MIN_CELLS_PER_SET_BIT = 2 * 4 * 84
_MAX_ALWAYS_PACKED_WIDTH = 8192
# The core limits the number of set bits in one tile of index lists.
_MAX_SET_BITS_PER_TILE = 1 << 26


class BitStorage(NamedTuple):
    """Rows of bits, in the form that the core reads.

    Packed words (`starts` is None): `values` has one row of uint64 per item. Feature i is bit
    i % 64 of word i // 64, and the padding bits are zero.

    Index lists: the features of row r are `values[starts[r]:starts[r + 1]]`, as ascending int32.
    """

    values: Array
    starts: Array | None
    n_rows: int


def allocate_words(n_rows: int, n_bits: int) -> Array:
    """Return zeroed words for `n_rows` packed rows."""
    n_words = (n_bits + 63) // 64
    memory.require_memory(
        8 * n_rows * n_words, "packing the rows", "Pass sparse data as scipy.sparse."
    )
    return np.zeros((n_rows, n_words), np.uint64)


def create_validated_storage(values: Array, starts: Array | None, n_bits: int) -> BitStorage:
    """Wrap arrays from a file. Raise ValueError if the core could not read them safely."""
    if starts is None:
        if values.dtype != np.uint64 or values.shape[1:] != ((n_bits + 63) // 64,):
            raise ValueError(f"the packed rows do not have {n_bits} features")
        if n_bits % 64 and (values[:, -1] >> np.uint64(n_bits % 64)).any():
            raise ValueError("the packed rows have padding bits set")
        return BitStorage(np.ascontiguousarray(values), None, len(values))
    if values.dtype != np.int32 or starts.dtype != np.int64 or not len(starts):
        raise ValueError("the index lists have the wrong dtype or length")
    matrix = csr_array((np.ones(len(values), bool), values, starts), (len(starts) - 1, n_bits))
    validate_sparse_structure(matrix)
    if not matrix.has_canonical_format or starts[-1] != len(values):
        raise ValueError("the index lists are not ascending")
    return build_from_index_lists(values, starts, n_bits)


def set_bits(words: Array, rows: Array, features: Array) -> None:
    """Set the bits at (rows, features) by addition, which is correct only if they are all clear."""
    byte_offsets = rows.astype(np.int64, copy=False) * words.strides[0] + (features >> 3)
    np.add.at(words.view(np.uint8).reshape(-1), byte_offsets, 1 << (features.astype(np.uint8) & 7))


def prefers_index_lists(n_rows: int, n_bits: int, n_set_bits: int) -> bool:
    """Return whether the data is wide and sparse enough to be stored as index lists."""
    is_wide = n_bits > _MAX_ALWAYS_PACKED_WIDTH
    return is_wide and n_rows * n_bits > _MIN_CELLS_PER_SET_BIT * n_set_bits


def build_from_index_lists(features: Array, starts: Array, n_bits: int) -> BitStorage:
    """Copy ascending index lists into the storage format that suits their density."""
    n_rows = len(starts) - 1
    if prefers_index_lists(n_rows, n_bits, len(features)):
        max_set_bits_per_tile = min(len(features), TILE_ROWS * int(np.diff(starts).max()))
        if max_set_bits_per_tile < _MAX_SET_BITS_PER_TILE:
            return BitStorage(features.astype(np.int32), starts.astype(np.int64), n_rows)
    return to_words(BitStorage(features, starts, n_rows), n_bits)


def to_words(storage: BitStorage, n_bits: int) -> BitStorage:
    if storage.starts is None:
        return storage
    words = allocate_words(storage.n_rows, n_bits)
    chunk_rows = np.searchsorted(storage.starts, range(0, len(storage.values), CELLS_PER_CHUNK))
    for begin, end in pairwise([*chunk_rows.tolist(), storage.n_rows]):
        starts = storage.starts[begin : end + 1]
        set_bits(words, begin + expand_row_indices(starts), storage.values[starts[0] : starts[-1]])
    return BitStorage(words, None, storage.n_rows)


def to_index_lists(storage: BitStorage, n_bits: int) -> BitStorage:
    if storage.starts is not None:
        return storage
    starts = np.zeros(storage.n_rows + 1, np.int64)
    np.bitwise_count(storage.values).sum(axis=1, dtype=np.int64).cumsum(out=starts[1:])
    features = np.empty(starts[-1], np.int32)
    for begin, words in iter_row_chunks(storage.values):
        row_bytes = words.view(np.uint8)
        offsets = np.flatnonzero(row_bytes != 0)  # Only the nonzero bytes are unpacked.
        bits = np.flatnonzero(np.unpackbits(row_bytes.take(offsets), bitorder="little").view(bool))
        # The first feature of each nonzero byte. In NumPy, // by a scalar is faster than %.
        bases = (offsets - offsets // row_bytes.shape[1] * row_bytes.shape[1]) << 3
        features[starts[begin] : starts[begin + len(words)]] = bases.take(bits >> 3) | bits & 7
    return BitStorage(features, starts, storage.n_rows)


def to_csr(storage: BitStorage, n_bits: int) -> csr_array[np.bool_, tuple[int, int]]:
    features, starts, n_rows = to_index_lists(storage, n_bits)
    assert starts is not None
    values = np.ones(len(features), bool)
    return csr_array((values, features, starts), shape=(n_rows, n_bits), copy=True)


def to_booleans(storage: BitStorage, n_bits: int) -> Array:
    memory.require_memory(
        storage.n_rows * n_bits, "the unpacked array", "Unpack fewer rows at a time."
    )
    row_bytes = to_words(storage, n_bits).values.view(np.uint8)
    return np.unpackbits(row_bytes, axis=1, count=n_bits, bitorder="little").view(bool)


def expand_row_indices(starts: Array) -> Array:
    """Return the row index of each entry of the index lists that `starts` delimits."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def count_set_bits(storage: BitStorage) -> int:
    if storage.starts is not None:
        return len(storage.values)
    return sum(int(np.bitwise_count(words).sum()) for _, words in iter_row_chunks(storage.values))


def find_empty_rows(storage: BitStorage) -> Array:
    """Return the indices of the rows that have no set bit."""
    if storage.starts is None:
        return np.flatnonzero(~storage.values.any(axis=1))
    return np.flatnonzero(np.diff(storage.starts) == 0)
