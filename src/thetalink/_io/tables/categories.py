"""Reads a wide table of allele ids or of other categories as a `Categorical`."""

import re
from functools import partial
from itertools import chain

import numpy as np

from thetalink._data.arrays import Array, check_size
from thetalink._data.categorical import Categorical
from thetalink._data.category_codes import MAX_EXACT_FLOAT, factorize
from thetalink._io.messages import format_count, format_list, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import ParsedData
from thetalink._io.tables.category_encoder import INVALID_INDEX, MISSING_INDEX, CategoryEncoder
from thetalink._io.tables.cells import NA_SPELLINGS, format_cell
from thetalink._io.tables.row_scanner import RowScanner
from thetalink._io.tables.rows import RowBlock, RowStream
from thetalink._io.tables.schema import TableSchema
from thetalink._runtime.memory import require_memory

# The reasons for which chewBBACA calls no allele.
CALL_FAILURE = re.compile(r"LNF|NIPH(EM)?|PLOT[35]|LOTSC|ASM|ALM|PAMA")
_MISSING_CATEGORIES = NA_SPELLINGS | {"-", ".", "./."}
_MISSING_ALLELE = re.compile(rf"{CALL_FAILURE.pattern}|0+|-[0-9]+|N|_")
# chewBBACA marks a newly inferred allele with "INF-", and one local to its schema with "*".
_ALLELE = re.compile(r"(?:INF-)?\*?(?:0*([1-9][0-9]{0,17})|([0-9a-fA-F]{8,}))")
_INTEGER_AS_FLOAT = re.compile(r"(-?[0-9]+)\.0")  # as pandas writes a column that has NaN
_BOOLEANS = {"True": "1", "False": "0"}
_TABLE_HINT = f" If the cells are not allele ids, pass {format_option('format', 'table')}."


def read_categories(rows: RowStream, schema: TableSchema, options: ReadOptions) -> ParsedData:
    """Convert all rows according to `schema`, whose value kind is "alleles" or "categories"."""
    value_kind = schema.cell_parser.value_kind
    options.reject(value_kind, "threshold", "present", "totals")
    scanner = _CategoryScanner(rows, schema, options)
    for block in rows.iter_blocks(schema.header_row_count, schema.column_count):
        scanner.add(block)
    scanner.validate_rows()
    encoder, indices = scanner.encoder, scanner.get_indices()
    if value_kind == "alleles" and options.format is None:
        _reject_presence_table(scanner)
    labels = np.array(list(encoder.labels), str)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in encoder.labels):
        labels = labels.astype(np.int64)
    is_transposed = schema.items_in == "columns"
    parsed = scanner.create_result(
        Categorical._from_indices(indices.T if is_transposed else indices, labels)
    )
    if is_transposed:
        parsed.row_names, parsed.column_names = parsed.column_names, parsed.row_names
        parsed.items_in, parsed.layout = "rows", "columns"
    parsed.fingerprint_type = value_kind
    codes = sorted(text for text, index in encoder.items() if index == MISSING_INDEX)
    apply_missing_option(parsed, options, format_list(codes))
    return parsed


def apply_missing_option(parsed: ParsedData, options: ReadOptions, missing_codes: str) -> None:
    """Note the missing cells of a `Categorical`, or leave out their items."""
    if options.missing not in (None, "pairwise", "drop"):
        raise ValueError(
            f"{format_option('missing', options.missing)} does not apply to categories"
        )
    assert isinstance(parsed.data, Categorical)
    missing_counts = parsed.data.shape[1] - parsed.data.count_known()
    if missing_counts.any() and options.missing == "drop":
        parsed.keep_rows(missing_counts == 0)
        items = format_count(int(np.count_nonzero(missing_counts)), "item")
        parsed.omitted.append(f"{items} with missing cells")
    elif missing_counts.any():
        cells = format_count(int(missing_counts.sum()), "missing cell")
        parsed.notes.append(f"{cells} ({missing_codes}) skipped pair by pair")


def _parse_label(text: str, is_allele: bool, missing_codes: frozenset[str]) -> str | None:
    """Implement the `parse_label` of `CategoryEncoder`."""
    text = text.strip()
    if match := _INTEGER_AS_FLOAT.fullmatch(text):
        text = match[1]
    if not text or text in missing_codes or (is_allele and _MISSING_ALLELE.fullmatch(text)):
        return ""
    if not is_allele:  # A block of a DataFrame can give a Boolean column as text or as numbers.
        return _BOOLEANS.get(text, text)
    match = _ALLELE.fullmatch(text)
    return match and (match[1] or match[2].lower())


def _reject_presence_table(scanner: _CategoryScanner) -> None:
    """Presences and counts can have the header of an allele table, but their 0 is not missing."""
    encoder = scanner.encoder
    is_sparse = 2 * scanner.missing_count > scanner.row_count * scanner.width
    if not any(map(CALL_FAILURE.fullmatch, encoder)) and (
        is_sparse or encoder.labels.keys() <= {"1"}
    ):
        raise ValueError(
            "the header is that of allele profiles, but "
            f"{'most cells are 0 or missing' if is_sparse else 'no cell is above 1'}. Pass "
            f"{format_option('format', 'table')} for presences or counts, or "
            f"{format_option('format', 'alleles')}."
        )


class _CategoryScanner(RowScanner):
    """Keeps each feature cell as an index into the labels of `encoder`."""

    def __init__(self, rows: RowStream, schema: TableSchema, options: ReadOptions) -> None:
        super().__init__(rows, schema, options)
        missing_codes = _MISSING_CATEGORIES.union(map(format_cell, options.missing_values or ()))
        is_allele = schema.cell_parser.value_kind == "alleles"
        parse_label = partial(_parse_label, is_allele=is_allele, missing_codes=missing_codes)
        self.encoder = CategoryEncoder(parse_label)
        self.missing_count = 0
        self._buffer, self._dtype = bytearray(), np.dtype(np.int8)

    def get_indices(self) -> Array:
        return np.frombuffer(self._buffer, self._dtype).reshape(-1, self.width)

    def _add_cells(self, block: RowBlock) -> None:
        indices = self._encode(block)
        if indices.min() == INVALID_INDEX:
            row, position = divmod(int((indices == INVALID_INDEX).argmax()), self.width)
            column = int(self.schema.feature_columns[position])
            cell = block.read_row(row)[column]
            raise ValueError(
                f"{self.rows.format_location(block.line_numbers[row])}, "
                f"{self.schema.format_column(column)} is {quote_text(cell)}, "
                "which is neither an allele number nor a digest. Leave out the column with "
                f"{format_option('drop', [self.schema.get_column_key(column)])}, or declare the "
                f"code with {format_option('missing_values')}.{_TABLE_HINT}"
            )
        self.missing_count += int(np.count_nonzero(indices < 0))
        dtype = np.min_scalar_type(-1 - len(self.encoder.labels))
        row_count = self.row_count + len(block)
        check_size(row_count, self.width)
        require_memory(2 * dtype.itemsize * row_count * self.width, "the table", "")
        if dtype != self._dtype:
            self._buffer, self._dtype = bytearray(self.get_indices().astype(dtype)), dtype
        self._buffer += indices.astype(dtype).data

    def _encode(self, block: RowBlock) -> Array:
        """Return the indices of the block's feature cells, as a flat array."""
        columns, column_count = self.schema.feature_columns, self.schema.column_count
        if spans := block.read_spans(columns, column_count):
            return self.encoder.encode_spans(spans)
        is_typed = self.rows.header is not None
        values = block.read_numbers(columns, column_count, ".") if is_typed else None
        # A float may have lost the last digits of a 64-bit integer.
        if values is not None and not (abs(values) >= MAX_EXACT_FLOAT).any():
            codes, numbers = factorize(values.ravel())
            is_used = np.bincount(codes, minlength=len(numbers)) > 0
            indices = np.empty(len(numbers), np.int32)
            indices[is_used] = self.encoder.encode_texts(
                map(format_cell, numbers[is_used].tolist())
            )
            return indices.take(codes)
        positions = columns.tolist()
        cells = (map(row.__getitem__, positions) for row in self._pad_rows(block))
        return self.encoder.encode_texts(chain.from_iterable(cells))
