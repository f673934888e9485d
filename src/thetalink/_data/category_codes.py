"""Dictionary encoding of a table, with one dictionary per column."""

import numbers
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from thetalink._data.arrays import Array, iter_row_chunks
from thetalink._runtime import memory

# Smaller or narrower blocks of columns use too little of each cache line that they read.
_CELLS_PER_BLOCK, _MIN_BLOCK_COLUMNS = 1 << 19, 32
MAX_EXACT_FLOAT = 2**53

# Maps a slice of the columns to (indices, labels): cell (i, j) of the slice has the value
# `labels[indices[i, j]]`. The indices are a new intp array, in which -1 marks a missing cell.
type BlockReader = Callable[[slice], tuple[Array, Array]]


class CategoryCodes(NamedTuple):
    """Code 0 is a missing cell. Code k in column j is `labels[label_offsets[j] + k - 1]`."""

    codes: Array  # C-contiguous uint8, uint16 or uint32.
    labels: Array  # Integers or strings, distinct within each column.
    label_offsets: Array


def encode_cells(cells: Array, missing_values: Collection[object]) -> CategoryCodes:
    """Encode a matrix of any supported dtype, which may be a masked array."""
    mask: Any = np.ma.getmask(cells) if type(cells) is not np.ndarray else np.False_
    values = np.asarray(cells)
    if not mask.ndim and (table := _encode_narrow_range(values, missing_values)):
        return table

    def read_block(columns: slice) -> tuple[Array, Array]:
        if not mask.ndim:
            return factorize(values[:, columns])
        is_known = ~mask[:, columns]
        indices = np.full(is_known.shape, -1)
        indices[is_known], labels = factorize(values[:, columns][is_known])
        return indices, labels

    return encode_blocks(read_block, (len(cells), cells.shape[1]), missing_values)


def encode_blocks(
    read_block: BlockReader, shape: tuple[int, int], missing_values: Collection[object]
) -> CategoryCodes:
    """Encode a table by blocks of columns. Each column's labels are sorted."""
    n_rows, n_columns = shape
    memory.require_memory(n_rows * n_columns, "the category codes", "Pass fewer rows or columns.")
    codes: Array = np.empty(shape, np.uint8)
    label_blocks, count_blocks = [], [np.zeros(1, np.int64)]
    step = max(_CELLS_PER_BLOCK // max(n_rows, 1), _MIN_BLOCK_COLUMNS)
    for begin in range(0, max(n_columns, 1), step):
        columns = slice(begin, begin + step)
        block_codes, labels, counts = _encode_block(*read_block(columns), missing_values)
        codes = codes.astype(np.promote_types(codes.dtype, block_codes.dtype), copy=False)
        codes[:, columns] = block_codes
        label_blocks.append(labels)
        count_blocks.append(counts)
    return CategoryCodes(codes, np.concatenate(label_blocks), np.concatenate(count_blocks).cumsum())


def recode_like(table: CategoryCodes, reference: CategoryCodes) -> CategoryCodes:
    """Return `table` in the codes of `reference`. Further categories get higher codes."""
    all_labels = [reference.labels, table.labels]
    if np.result_type(*all_labels).kind not in "iu":
        all_labels = [labels.astype(str) for labels in all_labels]
    labels = np.concatenate(all_labels)
    columns = np.concatenate([_get_label_columns(reference), _get_label_columns(table)])
    vocabulary, label_ids = np.unique(labels, return_inverse=True)
    # Each (column, label) is represented by its first occurrence, so the reference's come first.
    _, first_indices, category_ids = np.unique(
        columns * len(vocabulary) + label_ids, return_index=True, return_inverse=True
    )
    order = np.lexsort((first_indices, columns[first_indices]))
    offsets = np.searchsorted(columns[first_indices[order]], np.arange(len(table.label_offsets)))
    label_codes = np.argsort(order)[category_ids] - offsets[columns] + 1
    lookup = np.append(0, label_codes[len(reference.labels) :])
    lookup = lookup.astype(np.min_scalar_type(np.diff(offsets).max(initial=0)))
    codes = np.empty(table.codes.shape, lookup.dtype)
    for start, chunk in iter_row_chunks(table.codes):
        codes[start : start + len(chunk)] = lookup[(chunk + table.label_offsets[:-1]) * (chunk > 0)]
    return CategoryCodes(codes, labels[first_indices[order]], offsets)


def take_columns(table: CategoryCodes, indices: Array) -> CategoryCodes:
    counts = np.diff(table.label_offsets)[indices]
    offsets = np.append(0, counts.cumsum())
    shifts = np.repeat(table.label_offsets[indices] - offsets[:-1], counts)
    labels = table.labels[np.arange(offsets[-1]) + shifts]
    return CategoryCodes(table.codes.take(indices, axis=1), labels, offsets)


def _get_label_columns(table: CategoryCodes) -> Array:
    return np.repeat(np.arange(table.codes.shape[1]), np.diff(table.label_offsets))


def factorize(values: Array) -> tuple[Array, Array]:
    """Return (indices, labels) with `labels[indices]` equal to `values`. Labels may be unused."""
    if values.dtype.kind == "O":
        ids: dict[object, int] = {}
        indices = np.array([ids.setdefault(cell, len(ids)) for cell in values.flat], np.intp)
        return indices.reshape(values.shape), np.fromiter(ids, object)
    if value_range := _find_range(values, values.size):
        integers, low, labels = value_range
        return np.subtract(integers, low, dtype=np.intp), labels
    labels, indices = np.unique(values, return_inverse=True)
    return indices.reshape(values.shape), labels


def _find_range(values: Array, max_length: int) -> tuple[Array, int, Array] | None:
    """Return integers or characters as (integers, minimum, each value from minimum to maximum).

    Return None for other dtypes, or if that range is longer than `max_length`.
    """
    integers = values.view(f"u{values.itemsize}") if values.dtype in ("S1", "U1") else values
    if integers.dtype.kind not in "iu" or not values.size:
        return None
    low, high = int(integers.min()), int(integers.max())
    if high - low >= max_length or max(high, -low) > MAX_EXACT_FLOAT:  # The keys must fit in intp.
        return None
    return integers, low, np.arange(low, high + 1).astype(integers.dtype).view(values.dtype)


def _encode_narrow_range(values: Array, missing_values: Collection[object]) -> CategoryCodes | None:
    """Encode values of a narrow range through one lookup table, or return None.

    This reads the rows in order, which is twice as fast as encoding blocks of columns.
    """
    value_range = _find_range(values, len(values) // 2)
    if value_range is None:
        return None
    integers, low, raw_labels = value_range
    memory.require_memory(2 * values.size, "the category codes", "Pass fewer rows or columns.")
    n_columns, stride = values.shape[1], len(raw_labels) + 1
    key_offsets = np.arange(n_columns) * stride + 1 - low
    is_used = np.zeros(n_columns * stride, bool)
    for _, chunk in iter_row_chunks(integers):
        is_used[np.add(chunk, key_offsets, dtype=np.intp, casting="unsafe")] = True
    distinct_keys = np.flatnonzero(is_used)
    key_codes, labels, counts = _assign_codes(distinct_keys, n_columns, raw_labels, missing_values)
    lookup = np.zeros(len(is_used), key_codes.dtype)
    lookup[distinct_keys] = key_codes
    codes = np.empty(values.shape, lookup.dtype)
    for start, chunk in iter_row_chunks(integers):
        keys = np.add(chunk, key_offsets, dtype=np.intp, casting="unsafe")
        lookup.take(keys, out=codes[start : start + len(chunk)], mode="clip")
    return CategoryCodes(codes, labels, np.append(0, counts.cumsum()))


def _encode_block(
    indices: Array, raw_labels: Array, missing_values: Collection[object]
) -> tuple[Array, Array, Array]:
    """Return a block's codes, the labels of all its columns, and their count by column."""
    n_columns, stride = indices.shape[1], len(raw_labels) + 1
    keys = np.add(indices, np.arange(n_columns) * stride + 1, out=indices)
    key_indices, key_range = factorize(keys)
    is_used = np.zeros(len(key_range), bool)
    is_used[key_indices] = True
    key_codes, labels, counts = _assign_codes(
        key_range[is_used], n_columns, raw_labels, missing_values
    )
    lookup = np.zeros(len(is_used), key_codes.dtype)
    lookup[is_used] = key_codes
    return lookup.take(key_indices), labels, counts


def _assign_codes(
    keys: Array, n_columns: int, raw_labels: Array, missing_values: Collection[object]
) -> tuple[Array, Array, Array]:
    """Return the code of each key, the labels of all columns, and their count by column.

    The key of `raw_labels[i]` in column j is j * (len(raw_labels) + 1) + i + 1, where i is -1 for a
    missing cell.
    """
    stride = len(raw_labels) + 1
    columns, label_indices = np.divmod(keys, stride)
    labels, is_missing = _normalize_labels(raw_labels, missing_values)
    is_known = ~np.append(True, is_missing)[label_indices]
    # Normalization can make labels equal, such as 12 and "12".
    vocabulary, label_ids = np.unique(labels, return_inverse=True)
    categories, category_ids = np.unique(
        columns[is_known] * stride + label_ids[label_indices[is_known] - 1], return_inverse=True
    )
    counts = np.bincount(categories // stride, minlength=n_columns)
    codes = np.zeros(len(keys), np.min_scalar_type(counts.max(initial=0)))
    codes[is_known] = category_ids - (counts.cumsum() - counts)[columns[is_known]] + 1
    return codes, vocabulary[categories % stride], counts


def _normalize_labels(labels: Array, missing_values: Collection[object]) -> tuple[Array, Array]:
    """Return the labels as integers or strings, and the mask of those that mean missing."""
    missing_texts = ["", *map(_format_label, missing_values)]
    kind = labels.dtype.kind
    if kind in "biuf":
        is_missing = np.isnan(labels)
        if kind == "f":
            labels = np.where(is_missing, 0, labels)
            is_integer = (np.abs(labels) <= np.float64(MAX_EXACT_FLOAT)) & (
                labels == labels.round()
            )
            for label in labels[~is_integer][:1]:
                _format_label(label)  # Raises.
        integers = [int(text) for text in missing_texts if text.removeprefix("-").isdecimal()]
        labels = labels.astype(np.uint64 if labels.dtype == np.uint64 else np.int64)
        for integer in integers:
            is_missing |= labels == integer
        return labels, is_missing
    if kind != "U":
        labels = np.array([_format_label(label) for label in labels.tolist()], str)
    return labels, np.isin(labels, missing_texts)


def _format_label(label: Any) -> str:
    """Return the text by which a value is compared, or "" if it is a marker of a missing cell."""
    if isinstance(label, bytes):
        return label.decode("latin-1")
    if isinstance(label, str):
        return label
    if isinstance(label, numbers.Integral | np.bool_):
        return str(int(label))
    if label is None or type(label).__name__ in ("NAType", "NaTType") or label != label:
        return ""
    if isinstance(label, numbers.Real) and float(label).is_integer():
        if abs(float(label)) <= MAX_EXACT_FLOAT:
            return str(int(float(label)))
        raise InvalidCategoryError(label, "is too large to be exact as a float")
    raise InvalidCategoryError(label, "is neither an integer nor a string")


class InvalidCategoryError(ValueError):
    """A value cannot be a category. Its arguments are the value and the reason."""
