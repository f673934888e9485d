"""Baskets: one item per row, whose cells name its features."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain, repeat

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import format_count, format_list, format_option
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import ParsedData
from thetalink._io.tables.cells import BLANK, NA_SPELLINGS, CellParser
from thetalink._io.tables.columns import get_column_index, is_id_name, resolve_drop
from thetalink._io.tables.header import Header, record_title
from thetalink._io.tables.named_features import MissingNames, NameEncoder, build_result
from thetalink._io.tables.rows import Row, RowBlock, RowStream, count_filled

# A list as Python, NumPy, JSON, SQL or R prints it, and one member of such a list.
_LIST = re.compile(r"(?s)(?:c?\(|[\[{])(.*)[\]})]|set\(\)|character\(0\)")
_MEMBER = re.compile(r"""\s*+(?:'([^']*)'|"([^"]*)"|([^,]+))""")

type _Splitter = Callable[[Row], Row]


def read_baskets(rows: RowStream, options: ReadOptions) -> ParsedData:
    """Read baskets from cells, from a list in one cell, or from typed lists."""
    header = _find_header(rows, options)
    names, width, key = header.names or [], header.column_count, options.label_column
    label_columns = rows.index_columns
    if key is not None:
        label_columns = (
            () if key is False else (get_column_index(key, names, width, "label_column"),)
        )
    dropped_columns, dropped_names = resolve_drop(options.drop, names, width)
    ignored = {*label_columns, *rows.index_columns, *dropped_columns}
    body = rows.sample[header.row_count :]
    if key is None and not label_columns and 0 not in ignored:
        _reject_ids(body)
    split = _detect_splitter([_select_cells(row, ignored) for row in body])

    features, missing = NameEncoder(), MissingNames(rows, options)
    sizes: list[int] = []
    labels: list[str] = []
    line_numbers: list[int] = []
    for block in rows.iter_blocks(header.row_count):
        if label_columns:
            labels += block.read_labels(label_columns)
        baskets = _read_typed_baskets(block, [j for j in range(width) if j not in ignored])
        if baskets is None:
            baskets = [_select_cells(row, ignored) for row in block.read_rows()]
            baskets = [_select_cells(split(row), set()) for row in baskets] if split else baskets
        cells = list(chain.from_iterable(baskets))
        missing.validate(
            cells,
            chain.from_iterable(map(repeat, block.line_numbers, map(len, baskets), strict=True)),
        )
        if not missing.codes.isdisjoint(cells):
            baskets = [[cell for cell in row if cell not in missing.codes] for row in baskets]
        features.add(chain.from_iterable(baskets))
        sizes += map(len, baskets)
        line_numbers += block.line_numbers
    codes, feature_names = features.finish()
    _reject_binary_cells(feature_names, codes, len(sizes))
    positions = np.arange(len(sizes))
    if sizes and not label_columns:  # a blank row between others is an empty basket
        positions = rows.blank_rows.get_positions(np.array(line_numbers), include_empty_lines=True)
    item_count = int(positions.max(initial=-1)) + 1
    entries = np.repeat(positions, sizes), codes, np.ones(len(codes), bool)
    parsed = build_result(entries, item_count, feature_names, dropped_names, options)
    parsed.row_names, parsed.layout = labels if label_columns else None, "baskets"
    if item_count > len(sizes):
        parsed.notes.append(f"{format_count(item_count - len(sizes), 'blank row')} kept as empty")
    if dropped_columns:
        parsed.omitted.append(format_count(len(dropped_columns), "column"))
    return parsed


def _read_typed_baskets(block: RowBlock, columns: list[int]) -> list[Row] | None:
    """Return the stored members, or None if no column has a list or map type."""
    members = [block.read_members(index) for index in columns]
    if not any(members):
        return None
    parts = [
        lists or [[cell] for cell in block.read_column(index)]
        for index, lists in zip(columns, members, strict=True)
    ]
    return [list(chain.from_iterable(row)) for row in zip(*parts, strict=True)]


def _find_header(rows: RowStream, options: ReadOptions) -> Header:
    if rows.header is not None:
        return Header(0, len(rows.header), rows.header)
    sample, width = rows.sample, max(map(len, rows.sample))
    start = next((i for i, row in enumerate(sample) if not row[0].startswith("#")), 0)
    # A title is set apart from all baskets, and shares no feature with them.
    is_apart = np.flatnonzero(np.diff(rows.sample_lines) > 1).tolist() == [0] and len(sample) > 3
    if (
        is_apart
        and " " in sample[0][0]
        and set(filter(None, sample[0])).isdisjoint(chain(*sample[1:]))
    ):
        start = max(start, 1)
    record_title(rows, start)
    has_header, key = options.header, options.label_column
    if has_header is None:
        is_named = isinstance(key, str) and not key.isdecimal() and key in sample[start]
        has_header = is_named or _is_header(sample[start], sample[start + 1 :])
    if not has_header:
        return Header(start, width, None)
    rows.omitted.append("the header")
    return Header(start + 1, width, sample[start])


def _is_header(row: Row, body: list[Row]) -> bool:
    """Match a row such as "id, items" or "Item 1, Item 2" whose cells do not recur in `body`."""
    cells = list(filter(None, row))
    if not set(cells[1:] or cells).isdisjoint(
        cell for other in body for cell in other[1:] or other
    ):
        return False
    matches = [re.fullmatch(r"(\D*)(\d{1,9})", cell) for cell in cells[1:]]
    series = {match and (match[1], int(match[2]) - j) for j, match in enumerate(matches)}
    is_numbered = len(matches) >= 2 and len(series) == 1 and None not in series
    is_rectangular = all(len(other) == len(row) for other in body)
    return (is_numbered and is_rectangular) or all(map(is_id_name, cells))


def _select_cells(row: Row, ignored_columns: set[int]) -> Row:
    if ignored_columns:
        row = [cell for index, cell in enumerate(row) if index not in ignored_columns]
    return list(filter(None, map(str.strip, row)))


def _detect_splitter(baskets: list[Row]) -> _Splitter | None:
    """Return the function that splits a basket written in brackets or into a single cell."""
    texts = [",".join(row) for row in baskets if row and row[0] not in NA_SPELLINGS]
    if texts and all(map(_LIST.fullmatch, texts)):
        return _split_list
    if any(len(row) > 1 for row in baskets):
        return None
    text = "".join(texts)
    candidates = ";|, " if text.replace(" ", "").isdecimal() else ";|,"
    separator = next((candidate for candidate in candidates if candidate in text), None)
    return None if separator is None else lambda row: separator.join(row).split(separator)


def _split_list(row: Row) -> Row:
    if not (match := _LIST.fullmatch(",".join(row))):
        return row
    content = match[1] or ""
    if "".join(content.split()).isdecimal():
        return content.split()
    return ["".join(groups) for groups in _MEMBER.findall(content)]


def _reject_ids(body: list[Row]) -> None:
    """Raise if the first cells are unique while other features repeat."""
    firsts = [row[0] for row in body if len(row) > 1]
    if len(firsts) < max(4, len(body) / 2) or len(set(firsts) - {""}) < count_filled(firsts):
        return
    frequencies = Counter(filter(None, chain.from_iterable(body)))
    if any(frequencies[cell] > 1 for cell in firsts):
        return
    if len(frequencies) < frequencies.total() or all(len(row) <= 2 for row in body):
        raise ValueError(
            f"the first cells ({format_list(firsts[:3])}, ...) occur once each, so they could be "
            f"ids. Pass {format_option('label_column', 0)}, or "
            f"{format_option('label_column', False)} if they are features."
        )


def _reject_binary_cells(names: list[str], codes: Array, item_count: int) -> None:
    """Raise if the rows repeat 0 and 1 or hold fractions, as a wide table or vectors do."""
    kinds, values = CellParser().parse_all(names)
    is_value = (kinds < BLANK) & ((values == 0) | (values == 1) | (values % 1 > 0))
    if is_value[codes].sum() > max(2 * item_count, len(codes) / 2):
        raise ValueError(
            "the cells are mostly 0 and 1, yes and no, or fractions, which name no features. "
            f"Read the table without {format_option('format', 'baskets')}."
        )
