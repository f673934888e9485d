"""Distances or similarities as a square or triangle, with or without the diagonal and names."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, dropwhile
from operator import not_

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import format_count, format_option, quote_text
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
    parse_cell,
    resolve_decimal,
)
from thetalink._io.tables.columns import get_column_index, make_unknown_column_error, resolve_drop
from thetalink._io.tables.content_checks import make_pairwise_error
from thetalink._io.tables.header import (
    count_comment_rows,
    is_header_short,
    make_header_error,
    record_title,
)
from thetalink._io.tables.rows import Row, RowStream, count_filled, get_extent
from thetalink._runtime.memory import require_memory


@dataclass
class _MatrixRow:
    line_number: int
    label: str  # the cell of the label column, which may turn out to be a value
    values: Array  # up to the last filled cell; NaN where a cell is blank or NA


def reject_triangle(rows: RowStream) -> None:
    """Raise if a table of features is a triangular matrix, or has PHYLIP's item count above it."""
    # Each row's cells after the label, from the first filled one to the last.
    spans = [list(dropwhile(not_, row[1 : get_extent(row)])) for row in rows.sample[:50]]
    spans = [span for span in spans if span and not any(map(is_text, span[:3]))]
    steps = set(np.diff(list(map(len, spans))).tolist())
    is_triangle = len(spans) >= 3 and all(map(all, spans))
    is_lower = is_triangle and steps == {1} and len(spans[0]) <= 2
    is_upper = is_triangle and steps == {-1}
    if not (is_lower or is_upper or (spans and _has_item_count(rows.sample))):
        return
    kinds, values = CellParser().parse_all(chain.from_iterable(spans))
    numbers = values[kinds == NUMBER].astype(np.float64)
    if (kinds > MISSING).any() or np.isin(numbers, (0, 1)).all():
        return
    diagonal = {
        parse_cell(span[-1 if is_lower else 0 if is_upper else min(index, len(span) - 1)])[1]
        for index, span in enumerate(spans)
    }
    layout = "a triangle" if is_lower or is_upper else "a PHYLIP matrix"
    error = make_pairwise_error(layout, numbers, diagonal.pop() if len(diagonal) == 1 else None)
    hint = f" For its NA cells, add {format_option('missing', 'farthest')}."
    raise ValueError(f"{error}{hint if (kinds == MISSING).any() else ''}")


def _has_item_count(sample: list[Row]) -> bool:
    """Return whether the first row is PHYLIP's number of items."""
    cell = "".join(sample[0])
    is_count = count_filled(sample[0]) == 1 and cell.isdecimal() and cell != "0"
    if not is_count or len(sample) < 3:
        return False
    # A numeric name stands alone in the first row of a triangle, or before a row of the square.
    return (
        is_text(sample[1][0])
        or 2 < int(cell[:18]) == count_filled(sample[1]) - 1
        or (count_filled(sample[1]) == 1 and count_filled(sample[2]) == 2)
    )


def read_distance_matrix(rows: RowStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read a matrix whose form follows from the lengths of its rows."""
    skip_count, header = _find_header(rows, options)
    width = max(map(len, rows.sample))
    body = rows.get_body_sample(skip_count, width)
    names = header or []
    if names and rows.header is None and is_header_short(names[: get_extent(names)], body):
        names = ["", *names]
    width, key = max(width, len(names)), options.label_column
    label_columns = rows.index_columns or (0,)
    if key is not None and key is not False:
        label_columns = (get_column_index(key, names, width, "label_column"),)
    dropped_columns, dropped_names = resolve_drop(options.drop, names, width)
    ignored = {*label_columns, *rows.index_columns, *dropped_columns}
    cells = (cell for row in body for j, cell in enumerate(row) if j not in label_columns)
    decimal = "." if rows.header is not None else resolve_decimal(cells, options.decimal, True)
    parser = CellParser.from_options(options, decimal)

    matrix_rows = _read_rows(rows, skip_count, width, label_columns, ignored, parser)
    labels = {row.label for row in matrix_rows}
    if unknown := [name for name in dropped_names if name not in labels]:
        raise make_unknown_column_error("drop", unknown, names, width)
    if not (matrix_rows := [row for row in matrix_rows if row.label not in options.drop]):
        raise ValueError("no rows are left to read")
    is_phylip = skip_count == 1 and header is None and _has_item_count(rows.sample)
    if is_phylip and not options.drop:
        matrix_rows = _join_wrapped_rows(rows, matrix_rows, parser)
    is_labeled = bool(rows.index_columns) or (
        key is not False and (key is not None or is_phylip or _has_labels(matrix_rows, names))
    )
    if not is_labeled:
        matrix_rows = [_prepend_label(rows, row, parser) for row in matrix_rows]
        ignored -= {0}
    column_names = [
        name
        for j, name in enumerate(names)
        if name and (j not in ignored or j == 0 == label_columns[0])
    ]
    row_names = [row.label for row in matrix_rows] if is_labeled else None
    matrix, layout, item_names = _assemble(rows, matrix_rows, row_names, column_names)
    if not item_names and layout != "a square table" and np.isnan(matrix.diagonal()).all():
        if options.header is None and _could_be_names(list(filter(None, body[0]))):
            raise make_header_error(rows, skip_count)
        if key is None and _could_be_names([row.label for row in matrix_rows]):
            raise ValueError(
                "the first column could hold names or distances. Pass "
                f"{format_option('label_column', 0)} or {format_option('label_column', False)}."
            )
    parsed = build_distances(matrix, item_names, layout, kind, options)
    parsed.omitted += [quote_text(str(name)) for name in options.drop]
    return parsed


def _find_header(rows: RowStream, options: ReadOptions) -> tuple[int, Row | None]:
    """Return the number of rows above the data, and the header if there is one."""
    if rows.header is not None:
        return 0, rows.header
    sample, start = rows.sample, count_comment_rows(rows.sample)
    while start + 2 < len(sample) and count_filled(sample[start]) == 1:
        # A lower triangle also starts with a lone name, but the next row has exactly one number.
        below = sample[start + 1]
        is_triangle = count_filled(below) == 2 and not is_text(below[get_extent(below) - 1])
        is_title = is_text("".join(sample[start])) and not is_triangle
        if not is_title and not _has_item_count(sample[start : start + 3]):
            break
        start += 1
    record_title(rows, start)
    has_header = options.header
    if has_header is None:
        has_header = _is_header(sample[start], sample[start + 1 :], rows.is_sample_complete)
    return start + has_header, sample[start] if has_header else None


def _is_header(row: Row, body: list[Row], is_complete: bool) -> bool:
    """Numeric names are recognized if they count up, or recur as the row labels."""
    if any(map(is_text, row[1:])):
        return True
    names = list(filter(None, row[1:] if is_text(row[0]) else row))
    if not _could_be_names(names) or not body:
        return False
    labels = [other[0] for other in body]
    is_enumeration = len(names) > 2 and (_counts_from(0, names) or _counts_from(1, names))
    if is_complete:
        has_extra_row = is_enumeration or all(count_filled(other) == len(row) for other in body)
        return labels == names or (has_extra_row and len(body) == len(names))
    # The rows cannot be counted yet, but the first row of a square starts with its diagonal.
    below = body[0][is_text(labels[0]) :]
    starts_square = len(below) >= len(names) and parse_cell(below[0]) == (NUMBER, 0)
    return labels == names[: len(labels)] or (is_enumeration and starts_square)


def _could_be_names(cells: Row) -> bool:
    return len(set(cells)) == len(cells) > 1 and all(map(str.isdecimal, cells))


def _counts_from(start: int, cells: Row) -> bool:
    return cells == list(map(str, range(start, start + len(cells))))


def _read_rows(
    rows: RowStream,
    skip_count: int,
    width: int,
    label_columns: tuple[int, ...],
    ignored_columns: set[int],
    parser: CellParser,
) -> list[_MatrixRow]:
    result: list[_MatrixRow] = []
    columns = np.array([j for j in range(width) if j not in ignored_columns], np.intp)
    for block in rows.iter_blocks(skip_count, width):
        is_bulk = len(columns) and parser.allows_bulk_conversion
        bulk = block.read_numbers(columns, width, parser.decimal) if is_bulk else None
        labels = block.read_labels(label_columns)
        if bulk is not None:
            result += map(_MatrixRow, block.line_numbers, labels, bulk, strict=True)
            continue
        for line, label, row in zip(block.line_numbers, labels, block.read_rows(), strict=True):
            indices = [j for j in range(get_extent(row)) if j not in ignored_columns]
            kinds, values = parser.parse_all(map(row.__getitem__, indices))
            if (is_invalid := ~np.isin(kinds, (NUMBER, BLANK, MISSING))).any():
                index = indices[is_invalid.argmax()]
                hint = get_decimal_hint(row[index]) or (
                    f" Correct it, or pass {format_option('missing_values')}; if the column holds "
                    f"no distances, pass {format_option('drop')}."
                )
                raise ValueError(
                    f"{rows.format_location(line)}, column {index} is {quote_text(row[index])}, "
                    f"which is not a distance.{hint}"
                )
            values = np.where(kinds == NUMBER, values.astype(np.float64), np.nan)
            result.append(_MatrixRow(line, label, values))
    return result


def _prepend_label(rows: RowStream, row: _MatrixRow, parser: CellParser) -> _MatrixRow:
    """Return `row` with its label cell as its first value."""
    kind, value = parser.parse(row.label)
    if kind not in (NUMBER, BLANK, MISSING):
        location = rows.format_location(row.line_number)
        raise ValueError(f"{location} starts with {quote_text(row.label)}, which is not a distance")
    values = np.concatenate([[value if kind == NUMBER else np.nan], row.values])
    return _MatrixRow(row.line_number, row.label, values)


def _join_wrapped_rows(
    rows: RowStream, matrix_rows: list[_MatrixRow], parser: CellParser
) -> list[_MatrixRow]:
    """Undo PHYLIP's line wrapping: a line that starts with a number continues the one above."""
    groups: list[list[_MatrixRow]] = []
    for row in matrix_rows:
        if groups and parser.parse(row.label)[0] == NUMBER:
            groups[-1].append(_prepend_label(rows, row, parser))
        else:
            groups.append([row])
    declared_count = int("".join(rows.sample[0])[:18])
    if len(groups) != declared_count:
        if len(matrix_rows) != declared_count:
            raise ValueError(
                f"the first line declares {declared_count:,} items, but {len(groups):,} follow"
            )
        return matrix_rows
    return [
        _MatrixRow(
            group[0].line_number, group[0].label, np.concatenate([row.values for row in group])
        )
        for group in groups
    ]


def _has_labels(matrix_rows: list[_MatrixRow], header: Row) -> bool:
    cells = [row.label for row in matrix_rows]
    if any(map(is_text, cells)):
        return True
    if "" in cells or len(set(cells)) < len(cells):
        return False
    # Numbers are labels if the table is too wide without them, or its diagonal starts after them.
    if (header and not header[0]) or len(matrix_rows[-1].values) == len(matrix_rows):
        return True
    if parse_cell(cells[0]) == (NUMBER, 0) or not all(map(str.isdecimal, cells)):
        return False
    return matrix_rows[0].values[:1].tolist() == [0] or _counts_from(1, cells)


def _is_diagonal(values: list[float]) -> bool:
    """A diagonal of distances starts with 0, and one of similarities is constant."""
    return values[0] == 0 or (len(values) > 2 and len(set(values)) == 1)


def _assemble(
    rows: RowStream, matrix_rows: list[_MatrixRow], labels: Row | None, header: Row
) -> tuple[Array, str, Row | None]:
    """Return the square matrix with NaN for the cells not given, its layout, and the item names."""
    vectors = [row.values for row in matrix_rows]
    lengths, n = list(map(len, vectors)), len(vectors)
    is_right_aligned = n > 1 and lengths in (list(range(n, 0, -1)), list(range(n - 1, -1, -1)))
    # Without its diagonal, a triangle has one empty row, which the file may lack.
    if lengths == list(range(1, n + 1)) and not _is_diagonal([vector[-1] for vector in vectors]):
        if labels is None or (len(header) >= n and header[-n] not in labels):
            vectors, labels = [np.zeros(0), *vectors], labels and [header[-n], *labels]
    elif labels is None and is_right_aligned and lengths[-1]:
        if not _is_diagonal([vector[0] for vector in vectors]):
            vectors.append(np.zeros(0))
    elif labels is None and set(lengths) == {n + 1} and np.isnan(vectors[-1][:-1]).all():
        vectors.append(np.zeros(0))
    n = len(vectors)
    _validate_lengths(rows, matrix_rows, n)
    require_memory(9 * n * n, "the distance matrix", "")
    matrix = np.full((n, n), np.nan)
    for target, vector in zip(matrix, vectors, strict=True):
        start = n - len(vector) if is_right_aligned else 0
        target[start : start + len(vector)] = vector
    is_triangle = bool(np.isnan(matrix[0, -1]) or np.isnan(matrix[-1, 0]))
    names = header[-n:] if len(header) >= n else None
    if labels and names and labels != names and sorted(labels) == sorted(set(names)):
        if len(set(lengths)) > 2:
            raise ValueError("the header of the triangle has the row names in another order")
        columns = {name: index for index, name in enumerate(names)}
        matrix = np.ascontiguousarray(matrix[:, [columns[label] for label in labels]])
    return matrix, "a triangle" if is_triangle else "a square table", labels or names


def _validate_lengths(rows: RowStream, matrix_rows: list[_MatrixRow], n: int) -> None:
    """Raise unless the rows fit a square, or a triangle that grows or shrinks by one per row."""
    lengths = [len(row.values) for row in matrix_rows]
    typical, frequency = Counter(lengths).most_common(1)[0]
    if frequency == len(lengths) > 1 and typical != n:
        raise ValueError(
            f"there are {n:,} rows of {format_count(typical, 'number')}, but distances form a "
            f"square. Leave out other rows and columns with {format_option('drop')}."
        )
    is_rectangle = 2 * frequency > n and typical != n and frequency > 2
    for row, length in zip(matrix_rows, lengths, strict=True):
        if length != typical if is_rectangle else length > n:
            raise ValueError(
                f"{rows.format_location(row.line_number)} has {format_count(length, 'number')}, "
                + (
                    f"but most rows have {typical:,}"
                    if is_rectangle
                    else f"but there are {n:,} items"
                )
            )
