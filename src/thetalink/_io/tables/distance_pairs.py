"""Distances or similarities with one row per pair, as Mash, FastANI and snp-dists write them."""

from itertools import chain

import numpy as np

from thetalink._io.messages import quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.pairwise import build_distances
from thetalink._io.parsed_data import OutputKind, ParsedData
from thetalink._io.tables.cells import (
    BLANK,
    MISSING,
    NUMBER,
    CellParser,
    get_decimal_hint,
    is_text,
    resolve_decimal,
)
from thetalink._io.tables.columns import get_column_index
from thetalink._io.tables.content_checks import make_pairwise_error
from thetalink._io.tables.header import count_title_rows, is_header_short
from thetalink._io.tables.long import LONG_OPTIONS, find_long_header, validate_row_lengths
from thetalink._io.tables.named_features import NameEncoder
from thetalink._io.tables.rows import Row, RowStream
from thetalink._io.tables.schema import format_column
from thetalink._runtime.memory import require_memory

_MAX_COLUMNS = 12  # of a list of pairs; BLAST writes this many


def _get_default_columns(rows: RowStream) -> list[int]:
    """Return the positions of the two names and the value: the first three, but no row numbers."""
    if len(rows.index_columns) == 2:
        return [*rows.index_columns, 0]
    header, *body = rows.sample[count_title_rows(rows.sample) :]
    has_corner = rows.header is None and (not header[0] or is_header_short(header, body))
    first = int(has_corner and all(row[0].isdecimal() for row in body))
    return [first, first + 1, first + 2]


def _get_pair_rows(rows: RowStream) -> list[Row]:
    """Return the sampled rows without a header or row numbers, if the third cells are numbers."""
    columns = _get_default_columns(rows)
    has_row_numbers = columns == [1, 2, 3]
    body = rows.sample[count_title_rows(rows.sample) + has_row_numbers :]
    if not body or min(map(len, body)) <= max(columns):
        return []
    body = [[row[j] for j in columns] + row[max(columns) + 1 :] for row in body]
    body = body[is_text(body[0][2]) :]
    return [] if any(is_text(row[2]) for row in body) else body


def is_pair_list(rows: RowStream) -> bool:
    """Return whether a table that must hold distances has one row per pair."""
    body = _get_pair_rows(rows)
    names = [name for row in body for name in row[:2]]
    if body and all(map(is_text, names)):
        # A square can also start with two columns of text, but no name recurs in them.
        return len(body[0]) == 3 or len(set(names)) < len(names)
    has_too_many_rows = bool(body) and len(body) > max(map(len, body)) + 1  # for a square
    return has_too_many_rows and all(name.isdecimal() or is_text(name) for name in names)


def reject_pair_list(rows: RowStream) -> None:
    """Raise if the first two columns of a table of features name the same items."""
    body = _get_pair_rows(rows)
    firsts, seconds = ({row[index] for row in body} for index in (0, 1))
    if not 2 <= len(firsts | seconds) <= len(body) + 1 or len(body[0]) > _MAX_COLUMNS:
        return
    is_repeated = min(len(firsts), len(seconds)) < len(body) == len({(*row[:2],) for row in body})
    values = CellParser().parse_all(row[2] for row in body)[1].astype(np.float64)
    diagonal = values[[row[0] == row[1] for row in body]]
    # Unlike coordinates on a grid, numeric names list each pair once or have an extreme diagonal.
    n = len(firsts | seconds)
    is_triangle = len(body[0]) == 3 and len(body) in (n * (n - 1) // 2, n * (n + 1) // 2)
    is_square = len(diagonal) == len(firsts) > 1 and np.ptp(diagonal) == 0
    is_square = is_square and diagonal[0] in (0, values.max()) and np.median(values) != diagonal[0]
    is_pairwise = n > 3 and (is_triangle or is_square)
    shared = firsts & seconds if is_pairwise else set(filter(is_text, firsts & seconds))
    if is_repeated and 2 * len(shared) >= min(len(firsts), len(seconds)):
        layout = "a pairwise list"
        raise make_pairwise_error(layout, values, float(diagonal[0]) if len(diagonal) else None)


def read_distance_pairs(rows: RowStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read two columns of names and one of values, by default the first three."""
    defaults = _get_default_columns(rows)
    keys = {
        option: default if (key := getattr(options, option)) is None else key
        for default, option in zip(defaults, LONG_OPTIONS, strict=True)
    }
    has_header = options.header
    if has_header is None and list(keys.values()) == defaults:
        first_row = rows.sample[count_title_rows(rows.sample)]
        has_header = defaults[0] > 0 or any(map(is_text, first_row[2:3]))
    header = find_long_header(rows, list(keys.values()), has_header)
    names, width = header.names or [], header.column_count
    *name_columns, value_column = (
        get_column_index(key, names, width, o) for o, key in keys.items()
    )
    body = rows.get_body_sample(header.row_count, width)
    sampled = chain.from_iterable(row[value_column : value_column + 1] for row in body)
    parser = CellParser.from_options(options, resolve_decimal(sampled, options.decimal, True))

    encoder, value_parts, line_parts = NameEncoder(), [], []
    for block in rows.iter_blocks(header.row_count, width):
        validate_row_lengths(rows, block, max(*name_columns, value_column) + 1, width)
        encoder.add(chain.from_iterable(zip(*map(block.read_column, name_columns), strict=True)))
        cells = block.read_column(value_column)
        kinds, values = parser.parse_all(cells)
        if (is_invalid := ~np.isin(kinds, (NUMBER, BLANK, MISSING))).any():
            row = int(is_invalid.argmax())
            raise ValueError(
                f"{rows.format_location(block.line_numbers[row])}, "
                f"{format_column(names, value_column)} is {quote_text(cells[row])}, which is not "
                f"a number.{get_decimal_hint(cells[row])}"
            )
        value_parts.append(np.where(kinds == NUMBER, values.astype(np.float64), np.nan))
        line_parts.append(np.array(block.line_numbers))
    codes, item_names = encoder.finish()
    first, second, values = codes[::2], codes[1::2], np.concatenate(value_parts)
    if "" in item_names:
        line = np.concatenate(line_parts)[(codes == item_names.index("")).argmax() // 2]
        raise ValueError(f"{rows.format_location(line)} lacks the name of an item")
    require_memory(9 * len(item_names) ** 2, "the distance matrix", "")
    matrix = np.full((len(item_names),) * 2, np.nan)
    matrix[first, second] = values
    if (is_overwritten := (matrix[first, second] != values) & ~np.isnan(values)).any():
        row = int(is_overwritten.argmax())
        raise ValueError(
            f"{rows.format_location(np.concatenate(line_parts)[row])} gives {values[row]:g} for "
            f"{quote_text(item_names[first[row]])} and {quote_text(item_names[second[row]])}, but "
            f"another row gives {matrix[first[row], second[row]]:g}"
        )
    return build_distances(matrix, item_names, "a list of pairs", kind, options)
