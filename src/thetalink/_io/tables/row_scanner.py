"""The part of reading a wide table that does not depend on what its feature cells hold."""

from abc import ABC, abstractmethod
from collections import defaultdict
from itertools import compress

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._io.messages import format_count, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import ParsedData
from thetalink._io.tables.columns import make_unknown_column_error
from thetalink._io.tables.dialects import GENE_TABLE
from thetalink._io.tables.rows import Row, RowBlock, RowStream, get_extent
from thetalink._io.tables.schema import TableSchema

BASKETS_HINT = f" For a list of features in each row, pass {format_option('format', 'baskets')}."


class RowScanner(ABC):
    """Drops rows and collects labels and annotations. A subclass converts the feature cells."""

    def __init__(self, rows: RowStream, schema: TableSchema, options: ReadOptions) -> None:
        self.rows, self.schema, self.options = rows, schema, options
        self.row_count, self.width = 0, len(schema.feature_columns)
        self.line_numbers: list[Array] = []
        self.labels: list[str] = []
        self.annotations: defaultdict[int, list[str]] = defaultdict(list)
        self.unmatched_rows = set(schema.dropped_rows)

    @abstractmethod
    def _add_cells(self, block: RowBlock) -> None:
        """Convert the feature cells of a block that follows the first `row_count` rows."""

    def add(self, block: RowBlock) -> None:
        """Convert one block."""
        schema = self.schema
        if not len(block := self._drop_rows(block)):
            return
        self._check_empty_columns(block)
        self._add_cells(block)
        if schema.label_columns:
            self.labels += block.read_labels(schema.label_columns)
        for index in schema.annotation_columns:
            if schema.items_in == "rows" or index in schema.text_columns:
                self.annotations[index] += block.read_column(index)
        self.line_numbers.append(np.array(block.line_numbers))
        self.row_count += len(block)

    def validate_rows(self) -> None:
        """Raise if `drop` names an unknown row, or if no row is left."""
        schema = self.schema
        if self.unmatched_rows:
            unknown, names = sorted(self.unmatched_rows), schema.column_names or []
            raise make_unknown_column_error("drop", unknown, names, schema.column_count)
        if not self.row_count:
            raise ValueError("no rows are left to read")

    def create_result(self, data: Bits | Categorical | Array) -> ParsedData:
        """Return `data` with the names, annotations and omissions of the table."""
        schema, names = self.schema, self.schema.column_names
        parsed = ParsedData(
            data,
            self.labels if schema.label_columns else None,
            items_in=schema.items_in,
            omitted=schema.describe_omissions(),
        )
        if schema.dialect and schema.dialect is not GENE_TABLE:
            parsed.notes.append(f"{schema.dialect.name} layout")
        if schema.vector_column is not None:
            parsed.notes.append(f"features from {schema.format_column(schema.vector_column)}")
        elif names:
            parsed.column_names = [names[index] or str(index) for index in schema.feature_columns]
        if schema.items_in == "rows":
            parsed.annotations = {
                str(schema.get_column_key(index)): cells
                for index, cells in self.annotations.items()
            }
            if schema.label_columns and schema.label_columns != self.rows.index_columns:
                parsed.notes.append(f"names from {schema.format_column(schema.label_columns[0])}")
        return parsed

    def _drop_rows(self, block: RowBlock) -> RowBlock:
        if not (self.schema.dropped_rows and self.schema.label_columns):
            return block
        labels = block.read_labels(self.schema.label_columns)
        is_kept = [label not in self.schema.dropped_rows for label in labels]
        if all(is_kept):
            return block
        self.unmatched_rows.difference_update(labels)
        return block.select_rows(is_kept)

    def _check_empty_columns(self, block: RowBlock) -> None:
        for index in self.schema.empty_columns:
            if line := next(compress(block.line_numbers, block.read_column(index)), None):
                raise ValueError(
                    f"{self.rows.format_location(line)} is the first with a cell in column "
                    f"{index}, which has no name. Name the column in a header."
                )

    def _pad_rows(self, block: RowBlock) -> list[Row]:
        """Return the rows with at least `column_count` cells, or raise for a ragged one."""
        rows, expected = block.read_rows(), self.schema.column_count
        if all(len(row) == expected for row in rows) or self.rows.header is not None:
            return rows
        for line, row in zip(block.line_numbers, rows, strict=True):
            actual = max(get_extent(row), min(len(row), expected))
            if actual > expected:
                hint = f"Delete {quote_text(row[actual - 1].strip())}, or name its column."
            elif actual <= self.schema.feature_columns[-1] and not self.options.missing:
                policy = "pairwise" if self.schema.is_categorical else "absent"
                hint = f"To fill short rows, pass {format_option('missing', policy)}."
            else:
                continue
            raise ValueError(
                f"{self.rows.format_location(line)} has {format_count(actual, 'cell')}, but the "
                f"table has {format_count(expected, 'column')}. {hint}{BASKETS_HINT}"
            )
        return [row + ["NA"] * (expected - len(row)) for row in rows]
