"""Builds the `TableSchema` of a wide table from its dialect, the options and its first rows."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

import numpy as np

from thetalink._io.messages import LONG_TABLE_HINT, format_list, format_option
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import OutputKind
from thetalink._io.tables import content_checks
from thetalink._io.tables.cells import (
    BLANK,
    MISSING,
    TEXT,
    VECTOR,
    CellParser,
    detect_decimal,
    is_text,
    resolve_decimal,
)
from thetalink._io.tables.columns import (
    get_column_index,
    is_definite_id_name,
    is_id_name,
    is_remark_name,
    normalize_name,
    resolve_drop,
    select_columns,
)
from thetalink._io.tables.dialects import ALLELES, ROARY, Dialect, find_dialect
from thetalink._io.tables.header import find_header
from thetalink._io.tables.rows import RowStream
from thetalink._io.tables.sample import Sample, is_binary, is_enumeration
from thetalink._io.tables.schema import TableSchema, format_column, get_column_key

_MIN_ROWS_OF_UNNAMED_IDS = 8  # With fewer rows, the categories of a feature may well all differ.


def infer_schema(rows: RowStream, kind: OutputKind, options: ReadOptions) -> TableSchema:
    """Return the schema of a wide table, or raise if the sampled rows are another kind of data."""
    builder = _SchemaBuilder(rows, kind, options)
    schema = builder.build()
    if schema.is_categorical:
        content_checks.validate_categories(builder.sample, schema, rows, options)
    else:
        content_checks.validate_content(builder.sample, schema, kind, options)
    return schema


class _SchemaBuilder:
    """Assigns roles to columns. Those that remain in `is_feature` at the end hold the values."""

    def __init__(self, rows: RowStream, kind: OutputKind, options: ReadOptions) -> None:
        self.rows, self.kind, self.options = rows, kind, options
        decimal = options.decimal or detect_decimal(chain.from_iterable(rows.sample)) or "."
        parser = CellParser(decimal, missing_values=CellParser.from_options(options).missing_values)
        self.header = header = find_header(rows, parser, options)
        body = rows.get_body_sample(header.row_count, header.column_count)
        self.sample = Sample(body, header.column_count, parser)
        self.names = header.names or [""] * header.column_count
        self.is_feature = ~(self.sample.is_empty & [not name for name in self.names])
        self.first = int(self.is_feature.argmax())  # the first column that is not a margin
        if header.names is None:
            self.is_feature[self.first :] = True
        self.empty_columns = tuple(np.flatnonzero(~self.is_feature).tolist())
        self.is_selected = select_columns(options.columns, header.names or [], header.column_count)
        self.labels: tuple[int, ...] = ()
        self.id_columns: set[int] = set()
        self.omitted: defaultdict[str, list[int]] = defaultdict(list)

    def build(self) -> TableSchema:
        options, sample = self.options, self.sample
        dropped_columns, dropped_rows = resolve_drop(
            options.drop, self.header.names or [], self.header.column_count
        )
        self._omit(dropped_columns, "")
        dialect = self._find_dialect()
        is_label_fixed = self._apply_label_option()
        if dialect:
            self._apply_dialect(dialect, is_label_fixed)
        value_kind = dialect.value_kind if dialect else "numbers"
        vector_column = None if dialect else self._find_vector_column()
        if self.kind == "categories" and value_kind == "numbers" and vector_column is None:
            value_kind = "categories"
        if value_kind == "categories" and not (is_label_fixed or dialect):
            self._assign_category_labels()
        if value_kind in ("numbers", "scores"):
            if options.format is None and not dialect:
                content_checks.reject_pairwise_table(sample, self.names, self.is_feature, self.rows)
            self._assign_identifiers(vector_column, is_label_fixed or dialect is not None)
        self._omit(self._list_features(~self.is_selected), "not in columns=")
        features = np.flatnonzero(self.is_feature)
        needs_magnitude = self.kind not in ("bits", "categories") or options.threshold is not None
        decimal: str | None = "."
        if value_kind in ("numbers", "scores") and (
            self.rows.header is None or self.rows.string_columns
        ):
            columns = features.tolist()
            if self.rows.header is not None:
                columns = sorted(self.rows.string_columns.intersection(columns))
            cells = (row[j] for row in sample.rows for j in columns)
            decimal = resolve_decimal(cells, options.decimal, needs_magnitude)
        return TableSchema(
            column_count=self.header.column_count,
            column_names=self.header.names,
            feature_columns=features,
            items_in=options.items_in or (dialect or self.rows).items_in,
            cell_parser=CellParser.from_options(options, decimal, value_kind),
            header_row_count=self.header.row_count,
            label_columns=self.labels,
            vector_column=vector_column,
            annotation_columns=tuple(sorted(self.omitted["annotation"] + self.omitted["text"])),
            text_columns=frozenset(
                j for j in self.omitted["text"] if not is_remark_name(self.names[j])
            ),
            id_columns=frozenset(self.id_columns),
            empty_columns=() if self.rows.is_sample_complete else self.empty_columns,
            dropped_rows=frozenset(map(str.strip, dropped_rows)),
            omitted_columns=dict(self.omitted),
            dialect=dialect,
        )

    def _list_features(self, mask: object = True) -> list[int]:
        return [int(index) for index in np.flatnonzero(self.is_feature & np.asarray(mask))]

    def _omit(self, columns: Iterable[int], reason: str) -> None:
        for index in columns:
            if self.is_feature[index]:
                self.is_feature[index] = False
                self.omitted[reason].append(index)

    def _set_labels(self, *columns: int) -> None:
        self.labels = columns
        self.is_feature[list(columns)] = False

    def _find_dialect(self) -> Dialect | None:
        sample, first, dialect = self.sample, self.first, None
        if self.options.format == "alleles":
            return ALLELES
        if self.header.names and (sample.is_distinct(first) or len(self.names) > 4):
            has_no_numbers = (sample.kinds == TEXT).any(axis=0) | ~sample.values.any(axis=0)
            columns = list(range(first, len(self.names)))
            # An index follows the other columns. It identifies a table of tags only, because the
            # rows of a numeric DataFrame are its items until `items_in` says otherwise.
            if sample.is_mostly_text.mean() > 0.5:
                columns.sort(key=lambda j: j not in self.rows.index_columns)
            names, first_row = ([row[j] for j in columns] for row in (self.names, sample.rows[0]))
            dialect = find_dialect(names, first_row, has_no_numbers[columns].tolist())
        if dialect and dialect.value_kind == "alleles":
            # Under a metric for numbers, `validate_content` rejects cells that look like alleles.
            is_declined = self.options.format or self.options.defines_presence
            dialect = None if is_declined or self.kind == "numbers" else dialect
        has_tags = dialect is not None and dialect.value_kind == "tags"
        if self.options.format == "roary" and not has_tags:
            return ROARY
        return None if has_tags and self.options.format == "table" else dialect

    def _apply_label_option(self) -> bool:
        """Apply `label_column` or the format's index. Return whether either decides the labels."""
        key, index_columns = self.options.label_column, self.rows.index_columns
        if key is None:
            self._set_labels(*index_columns)
            return bool(index_columns)
        if key is not False:
            names, count = self.header.names or [], self.header.column_count
            self._set_labels(get_column_index(key, names, count, "label_column"))
        self._omit(index_columns, "index")
        return True

    def _apply_dialect(self, dialect: Dialect, is_label_fixed: bool) -> None:
        names = list(map(normalize_name, self.names))
        if dialect.label is not None and not is_label_fixed:
            label = normalize_name(dialect.label)
            self._set_labels(names.index(label) if label and label in names else self.first)
        is_row_number = self._is_row_number(self.first)
        if dialect.value_kind == "alleles":  # Unnamed row numbers precede a column of names.
            is_row_number &= bool(
                dialect.exact_labels or self.sample.is_text[self.first + 1 :][:1].any()
            )
            if not is_label_fixed:
                self._set_labels(self.first + is_row_number)
            self._omit(self._list_features([name[:1] == "#" for name in self.names]), "annotation")
        if is_row_number:
            self._omit([self.first], "row numbers")
        annotations = dialect.get_annotation_names()
        self._omit((j for j, name in enumerate(names) if name in annotations), "annotation")
        if dialect.value_kind == "tags":
            self._omit(self._list_features(list(map(is_remark_name, self.names))), "annotation")

    def _find_vector_column(self) -> int | None:
        """Return the column whose cells are bit strings or lists of numbers."""
        if self.rows.vector_column is not None:
            return self.rows.vector_column
        sample, columns = self.sample, self._list_features(self.is_selected)
        for index in columns:
            if (sample.kinds[:, index] == VECTOR).any():
                return index
            if len(sample.rows[0][index]) < 6:
                continue
            # Short strings of 0 and 1 in a first column could be identifiers.
            cells, others = sample.get_cells(index), ~sample.is_mostly_text[columns[1:]]
            is_bit_string = all(len(cell) >= 6 and not cell.strip("01") for cell in cells)
            has_leading_zero = any(cell[0] == "0" for cell in cells)
            if is_bit_string and has_leading_zero and (index != self.first or not others.any()):
                return index
        return None

    def _assign_identifiers(self, vector_column: int | None, is_label_fixed: bool) -> None:
        """Take the columns of text or identifiers out of the features, and choose the labels."""
        sample, first = self.sample, self.first
        is_coded = content_checks.find_coded_columns(sample, self.options)
        candidates = [
            index
            for index in self._list_features(~is_coded | (np.arange(len(is_coded)) == first))
            if index != vector_column and self._holds_identifiers(index, is_coded[index])
        ]
        if not is_label_fixed:
            is_numeric = self.is_feature[first] and first not in (*candidates, vector_column)
            if is_numeric and self._are_numeric_ids(candidates, vector_column):
                candidates.insert(0, first)
            # Labels may repeat occasionally. Values that mostly repeat are classes.
            is_varied = 2 * len(set(sample.get_cells(first))) > len(sample.rows)
            usable = [j for j in candidates if sample.is_distinct(j) or (j == first and is_varied)]
            if usable:
                self._set_labels(min(usable, key=self._is_row_number))
        for index in candidates:
            if self._is_row_number(index) and sample.is_distinct(index):
                self._omit([index], "row numbers")
            elif sample.is_text[index] or is_remark_name(self.names[index]):
                self._omit([index], "text")
            else:
                self.id_columns.add(index)

    def _assign_category_labels(self) -> None:
        """Take the first column as labels if it identifies the rows. Raise if that is unclear."""
        sample, index, name = self.sample, self.first, self.names[self.first]
        if not (self.is_feature[index] and sample.is_distinct(index)):
            return
        is_named = self.header.names is not None and (not name or is_id_name(name))
        if not is_named and self.options.columns is not None and self.is_selected[index]:
            return
        is_varied_text = sample.is_text[index] and len(sample.rows) >= _MIN_ROWS_OF_UNNAMED_IDS
        if not (is_named or is_varied_text) and self.is_selected[index]:
            raise self._make_label_error(index)
        self._set_labels(index)

    def _make_label_error(self, index: int, hint: str = "") -> ValueError:
        names, cells = self.header.names, self.sample.get_cells(index)
        return ValueError(
            f"{format_column(names, index)} ({format_list(cells[:3])}, ...) could hold ids or "
            f"values. Pass {format_option('label_column', get_column_key(names, index))}, or "
            f"{format_option('label_column', False)} to keep it as a feature.{hint}"
        )

    def _is_row_number(self, index: int) -> bool:
        """Return whether a column is the unnamed one that R and pandas write first."""
        is_unnamed = normalize_name(self.names[index]) in ("", "x", "1", "unnamed0")
        return index == self.first and is_unnamed and self.sample.is_integer(index)

    def _holds_identifiers(self, index: int, is_coded: bool) -> bool:
        sample, name = self.sample, self.names[index]
        if sample.is_mostly_text[index]:
            return not is_coded
        if sample.is_empty[index]:
            has_zeros = ((sample.kinds < BLANK) & (sample.values == 0)).any()
            return is_remark_name(name) and bool(has_zeros)
        if index == self.first and self.options.label_column is False:
            return False
        if index == self.first and self.header.names and not name:
            return True
        is_string = index in self.rows.string_columns
        if is_string and sample.values[:, index].max() > 1:
            is_other_typed = len(self.rows.string_columns) < self.header.column_count / 2
            if is_other_typed and sample.is_integer(index) and sample.values[:, index].all():
                return True
        if index != self.first:
            is_last = index == self.header.column_count - 1 and len(sample.rows) >= 8
            if is_last and self.kind == "bits" and is_enumeration(sample.values[:, index]):
                return True
            is_named = len(sample.rows) > 3 and is_definite_id_name(name)
            return is_named and sample.is_integer(index) and sample.is_distinct(index)
        has_codes = any(is_text(cell) or re.match(r"0\d", cell) for cell in sample.get_cells(index))
        is_named = is_id_name(name) and (
            len(sample.rows) > 2 or bool(sample.values[:, index].max() > 1)
        )
        has_gaps = np.isin(sample.kinds[:, index], (BLANK, MISSING)).sum() > 1
        return (is_named or (has_codes and not has_gaps)) and sample.is_distinct(index)

    def _are_numeric_ids(self, identifiers: list[int], vector_column: int | None) -> bool:
        """Return whether a first column of integers names the rows. Raise if that is ambiguous."""
        sample, index = self.sample, self.first
        values = sample.values[:, index]
        others = sample.values[:, sorted(set(self._list_features()) - {index, *identifiers})]
        count, is_bits = len(values), self.kind == "bits"
        if not sample.is_integer(index) or values.max() <= 1:
            return False
        if vector_column is not None or not self.is_selected[index]:
            return not identifiers and sample.is_distinct(index)
        if count < 3 or not others.size or self.options.columns is not None:
            return False
        if not sample.is_distinct(index):
            # In a long table, the rows of an item are adjacent and differ in the next column.
            is_grouped = count >= 12 and others.shape[1] < 3 and (np.diff(values) >= 0).all()
            is_long = is_grouped and len(set(zip(values, others[:, 0], strict=True))) == count
            is_named = is_id_name(self.names[index]) and (values == 0).mean() < 0.4
            is_ambiguous = bool(is_named or (is_long and is_bits))
        elif not is_bits:
            is_ambiguous = count >= 5 and is_enumeration(values)
        elif count >= 5 and is_enumeration(values):
            return True
        elif is_binary(others) and (count > 3 or values.min() > 0):
            return not identifiers
        else:
            is_sorted = count >= 6 and (np.diff(values) > 0).all()
            is_only_full = count >= 8 and values.min() > 0 and not (others > 0).all(axis=0).any()
            is_ambiguous = bool(is_enumeration(values) or is_sorted or is_only_full)
        if not is_ambiguous:
            return False
        may_be_long = is_bits and (identifiers or others.shape[1] < 4)
        raise self._make_label_error(index, LONG_TABLE_HINT if may_be_long else "")
