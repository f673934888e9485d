"""Selects how a metric is computed on given data: the kernels of one layout, or SciPy.

`sides` is one set of rows, for all of its pairs, or two sets: the queries and the columns.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from thetalink._core import Source
from thetalink._data import packing
from thetalink._data.arrays import (
    Matrix,
    find_cell,
    format_cell_location,
    reject_nan,
)
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.category_codes import MAX_EXACT_FLOAT
from thetalink._data.converters import raise_non_binary_error
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.rows import Rows, unpack_rows
from thetalink._data.storage import BitStorage, to_index_lists, to_words
from thetalink._distance.masked_sources import create_categorical_source, create_masked_source
from thetalink._distance.metrics import (
    EUCLIDEAN,
    HAMMING,
    JACCARD,
    MISMATCHES,
    Metric,
    MetricSpec,
    resolve_metric,
)
from thetalink._distance.points import convert_to_points

type _NumericRows = Bits | Matrix

_THRESHOLD_HINT = "Pass Bits(data, threshold=0) to treat only positive values as present."
# With fewer rows on either side, SciPy computes Hamming distances faster than they are encoded.
_MIN_ENCODED_ROWS = 64


def get_default_metric(*sides: Rows) -> MetricSpec:
    """Return mismatches if a side is a Categorical, else Jaccard if one is Bits, else Euclidean."""
    for rows in sides:
        if isinstance(rows, EncodedRows):
            return JACCARD if isinstance(rows, Bits) else MISMATCHES
    return EUCLIDEAN


def resolve_metric_for_rows(metric: Metric, theta: float | None, *sides: Rows) -> MetricSpec:
    return resolve_metric(metric, theta, get_default_metric(*sides))


def create_native_source(spec: MetricSpec, sqrt: bool, *sides: Rows) -> Source | None:
    """Return the core's source for `sides`, or None if SciPy must compute the distances."""
    if isinstance(sides[0], Categorical) or isinstance(sides[-1], Categorical):
        return create_categorical_source(spec, sqrt, *sides)
    for rows in sides:
        if isinstance(rows, Bits) and rows._missing:
            return create_masked_source(spec, sqrt, *(_to_bits(side, spec) for side in sides))
    return _create_numeric_source(spec, sqrt, sides) or _create_integer_source(spec, sqrt, sides)


def _to_bits(rows: Any, spec: MetricSpec) -> Bits:
    if isinstance(rows, Bits):
        return rows
    return Bits(abs(rows), threshold=0) if spec.non_binary_policy == "non-zero" else Bits(rows)


def _create_integer_source(spec: MetricSpec, sqrt: bool, sides: tuple[Any, ...]) -> Source | None:
    """Return a source that treats non-binary numbers as categories, if the metric does."""
    if spec == MISMATCHES or (spec == HAMMING and all(map(_is_encodable, sides))):
        tables = (Categorical(unpack_rows(rows, "mismatches")) for rows in sides)
        return create_categorical_source(spec, sqrt, *tables)
    return None


def _is_encodable(rows: Rows) -> bool:
    """Return whether `rows` has enough rows, of integers that stay distinct in SciPy's float64."""
    return (
        isinstance(rows, np.ndarray)
        and rows.dtype.kind in "iu"
        and len(rows) >= _MIN_ENCODED_ROWS
        and rows.size > 0
        and (rows.itemsize < 8 or max(int(rows.max()), -int(rows.min())) <= MAX_EXACT_FLOAT)
    )


def _create_numeric_source(spec: MetricSpec, sqrt: bool, sides: tuple[Any, ...]) -> Source | None:
    """Return a source of complete bits or of points, or None if neither applies."""
    if spec.formula is None:
        if isinstance(spec.name, str):  # A callable may handle NaN itself.
            for rows in sides:
                if not isinstance(rows, Bits):
                    reject_nan(rows)
        return None
    width = sides[-1].shape[1]
    if width == 0 and spec.formula not in ("t", "simpson", "squares", "mismatches"):
        return None
    parameters = width, spec.formula, spec.theta, spec.n_roots + bool(sqrt)

    if not spec.is_centered and (bits := _convert_sides(_to_bit_storage, spec, sides)):
        if spec.non_binary_policy == "non-zero":
            _reject_data_without_zeros(spec, sides)
        queries, columns = bits
        if columns.starts is None:
            return Source("packed", to_words(queries, width), columns, *parameters)
        return Source("sparse", to_index_lists(queries, width), columns, *parameters)
    points = _convert_sides(_to_point_storage, spec, sides)
    return Source("points", points[0], points[1], *parameters) if points else None


def _convert_sides(
    convert: Callable[[_NumericRows, MetricSpec], BitStorage | None],
    spec: MetricSpec,
    sides: tuple[_NumericRows, ...],
) -> tuple[BitStorage, BitStorage] | None:
    """Return the converted queries and columns, or None if either conversion returns None."""
    queries = convert(sides[0], spec)
    columns = queries if sides[-1] is sides[0] else convert(sides[-1], spec)
    return (queries, columns) if queries and columns else None


def _to_bit_storage(rows: _NumericRows, spec: MetricSpec) -> BitStorage | None:
    if isinstance(rows, Bits):
        return rows._storage
    policy = spec.non_binary_policy
    is_optional = policy in ("points", "scipy")
    if is_optional and isinstance(rows, np.ndarray) and rows.size and rows.item(0) not in (0, 1):
        return None  # Continuous data is usually recognizable from one cell.
    binarize = packing.binarize_nonzero if policy == "non-zero" else packing.binarize_strict
    storage = packing.pack_matrix(rows, binarize)
    if storage is None and not is_optional:
        raise_non_binary_error(rows, f"{spec.name} is defined for 0 and 1 only. {_THRESHOLD_HINT}")
    return storage


def _to_point_storage(rows: _NumericRows, spec: MetricSpec) -> BitStorage | None:
    """Return float64 coordinates, in the tuple that `Source` takes for every layout."""
    if isinstance(rows, Bits):
        return None
    if spec.non_binary_policy == "points" and isinstance(rows, np.ndarray):
        points = convert_to_points(rows, spec)
        if points is not None:
            return BitStorage(points, None, len(points))
    reject_nan(rows)
    return None


def _reject_data_without_zeros(spec: MetricSpec, sides: tuple[_NumericRows, ...]) -> None:
    """Reject non-binary data in which every cell would be present, such as -1/+1 codes.

    Data that is all ones is valid. So are positive counts without a zero if the other side has
    zeros, because a single query row can contain every feature.
    """
    without_zeros = [rows for rows in sides if not _has_zero(rows)]
    is_invalid = (
        (lambda values: values != 1)
        if len(without_zeros) == len(sides)
        else (lambda values: values < 0)
    )
    for rows in without_zeros:
        assert not isinstance(rows, Bits)
        if match := find_cell(rows, is_invalid):
            index, value = match
            raise ValueError(
                f"metric={spec.name!r} treats every nonzero value as present, and no cell is 0 "
                f"({format_cell_location(index)} is {value}), so all rows would be equal. Pass "
                "Bits(data, threshold=t) to treat only values above t as present; t=0 suits -1/+1 "
                "codes."
            )


def _has_zero(rows: _NumericRows) -> bool:
    """Return whether `rows` has a zero. Bits and booleans are binary, so they count as True."""
    if isinstance(rows, Bits) or rows.dtype == bool:
        return True
    has_implicit_zero = (
        rows.size < rows.shape[0] * rows.shape[1]
    )  # Sparse size is the stored count.
    return has_implicit_zero or find_cell(rows, lambda values: values == 0) is not None
