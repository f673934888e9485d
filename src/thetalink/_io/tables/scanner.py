"""Converts the rows of a wide table block by block, keeping only the result and statistics."""

from functools import partial
from itertools import chain
from operator import itemgetter

import numpy as np

from thetalink._data.arrays import Array, check_size
from thetalink._data.bits import Bits
from thetalink._data.packing import binarize_strict, pack_matrix
from thetalink._data.storage import BitStorage
from thetalink._io.messages import format_count, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.tables.cells import (
    BLANK,
    MISSING,
    NUMBER,
    QUALIFIED,
    TEXT,
    CellParser,
    get_decimal_hint,
    is_text,
)
from thetalink._io.tables.missing import MissingCells
from thetalink._io.tables.row_scanner import BASKETS_HINT, RowScanner
from thetalink._io.tables.rows import RowBlock, RowStream
from thetalink._io.tables.schema import TableSchema
from thetalink._io.tables.statistics import StatisticsAccumulator
from thetalink._io.tables.validators import resembles_packed_bytes
from thetalink._runtime.memory import require_memory


class TableScanner(RowScanner):
    """Applies a schema to blocks of rows, and records the first example of each anomaly."""

    def __init__(
        self, rows: RowStream, schema: TableSchema, is_presence: bool, options: ReadOptions
    ) -> None:
        super().__init__(rows, schema, options)
        self.is_presence = is_presence
        if schema.vector_column is not None:
            first_row = RowBlock([0], [rows.sample[schema.header_row_count]])
            self.width = max(len(first_row.read_vectors(schema.vector_column)[0]), 1)
        self.statistics = StatisticsAccumulator()
        self.missing = MissingCells(self.width, options.missing)
        self.invalid_columns: set[int] = set()
        self.invalid_example = self.invalid_row_hint = ""
        self.nonbinary_example = self.negative_example = ""
        self.may_be_packed = False
        self._words = bytearray()  # the packed rows
        self._numbers = bytearray()  # float64 rows, from the first value that bits cannot hold

    def _add_cells(self, block: RowBlock) -> None:
        kinds, values = self._convert(block)
        describe = partial(self._describe_cell, block)
        if kinds is None:
            self.missing.add_numbers(values)
        else:
            self._record_invalid_cells(block, kinds >= TEXT)
            self.missing.add(kinds, values, self.row_count, describe)
        present = binarize_strict(values)
        if present is None and not self.nonbinary_example:
            self.nonbinary_example = describe((values != 0) & (values != 1))
            self.may_be_packed = resembles_packed_bytes(values)
        if present is None and not self.negative_example and values.min() < 0:
            self.negative_example = describe(values < 0)
        is_binary = present is not None
        self.statistics.add(values if present is None else present.view(np.uint8), is_binary)
        if self.is_presence and (present is None or self.options.threshold):
            present = values > np.float64(self.options.threshold or 0)
            present = present if kinds is None else present & (kinds < BLANK)
        self._store(values, present)

    def get_data(self) -> Bits | Array:
        """Return the rows so far: `Bits`, unless numbers other than 0 and 1 must be kept."""
        if self._numbers:
            return np.frombuffer(self._numbers).reshape(self.row_count, self.width)
        words = np.frombuffer(self._words, np.uint64).reshape(self.row_count, -(-self.width // 64))
        return Bits._from_storage(BitStorage(words, None, self.row_count), self.width)

    def check_text_columns(self) -> None:
        """Record the annotation columns in which a row beyond the sample holds a number."""
        parser = CellParser(missing_values=self.schema.cell_parser.missing_values)
        for index in sorted(self.schema.text_columns):
            kinds, _ = parser.parse_all(self.annotations[index])
            if (is_number := (kinds == NUMBER) | (kinds == QUALIFIED)).any():
                row = int(is_number.argmax())
                line = self.rows.format_location(np.hstack(self.line_numbers)[row])
                self.invalid_columns.add(index)
                self.invalid_example = self.invalid_example or (
                    f"{line}, {self.schema.format_column(index)} is "
                    f"{quote_text(self.annotations[index][row])}, a number in a column of text."
                )

    def _store(self, values: Array, present: Array | None) -> None:
        check_size(self.row_count + len(values), self.width)
        if present is not None and not self._numbers:
            storage = pack_matrix(present, binarize_strict)
            assert storage is not None
            self._words += storage.values.data
            return
        require_memory(16 * (self.row_count + len(values)) * self.width, "the table", "")
        if not self._numbers:
            self._numbers = bytearray(np.asarray(self.get_data(), np.float64))
        self._numbers += np.ascontiguousarray(values, np.float64).data

    def _convert(self, block: RowBlock) -> tuple[Array | None, Array]:
        """Return the kinds of the feature cells, or None if all are numbers, and their values."""
        schema, parser = self.schema, self.schema.cell_parser
        values = None
        if schema.vector_column is not None:
            values = self._stack_vectors(block, schema.vector_column)
        elif parser.allows_bulk_conversion:
            values = block.read_numbers(schema.feature_columns, schema.column_count, parser.decimal)
        if values is None:
            rows, columns = self._pad_rows(block), schema.feature_columns.tolist()
            cells = map(itemgetter(*columns), rows)
            kinds, values = parser.parse_all(chain.from_iterable(cells) if columns[1:] else cells)
            return kinds.reshape(len(rows), -1), values.reshape(len(rows), -1)
        if values.dtype.kind != "f" or not (is_null := np.isnan(values)).any():
            return None, values
        null_kind = BLANK if schema.vector_column is None else MISSING
        return is_null * np.uint8(null_kind), np.where(is_null, 0, values)

    def _stack_vectors(self, block: RowBlock, index: int) -> Array:
        vectors = block.read_vectors(index)
        for line, vector in zip(block.line_numbers, vectors, strict=True):
            if len(vector) != self.width or np.isinf(vector).any():
                raise ValueError(
                    f"{self.rows.format_location(line)}, {self.schema.format_column(index)} is not "
                    f"a vector of {format_count(self.width, 'value')} like the first row's."
                    + BASKETS_HINT
                )
        return np.array(vectors)

    def _record_invalid_cells(self, block: RowBlock, is_invalid: Array) -> None:
        columns = self.schema.feature_columns
        if self.schema.vector_column is not None or not is_invalid.any():
            return
        self.invalid_columns.update(columns[is_invalid.any(axis=0)].tolist())
        if self.invalid_example:
            return
        row_index, position = divmod(int(is_invalid.argmax()), self.width)
        row, cell = block.read_row(row_index), self._describe_cell(block, is_invalid)
        if hint := get_decimal_hint(row[columns[position]]):
            raise ValueError(f"{cell}.{hint}")
        self.invalid_example = f"{cell}, which is neither a number nor yes or no."
        if self.schema.label_columns and 2 * sum(map(is_text, row)) > len(row) + 1:
            label = block.read_labels(self.schema.label_columns)[row_index]
            self.invalid_row_hint = (
                label and f" Leave out the row with {format_option('drop', [label])}."
            )
        if self.row_count + row_index < 3 and self.rows.header is None:
            self.invalid_example += (
                f" If the table starts lower, pass {format_option('skip_rows')}."
            )

    def _describe_cell(self, block: RowBlock, mask: Array) -> str:
        row_index, position = divmod(int(mask.argmax()), self.width)
        location = self.rows.format_location(block.line_numbers[row_index])
        if (index := self.schema.vector_column) is not None:
            value = block.slice_rows(row_index, row_index + 1).read_vectors(index)[0][position]
            return (
                f"{location}, {self.schema.format_column(index)}, element {position} is {value:g}"
            )
        index = int(self.schema.feature_columns[position])
        cell = "".join(block.read_row(row_index)[index : index + 1])
        content = (
            quote_text(cell) if cell else "blank" if self.rows.header is None else "null or NaN"
        )
        return f"{location}, {self.schema.format_column(index)} is {content}"
