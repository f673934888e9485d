"""Long tables, which have one row for each feature of each item."""

import re
from itertools import compress

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import format_count, format_list, format_option, quote_text
from thetalink._io.options import ColumnKey, ReadOptions
from thetalink._io.parsed_data import OutputKind, ParsedData
from thetalink._io.tables.cells import (
    BLANK,
    TEXT,
    CellParser,
    get_decimal_hint,
    is_text,
    resolve_decimal,
)
from thetalink._io.tables.columns import (
    find_column_index,
    get_column_index,
    is_definite_id_name,
    is_id_name,
    resolve_drop,
)
from thetalink._io.tables.header import (
    Header,
    count_title_rows,
    is_header_short,
    make_header_error,
    record_title,
)
from thetalink._io.tables.named_features import MissingNames, NameEncoder, build_result
from thetalink._io.tables.rows import RowBlock, RowStream, get_extent
from thetalink._io.tables.sample import Sample
from thetalink._io.tables.schema import format_column, get_column_key
from thetalink._io.tables.validators import make_negative_error

LONG_OPTIONS = ("item_column", "feature_column", "value_column")
# A 0 in such a column cannot mean that the feature is absent.
_NON_AMOUNT_NAME = re.compile(r"(?i).*(price|latitude|longitude)")


def read_long_table(rows: RowStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read the pairs in `item_column` and `feature_column`, as presences or as summed values."""
    item_key, feature_key = options.item_column, options.feature_column
    if item_key is None and feature_key is None and max(map(get_extent, rows.sample)) <= 3:
        item_key, feature_key = 0, 1
    if item_key is None or feature_key is None:
        raise ValueError(
            f"pass {format_option('item_column')} and {format_option('feature_column')}"
        )
    header = find_long_header(rows, [item_key, feature_key], options.header)
    names, width = header.names or [], header.column_count
    item_column = get_column_index(item_key, names, width, "item_column")
    feature_column = get_column_index(feature_key, names, width, "feature_column")
    if item_column == feature_column:
        raise ValueError("item_column and feature_column are the same column")
    dropped_columns, dropped_names = resolve_drop(options.drop, names, width)
    others = [j for j in range(width) if j not in (item_column, feature_column, *dropped_columns)]
    amounts = _Amounts(rows, header, others, kind == "numbers", options)
    missing = MissingNames(rows, options)

    items, features = NameEncoder(), NameEncoder()
    value_parts, blank_counts, skipped_count = [], np.zeros(2, int), 0
    featureless_items: list[str] = []
    for block in rows.iter_blocks(header.row_count, width):
        validate_row_lengths(rows, block, max(item_column, feature_column) + 1, width)
        columns = block.read_column(item_column), block.read_column(feature_column)
        is_named = np.ones(len(block), bool)
        for axis, cells in enumerate(columns):
            missing.validate(cells, block.line_numbers)
            if not missing.codes.isdisjoint(cells):
                is_named &= [cell not in missing.codes for cell in cells]
                blank_counts[axis] += cells.count("")
        items.add(compress(columns[0], is_named.tolist()))
        features.add(compress(columns[1], is_named.tolist()))
        featureless_items += compress(columns[0], (~is_named).tolist())
        skipped_count += int((~is_named).sum())
        value_parts.append(amounts.read_values(block, is_named)[is_named])
    amounts.reject_unused_amounts()
    (item_codes, item_names), (feature_codes, feature_names) = items.finish(), features.finish()
    for index, blank_count, distinct in zip(
        (item_column, feature_column), blank_counts, (item_names, feature_names), strict=True
    ):
        if blank_count > len(distinct) == len(item_codes) > 0:
            raise ValueError(
                f"{format_column(names, index)} has each name once and is blank in {blank_count:,} "
                "rows, as with merged cells. Repeat the name in every row."
            )
    known = {*item_names, *missing.codes}
    empty_items = [name for name in dict.fromkeys(featureless_items) if name not in known]
    if empty_items and options.missing is None and options.missing_values is None:
        raise ValueError(
            f"the only rows of {format_list(empty_items)} have no feature. Pass "
            f"{format_option('missing', 'absent')} to keep such items as empty, or "
            f"{format_option('missing', 'drop')} to leave them out."
        )
    if options.missing == "absent":
        item_names += empty_items
    values = np.concatenate([np.zeros(0, bool), *value_parts])
    entries = item_codes, feature_codes, values
    parsed = build_result(entries, len(item_names), feature_names, dropped_names, options)
    parsed.row_names = item_names
    parsed.layout = f"{format_column(names, item_column)} of a long table"
    if values.dtype == bool:
        parsed.presence_rule = amounts.rule or f"listed in {format_column(names, feature_column)}"
    else:
        parsed.notes.append("repeated rows are added, and absent rows are 0")
    if skipped_count:
        parsed.omitted.append(f"{format_count(skipped_count, 'row')} with a missing name")
    if empty_items and options.missing != "absent":
        parsed.omitted.append(f"{format_count(len(empty_items), 'item')} without a feature")
    if unused_count := width - len({item_column, feature_column, amounts.column} - {None}):
        parsed.omitted.append(format_count(unused_count, "other column"))
    return parsed


def validate_row_lengths(rows: RowStream, block: RowBlock, minimum: int, maximum: int) -> None:
    """Raise for a row with fewer than `minimum` cells, or with a filled cell beyond `maximum`."""
    if rows.header is not None or block.uniform_length == maximum:
        return
    for line, row in zip(block.line_numbers, block.read_rows(), strict=True):
        if len(row) < minimum or (len(row) > maximum and get_extent(row) > maximum):
            raise ValueError(
                f"{rows.format_location(line)} has {format_count(len(row), 'cell')}, but the table "
                f"has {maximum} columns"
            )


def find_long_header(rows: RowStream, keys: list[ColumnKey], has_header: bool | None) -> Header:
    """Locate the header of a table whose columns `keys` hold names."""
    if rows.header is not None:
        return Header(0, len(rows.header), rows.header)
    sample, start = rows.sample, count_title_rows(rows.sample)
    required = {key.strip().lower() for key in keys if isinstance(key, str) and not key.isdecimal()}
    if required and has_header is not False:
        matches = (i for i, row in enumerate(sample) if required <= set(map(str.lower, row)))
        start = next(matches, start)
    elif has_header is None:
        has_header = _is_header(rows, start, keys)
    record_title(rows, start)
    if has_header is False:
        return Header(start, max(map(len, sample[start:])), None)
    names = [""] * is_header_short(sample[start], sample[start + 1 :]) + sample[start]
    return Header(start + 1, len(names), names)


def _is_header(rows: RowStream, start: int, keys: list[ColumnKey]) -> bool:
    row, body = rows.sample[start], rows.sample[start + 1 :]
    below = [{other[j] for other in body if j < len(other)} for j in range(len(row))]
    columns = [find_column_index(key, (), len(row)) for key in keys]
    if any(j is not None and row[j] in below[j] for j in columns) or not any(map(is_text, row)):
        return False
    for cell, cells in zip(row, below, strict=True):
        if is_id_name(cell) or (is_text(cell) and not any(map(is_text, cells))):
            return True
    raise make_header_error(rows, start)


class _Amounts:
    """Applies `value_column`. Without it, finds the columns that would change the result."""

    def __init__(
        self,
        rows: RowStream,
        header: Header,
        others: list[int],
        needs_magnitude: bool,
        options: ReadOptions,
    ) -> None:
        self._needs_magnitude = needs_magnitude
        self._rows, self._names, self._options = rows, header.names, options
        self._examples: dict[int, str] = {}  # by column, the first cell that needs `value_column`
        self._unchecked: list[int] = []
        self.column = self.rule = None
        body, key = rows.sample[header.row_count :], options.value_column
        if key is not None and key is not False:
            self.column = get_column_index(
                key, header.names or [], header.column_count, "value_column"
            )
            rule = format_list(list(map(str, options.present or ())))
            rule = rule or f"above {options.threshold or 0:g}"
            self.rule = f"{rule} in {format_column(header.names, self.column)}"
        else:
            options.reject("a long table without value_column=", "threshold", "present")
        if key is None and body:
            is_text_column = Sample(body, header.column_count, CellParser()).is_mostly_text
            self._unchecked = [
                j for j in others if not is_text_column[j] and self._may_be_amount(j)
            ]
        cells = (cell for row in body for j, cell in enumerate(row) if j == self.column)
        decimal = resolve_decimal(
            cells, options.decimal, needs_magnitude or options.threshold is not None
        )
        self._parser = CellParser.from_options(options, decimal)

    def _may_be_amount(self, index: int) -> bool:
        if self._names is None:
            return True
        name = self._names[index][:100]
        return bool(name) and not (is_definite_id_name(name) or _NON_AMOUNT_NAME.fullmatch(name))

    def read_values(self, block: RowBlock, is_named: Array) -> Array:
        """Return each row's number if the metric needs it, or else whether it is a presence."""
        for index in set(self._unchecked) - self._examples.keys():
            cells = block.read_column(index)
            kinds, values = self._parser.parse_all(cell.replace(",", ".") for cell in cells)
            is_significant = values != 1 if self._needs_magnitude else values == 0
            if (mask := is_named & (kinds < BLANK) & is_significant).any():
                self._examples[index] = self._describe_cell(block, index, int(mask.argmax()))
        if self.column is None:
            return is_named
        options, cells = self._options, block.read_column(self.column)
        kinds, values = self._parser.parse_all(cells)
        if (mask := is_named & (kinds >= (TEXT if options.missing == "absent" else BLANK))).any():
            row = int(mask.argmax())
            hint = f" To count it as absent, pass {format_option('missing', 'absent')}."
            if kinds[row] >= TEXT:
                hint = (
                    get_decimal_hint(cells[row]) or f" For codes, pass {format_option('present')}."
                )
            cell = self._describe_cell(block, self.column, row)
            raise ValueError(f"{cell}, which is not a number.{hint}")
        if self._needs_magnitude:
            return values.astype(np.float64)
        if options.threshold is None and (mask := is_named & (values < 0)).any():
            raise make_negative_error(self._describe_cell(block, self.column, int(mask.argmax())))
        is_present: Array = (kinds < BLANK) & (values > np.float64(options.threshold or 0))
        return is_present

    def _describe_cell(self, block: RowBlock, column: int, row: int) -> str:
        location = self._rows.format_location(block.line_numbers[row])
        cell = quote_text(block.read_column(column)[row])
        return f"{location}, {format_column(self._names, column)} is {cell}"

    def reject_unused_amounts(self) -> None:
        """Raise if `value_column` is unset, but a numeric column could hold the amounts."""
        if not (columns := sorted(self._examples)):
            return
        keys = [get_column_key(self._names, index) for index in columns]
        raise ValueError(
            f"{self._examples[columns[0]]}, so a row may not count as 1. "
            f"Pass {' or '.join(format_option('value_column', key) for key in keys[:10])} if that "
            f"column decides, or {format_option('value_column', False)} to count every row."
        )
