"""Conversion of every supported in-memory input to packed bits and names."""

import math
import numbers
from typing import Any, NamedTuple, NoReturn

import numpy as np

from thetalink._data import packing
from thetalink._data.arrays import (
    Array,
    Matrix,
    find_cell,
    format_cell_location,
    is_sparse,
    reject_nan,
    to_matrix,
)
from thetalink._data.block_packing import pack_in_blocks
from thetalink._data.labels import Names, as_names, split_labels
from thetalink._data.objects import convert_object_rows
from thetalink._data.storage import BitStorage

_NON_BINARY_REASON = (
    "Bits accepts only 0 and 1. Pass threshold= to define which values are present, "
    "or use Bits.from_packed for packed bytes."
)


class PackedData(NamedTuple):
    storage: BitStorage
    n_bits: int
    names: Names
    feature_names: Names


def convert_to_bits(data: Any, threshold: float | None) -> PackedData:
    """Pack `data`, as documented for `Bits`."""
    if packed := convert_in_blocks(data, threshold):
        return packed
    cells, names, feature_names = split_labels(data)
    if converted := convert_object_rows(cells, threshold):
        storage, n_bits, members = converted
        return PackedData(storage, n_bits, names, as_names(members))
    matrix = to_matrix(cells, "data")
    if result := packing.pack_matrix(matrix, _create_binarizer(threshold, matrix)):
        return PackedData(result, matrix.shape[1], names, feature_names)
    raise_non_binary_error(matrix, _NON_BINARY_REASON)


def convert_with_missing(
    data: Any, threshold: float | None
) -> tuple[PackedData, BitStorage | None]:
    """Pack `data`, and separately its NaN, None and masked cells if it can have any."""
    cells, names, feature_names = split_labels(data)
    if converted := convert_object_rows(cells, threshold):
        storage, n_bits, members = converted
        return PackedData(storage, n_bits, names, as_names(members)), None
    if isinstance(cells, np.ndarray | list | tuple) and any(map(np.ma.is_masked, cells)):
        cells = np.ma.array(cells)
        cells = cells.astype(np.result_type(cells.dtype, np.float16)).filled(np.nan)
    matrix = to_matrix(cells, "data")
    binarize = _create_binarizer(threshold, matrix)

    def binarize_known(values: Array) -> Array | None:
        return binarize(np.where(np.isnan(values), 0, values))

    has_floats = matrix.dtype.kind == "f"
    present = packing.pack_matrix(matrix, binarize_known if has_floats else binarize)
    if present is None:
        _raise_for_non_binary_cell(matrix, _NON_BINARY_REASON)
    missing = packing.pack_matrix(matrix, np.isnan) if has_floats else None
    return PackedData(present, matrix.shape[1], names, feature_names), missing


def convert_in_blocks(data: Any, threshold: float | None) -> PackedData | None:
    """Return the result of `pack_in_blocks` with the names of a DataFrame, or None."""
    storage = pack_in_blocks(data, _create_binarizer(threshold, data))
    if storage is None:
        return None
    if is_sparse(data):
        return PackedData(storage, data.shape[1], None, None)
    names, feature_names = split_labels(data.iloc[:, :1])[1], split_labels(data.iloc[:1])[2]
    return PackedData(storage, data.shape[1], names, feature_names)


def raise_non_binary_error(matrix: Matrix, reason: str) -> NoReturn:
    """Raise ValueError for the first NaN, or else for the first cell that is neither 0 nor 1."""
    reject_nan(matrix)
    _raise_for_non_binary_cell(matrix, reason)


def _raise_for_non_binary_cell(matrix: Matrix, reason: str) -> NoReturn:
    match = find_cell(matrix, lambda values: (values != 0) & (values != 1) & ~np.isnan(values))
    if match is None:
        raise RuntimeError("the data was modified while it was being converted")
    index, value = match
    raise ValueError(f"{format_cell_location(index)} is {value}, but {reason}")


def _create_binarizer(threshold: float | None, data: Any) -> packing.Binarizer:
    if threshold is None:
        return packing.binarize_strict
    if not isinstance(threshold, numbers.Real):
        raise TypeError(f"threshold must be a number, not {threshold!r}")
    if math.isnan(threshold):
        raise ValueError("threshold must not be NaN")
    if threshold < 0 and is_sparse(data):
        raise ValueError(
            f"threshold={threshold} is negative, which would make every implicit zero of the "
            "sparse data present"
        )
    return packing.create_threshold_binarizer(threshold)
