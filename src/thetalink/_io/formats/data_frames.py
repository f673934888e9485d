"""Typed tables: pandas, polars and pyarrow DataFrames through Narwhals, and Parquet files."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
lazy import pyarrow
lazy from pyarrow import parquet

from thetalink._data.arrays import Array, check_size
from thetalink._data.frames import get_column_names, get_index, group_columns_by_dtype, wrap_frame
from thetalink._io.options import ReadOptions
from thetalink._io.streams import InputStream, validate_cell_count
from thetalink._io.tables.cells import format_cell
from thetalink._io.tables.rows import Row, RowBlock, RowStream
from thetalink._runtime.memory import require_memory
from thetalink._runtime.optional_dependencies import require_module

# Each column of a block has a fixed cost, so a block of a wide table needs enough rows.
_CELLS_PER_BLOCK, _MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS = 1 << 20, 512, 1 << 16
_TEXT_OPTIONS = ("sheet", "separator", "encoding", "skip_rows")
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def open_data_frame(data: Any, options: ReadOptions) -> RowStream:
    """Return the rows of a DataFrame. The levels of a pandas index follow the last column."""
    options.reject("a DataFrame", *_TEXT_OPTIONS)
    frame, header, index = wrap_frame(data), get_column_names(data), get_index(data)
    levels = []
    if index is not None and (index.name or index.to_list() != list(range(len(index)))):
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
    size = _get_block_size(len(header))
    parts = (frame[start : start + size] for start in range(0, len(frame), size))
    names = [*header, *("" if level.name is None else str(level.name) for level in levels)]
    index_columns = tuple(range(len(header), len(names)))
    return _create_stream(parts, names, index_columns, [level.to_list() for level in levels])


def open_parquet(stream: InputStream, options: ReadOptions) -> RowStream:
    """Return the rows of a Parquet file, with the index that pandas stored in it."""
    options.reject("a Parquet file", *_TEXT_OPTIONS)
    require_module("pyarrow", "Reading Parquet")
    path = stream.get_seekable_path()
    file = stream.stack.enter_context(parquet.ParquetFile(path))
    schema, metadata = file.schema_arrow, file.metadata
    row_count = sum(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))
    check_size(row_count, len(schema))
    validate_cell_count(row_count, len(schema), path.stat().st_size)
    require_memory(row_count * len(schema) // 8, "the table", "")
    header, index_columns, ranges = schema.names, [], []
    for level in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, dict):  # a RangeIndex is stored as its parameters
            values = range(level["start"], level["stop"], level["step"])
            if len(values) == row_count and (level["name"] or values != range(row_count)):
                index_columns.append(len(header))
                header.append(level["name"] or "")
                ranges.append(values)
        elif level in header:
            index_columns.append(header.index(level))
    batches = file.iter_batches(_get_block_size(len(schema)), use_threads=pyarrow.cpu_count() > 1)
    parts = (wrap_frame(batch) for batch in batches)
    return _create_stream(parts, header, tuple(index_columns), ranges)


def _get_block_size(column_count: int) -> int:
    return min(max(_CELLS_PER_BLOCK // max(column_count, 1), _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)


def _create_stream(
    parts: Iterator[nw.DataFrame[Any]],
    header: Row,
    index_columns: tuple[int, ...],
    extra_columns: list[Any],
) -> RowStream:
    if (first := next(parts, None)) is None or not first.columns:
        raise ValueError("the table is empty")
    dtypes = first.schema.dtypes()

    def iter_blocks() -> Iterator[RowBlock]:
        start = 0
        for part in chain([first], parts):
            yield _FrameBlock(start, part, dtypes, extra_columns)
            start += len(part)

    is_string = [dtype in (nw.String, nw.Categorical, nw.Enum) for dtype in dtypes]
    return RowStream(
        iter_blocks(),
        "row",
        header=header,
        index_columns=index_columns,
        string_columns=frozenset(np.flatnonzero(is_string).tolist()),
    )


class _FrameBlock(RowBlock):
    """Rows of a DataFrame, followed by `extra_columns`, which span the whole table."""

    def __init__(
        self, start: int, frame: nw.DataFrame[Any], dtypes: list[Any], extra_columns: list[Any]
    ) -> None:
        super().__init__(range(start, start + len(frame)), [])
        self._start, self._frame = start, frame
        self._dtypes, self._extra_columns = dtypes, extra_columns

    def slice_rows(self, start: int, stop: int) -> RowBlock:
        frame = self._frame[start:stop]
        return _FrameBlock(self._start + start, frame, self._dtypes, self._extra_columns)

    def read_values(self, index: int) -> list[Any]:
        if index < len(self._dtypes):
            return self._frame.get_column(str(index)).to_list()
        values = self._extra_columns[index - len(self._dtypes)]
        return list(values[self._start : self._start + len(self)])

    def read_rows(self) -> list[Row]:
        if not self._rows:
            indices = range(len(self._dtypes) + len(self._extra_columns))
            self._rows = list(map(list, zip(*map(self.read_column, indices), strict=True)))
        return self._rows

    def read_column(self, index: int) -> list[str]:
        """Return the cells as stored: unlike in a text file, surrounding space is significant."""
        return list(map(format_cell, self.read_values(index)))

    def read_members(self, index: int) -> list[Row] | None:
        values = self.read_values(index)
        if not any(isinstance(value, (*_COLLECTIONS, Mapping)) for value in values):
            return None
        is_map = index < len(self._dtypes) and self._dtypes[index] == nw.Map
        return [_list_members(dict(value or ()) if is_map else value) for value in values]

    def read_vectors(self, index: int) -> list[Array]:
        values = self.read_values(index)
        if all(isinstance(value, list | np.ndarray) for value in values):
            return [np.array(value, np.float64).ravel() for value in values]
        return super().read_vectors(index)

    def read_numbers(self, columns: Array, column_count: int, decimal: str | None) -> Array | None:
        if columns[-1] >= len(self._dtypes):
            return None
        groups: list[tuple[list[int], Array]] = []
        for positions in group_columns_by_dtype([self._dtypes[j] for j in columns.tolist()]):
            values = self._frame[:, columns[positions].tolist()].to_numpy()
            if values.dtype.kind not in "biuf" or np.isinf(values).any():
                return None
            if values.dtype.kind in "iu" and 0 <= np.bitwise_or.reduce(values, None) < 256:
                values = values.astype(np.uint8)  # one int64 column must not widen all others
            groups.append((positions, values))
        if len(groups) == 1:
            return groups[0][1]
        result = np.empty((len(columns), len(self)), np.result_type(*(v for _, v in groups))).T
        for positions, values in groups:
            result[:, positions] = values
        return result


def _list_members(value: Any) -> Row:
    """Return the elements of a list, or the keys of a map whose values are not 0 or null."""
    if isinstance(value, Mapping):
        value = [key for key, amount in value.items() if amount]
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return list(map(format_cell, value if isinstance(value, _COLLECTIONS) else [value]))
