"""A table as a stream of row blocks, independent of the file format."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import format_count, quote_text
from thetalink._io.tables.cells import is_text

type Row = list[str]

# The sample is as long as any of these (rows, cells) limits allows.
_SAMPLE_LIMITS = ((1000, 25_000), (20, 2_000_000), (5, 1 << 62))
_MAX_FOOTNOTES = 20
_BIT_VALUES = np.full(256, np.inf, np.float32)  # by character; infinity marks an invalid one
_BIT_VALUES[list(b"01?-")] = 0, 1, np.nan, np.nan


class CellSpans(NamedTuple):
    """Cells in row-major order, as ranges of UTF-8 text."""

    text: bytes
    starts: Array
    lengths: Array


class RowBlock:
    """Rows of text cells. Subclasses read columns and numbers without creating every string."""

    def __init__(self, line_numbers: Sequence[int], rows: list[Row]) -> None:
        self.line_numbers, self._rows = line_numbers, rows

    def __len__(self) -> int:
        return len(self.line_numbers)

    @cached_property
    def uniform_length(self) -> int:
        """The number of cells in every row, or 0 if that is not known without reading them."""
        return 0

    def slice_rows(self, start: int, stop: int) -> RowBlock:
        """Return the rows from `start` up to `stop`."""
        return RowBlock(self.line_numbers[start:stop], self._rows[start:stop])

    def select_rows(self, is_kept: list[bool]) -> RowBlock:
        """Return the rows where `is_kept` is true."""
        line_numbers = list(compress(self.line_numbers, is_kept))
        return RowBlock(line_numbers, list(compress(self.read_rows(), is_kept)))

    def read_rows(self) -> list[Row]:
        """Return all cells. Rows may differ in length."""
        return self._rows

    def read_row(self, index: int) -> Row:
        """Return the cells of one row, without surrounding space."""
        return list(map(str.strip, self.slice_rows(index, index + 1).read_rows()[0]))

    def read_column(self, index: int) -> list[str]:
        """Return the cells of a column without surrounding space, and "" where a row is short."""
        return [row[index].strip() if index < len(row) else "" for row in self.read_rows()]

    def read_labels(self, indices: tuple[int, ...]) -> list[str]:
        """Return the row names. The levels of a MultiIndex form a tuple."""
        if len(indices) == 1:
            return self.read_column(indices[0])
        return list(map(str, zip(*map(self.read_values, indices), strict=True)))

    def read_values(self, index: int) -> list[Any]:
        """Return the cells of a column with their stored types."""
        return self.read_column(index)

    def read_members(self, index: int) -> list[Row] | None:
        """Return the members of each cell, if the column has a list or map type."""
        return None

    def read_numbers(self, columns: Array, column_count: int, decimal: str | None) -> Array | None:
        """Return `columns` if each row has `column_count` cells and these are plain numbers.

        NaN stands for a null cell of a typed table.
        """
        return None

    def read_spans(self, columns: Array, column_count: int) -> CellSpans | None:
        """Return `columns` if each row is `column_count` unquoted cells of delimited text."""
        return None

    def read_vectors(self, index: int) -> list[Array]:
        """Return the bit string or number list in each cell of a column.

        An element is NaN if it is missing, and infinite if it is invalid.
        """
        return list(map(_parse_vector, self.read_column(index)))


def _parse_vector(cell: str) -> Array:
    if not cell.startswith("["):
        return _BIT_VALUES[np.frombuffer(cell.encode().translate(None, b" ,;"), np.uint8)]
    text = cell.strip("[]").lower().replace("true", "1").replace("false", "0")
    try:
        return np.array(re.findall(r"[^,\s]+", text.replace("none", "nan")), np.float64)
    except ValueError:
        return np.array([np.inf])


class BlankRows:
    """The line numbers of the blank rows that a reader skipped."""

    def __init__(self) -> None:
        self.with_cells = array("q")  # such as ",,"
        self.without_cells = array("q")

    def add(self, line_number: int, has_cells: bool) -> None:
        """Record one blank row."""
        (self.with_cells if has_cells else self.without_cells).append(line_number)

    def get_positions(self, line_numbers: Array, include_empty_lines: bool) -> Array:
        """Return the position of each data row when the blank rows between them are counted."""
        blanks = np.sort([*self.with_cells, *(self.without_cells if include_empty_lines else ())])
        counts = np.searchsorted(blanks, line_numbers)
        is_double_spaced = len(counts) > 2 and np.diff(counts).all()
        positions: Array = np.arange(len(counts)) + (0 if is_double_spaced else counts - counts[0])
        return positions


@dataclass
class RowStream:
    """The non-blank rows of a table, with a copy of the first ones for inference."""

    blocks: Iterator[RowBlock]
    row_unit: str = "line"  # what messages call a row
    header: Row | None = None  # set by typed formats, which store it apart from the rows
    index_columns: tuple[int, ...] = ()  # the columns that the format marks as row names
    string_columns: frozenset[int] = frozenset()  # the columns that the format types as text
    vector_column: int | None = None  # the column that the format defines as bit strings
    items_in: str = "rows"
    blank_rows: BlankRows = field(default_factory=BlankRows)
    error_hint: str = ""  # appended to every error about this table
    notes: list[str] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
    sample: list[Row] = field(default_factory=list)
    sample_lines: list[int] = field(default_factory=list)
    is_sample_complete: bool = True  # whether `sample` holds all rows
    _buffered: list[RowBlock] = field(default_factory=list)

    def load_sample(self) -> None:
        """Fill `sample`, without consuming any row."""
        width = 1
        for block in filter(len, self.blocks):
            self._buffered.append(block)
            width = max(width, *map(len, block.slice_rows(0, 5).read_rows()))
            size = max(min(rows, cells // width) for rows, cells in _SAMPLE_LIMITS)
            part = block.slice_rows(0, max(size - len(self.sample), 0))
            self.sample += [list(map(str.strip, row)) for row in part.read_rows()]
            self.sample_lines += part.line_numbers
            if len(self.sample) >= size:
                self.is_sample_complete = False
                break
        if not self.sample:
            raise ValueError("the table has no rows")

    def get_body_sample(self, skip_count: int, column_count: int) -> list[Row]:
        """Return the sampled rows after the first `skip_count`, without footnotes."""
        rows = self.sample[skip_count:]
        if not rows:
            raise ValueError("the table has a header, but no rows below it")
        if not self.is_sample_complete:
            return rows
        tail = RowBlock(self.sample_lines[skip_count:], rows)
        return rows[: len(rows) - len(self._find_footnotes([tail], column_count))]

    def iter_blocks(self, skip_count: int, column_count: int = 0) -> Iterator[RowBlock]:
        """Consume the rows after the first `skip_count`.

        Footnotes are left out if `column_count` is given.
        """
        pending: list[RowBlock] = []  # the last blocks, which may hold footnotes
        for source in (self._buffered, self.blocks):
            for block in source:
                if skip_count < len(block):
                    pending.append(block.slice_rows(skip_count, len(block)))
                skip_count = max(skip_count - len(block), 0)
                while len(pending) > 1 and sum(map(len, pending[1:])) > _MAX_FOOTNOTES:
                    yield pending.pop(0)
        if footnotes := self._find_footnotes(pending, column_count):
            count = format_count(len(footnotes), self.row_unit)
            self.omitted.append(f"{count} below the table ({quote_text(footnotes[0])})")
        remaining_count = sum(map(len, pending)) - len(footnotes)
        for block in pending:
            if remaining_count > 0:
                yield block.slice_rows(0, remaining_count)
            remaining_count -= len(block)

    def _find_footnotes(self, blocks: list[RowBlock], column_count: int) -> list[str]:
        """Return the final rows of one text each that are comments, set apart or too short."""
        if self.header is not None or column_count < 2:
            return []
        tail = [(block, i) for block in blocks for i in range(len(block))[-_MAX_FOOTNOTES:]]
        texts: list[str] = []
        footnote_count = 0
        while len(tail) > 1 and len(texts) < _MAX_FOOTNOTES:
            (block, index), (previous_block, previous_index) = tail.pop(), tail[-1]
            row = block.read_row(index)
            if count_filled(row) != 1 or not is_text(text := "".join(row)):
                break
            texts.append(text)
            has_gap = block.line_numbers[index] > previous_block.line_numbers[previous_index] + 1
            if text[0] in "#*`" or (" " in text and (has_gap or len(row) < column_count)):
                footnote_count = len(texts)
        return texts[:footnote_count][::-1]

    def format_location(self, line_number: int) -> str:
        """Return "line 7" or "row 7"."""
        return f"{self.row_unit} {line_number}"


def get_extent(row: Row) -> int:
    """Return the length of `row` without its trailing blank cells."""
    return next((length for length in range(len(row), 0, -1) if row[length - 1].strip()), 0)


def count_filled(row: Row) -> int:
    """Return the number of non-empty cells."""
    return len(row) - row.count("")
