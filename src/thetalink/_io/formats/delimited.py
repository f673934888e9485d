"""Delimited text. The `csv` module tokenizes it, and NumPy converts blocks of plain numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.options import ReadOptions
from thetalink._io.streams import InputStream
from thetalink._io.tables.rows import BlankRows, CellSpans, Row, RowBlock, RowStream

_SEPARATORS = "\t;,|"  # in order of preference: names and numbers often contain commas
_SAMPLE_LINES, _SAMPLE_LINE_LENGTH = 100, 1 << 16
_BLOCK_CHARACTERS = 1 << 19
_MAX_SPLIT_INDEX = 8  # a later column is quicker to read by tokenizing the block once
# White space, quotes, and the character that ends a DOS file.
_BLANK_CHARACTERS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + '"\x1a'
_DIGIT_TEMPLATES = ("0", '"0"', "0.0")
_DECIMAL_COMMA_TO_POINT = str.maketrans(",.", ".x")

type _NumberedLines = Iterator[tuple[int, str]]


def open_delimited(stream: InputStream, options: ReadOptions) -> RowStream:
    """Detect the separator and return the rows."""
    options.reject("a text file", "sheet")
    text = chain.from_iterable(lines for _, lines in stream.iter_line_chunks(options.encoding))
    lines: _NumberedLines = islice(enumerate(text, 1), options.skip_rows, None)
    sample = list(islice(lines, _SAMPLE_LINES))
    separator = options.separator
    if sample and (declared := re.fullmatch(r'(?i)"?sep=([^"\n])"?\W*', sample[0][1])):  # Excel
        separator = separator or declared[1]
        del sample[0]
    separator = separator or _detect_separator(sample, options.format == "baskets")
    lines = chain(sample, lines)
    if separator == " ":
        lines = ((number, _collapse_spaces(line)) for number, line in lines)
    blank_rows = BlankRows()
    items_in = "columns" if stream.suffix == ".rtab" else "rows"
    blocks = _iter_blocks(lines, separator, blank_rows)
    return RowStream(blocks, items_in=items_in, blank_rows=blank_rows)


def _detect_separator(lines: list[tuple[int, str]], is_ragged: bool) -> str:
    """Return the separator that occurs in the most lines, and equally often in each.

    A space stands for any run of spaces, and is the last resort.
    """
    sample = [
        re.sub(r'"[^"]*"', "q", line[:_SAMPLE_LINE_LENGTH].strip(" \n"))
        for _, line in lines
        if line.strip() and line[0] != "#"
    ]

    def compute_score(separator: str) -> tuple[int, int]:
        frequencies = Counter(count for line in sample if (count := line.count(separator)))
        if is_ragged or not frequencies:
            return frequencies.total(), 0
        mode, matching = frequencies.most_common(1)[0]
        matching += min(frequencies[mode - 1], 1)  # R writes a header that is one cell short
        return matching + frequencies.total(), frequencies.total()

    best = max(_SEPARATORS, key=compute_score)
    line_count = sum(best in line for line in sample)
    is_rare = 2 * line_count < len(sample) and compute_score(best) < compute_score(" ")
    return " " if not line_count or (is_rare and not is_ragged) else best


def _collapse_spaces(line: str) -> str:
    return re.sub("  +", " ", line.replace("\t", " ")).strip(" \n") + "\n"


def _create_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _iter_blocks(
    lines: _NumberedLines, separator: str, blank_rows: BlankRows
) -> Iterator[RowBlock]:
    blank_characters = _BLANK_CHARACTERS + separator
    line_numbers: list[int] = []
    records: list[str] = []
    size = 0
    for number, line in lines:
        if '"' in line and line.count('"') % 2:
            line = _complete_record(number, line, lines, separator)
        if line[:1] in blank_characters and not line.lstrip(blank_characters):
            blank_rows.add(number, has_cells=separator in line)
            continue
        line_numbers.append(number)
        records.append(line.removesuffix("\n"))
        size += len(line)
        if size >= _BLOCK_CHARACTERS:
            yield TextBlock(line_numbers, records, separator)
            line_numbers, records, size = [], [], 0
    if records:
        yield TextBlock(line_numbers, records, separator)


def _complete_record(number: int, line: str, lines: _NumberedLines, separator: str) -> str:
    """Append the following lines to `line` for as long as a quoted cell is open."""
    parts = [line]

    def iter_parts() -> Iterator[str]:
        yield line
        for _, continuation in lines:
            parts.append(continuation)
            yield continuation

    try:
        # Stray quotes are tolerated within a line. Across lines they would merge two rows.
        if len(list(_create_reader([line, "\n"], separator))) == 1:
            next(_create_reader(iter_parts(), separator, strict=True))
    except csv.Error as error:
        raise ValueError(f"line {number} has a quote that is not closed: {error}") from None
    return "".join(parts)


class TextBlock(RowBlock):
    """Records of delimited text, which are tokenized only if the bulk conversions fail."""

    def __init__(self, line_numbers: Sequence[int], records: list[str], separator: str) -> None:
        super().__init__(line_numbers, [])
        self._records, self._separator = records, separator
        self._leading_rows: list[Row] = []  # the cells before those that `_read_digits` converted

    def slice_rows(self, start: int, stop: int) -> RowBlock:
        return TextBlock(self.line_numbers[start:stop], self._records[start:stop], self._separator)

    def read_rows(self) -> list[Row]:
        self._rows = self._rows or self._tokenize(self._records)
        return self._rows

    def _tokenize(self, records: list[str]) -> list[Row]:
        reader = _create_reader([*records, ""], self._separator)
        rows: list[Row] = []
        try:
            for row in reader:
                if reader.line_num > len(rows) + 1:
                    raise csv.Error("a quote is not closed")
                rows.append(row)
        except csv.Error as error:
            raise ValueError(f"line {self.line_numbers[len(rows)]}: {error}") from None
        return rows[:-1]

    def read_column(self, index: int) -> list[str]:
        if self._leading_rows and index < len(self._leading_rows[0]) - 1:
            return [row[index].strip() for row in self._leading_rows]
        if self._rows or index > _MAX_SPLIT_INDEX or index >= self.uniform_length:
            return super().read_column(index)
        return [record.split(self._separator, index + 1)[index].strip() for record in self._records]

    @cached_property
    def uniform_length(self) -> int:
        """The number of cells in every row, or 0 if that varies or any cell is quoted."""
        if '"' in "".join(self._records):
            return 0
        counts = {record.count(self._separator) for record in self._records}
        return counts.pop() + 1 if len(counts) == 1 else 0

    def read_numbers(self, columns: Array, column_count: int, decimal: str | None) -> Array | None:
        records, separator, first = self._records, self._separator, int(columns[0])
        for template in _DIGIT_TEMPLATES[: 2 if decimal == "," else 3]:
            if (digits := self._read_digits(first, column_count - first, template)) is not None:
                return digits if len(columns) == digits.shape[1] else digits[:, columns - first]
        if any(record.count(separator) != column_count - 1 for record in records):
            return None
        if decimal == ",":
            records = [record.translate(_DECIMAL_COMMA_TO_POINT) for record in records]
        try:
            values = np.loadtxt(
                records, float, None, separator, usecols=columns.tolist(), ndmin=2, quotechar='"'
            )
        except ValueError:
            return None
        return values if len(values) == len(records) and np.isfinite(values).all() else None

    def read_spans(self, columns: Array, column_count: int) -> CellSpans | None:
        separator = self._separator
        if self.uniform_length != column_count or not separator.isascii():
            return None
        text = separator.join(["", *self._records, ""]).encode()
        bounds = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(separator))
        starts, ends = (
            offsets.reshape(-1, column_count).take(columns, axis=1).ravel()
            for offsets in (bounds[:-1] + 1, bounds[1:])
        )
        return CellSpans(text, starts, ends - starts)

    def _read_digits(self, first: int, count: int, template: str) -> Array | None:
        """Convert the last `count` cells if each is `template` with any digit for its first 0.

        Such cells lie at fixed offsets from the end of a record, so no tokenization is needed.
        """
        separator, records = self._separator, self._records
        pattern = separator.join([template] * count)
        if not separator.isascii():
            return None
        text = "".join([record[-len(pattern) :] for record in records]).encode()
        if len(text) != len(records) * len(pattern):
            return None
        # XOR with the all-zero row leaves each digit's value, and 0 at every other offset.
        zeros = np.frombuffer(pattern.encode(), np.uint8)
        differences = np.frombuffer(text, np.uint8).reshape(len(records), -1) ^ zeros
        digit_offsets = slice(template.index("0"), None, len(template) + 1)
        max_differences = np.zeros_like(zeros)
        max_differences[digit_offsets] = 9
        if (differences > max_differences).any():
            return None
        # The sentinel is a cell of its own only if the leading text ends with a separator.
        leading = [record[: -len(pattern)] + "x" for record in records]
        if any(text.count('"') % 2 for text in leading):
            return None
        leading_rows = self._tokenize(leading)
        if any(row[first:] != ["x"] for row in leading_rows):
            return None
        self._leading_rows = leading_rows
        return np.ascontiguousarray(differences[:, digit_offsets])
