"""Selects the layout of a table from the options and the kind of data that the metric needs."""

import numpy as np

from thetalink._io.messages import format_option
from thetalink._io.options import CATEGORICAL_FORMATS, ReadOptions
from thetalink._io.pairwise import DISTANCE_OPTION, SIMILARITY_OPTION
from thetalink._io.parsed_data import PAIRWISE_KINDS, OutputKind, ParsedData
from thetalink._io.tables.baskets import read_baskets
from thetalink._io.tables.categories import read_categories
from thetalink._io.tables.distance_matrix import read_distance_matrix, reject_triangle
from thetalink._io.tables.distance_pairs import is_pair_list, read_distance_pairs, reject_pair_list
from thetalink._io.tables.inference import infer_schema
from thetalink._io.tables.long import LONG_OPTIONS, read_long_table
from thetalink._io.tables.rows import RowStream
from thetalink._io.tables.wide import apply_schema, convert_packed_bytes

_COMMON_OPTIONS = (
    "format",
    "header",
    "skip_rows",
    "sheet",
    "separator",
    "decimal",
    "encoding",
    "missing",
    "missing_values",
)
_FEATURE_OPTIONS = ("drop", "columns", "threshold", "present")
_WIDE_OPTIONS = ("items_in", "label_column", "totals", "packed", "n_bits", "bitorder")


def read_table(rows: RowStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Interpret and consume `rows`."""
    try:
        rows.load_sample()
        read_layout = _read_pairwise if kind in PAIRWISE_KINDS else _read_features
        parsed = read_layout(rows, kind, options)
    except ValueError as error:
        raise ValueError(f"{error}{rows.error_hint}") from None
    parsed.notes += rows.notes
    parsed.omitted += rows.omitted
    return parsed


def _read_pairwise(rows: RowStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    if options.format in ("baskets", "roary"):
        options.reject("distances", "format")
    is_declared = options.format in ("pairs", "long") or options.item_column is not None
    is_matrix = options.format == "table" or options.label_column is not None or options.drop
    if is_declared or (not is_matrix and is_pair_list(rows)):
        options.allow_only("a list of pairs", *_COMMON_OPTIONS, *LONG_OPTIONS, "symmetrize")
        return read_distance_pairs(rows, kind, options)
    matrix_options = ("label_column", "items_in", "drop", "symmetrize")
    options.allow_only("a distance matrix", *_COMMON_OPTIONS, *matrix_options)
    return read_distance_matrix(rows, kind, options)


def _read_features(rows: RowStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    if options.format == "pairs":
        raise ValueError(f"a list of pairs needs {DISTANCE_OPTION} or {SIMILARITY_OPTION}")
    if options.format == "alignment":
        raise ValueError(f"{format_option('format', 'alignment')} needs FASTA or PHYLIP")
    is_long = options.format == "long" or (options.item_column, options.feature_column) != (
        None,
        None,
    )
    if (is_long or options.format == "baskets") and options.missing == "pairwise":
        raise ValueError(f"{format_option('missing', 'pairwise')} needs a wide table")
    if options.format == "baskets":
        options.allow_only("baskets", *_COMMON_OPTIONS, "label_column", "drop", "columns")
        return read_baskets(rows, options)
    if is_long:
        if options.format in CATEGORICAL_FORMATS:
            options.reject("a long table", "format")
        options.allow_only("a long table", *_COMMON_OPTIONS, *LONG_OPTIONS, *_FEATURE_OPTIONS)
        return read_long_table(rows, kind, options)
    options.allow_only("a wide table", *_COMMON_OPTIONS, *_FEATURE_OPTIONS, *_WIDE_OPTIONS)
    if options.format is None:
        reject_pair_list(rows)
        reject_triangle(rows)
    kind = "numbers" if options.is_packed else kind
    schema = infer_schema(rows, kind, options)
    if schema.is_categorical:
        return read_categories(rows, schema, options)
    parsed = apply_schema(rows, schema, "bits" if kind == "categories" else kind, options)
    if options.is_packed:
        parsed.data = convert_packed_bytes(np.asarray(parsed.data), options, False)
        parsed.presence_rule, parsed.column_names = "a set bit", None
    return parsed
