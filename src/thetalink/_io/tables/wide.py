"""Reads a wide table, which has one row or column per item, according to its schema."""

from itertools import compress
from typing import Any, cast

import numpy as np

from thetalink._data.arrays import Array, Matrix, find_cell, format_cell_location
from thetalink._data.bits import Bits
from thetalink._data.storage import BitStorage, allocate_words
from thetalink._io.messages import format_count, format_list, format_option, quote_text
from thetalink._io.options import ColumnKey, ReadOptions
from thetalink._io.parsed_data import OutputKind, ParsedData
from thetalink._io.tables import validators
from thetalink._io.tables.columns import normalize_name
from thetalink._io.tables.dialects import GENE_TABLE
from thetalink._io.tables.rows import RowStream
from thetalink._io.tables.scanner import TableScanner
from thetalink._io.tables.schema import TableSchema
from thetalink._io.tables.statistics import AxisStatistics
from thetalink._io.tables.totals import find_totals

type _Statistics = tuple[AxisStatistics, AxisStatistics]  # of the rows, and of the columns
type _Masks = tuple[Array, Array]  # the rows, and the columns, that are kept


def apply_schema(
    rows: RowStream, schema: TableSchema, kind: OutputKind, options: ReadOptions
) -> ParsedData:
    """Convert all rows, validate the result, and leave out what the options exclude."""
    if options.missing == "farthest":
        raise ValueError(f"{format_option('missing', 'farthest')} applies only to distances")
    value_kind = schema.cell_parser.value_kind
    is_presence = kind == "bits" or value_kind != "numbers"
    scanner = TableScanner(rows, schema, is_presence, options)
    with np.errstate(over="ignore", invalid="ignore"):  # sums of huge values
        for block in rows.iter_blocks(schema.header_row_count, schema.column_count):
            scanner.add(block)
        _validate_scan(scanner)
        parsed = scanner.create_result(scanner.get_data())
        statistics = scanner.statistics.finish()
        is_kept = np.ones(scanner.row_count, bool), np.ones(scanner.width, bool)
        if options.totals != "keep" and value_kind == "numbers" and schema.vector_column is None:
            _remove_totals(scanner, parsed, statistics, is_kept)
        is_item_kept = is_kept[schema.items_in == "columns"]
        scanner.missing.resolve(parsed, is_item_kept, is_presence)
        if not options.defines_presence and not options.is_packed and value_kind == "numbers":
            _validate_values(scanner, parsed, statistics, is_kept)
    if is_presence:
        _describe_presence(scanner, parsed, statistics, is_kept)
    if not schema.label_columns and schema.items_in == "rows":
        is_kept = _account_for_blank_rows(scanner, parsed, is_kept[0]), is_kept[1]
    if not is_kept[0].all():
        parsed.keep_rows(is_kept[0])
    if not is_kept[1].all():
        parsed.column_names = parsed.column_names or list(map(str, range(scanner.width)))
        parsed.keep_columns(is_kept[1])
    return parsed


def convert_packed_bytes(table: Matrix, options: ReadOptions, has_feature_names: bool) -> Bits:
    """Return the bits in rows of packed bytes or 64-bit words."""
    options.reject("packed bits", "threshold", "present")
    if not isinstance(table, np.ndarray):
        raise ValueError(f"{format_option('packed', True)} does not apply to a sparse matrix")
    if table.dtype.kind != "u" or table.itemsize not in (1, 8):
        if match := find_cell(table, lambda cells: ~np.isin(cells, np.arange(256))):
            raise ValueError(f"{format_cell_location(match[0])} is {match[1]}, not a packed byte")
        table = table.astype(np.uint8)
    n_bits = options.n_bits or 8 * table.itemsize * table.shape[1]
    if not options.bitorder and (n_bits % 8 or has_feature_names):
        reason = "the features have names" if has_feature_names else "the last byte is partly used"
        raise ValueError(
            f"{reason}, so the bit order matters. Pass {format_option('bitorder', 'big')} for "
            f"numpy.packbits, or {format_option('bitorder', 'little')} for FPS and RDKit."
        )
    return Bits.from_packed(table, n_bits, cast(Any, options.bitorder))


def _validate_scan(scanner: TableScanner) -> None:
    schema = scanner.schema
    scanner.validate_rows()
    scanner.check_text_columns()
    if scanner.invalid_example:
        keys = list(map(schema.get_column_key, sorted(scanner.invalid_columns)[:51]))
        drop = format_option("drop", keys) if len(keys) <= 50 else format_option("drop")
        raise ValueError(
            scanner.invalid_example
            + (
                scanner.invalid_row_hint
                or f" Correct such cells, declare them with {format_option('missing_values')} or "
                f"{format_option('present')}, or leave out their columns with {drop}."
            )
        )
    if schema.dialect and (name := schema.dialect.constant_column):
        index = list(map(normalize_name, schema.column_names or [])).index(name)
        if len(values := sorted(set(scanner.annotations[index]))) > 1:
            raise ValueError(
                f"{schema.format_column(index)} has the values {format_list(values)}, so the file "
                "holds several tables. Keep the rows of one."
            )


def _remove_totals(
    scanner: TableScanner, parsed: ParsedData, statistics: _Statistics, is_kept: _Masks
) -> None:
    """Leave out the totals that are named so and add up. Raise for other suspects."""
    schema = scanner.schema
    suspects: dict[str, ColumnKey | None] = {}  # a description, and the value for `drop`
    for axis, names in enumerate((parsed.row_names, parsed.column_names)):
        # A mean is a valid coordinate, but never a valid item.
        include_summaries = scanner.is_presence or axis == (schema.items_in == "columns")
        for total in find_totals(statistics[axis], statistics[1 - axis], names, include_summaries):
            key: ColumnKey | None = None
            if axis:
                index = schema.feature_columns[total.position]
                description, key = schema.format_column(index), schema.get_column_key(index)
            elif names and (key := names[total.position] or None):
                description = f"row {quote_text(key)}"
            else:
                line = np.hstack(scanner.line_numbers)[total.position]
                description = scanner.rows.format_location(line)
            if not total.is_certain and scanner.options.totals != "drop":
                suspects[f"{description} {total.reason}"] = key
            is_kept[axis][total.position] = False
            parsed.omitted.append(f"{description} (totals)")
    if suspects:
        keys = list(suspects.values())
        has_unique_keys = len(set(keys) - {None}) == len(keys) <= 8
        drop = format_option("drop", keys) if has_unique_keys else format_option("totals", "drop")
        raise ValueError(
            f"{', and '.join(list(suspects)[:8])}. Leave out totals with {drop}, or pass "
            f"{format_option('totals', 'keep')}."
        )


def _validate_values(
    scanner: TableScanner, parsed: ParsedData, statistics: _Statistics, is_kept: _Masks
) -> None:
    schema, options, is_presence = scanner.schema, scanner.options, scanner.is_presence
    columns = AxisStatistics._make(
        [*(field[is_kept[1]] for field in statistics[1][:6]), *statistics[1][6:]]
    )
    example = scanner.nonbinary_example if columns.nonbinary_counts.any() else ""
    if is_presence and scanner.may_be_packed and options.packed is None:
        raise validators.make_packed_error(example)
    if example and not is_presence and schema.dialect is GENE_TABLE and options.items_in is None:
        raise ValueError(
            f"{example}, so the table could hold the genes of genomes or expression levels. Pass "
            f"{format_option('items_in', 'columns')} or {format_option('items_in', 'rows')}."
        )
    is_checked = options.columns is None and schema.vector_column is None
    is_checked = is_checked and not (schema.dialect and schema.dialect.items_in == "rows")
    if example and is_checked and scanner.missing.has_zeros:
        validators.reject_missing_code(columns, example)
    unlike_keys = _find_unlike_keys(scanner, parsed, statistics, is_kept) if is_checked else []
    if is_presence and example and 2 * len(unlike_keys) >= scanner.width * bool(unlike_keys):
        if scanner.negative_example:
            raise validators.make_negative_error(scanner.negative_example)
        if not schema.dialect:
            may_be_long = scanner.width <= 4 and not schema.label_columns
            has_zeros = scanner.missing.has_zeros
            validators.reject_measurements(
                columns, scanner.row_count, example, has_zeros, may_be_long
            )
    if unlike_keys:
        raise validators.make_unlike_error(unlike_keys, is_presence)


def _find_unlike_keys(
    scanner: TableScanner, parsed: ParsedData, statistics: _Statistics, is_kept: _Masks
) -> list[ColumnKey]:
    """Return the values for `drop` of all columns and rows that do not look like features."""
    schema, is_presence = scanner.schema, scanner.is_presence
    names = parsed.column_names or [""] * scanner.width
    is_transposed = schema.items_in == "columns" and not schema.dialect
    find_in_rows = (
        validators.find_unlike_vectors if is_transposed else validators.find_named_covariates
    )
    is_unlike = validators.find_unlike_vectors(
        statistics[1], scanner.row_count, is_kept[1], names, is_presence
    )
    is_unlike |= validators.find_outcome_columns(statistics[1], names) & is_kept[1]
    is_unlike |= np.isin(schema.feature_columns, list(schema.id_columns)) & is_kept[1]
    is_unlike[0] &= scanner.options.label_column is not False
    keys = list(map(schema.get_column_key, schema.feature_columns[is_unlike][:51]))
    if (labels := parsed.row_names) and (is_presence or schema.items_in == "columns"):
        keys += compress(
            labels, find_in_rows(statistics[0], scanner.width, is_kept[0], labels, is_presence)
        )
    return keys


def _describe_presence(
    scanner: TableScanner, parsed: ParsedData, statistics: _Statistics, is_kept: _Masks
) -> None:
    options, missing = scanner.options, scanner.missing
    is_binary = options.threshold is None and not statistics[1].nonbinary_counts[is_kept[1]].any()
    rule = "1" if is_binary else f"above {options.threshold or 0:g}"
    if options.present is not None:
        rule = format_list(list(map(str, options.present)))
    elif scanner.schema.cell_parser.value_kind == "tags":
        options.reject("locus tags", "threshold")
        rule = "a cell that is neither blank nor 0"
    elif missing.has_words:
        if not 0 <= (options.threshold or 0) < 1:
            options.reject("cells of yes and no", "threshold")
        rule = f"yes or {rule}" if missing.has_numbers.any() else "yes"
    parsed.presence_rule = rule
    # Where blank means absent, a heading between the rows reads as an item.
    if not missing.has_zeros and parsed.row_names and parsed.items_in == "rows":
        is_empty = is_kept[0] & (statistics[0].nonzero_counts == 0)
        if names := list(compress(parsed.row_names, is_empty)):
            parsed.notes.append(f"nothing is present in {format_list(names, 3)}")


def _account_for_blank_rows(scanner: TableScanner, parsed: ParsedData, is_kept: Array) -> Array:
    """Keep unnamed items identifiable by their position in the file. Return the new row mask.

    A blank row between others is an empty item where blank means absent. Otherwise the row is
    skipped, and the remaining items are named by their positions.
    """
    positions = scanner.rows.blank_rows.get_positions(np.hstack(scanner.line_numbers), False)
    kept_positions = positions[is_kept]
    row_count = int(kept_positions.max(initial=-1)) + 1
    if row_count == len(kept_positions):
        return is_kept
    data = parsed.data
    if (
        scanner.missing.has_zeros
        or not isinstance(data, Bits)
        or data.has_missing
        or not is_kept.all()
    ):
        parsed.row_names = list(map(str, positions.tolist()))
        parsed.notes.append("items are named by their row positions")
        return is_kept
    words = allocate_words(row_count, scanner.width)
    words[positions] = data._storage.values
    parsed.data = Bits._from_storage(BitStorage(words, None, row_count), scanner.width)
    for name, cells in parsed.annotations.items():
        by_position = dict(zip(positions.tolist(), cells, strict=True))
        parsed.annotations[name] = [by_position.get(row, "") for row in range(row_count)]
    parsed.notes.append(f"{format_count(row_count - len(positions), 'blank row')} kept as empty")
    return np.ones(row_count, bool)
