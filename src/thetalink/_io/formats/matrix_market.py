"""Matrix Market files, and the name files that 10x Genomics' programs write beside them.

`numpy.loadtxt` parses the entries, because `scipy.io.mmread` (1.18) reads "0,5" as 0 and "1.0D+02"
as 1, and crashes the process on some damaged lines.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
lazy from scipy.sparse import coo_array

from thetalink._data.arrays import Array, Matrix
from thetalink._io.formats.arrays import read_array, validate_sparse_shape
from thetalink._io.messages import format_count, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import OutputKind, ParsedData
from thetalink._io.streams import InputStream, LineChunk

SIGNATURE = re.compile(rb"(?i)\s*%%?MatrixMarket\s")
_BANNER = re.compile(
    r"%%?matrixmarket\s+matrix\s+(coordinate|array)\s+"
    r"(real|double|(?:unsigned-)?integer|pattern)\s+(general|symmetric)"
)
_SIZE_LINE = re.compile(r"([0-9]{1,18})\s+([0-9]{1,18})(?:\s+([0-9]{1,18}))?")


def read_matrix_market(stream: InputStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read a matrix. With a 10x barcodes file beside it, the items are the columns."""
    options.reject("a Matrix Market file", "array", "packed", "n_bits", "bitorder")
    barcodes = _find_companion(stream.path, "barcodes")
    features = barcodes and _find_companion(stream.path, "features", "genes")
    if barcodes:
        options = replace(options, items_in=options.items_in or "columns")
    row_names, column_names = (_read_names(path, stream) for path in (features, barcodes))
    matrix = _parse_matrix(stream.iter_line_chunks(None), options)
    parsed = read_array(matrix, kind, options, row_names, column_names)
    parsed.companion_paths = tuple(filter(None, (barcodes, features)))
    if barcodes:
        parsed.notes.append(f"names from {barcodes.name}")
    return parsed


def _find_companion(path: Path | None, *stems: str) -> Path | None:
    if path is None or "matrix.mtx" not in path.name:
        return None
    prefix = path.name.rpartition("matrix.mtx")[0]
    names = (f"{prefix}{stem}.tsv{suffix}" for stem in stems for suffix in ("", ".gz"))
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def _read_names(path: Path | None, stream: InputStream) -> list[str] | None:
    if path is None:
        return None
    chunks = InputStream(str(path), stream.stack).iter_line_chunks(None)
    return [line.split("\t")[0].strip() for _, lines in chunks for line in lines if line.strip()]


def _is_data_line(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "%")


def _split_header(chunks: Iterator[LineChunk]) -> tuple[str, str, Iterator[LineChunk]]:
    """Return the banner, the size line and the remaining lines."""
    banner = ""
    for first_line, lines in chunks:
        for count, line in enumerate(lines, 1):
            banner = banner or line.strip()
            if _is_data_line(line):
                return banner, line.strip(), chain([(first_line + count, lines[count:])], chunks)
    raise ValueError("the file has no line with the size of the matrix")


def _parse_matrix(chunks: Iterator[LineChunk], options: ReadOptions) -> Matrix:
    banner, size_line, chunks = _split_header(chunks)
    if not (declared := _BANNER.fullmatch(banner.lower())):
        raise ValueError(f"{banner[:80]!r} declares no general or symmetric matrix of reals")
    is_sparse, is_symmetric = declared[1] == "coordinate", declared[3] == "symmetric"
    sizes = _SIZE_LINE.fullmatch(size_line)
    if not sizes or bool(sizes[3]) != is_sparse or (is_symmetric and sizes[1] != sizes[2]):
        raise ValueError(f"{quote_text(size_line)} is not a valid size for {banner[:80]!r}")
    shape = n, m = int(sizes[1]), int(sizes[2])
    entry_count = int(sizes[3]) if is_sparse else n * (n + 1) // 2 if is_symmetric else n * m
    bounds = shape if is_sparse else ()
    width = len(bounds) + (declared[2] != "pattern" or not is_sparse)
    entries = np.concatenate([_parse_entries(*chunk, width, bounds) for chunk in chunks])
    if len(entries) != entry_count:
        raise ValueError(f"the file declares {entry_count:,} entries, but holds {len(entries):,}")
    validate_sparse_shape(shape, entry_count, options)
    if is_sparse:
        if is_symmetric:
            mirrored = entries[entries[:, 0] != entries[:, 1]][:, [1, 0, 2][:width]]
            entries = np.concatenate([entries, mirrored])
        rows, columns = entries[:, :2].T.astype(np.int32) - 1
        values = entries[:, 2] if width == 3 else np.ones(len(entries))
        return coo_array((values, (rows, columns)), shape).tocsr()
    if not is_symmetric:
        return entries.reshape(m, n).T
    matrix = np.zeros(shape)
    matrix[np.triu_indices(n)] = matrix.T[np.triu_indices(n)] = entries[:, 0]
    return matrix


def _parse_entries(first_line: int, lines: list[str], width: int, bounds: tuple[int, ...]) -> Array:
    """Return `width` numbers per entry, of which the first are 1-based indices up to `bounds`."""
    if not any(map(_is_data_line, lines)):
        return np.zeros((0, width))
    try:
        text = "".join(lines).lower().replace("d", "e")  # Fortran writes exponents with D
        entries = np.loadtxt(text.split("\n"), comments="%", ndmin=2)
        indices = entries[:, : len(bounds)]
        is_valid = (indices >= 1) & (indices <= bounds) & (indices == np.floor(indices))
        if entries.shape[1] == width and is_valid.all():
            return entries
    except ValueError:
        pass
    if len(lines) == 1:
        raise ValueError(
            f"line {first_line} is not an entry of {format_count(width, 'number')} within the "
            f"matrix: {quote_text(lines[0].strip())}"
        )
    middle = len(lines) // 2  # bisect to find the invalid line
    halves = (first_line, lines[:middle]), (first_line + middle, lines[middle:])
    return np.concatenate([_parse_entries(*half, width, bounds) for half in halves])
