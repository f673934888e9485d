"""Statistics of each row and column of a wide table, accumulated one block at a time."""

from typing import NamedTuple

import numpy as np

from thetalink._data.arrays import Array

TAIL_LENGTH = 3  # the number of final rows and columns that are kept to test for totals


class AxisStatistics(NamedTuple):
    """Statistics with one entry per *vector*: per row, or per column."""

    sums: Array
    nonzero_counts: Array
    nonbinary_counts: Array  # values other than 0 and 1
    fraction_counts: Array  # values that are not integers
    minima: Array
    maxima: Array
    first: Array  # the first vector itself
    tail: Array  # the last `TAIL_LENGTH` vectors


class StatisticsAccumulator:
    """Computes `AxisStatistics` for both axes without keeping the table."""

    def __init__(self) -> None:
        self._row_parts: list[Array] = []  # six statistics, then the first and last columns
        self._columns = np.zeros((6, 0))
        self._edge_rows = np.zeros((0, 0))  # the first row, then the last ones

    def add(self, values: Array, is_binary: bool) -> None:
        """Add a block of rows. `is_binary` states that `values` is uint8 and only 0 or 1."""
        rows, columns = _summarize(values, is_binary)
        self._row_parts.append(np.vstack([rows, values.T[:1], values.T[-TAIL_LENGTH:]]))
        if len(self._row_parts) == 1:
            self._columns = columns
            self._edge_rows = np.vstack([values[:1], values[-TAIL_LENGTH:]], dtype=np.float64)
            return
        self._columns[:4] += columns[:4]
        np.minimum(self._columns[4], columns[4], out=self._columns[4])
        np.maximum(self._columns[5], columns[5], out=self._columns[5])
        tail = np.vstack([self._edge_rows[1:], values[-TAIL_LENGTH:]])[-TAIL_LENGTH:]
        self._edge_rows = np.vstack([self._edge_rows[:1], tail])

    def finish(self) -> tuple[AxisStatistics, AxisStatistics]:
        """Return the statistics of the rows and of the columns."""
        rows = np.hstack(self._row_parts)
        return (
            AxisStatistics._make([*rows[:6], self._edge_rows[0], self._edge_rows[1:]]),
            AxisStatistics._make([*self._columns, rows[6], rows[7:]]),
        )


def _summarize(values: Array, is_binary: bool) -> list[Array]:
    """Return the first six statistics of each row, and of each column."""
    if is_binary:
        counts = [values.sum(axis, np.uint32) for axis in (1, 0)]
        return [
            np.array([count, count, 0 * count, 0 * count, count == length, count > 0], np.float64)
            for count, length in zip(counts, values.shape[::-1], strict=True)
        ]
    is_nonzero = values != 0
    masks = is_nonzero, is_nonzero & (values != 1), values != np.floor(values)
    return [
        np.array(
            [
                values.sum(axis, np.float64),
                *(mask.sum(axis, np.uint32) for mask in masks),
                values.min(axis),
                values.max(axis),
            ],
            np.float64,
        )
        for axis in (1, 0)
    ]
