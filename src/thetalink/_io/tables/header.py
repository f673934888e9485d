"""Finds where a table starts, and whether its first row names the columns."""

import re
from typing import NamedTuple

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import format_count, format_list, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.tables.cells import LETTER, MISSING, NUMBER, TEXT, CellParser, is_text
from thetalink._io.tables.columns import is_id_name
from thetalink._io.tables.rows import Row, RowStream, count_filled, get_extent
from thetalink._io.tables.sample import Sample, is_binary, is_enumeration

_UNIT = re.compile(r"[-:=]*|\([^()\d][^()]*\)|\[[^\[\]\d][^\[\]]*\]")


class Header(NamedTuple):
    """The rows above the data, and the columns that they define."""

    row_count: int
    column_count: int
    names: Row | None


def find_header(rows: RowStream, parser: CellParser, options: ReadOptions) -> Header:
    """Locate the header of a wide table, below any title and above any row of units."""
    if rows.header is not None:
        return Header(0, len(rows.header), rows.header)
    sample, start = rows.sample, count_title_rows(rows.sample)
    for top in range(max(start - 1, 0), start + 1):
        if options.header is not False and _is_pivot_header(sample[top : top + 3]):
            record_title(rows, top + 1)
            names = [sample[top + 2][0], *sample[top + 1][1 : get_extent(sample[top + 1])]]
            return Header(top + 3, len(names), names)
    has_header = options.header
    if has_header is None:
        has_header = _is_header(sample[start], sample[start + 1 :], parser, options)
    if has_header is None:
        raise make_header_error(rows, start)
    if has_header:
        record_title(rows, start)
        names = _align_names(rows, start, options)
        has_units = len(sample) > start + 2 and _is_unit_row(sample[start + 1], sample[start + 2])
        if has_units:
            rows.omitted.append(f"the {rows.row_unit} under the header")
        return Header(start + 1 + has_units, len(names), names)
    # Where blank means absent, a sparse row of full length is an item, not a title.
    length, max_filled = len(sample[start]), max(map(count_filled, sample))
    if len(sample) - start < 3 or any(count_filled(row) < max_filled for row in sample[start:]):
        above = enumerate(sample[:start])
        start = next((i for i, row in above if len(row) == length and row[0][:1] != "#"), start)
    record_title(rows, start)
    is_rectangular = all(len(row) == length for row in sample[start:])
    return Header(start, max(map(get_extent, sample[start:])) if is_rectangular else length, None)


def count_comment_rows(sample: list[Row]) -> int:
    """Count the leading rows that start with "#" and are not the header."""
    start, width = 0, len(next((row for row in sample[::-1] if row[0][:1] != "#"), sample[-1]))
    while start + 1 < len(sample) and sample[start][0].startswith("#"):
        row, below = sample[start : start + 2]
        is_last_comment = not below[0].startswith("#") or len(below) == len(row)
        if is_last_comment and count_filled(row) > 1 and abs(len(row) - width) < 2:
            break  # a header such as "#OTU ID"
        start += 1
    return start


def count_title_rows(sample: list[Row]) -> int:
    """Count the leading comments, and rows of text that are much emptier than the table."""
    start = count_comment_rows(sample)
    if len(shape := sample[0]) == 2 and shape[0].isdecimal() and len(last := sample[-1]) > 3:
        start += shape[1] in (str(len(last)), str(len(last) - 1))  # PHYLIP's "rows columns"
    max_filled = max(map(count_filled, sample[start:]))
    for index, row in enumerate(sample[start:], start):
        is_numeric_row = not any(map(is_text, row))
        if (
            2 * count_filled(row) > max_filled
            or is_numeric_row
            or _is_partial_header(sample, index)
        ):
            return index
    return start


def _is_partial_header(sample: list[Row], index: int) -> bool:
    """Return whether a row names only the first columns, such as "sample,group,,,"."""
    row, below = sample[index], sample[index + 1]
    is_named = is_id_name(row[0]) and count_filled(row) == get_extent(row) > 1
    return is_named and len(row) == len(below) and not any(map(is_text, below[len(row) // 2 :]))


def record_title(rows: RowStream, row_count: int) -> None:
    """Add the first `row_count` rows to the omissions in the read summary."""
    if row_count:
        title = quote_text(next(filter(None, rows.sample[0]), ""))
        rows.omitted.append(f"{format_count(row_count, rows.row_unit)} above the table ({title})")


def make_header_error(rows: RowStream, index: int) -> ValueError:
    """Return the error for a sampled row that could be a header or data."""
    cells = format_list(list(filter(None, rows.sample[index])), 4)
    return ValueError(
        f"{rows.format_location(rows.sample_lines[index])} ({cells}) could be names or data. "
        f"Pass {format_option('header', True)} or {format_option('header', False)}."
    )


def is_header_short(names: Row, body: list[Row]) -> bool:
    """Return whether most rows have one cell more than the header, as R writes tables."""
    expected = len(names) + 1
    return 2 * sum(get_extent(row) == expected for row in body) > len(body)


def _is_unit_row(row: Row, below: Row) -> bool:
    """Match units in brackets, dashes, or a comment such as QIIME's "#q2:types"."""
    if row[0].startswith("#") and all(map(is_text, row)) and not any(map(is_text, below[1:])):
        return True
    # Single dashes could be an item if rows have no names.
    return all(map(_UNIT.fullmatch, row)) and (max(map(len, row)) > 1 or is_text(below[0]))


def _is_pivot_header(rows: list[Row]) -> bool:
    """Match pandas' three rows: the outer column level, the column names, the index name."""
    if len(rows) < 3 or rows[0][0] or not any(rows[0][1:2]) or get_extent(rows[2]) != 1:
        return False
    corner, *names = rows[1][: get_extent(rows[1])]
    has_outer_level = not corner or (is_text(corner) and len(set(filter(None, rows[0]))) == 1)
    is_distinct = len(set(filter(None, names))) == len(names) > 1
    return has_outer_level and is_distinct and 2 * sum(map(is_text, names)) > len(names)


def _align_names(rows: RowStream, start: int, options: ReadOptions) -> Row:
    """Return one name for each column, adding the blank ones that the header lacks."""
    row, body = rows.sample[start], rows.sample[start + 1 :]
    names = row[: max(get_extent(row), 1)]
    if (
        body
        and len(row) > len(names) + 1
        and 2 * sum(map(get_extent, body)) > len(body) * (len(row) + len(names))
    ):
        return row
    if names[0] == "#" and body and len(body[0]) < len(names):  # as numpy.savetxt writes it
        names = names[1:]
    names[0] = names[0].removeprefix("# ")
    if not is_header_short(names, body):
        return names
    first_row = body[0]
    is_label_named = is_id_name(names[0]) and is_text(first_row[0])
    is_label_named = is_label_named and not is_text("".join(first_row[1:2]))
    is_label_last = len(row) > len(names) and is_text(first_row[-1]) and not is_text(first_row[0])
    if not names[0] or is_label_named or is_label_last or options.label_column is False:
        return [*names, ""]
    if len({other[0] for other in body}) < len(body) and options.label_column is None:
        raise ValueError(
            f"{rows.format_location(rows.sample_lines[start])} has "
            f"{format_count(len(names), 'name')} for {len(names) + 1} columns. Pass "
            f"{format_option('label_column', 0)} if the first column is unnamed, or "
            f"{format_option('label_column', False)} if the last is."
        )
    rows.notes.append("the header starts at the second column")
    return ["", *names]


def _is_header(row: Row, body: list[Row], parser: CellParser, options: ReadOptions) -> bool | None:
    """Return whether `row` names the columns of `body`, or None if that is ambiguous."""
    if any(
        isinstance(code, str) and is_text(code) and code in row for code in options.present or ()
    ):
        return False
    if not body:
        return any(map(is_text, row[1:]))
    if all(map(is_text, filter(None, row))):
        return True
    width = get_extent(row)
    candidate, below = Sample([row], width, parser), Sample(body, width, parser)
    kinds, is_filled = candidate.kinds[0], np.array(list(map(bool, row[:width])))
    is_over_values = is_filled & ~below.is_mostly_text
    is_unique = len(set(filter(None, row))) == count_filled(row)
    # A numeric column may be called "x", "n" or "Na".
    is_keyword_name = is_unique & below.is_numeric & np.isin(kinds, (LETTER, MISSING))
    is_name = ((kinds == TEXT) | is_keyword_name)[is_over_values]
    if not len(is_name) or 2 * is_name.sum() > len(is_name):
        return True
    # The row is now either data or numeric names, such as years or pandas' 0, 1, 2.
    first = int((is_filled | ~below.is_empty).argmax())
    if is_id_name(row[first]) and not is_id_name(below.rows[0][first]):
        return True
    if not is_unique:
        return False
    has_corner = not row[first] and is_filled[first + 1 :].all() and below.is_distinct(first)
    if has_corner and (below.is_mostly_text[first] or below.is_integer(first)):
        return True
    if all(len(other) == len(row) + 1 == get_extent(other) for other in body):
        return True
    if (kinds[is_over_values] == TEXT).any():
        return True if is_binary(below.values[:, is_over_values]) else None
    if (kinds[is_over_values] != NUMBER).any():
        return False
    return _are_numeric_names(candidate.values[0, is_over_values], below.values[:, is_over_values])


def _are_numeric_names(numbers: Array, below: Array) -> bool | None:
    """Return whether distinct `numbers` differ in kind from the rows `below`; None if unclear."""
    count, is_integer = len(numbers), not (numbers % 1).any()
    if count < 2 or len(below) < 2:
        return False
    if is_integer and numbers[1:].max() > 1 and is_binary(below):
        return True
    is_only_ascending = (np.diff(numbers) > 0).all() and not (np.diff(below) > 0).all(axis=1).any()
    if is_only_ascending and is_enumeration(numbers) and count >= 3:
        return True if count >= 4 else None if len(below) > 3 else False
    is_only_distinct = is_integer and not np.diff(np.sort(below)).all(axis=1).any()
    is_outlier = is_integer and count >= 3 and numbers.min() > 2 * below.max()
    return None if is_outlier or (count >= 6 and (is_only_ascending or is_only_distinct)) else False
