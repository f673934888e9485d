"""Matrices without a header: .npy, .npz, SciPy's sparse .npz, and arrays in memory."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
lazy import zipfile

import numpy as np
lazy from scipy.sparse import load_npz
lazy from scipy.spatial.distance import squareform

from thetalink._data.arrays import (
    Array,
    check_size,
    find_cell,
    format_cell_location,
    iter_row_chunks,
    to_matrix,
)
from thetalink._data.bits import Bits
from thetalink._data.condensed import count_condensed_items
from thetalink._io.messages import format_count, format_list, format_option
from thetalink._io.options import CATEGORICAL_FORMATS, ReadOptions
from thetalink._io.pairwise import build_distances
from thetalink._io.parsed_data import PAIRWISE_KINDS, OutputKind, ParsedData
from thetalink._io.streams import InputStream, validate_archive
from thetalink._io.tables.categories import read_categories
from thetalink._io.tables.cells import CellParser, ValueKind, format_cell
from thetalink._io.tables.columns import get_column_index, select_columns
from thetalink._io.tables.content_checks import reject_square_matrix
from thetalink._io.tables.rows import Row, RowBlock, RowStream
from thetalink._io.tables.schema import TableSchema
from thetalink._io.tables.validators import make_negative_error, make_packed_error
from thetalink._io.tables.wide import apply_schema, convert_packed_bytes
from thetalink._runtime.memory import require_memory

_COMMON_OPTIONS = ("format", "items_in", "missing", "array")
_FEATURE_OPTIONS = ("drop", "columns", "threshold", "packed", "n_bits", "bitorder")
_ROW_NAME_KEYS, _COLUMN_NAME_KEYS = ("names", "ids", "row_names"), ("feature_names", "columns")
_MAX_ITEMS_PER_ENTRY, _UNCHECKED_ITEMS = 100, 10_000_000
_CELLS_PER_BLOCK = 1 << 20

type _Names = list[str] | None


def read_npy(stream: InputStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read through a memory map, which rejects an overstated shape without allocating it."""
    options.reject("an .npy file", "array")
    mapped = np.lib.format.open_memmap(stream.get_seekable_path(), mode="r")
    return read_array(np.asarray(mapped), kind, options)


def read_npz(archive: zipfile.ZipFile, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read a sparse matrix, or one array with its optional names and packing parameters."""
    validate_archive(archive)
    if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
        matrix: Any = load_npz(str(archive.filename))
        validate_sparse_shape(matrix.shape, matrix.data.size, options)
        return read_array(matrix, kind, options)
    with np.load(str(archive.filename)) as file:
        key = _select_array(list(file), options.array)
        row_names, column_names = (
            next((file[name].astype(str).ravel().tolist() for name in keys if name in file), None)
            for keys in (_ROW_NAME_KEYS, _COLUMN_NAME_KEYS)
        )
        is_marked = options.packed is not False and (key == "packed" or "n_bits" in file)
        if is_marked or options.is_packed:
            n_bits = options.n_bits or (file["n_bits"].item() if "n_bits" in file else None)
            stored_order = str(file["bitorder"].astype(str)) if "bitorder" in file else None
            default_order = "little" if is_marked and not column_names else None
            bitorder = options.bitorder or stored_order or default_order
            n_bits = n_bits or (len(column_names) if column_names else None)
            options = replace(options, packed=True, n_bits=n_bits, bitorder=bitorder)
        parsed = read_array(file[key], kind, options, row_names, column_names)
    parsed.notes.append(f"array {key!r}")
    return parsed


def _select_array(keys: list[str], requested: str | None) -> str:
    if requested is None:
        candidates = set(keys) - {*_ROW_NAME_KEYS, *_COLUMN_NAME_KEYS, "n_bits", "bitorder"}
        requested = candidates.pop() if len(candidates) == 1 else "packed"
    if requested not in keys:
        raise ValueError(
            f"the file holds the arrays {format_list(keys)}. Select one with "
            f"{format_option('array')}."
        )
    return requested


def validate_sparse_shape(shape: Sequence[int], entry_count: int, options: ReadOptions) -> None:
    """Reject a declared shape that is implausibly large for `entry_count` stored entries."""
    if len(shape) != 2:
        raise ValueError(f"the matrix must have 2 dimensions, not {len(shape)}")
    check_size(*shape)
    item_count = max(shape[0], shape[options.items_in == "columns"])
    if item_count > max(_UNCHECKED_ITEMS, _MAX_ITEMS_PER_ENTRY * entry_count):
        raise ValueError(
            f"the file declares {shape[0]:,} rows and {shape[1]:,} columns, "
            f"but holds only {entry_count:,} entries"
        )


def read_array(
    array: Any,
    kind: OutputKind,
    options: ReadOptions,
    row_names: _Names = None,
    column_names: _Names = None,
) -> ParsedData:
    """Interpret a dense or sparse array, which is never modified."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the array holds {array.dtype}, not real numbers")
    if 0 in array.shape:
        raise ValueError(f"the array is empty: its shape is {array.shape}")
    if kind in PAIRWISE_KINDS:
        options.allow_only("an array of distances", *_COMMON_OPTIONS, "symmetrize")
        return _read_distances(array, kind, options, row_names)
    options.allow_only("an array", *_COMMON_OPTIONS, *_FEATURE_OPTIONS, "present", "missing_values")
    matrix: Any = to_matrix(array, "the array")
    if options.is_packed:
        matrix = convert_packed_bytes(matrix, options, has_feature_names=bool(column_names))
    for names, count in zip((row_names, column_names), matrix.shape, strict=True):
        _validate_name_count(names, count)
    width = matrix.shape[1]
    is_kept = select_columns(options.columns, column_names or [], width)
    for key in options.drop:
        is_kept[get_column_index(key, column_names or [], width, "drop")] = False
    columns = np.flatnonzero(is_kept)
    if not len(columns):
        raise ValueError("no features are left to read")
    if isinstance(matrix, Bits):
        kept = matrix if is_kept.all() else matrix._with_features(is_kept)
        parsed = ParsedData(kept, presence_rule="a set bit")
    elif isinstance(matrix, np.ndarray):
        parsed = _read_dense(matrix, columns, kind, options, row_names, column_names)
    else:
        parsed = _read_sparse(matrix, columns, kind, options)
    if not isinstance(matrix, np.ndarray):
        parsed.items_in = options.items_in or "rows"
        parsed.row_names = row_names
        if column_names or len(columns) < width:
            parsed.column_names = [column_names[j] if column_names else str(j) for j in columns]
    if len(columns) < width:
        parsed.omitted.append(format_count(width - len(columns), "column"))
    return parsed


def _validate_name_count(names: _Names, count: int) -> None:
    if names is not None and len(names) != count:
        raise ValueError(f"there are {len(names):,} names for {count:,} rows or columns")


class _ArrayBlock(RowBlock):
    """Rows of an array. A column after the last holds the row names."""

    def __init__(self, line_numbers: range, array: Array, names: _Names) -> None:
        self.line_numbers, self._array, self._names = line_numbers, array, names

    def slice_rows(self, start: int, stop: int) -> RowBlock:
        lines = range(self.line_numbers[0], self.line_numbers[-1] + 1)[start:stop]
        return _ArrayBlock(lines, self._array[start:stop], self._names)

    def read_rows(self) -> list[Row]:
        return [list(map(format_cell, row)) for row in self._array.tolist()]

    def read_column(self, index: int) -> list[str]:
        return [self._names[row] for row in self.line_numbers] if self._names else []

    def read_numbers(self, columns: Array, column_count: int, decimal: str | None) -> Array | None:
        values = self._array if len(columns) == column_count else self._array[:, columns]
        return None if values.dtype.kind == "f" and np.isinf(values).any() else values


def _read_dense(
    matrix: Array,
    columns: Array,
    kind: OutputKind,
    options: ReadOptions,
    row_names: _Names,
    column_names: _Names,
) -> ParsedData:
    """Apply the checks of a wide table whose schema is known."""
    is_undefined = kind == "bits" and not options.defines_presence
    may_be_packed = matrix.dtype.kind == "u" and matrix.itemsize in (1, 8)
    if is_undefined and may_be_packed and (match := find_cell(matrix, lambda cells: cells > 1)):
        if options.packed is None:
            raise make_packed_error(f"{format_cell_location(match[0])} is {match[1]}")
        options = replace(options, threshold=0)
    if options.format is None and matrix.shape[0] == matrix.shape[1]:
        reject_square_matrix(matrix[:100, :100].astype(np.float64), has_matching_names=False)
    width = matrix.shape[1]
    if not column_names and len(columns) < width:
        column_names = list(map(str, range(width)))
    blocks = (
        _ArrayBlock(range(start, start + len(chunk)), chunk, row_names)
        for start, chunk in iter_row_chunks(matrix, _CELLS_PER_BLOCK)
    )
    value_kind: ValueKind = "numbers"
    if kind == "categories":
        value_kind = "alleles" if options.format == "alleles" else "categories"
    schema = TableSchema(
        column_count=width,
        column_names=column_names,
        feature_columns=columns,
        label_columns=(width,) if row_names else (),
        items_in=options.items_in or "rows",
        cell_parser=CellParser.from_options(options, value_kind=value_kind),
    )
    rows = RowStream(blocks, "row", header=column_names or [])
    if schema.is_categorical:
        return read_categories(rows, schema, options)
    return apply_schema(rows, schema, kind, replace(options, totals="keep", drop=()))


def _read_sparse(matrix: Any, columns: Array, kind: OutputKind, options: ReadOptions) -> ParsedData:
    options.reject("a sparse matrix", "present", "missing_values")
    if options.format in CATEGORICAL_FORMATS:
        options.reject("a sparse matrix", "format")
    if len(columns) < matrix.shape[1]:
        matrix = matrix[:, columns]
    notes = []
    if options.missing == "absent" and (is_missing := np.isnan(matrix.data)).any():
        matrix = matrix.copy()
        matrix.data[is_missing] = 0
        notes.append(f"{format_count(int(is_missing.sum()), 'missing cell')} counted as absent")

    def describe_cell(index: tuple[int, ...], value: float) -> str:
        return f"{format_cell_location((index[0], columns[index[1]]))} is {value:g}"

    if match := find_cell(matrix, lambda cells: ~np.isfinite(cells)):
        hint = f" To count NaN as absent, pass {format_option('missing', 'absent')}."
        raise ValueError(f"{describe_cell(*match)}.{hint if math.isnan(match[1]) else ''}")
    if options.format is None and matrix.shape[0] == matrix.shape[1]:
        reject_square_matrix(matrix[:100, :100].toarray(), has_matching_names=False)
    if kind != "bits":
        require_memory(8 * math.prod(matrix.shape), "the dense matrix", "")
        return ParsedData(matrix.astype(np.float64).toarray(), notes=notes)
    if options.threshold is None and (match := find_cell(matrix, lambda cells: cells < 0)):
        raise make_negative_error(describe_cell(*match))
    threshold = options.threshold or 0
    return ParsedData(Bits(matrix, threshold), presence_rule=f"above {threshold:g}", notes=notes)


def _read_distances(
    array: Any, kind: OutputKind, options: ReadOptions, names: _Names
) -> ParsedData:
    if not isinstance(array, np.ndarray):
        raise ValueError("a sparse matrix leaves most distances unknown; save a dense matrix")
    n = len(array) if array.ndim == 2 else count_condensed_items(array.size)
    if array.shape not in ((n, n), (n * (n - 1) // 2,)):
        raise ValueError(f"distances must be square or condensed, not of shape {array.shape}")
    _validate_name_count(names, n)
    require_memory(8 * array.size, "the distance matrix", "")
    values = np.array(array, np.float64, order="C")
    if array.ndim == 2:
        return build_distances(values, names, "a square matrix", kind, options)
    if kind == "distances" and 0 <= values.min() <= values.max() < math.inf:
        return ParsedData(values, names, layout="condensed form")
    require_memory(12 * n * n, "the distance matrix", "")
    square = squareform(values)
    np.fill_diagonal(square, np.nan)
    return build_distances(square, names, "condensed form", kind, options)
