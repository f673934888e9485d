"""The records of FASTA and of PHYLIP's sequential and interleaved layouts, and their 0/1 tables."""

import re
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from operator import itemgetter

from thetalink._io.messages import format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.streams import InputStream
from thetalink._io.tables.rows import RowBlock, RowStream

SIGNATURE = re.compile(
    rb"\s*+(>.*\n\s*[A-Za-z01?*-]+[ \r]*(\n|\Z)"  # FASTA
    rb"|\d+[ \t]+\d+\s*\n\s*+"  # PHYLIP, with a name of any length or of 10 characters
    rb"((?![-+.\deE]+\s)\S+[ \t]+([01?-]{2}|[A-Z-]{10})|\D.{9} *[01?-]{4}))"
)

type _Record = tuple[int, str, list[str]]  # line number, name and parts of the sequence


def open_sequences(stream: InputStream, options: ReadOptions) -> RowStream:
    """Return a table with a column of names and a column of bit strings."""
    options.reject("FASTA or PHYLIP", "sheet", "separator", "skip_rows", "header")
    blocks = map(_build_block, iter_records(stream, options))
    return RowStream(blocks, header=["name", "sequence"], index_columns=(0,), vector_column=1)


def iter_records(stream: InputStream, options: ReadOptions) -> Iterable[_Record]:
    text = chain.from_iterable(lines for _, lines in stream.iter_line_chunks(options.encoding))
    lines = filter(itemgetter(1), enumerate(map(str.strip, text), 1))
    number, line = first = next(lines, (1, ""))
    if line.startswith(">"):
        return _parse_fasta(chain([first], lines))
    if not re.fullmatch(r"\d+\s+\d+", line):
        raise ValueError(f"line {number} is {quote_text(line)}, not a FASTA or PHYLIP header")
    return _parse_phylip(line, lines)


def _parse_fasta(lines: Iterator[tuple[int, str]]) -> Iterator[_Record]:
    record: _Record | None = None
    for number, line in lines:
        if record and not line.startswith(">"):
            record[2].append(line)
            continue
        if record:
            yield record
        record = number, line[1:].strip(), []
    if record:
        yield record


def _parse_phylip(header: str, lines: Iterator[tuple[int, str]]) -> list[_Record]:
    """Return the records under the one layout in which all have the length in `header`."""
    item_count, length = map(int, header.split())
    body = list(lines)
    if not 0 < item_count <= len(body):
        raise ValueError(f"the PHYLIP header declares {item_count:,} items, not {len(body):,}")
    layouts = [[body[index::item_count] for index in range(item_count)]]  # interleaved
    if len(body) > item_count > 1 and len(body) % item_count == 0:  # sequential
        layouts.append(list(map(list, batched(body, len(body) // item_count, strict=True))))
    for is_strict in (False, True):
        readings = [[_join_lines(group, is_strict) for group in groups] for groups in layouts]
        valid = [records for records in readings if all(len(r[2][0]) == length for r in records)]
        if len(valid) == 1:
            return valid[0]
    records = [_join_lines(group, is_strict=False) for group in layouts[0]]
    number, name, (sequence,) = next((r for r in records if len(r[2][0]) != length), records[0])
    raise ValueError(
        f"line {number}: {quote_text(name)} has {len(sequence):,} characters, but the PHYLIP "
        f"header declares {length:,}. Write each sequence on one line, or use FASTA."
    )


def _join_lines(lines: list[tuple[int, str]], is_strict: bool) -> _Record:
    """A strict name has 10 characters, and a relaxed name ends at the first space."""
    number, first = lines[0]
    end = 10 if is_strict else len(first.split(maxsplit=1)[0])
    text = "".join(line for _, line in lines)
    return number, first[:end].strip(), ["".join(text[min(end, len(first)) :].split())]


def _build_block(record: _Record) -> RowBlock:
    number, name, parts = record
    sequence = "".join(parts).replace(" ", "")
    if match := re.search(r"[^01?-]", sequence):
        raise ValueError(
            f"line {number}: the sequence {quote_text(name)} holds {match[0]!r}, not 0 or 1. "
            f"For aligned DNA, pass {format_option('format', 'alignment')}."
        )
    return RowBlock([number], [[name, sequence]])
