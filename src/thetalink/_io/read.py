"""The entry points: read a file or a table in memory, and summarize how it was read."""

import os
import re
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
lazy import gzip

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.condensed import count_condensed_items
from thetalink._data.frames import is_data_frame
from thetalink._data.provenance import Provenance
from thetalink._io.messages import format_count
from thetalink._io.options import CATEGORICAL_FORMATS, ColumnKey, ReadOptions
from thetalink._io.parsed_data import PAIRWISE_KINDS, OutputKind, ParsedData
lazy from thetalink._io.format_detection import read_file
lazy from thetalink._io.formats.arrays import read_array
lazy from thetalink._io.formats.data_frames import open_data_frame
lazy from thetalink._io.streams import InputStream
lazy from thetalink._io.tables.dispatch import read_table

_CELL_NOUNS = {"alleles": "allele ids", "alignment": "bases", "categories": "categories"}


class ReadResult(NamedTuple):
    """The items of an input, one per row of `data`."""

    data: Bits | Categorical | Array
    names: tuple[str, ...] | None
    feature_names: tuple[str, ...] | None
    summary: str
    paths: tuple[Path, ...]  # every file that was opened
    max_similarity: float | None  # if set, `data` is this value minus each similarity
    annotations: dict[str, list[str]]  # the text columns beside the features, one cell per item


def read(
    path: Any,
    items_in: str | None = None,
    item_column: ColumnKey | None = None,
    feature_column: ColumnKey | None = None,
    format: str | None = None,
    drop: Iterable[ColumnKey] = (),
    sheet: str | int | None = None,
    missing: str | None = None,
    *,
    present: object = None,
    missing_values: object = None,
    columns: Iterable[ColumnKey] | re.Pattern[str] | None = None,
    **options: Any,
) -> Bits | Categorical:
    """Read binary or categorical data from a file or a DataFrame, with its names.

    Reads FPS, delimited text, workbooks, Parquet, FASTA, PHYLIP, Matrix Market, .npy and .npz,
    each also in gzip. A column is given by its name, or by its position in the file from 0.

    Parameters
    ----------
    path : str, path-like or DataFrame
        "-" is standard input. A DataFrame may be from pandas, polars or pyarrow.
    items_in : {"rows", "columns"}, optional
        The default is the convention of the program that wrote the file, or else rows.
    item_column, feature_column : str or int, optional
        Read a long table, which has a row for each feature of each item.
    format : str, optional
        "table", "long", "baskets", "pairs", "roary", "fps", "alleles", "alignment" or
        "categories". "baskets", a list of features in each row, and "categories" are never
        detected. "table" accepts a table that resembles distances, allele ids or a long table.
    drop : iterable of str or int, optional
        Columns, or names of rows, to leave out.
    sheet : str or int, optional
        A workbook's sheet. The default is the first that is visible and has two columns.
    missing : {"absent", "drop", "pairwise", "farthest"}, optional
        Count missing cells as absent, leave out their items, or compare each pair of items on the
        features known in both, which is the default for categories. "farthest" is for distances.
    present : value or iterable of values, optional
        The cell values that mean present. All others are absent, unless they are missing.
    missing_values : value or iterable of values, optional
        Further codes for a missing cell. In a long table or baskets, all such codes.
    columns : str, iterable of str or int, or re.Pattern, optional
        The features, by name, position, wildcard pattern or compiled regular expression.
    **options
        label_column : str, int or False
            The column that names the rows.
        value_column : str, int or False
            In a long table, the count or yes/no that decides whether a row is a presence.
        header : bool
            Whether the first row names the columns.
        skip_rows : int
            The number of lines to skip before the table.
        totals : {"drop", "keep"}
            What to do with a row or column that resembles the total of the others.
        threshold : float
            Present means above this value. Negative numbers are then accepted.
        symmetrize : {"mean", "min", "max"}
            In `cluster`, how to combine the two distances that a file gives for a pair.
        separator, decimal, encoding : str
            Of a text file. The first two are detected; the default encoding is UTF-8.
        array : str
            One of several arrays in an .npz file.
        packed : bool, n_bits : int, bitorder : {"little", "big"}
            Rows of packed bytes, as in `Bits.from_packed`.
        drop_core, drop_rare : bool or float
            Apply `Bits.drop_core` or `Bits.drop_rare`, with its default or with this value.

    Returns
    -------
    Bits or Categorical
        A Categorical for alleles, an alignment or categories. Its `read_summary` states how the
        input was read.

    Raises
    ------
    ValueError
        If the input is invalid or ambiguous. The message names the cell and the option to pass.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import thetalink as tl
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "sites.csv")
    ...     _ = path.write_text("site,oak,elm\\nnorth,3,0\\nsouth,0,2\\n")
    ...     bits = tl.read(path)
    >>> bits.names, bits.feature_names
    (('north', 'south'), ('oak', 'elm'))
    """
    if not isinstance(path, str | bytes | os.PathLike) and not is_data_frame(path):
        raise TypeError(f"path must be a path or a DataFrame, not {type(path).__name__}")
    data = read_data(
        path,
        "bits",
        items_in=items_in,
        item_column=item_column,
        feature_column=feature_column,
        format=format,
        drop=drop,
        sheet=sheet,
        missing=missing,
        present=present,
        missing_values=missing_values,
        columns=columns,
        **options,
    ).data
    assert not isinstance(data, np.ndarray)
    return data


def read_data(source: Any, kind: OutputKind = "bits", **keywords: Any) -> ReadResult:
    """Read a path, a DataFrame or an array with the options of `read`.

    For "numbers" and "codes" the result is float64, or `Bits` if the data is binary. For
    "distances" and "similarities" it is a float64 distance matrix, square or condensed. A wide
    table under "categories", allele profiles and an alignment give a `Categorical`.
    """
    if not isinstance(source, str | bytes | os.PathLike):
        options, kind = _resolve_options(keywords, kind)
        if is_data_frame(source):
            parsed = read_table(open_data_frame(source, options), kind, options)
        else:
            parsed = read_array(source, kind, options)
        return _build_result(parsed, kind, options, None)
    path = os.fsdecode(source)
    try:
        options, kind = _resolve_options(keywords, kind)
        with ExitStack() as stack:
            stream = InputStream(path, stack)
            return _build_result(read_file(stream, kind, options), kind, options, stream.path)
    except (ValueError, MemoryError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        reason = " ".join(str(error).splitlines()).strip() or type(error).__name__
        raise ValueError(f"{'standard input' if path == '-' else path}: {reason}") from None


def _resolve_options(keywords: dict[str, Any], kind: OutputKind) -> tuple[ReadOptions, OutputKind]:
    """Options that define or filter presences require bits, whatever the metric."""
    if kind == "cross-distances":  # the checks for features do not apply
        kind, keywords = "numbers", {"format": "table", "columns": "*", "totals": "keep"} | keywords
    options = ReadOptions(**keywords)
    if kind in PAIRWISE_KINDS:
        options.reject("distances", "threshold", "present", "drop_core", "drop_rare")
        if options.format in CATEGORICAL_FORMATS or options.missing == "pairwise":
            options.reject("distances", "missing" if options.missing == "pairwise" else "format")
    elif options.format in CATEGORICAL_FORMATS:
        kind = "categories"
    elif options.defines_presence or options.drop_core or options.drop_rare:
        kind = "bits"
    return options, kind


def _build_result(
    parsed: ParsedData, kind: OutputKind, options: ReadOptions, path: Path | None
) -> ReadResult:
    """Put the items in rows, filter the features, and write the summary."""
    data = parsed.data
    names, feature_names = (
        None if texts is None else tuple(texts) for texts in (parsed.row_names, parsed.column_names)
    )
    if kind in PAIRWISE_KINDS:
        if not isinstance(data, np.ndarray):
            raise ValueError(f"the input holds features, not {kind}")
        item_count = len(data) if data.ndim == 2 else count_condensed_items(len(data))
        parts = [f"{kind} between {format_count(item_count, 'item')} in {parsed.layout}"]
    else:
        if parsed.items_in == "columns" and not isinstance(data, Categorical):
            data, names, feature_names = data.transpose(), feature_names, names
        if 0 in data.shape:
            raise ValueError(f"no {'features' if len(data) else 'items'} are left to read")
        if isinstance(data, np.ndarray):
            data = np.ascontiguousarray(data)
        else:
            provenance = Provenance(parsed.fingerprint_type)
            data = data._with_metadata(
                names=names, feature_names=feature_names, provenance=provenance
            )
        rule = parsed.presence_rule
        content = f"present means {rule}" if rule else "cells are numbers"
        if isinstance(data, Bits):
            data = _filter_features(data, options, parsed.omitted)
            feature_names = data.feature_names
        elif isinstance(data, Categorical):
            options.reject("categories", "drop_core", "drop_rare")
            content = f"cells are {_CELL_NOUNS[str(parsed.fingerprint_type)]}"
        parts = [
            f"{format_count(len(data), 'item')} in {parsed.layout or parsed.items_in}, "
            + format_count(data.shape[1], "feature"),
            content,
        ]
    summary = "; ".join(
        [*parts, *parsed.notes, f"left out {', '.join(parsed.omitted) or 'nothing'}"]
    )
    if not isinstance(data, np.ndarray):
        data = data._with_metadata(read_summary=summary)
    paths = (path, *parsed.companion_paths) if path else ()
    return ReadResult(
        data, names, feature_names, summary, paths, parsed.max_similarity, parsed.annotations
    )


def _filter_features(bits: Bits, options: ReadOptions, omitted: list[str]) -> Bits:
    for description, value, drop_features in (
        ("core feature", options.drop_core, Bits.drop_core),
        ("rare feature", options.drop_rare, Bits.drop_rare),
    ):
        if value:
            previous_count = bits.shape[1]
            bits = drop_features(bits) if value is True else drop_features(bits, value)
            omitted.append(format_count(previous_count - bits.shape[1], description))
    return bits
