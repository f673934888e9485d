"""Row selection, feature selection and transposition of a BitStorage."""

from collections.abc import Iterator

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.packing import write_booleans
from thetalink._data.storage import (
    BitStorage,
    allocate_words,
    build_from_index_lists,
    expand_row_indices,
    to_booleans,
)
from thetalink._runtime import memory

_BITS_PER_CHUNK = 1 << 21


def build_from_coordinates(rows: Array, features: Array, n_rows: int, n_bits: int) -> BitStorage:
    """Set the bits at (rows, features). The pairs can be duplicated and in any order."""
    keys = rows.astype(np.int64) << 32
    keys |= features
    keys.sort()
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    keys = keys if is_first.all() else keys[is_first]
    starts = np.searchsorted(keys, np.arange(n_rows + 1) << 32)
    return build_from_index_lists(keys.astype(np.int32), starts, n_bits)


def count_features(storage: BitStorage, n_bits: int) -> Array:
    """Return the number of rows that have each feature."""
    memory.require_memory(24 * n_bits, "counting the features", "Pass fewer columns.")
    if storage.starts is not None:
        return np.bincount(storage.values, minlength=n_bits)
    counts = np.zeros(n_bits, np.int64)
    for _, cells in _iter_unpacked_chunks(storage, n_bits):
        counts += cells.sum(axis=0, dtype=np.int32)
    return counts


def take_rows(storage: BitStorage, n_bits: int, indices: Array) -> BitStorage:
    """Return the rows at the nonnegative `indices`."""
    if storage.starts is None:
        return BitStorage(storage.values[indices], None, len(indices))
    lengths = np.diff(storage.starts)[indices]
    starts = np.concatenate([[0], lengths.cumsum()])
    offsets = np.arange(starts[-1]) + np.repeat(storage.starts[indices] - starts[:-1], lengths)
    return build_from_index_lists(storage.values[offsets], starts, n_bits)


def take_features(storage: BitStorage, n_bits: int, indices: Array) -> BitStorage:
    """Return the features at the distinct, nonnegative `indices`, in that order."""
    if storage.starts is not None:
        new_indices = np.full(n_bits, -1, np.int32)
        new_indices[indices] = np.arange(len(indices))
        rows, features = expand_row_indices(storage.starts), new_indices[storage.values]
        is_kept = features >= 0
        return build_from_coordinates(
            rows[is_kept], features[is_kept], storage.n_rows, len(indices)
        )
    words = allocate_words(storage.n_rows, len(indices))
    for start, cells in _iter_unpacked_chunks(storage, n_bits):
        write_booleans(words, cells.take(indices, axis=1), start, 0)
    return BitStorage(words, None, storage.n_rows)


def transpose(storage: BitStorage, n_bits: int) -> BitStorage:
    if storage.starts is not None:
        rows = expand_row_indices(storage.starts)
        return build_from_coordinates(storage.values, rows, n_bits, storage.n_rows)
    words = allocate_words(n_bits, storage.n_rows)
    for start, cells in _iter_unpacked_chunks(storage, n_bits):
        write_booleans(words, cells.T, 0, start)
    return BitStorage(words, None, n_bits)


def _iter_unpacked_chunks(storage: BitStorage, n_bits: int) -> Iterator[tuple[int, Array]]:
    """Yield (first row, boolean array) for chunks of packed rows that start at multiples of 64."""
    step = 64 * max(_BITS_PER_CHUNK // (64 * max(n_bits, 1)), 1)
    for start in range(0, storage.n_rows, step):
        words = storage.values[start : start + step]
        yield start, to_booleans(BitStorage(words, None, len(words)), n_bits)
