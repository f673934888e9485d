"""The parsed first rows of a table, from which its schema is inferred."""

from itertools import chain

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.tables.cells import BLANK, LETTER, NUMBER, QUALIFIED, TEXT, WORD, CellParser
from thetalink._io.tables.rows import Row


class Sample:
    """The kinds and values of rows padded to `column_count`, and masks over the columns."""

    def __init__(self, rows: list[Row], column_count: int, parser: CellParser) -> None:
        self.rows = [(row + [""] * (column_count - len(row)))[:column_count] for row in rows]
        kinds, values = parser.parse_all(chain.from_iterable(self.rows))
        self.kinds = kinds = kinds.reshape(-1, column_count)
        self.values = values.reshape(-1, column_count).astype(np.float64)
        is_keyword = (kinds == WORD) | (kinds == LETTER)
        text_counts, keyword_counts = (kinds == TEXT).sum(axis=0), is_keyword.sum(axis=0)
        number_counts = ((kinds == NUMBER) | (kinds == QUALIFIED)).sum(axis=0)
        yes_counts = (is_keyword & (self.values == 1)).sum(axis=0)
        # "F" beside "M" is text, but "maybe" beside "yes" and "no" is an invalid cell.
        is_yes_no = (
            (yes_counts > 0) & (yes_counts < keyword_counts) & (keyword_counts > text_counts)
        )
        self.is_mostly_text = (
            (text_counts > number_counts) & (4 * text_counts >= keyword_counts) & ~is_yes_no
        )
        self.is_text = self.is_mostly_text & (number_counts == 0)
        self.is_numeric = (number_counts > 0) & (keyword_counts == 0)
        self.is_empty = (kinds == BLANK).all(axis=0)

    def get_cells(self, index: int) -> list[str]:
        """Return the non-empty cells of a column."""
        return [row[index] for row in self.rows if row[index]]

    def is_distinct(self, index: int) -> bool:
        """Return whether a column identifies the rows. One may be unnamed, as totals often are."""
        cells, row_count = self.get_cells(index), len(self.rows)
        return len(set(cells)) == len(cells) >= max(row_count - 1, 0.6 * row_count)

    def is_integer(self, index: int) -> bool:
        """Return whether every cell of a column is an integer."""
        return bool(((self.kinds[:, index] == NUMBER) & (self.values[:, index] % 1 == 0)).all())


def is_enumeration(values: Array) -> bool:
    """Return whether `values` count up from 0 or 1."""
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def is_binary(values: Array) -> bool:
    """Return whether all `values` are 0 or 1."""
    return bool(((values == 0) | (values == 1)).all())
