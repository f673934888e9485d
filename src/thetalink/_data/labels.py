"""Separates the names of items and features from DataFrames, Series and dicts."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from thetalink._data.frames import convert_frame, get_column_names, get_index, is_data_frame
from thetalink._data.objects import is_object_row

type Names = tuple[str, ...] | None


def split_labels(data: Any) -> tuple[Any, Names, Names]:
    """Return the cells or a list of rows, the item names and the feature names.

    Rows that list their features become sets. Any other data is returned unchanged.
    """
    if is_data_frame(data):
        return convert_frame(data), as_names(get_index(data)), as_names(get_column_names(data))
    if isinstance(data, Mapping) and not hasattr(data, "tocsr"):  # a DOK matrix is also a dict
        rows = _convert_member_lists(list(data.values()))
        if rows and not any(map(is_object_row, rows)):
            raise TypeError(
                "a dict must map each item to a set, a list of feature names or an RDKit vector. "
                "Convert lists of feature indices to sets, and pass a dict of columns to "
                "pandas.DataFrame first."
            )
        return rows, as_names(data), None
    if getattr(data, "ndim", None) == 1 and getattr(data, "dtype", None) == np.dtype(object):
        return _convert_member_lists(list(data)), as_names(getattr(data, "index", None)), None
    if isinstance(data, Iterator):
        data = list(data)
    return (_convert_member_lists(data) if isinstance(data, list | tuple) else data), None, None


def as_names(labels: Iterable[object] | None) -> Names:
    """Return `labels` as text."""
    if labels is None:
        return None
    # pandas lists its strings ten times as fast as it iterates over them.
    return tuple(map(str, labels.to_list() if hasattr(labels, "to_list") else labels))


def _convert_member_lists(rows: Any) -> Any:
    """Return `rows` as sets if they are lists of names, or ragged lists of indices."""
    if not all(isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1 for row in rows):
        return rows
    first_row = next(filter(len, rows), ())
    if any(isinstance(cell, str) and not _is_numeral(cell) for cell in first_row):
        return list(map(set, rows))
    if len(set(map(len, rows))) < 2:
        return rows
    for index, row in enumerate(rows):
        are_members = all(isinstance(cell, str | numbers.Integral) for cell in row)
        if not are_members or len(set(row)) < len(row):
            raise ValueError(
                f"the rows differ in length, and row {index} is not a list of distinct feature "
                "indices or names. Pass rows of equal length, or sets."
            )
    return list(map(set, rows))


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
