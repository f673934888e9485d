"""Access to pandas, polars and pyarrow DataFrames, through Narwhals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import pyarrow

from thetalink._data.arrays import Array


def is_data_frame(data: Any) -> bool:
    """Return whether `data` is an eager table, without importing any DataFrame library."""
    return hasattr(type(data), "columns") and hasattr(type(data), "shape")


def is_sparse_frame(data: Any) -> bool:
    """Return whether `data` is a pandas DataFrame whose columns all store only nonzero cells."""
    if not hasattr(data, "iloc") or not data.shape[1]:
        return False
    fill_values = (getattr(dtype, "fill_value", None) for dtype in data.dtypes)
    return all(str(value) in ("0", "0.0", "False") for value in fill_values)


def get_column_names(data: Any) -> list[str]:
    """Return the column names of a DataFrame as text."""
    return list(map(str, data.column_names if _is_arrow(data) else data.columns))


def get_index(data: Any) -> Any:
    """Return the index of a pandas DataFrame, or None for a library that has none."""
    return data.index if hasattr(data, "iloc") else None


def wrap_frame(data: Any) -> nw.DataFrame[Any]:
    """Return a Narwhals view whose columns are named "0", "1", ..., as names may be duplicated."""
    positions = list(map(str, range(data.shape[1])))
    if _is_arrow(data):
        data = pyarrow.table(data.rename_columns(positions))
    elif hasattr(data, "iloc"):
        data = data.set_axis(positions, axis=1)
    frame: nw.DataFrame[Any] = nw.from_native(data, eager_only=True)
    if frame.columns == positions:
        return frame
    return frame.rename(dict(zip(frame.columns, positions, strict=True)))


def group_columns_by_dtype(dtypes: Sequence[object]) -> list[list[int]]:
    """Return the positions of each distinct dtype, so that a group converts in one call."""
    groups = defaultdict(list)
    for position, dtype in enumerate(dtypes):
        groups[dtype].append(position)
    return list(groups.values())


def convert_frame(data: Any) -> Any:
    """Return the cells as an array of their common type, or as a sparse matrix. Null is NaN."""
    if hasattr(data, "iloc"):
        dtypes = set(data.dtypes)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return data.to_numpy(np.result_type(bool, *dtypes))
        if is_sparse_frame(data):
            return data.sparse.to_coo()
    columns = zip(get_column_names(data), wrap_frame(data).iter_columns(), strict=True)
    return np.array([_convert_column(name, column) for name, column in columns]).T


def _is_arrow(data: Any) -> bool:
    return hasattr(data, "rename_columns")


def _convert_column(name: str, column: nw.Series[Any]) -> Array:
    cells: Array = column.to_numpy()
    if cells.dtype.kind not in "biuf" or column.dtype == nw.Unknown:
        cells = np.full(len(column), np.nan)
        for row, (value, is_null) in enumerate(
            zip(column.to_list(), column.is_null(), strict=True)
        ):
            try:
                cells[row] = np.nan if is_null else float(value)
            except TypeError, ValueError:
                raise ValueError(
                    f"column {name!r} holds {value!r} in row {row}, which is not a number. Drop or "
                    "convert the column, use it as the index with set_index, or pass the "
                    "DataFrame to thetalink.read, which accepts names, text and yes/no."
                ) from None
    return cells.astype(bool) if ((cells == 0) | (cells == 1)).all() else cells
