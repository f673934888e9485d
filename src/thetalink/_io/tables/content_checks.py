"""Rejects tables whose first rows show that they are not a wide table of features."""

import re
from collections import Counter

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import LONG_TABLE_HINT, format_list, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.pairwise import DISTANCE_OPTION, SIMILARITY_OPTION, resembles_ani
from thetalink._io.parsed_data import OutputKind
from thetalink._io.tables.categories import CALL_FAILURE
from thetalink._io.tables.cells import BLANK, MISSING, NUMBER, WORD, CellParser, is_text
from thetalink._io.tables.columns import is_definite_id_name, normalize_name
from thetalink._io.tables.header import make_header_error
from thetalink._io.tables.rows import RowStream
from thetalink._io.tables.sample import Sample, is_binary
from thetalink._io.tables.schema import TableSchema
from thetalink._io.tables.validators import make_unlike_error

FINGERPRINT_HINT = (
    "Compute fingerprints, for example with chemfp's rdkit2fps, and pass the FPS file."
)
_TABLE_OPTION = format_option("format", "table")
_SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops\d=#$%:/\\().*-]|\[[^\]\s]+\])++")
_ALLELE_CALL_CODE = re.compile(rf"INF-\d+|{CALL_FAILURE.pattern}")
_MIN_ROWS_OF_UNIQUE_VALUES = 20  # of a column that is therefore not taken for categories
_ALLELE_LABEL_NAMES = ("FILE", "ST", "#Name")  # chewBBACA, PubMLST and GrapeTree
# Row names that denote features: lineages, sequences, and the ids of OTUs or orthologs.
_FEATURE_NAME = re.compile(
    r"([dkpcofgs]|D_0)__.*|(Root|Bacteria|Archaea|Eukaryota|Fungi)(\(\d+\))?[;|].*|[ACGT]{30,}|"
    r"(?i:z?otu|asv|denovo)[ _.-]?\d+|[\da-f]{32}|OG\d{7}|(K|PF)\d{5}|COG\d{4}|group_\d{3,}"
)
# Normalized names of a column of such row names. In a table of traits, the species are the items.
_FEATURE_HEADING = re.compile(
    r"gene(family)?|orthogroup|(otu|asv)(id)?|featureid|cladename|representativesequence"
)
_TAXON_HEADINGS = ("species", "taxon", "taxa", "pathway")


def make_pairwise_error(layout: str, values: Array, diagonal: float | None = None) -> ValueError:
    """Return the error for distances or similarities that were about to be read as features."""
    if diagonal == 0:
        content, remedy = "distances", DISTANCE_OPTION
    elif diagonal is not None or resembles_ani(values):
        content, remedy = "similarities or ANI", SIMILARITY_OPTION
    else:
        content = "distances or similarities"
        remedy = f"{DISTANCE_OPTION} for distances or {SIMILARITY_OPTION} for similarities"
    return ValueError(
        f"the table is {layout} of {content}, not a table of features. Cluster it with {remedy}. "
        f"If the columns are features after all, pass {_TABLE_OPTION}."
    )


def reject_square_matrix(rows: Array, has_matching_names: bool) -> None:
    """Raise if `rows`, the first rows of a square table, are distances or similarities.

    A matrix of 0 and 1 is accepted: it is the adjacency matrix of a graph.
    """
    corner = rows[:, : len(rows)]
    if len(rows) < 3 or is_binary(rows):
        return
    diagonal, off_diagonal = corner.diagonal(), corner[~np.eye(len(rows), dtype=bool)]
    has_constant_diagonal = np.allclose(diagonal, diagonal[0], 1e-3)
    is_symmetric = np.allclose(corner, corner.T, 1e-3) and len(set(off_diagonal.tolist()) - {0}) > 1
    if is_symmetric + has_constant_diagonal + has_matching_names >= 2:
        raise make_pairwise_error("a square matrix", corner, round(float(diagonal.max()), 6))


def reject_pairwise_table(
    sample: Sample, names: list[str], is_used: Array, rows: RowStream
) -> None:
    """Raise if the numeric columns among `is_used` form a square of distances or similarities."""
    numeric = np.flatnonzero(is_used & ~sample.is_mostly_text).tolist()
    label = (*rows.index_columns, int(sample.is_mostly_text.argmax()))[0]
    labels = [row[label] for row in sample.rows]
    for columns in (numeric, numeric[1:]):  # the first could hold numeric row names
        if len(columns) == len(labels) or (
            len(columns) > len(labels) and not rows.is_sample_complete
        ):
            indices = {names[j]: j for j in columns}
            has_matching_names = any(map(is_text, labels)) and set(labels) <= indices.keys()
            ordered = [indices[name] for name in labels] if has_matching_names else []
            reject_square_matrix(sample.values[:, ordered + columns], has_matching_names)


def find_coded_columns(sample: Sample, options: ReadOptions) -> Array:
    """Return the mask of the columns that share values with a column that has a `present` value."""
    if options.present is None:
        return np.zeros(len(sample.is_text), bool)
    parser = CellParser.from_options(options)
    columns = [
        {cell for cell in column if parser.parse(cell)[0] == WORD}
        for column in zip(*sample.rows, strict=True)
    ]
    codes = set[str]().union(*(c for c in columns if any(parser.parse(cell)[1] for cell in c)))
    if not codes:
        values = format_list([cell for cell, _ in Counter(sample.rows[0][1:]).most_common()])
        raise ValueError(
            f"{format_option('present', list(options.present))} matches no cell in the first "
            f"{len(sample.rows):,} rows, which hold {values}"
        )
    return np.array([not codes.isdisjoint(column) for column in columns])


def validate_content(
    sample: Sample, schema: TableSchema, kind: OutputKind, options: ReadOptions
) -> None:
    """Raise if the sample is another kind of data than `schema` assumes, or its axis is unclear."""
    is_explicit = options.format is not None or options.columns is not None
    if schema.vector_column is not None:
        _reject_columns_beside_vectors(schema)
        return
    if not is_explicit and not schema.dialect:
        _reject_smiles(sample, schema, kind)
        _reject_two_valued_text(sample, schema)
        _reject_long_table(sample, schema, kind)
    if not len(schema.feature_columns):
        raise ValueError(f"no column holds numbers or yes/no.{LONG_TABLE_HINT}")
    if options.present is not None:
        _reject_uncoded_columns(sample, schema, options)
    if schema.dialect:
        return
    if options.format is None and not options.defines_presence:
        _reject_alleles(sample, schema, kind)
    if options.items_in is None and schema.items_in == "rows":
        _reject_transposed_table(sample, schema)


def validate_categories(
    sample: Sample, schema: TableSchema, rows: RowStream, options: ReadOptions
) -> None:
    """Raise if the header could be an item, or if the sampled columns are not plain categories."""
    columns, names = schema.feature_columns.tolist(), schema.column_names
    if not columns:
        raise ValueError("no features are left to read")
    if schema.cell_parser.value_kind == "alleles" or schema.dialect:
        return
    if options.format is None:
        _reject_alleles(sample, schema, "codes")
    if names and rows.header is None and options.header is None:
        repeat_count = sum(names[j] in sample.get_cells(j) for j in columns)
        if 4 * repeat_count >= len(columns) or 2 * len(set(names)) <= len(names):
            raise make_header_error(rows, schema.header_row_count - 1)
    if options.columns is None and schema.items_in == "rows":
        has_fractions = (sample.values % 1 != 0).any(axis=0)
        is_long = len(sample.rows) >= _MIN_ROWS_OF_UNIQUE_VALUES
        keys = [
            schema.get_column_key(j)
            for j in columns
            if has_fractions[j]
            or (sample.is_distinct(j) and (is_long or (names and is_definite_id_name(names[j]))))
        ]
        if keys:
            raise make_unlike_error(keys, is_presence=False)


def _reject_columns_beside_vectors(schema: TableSchema) -> None:
    assert schema.vector_column is not None
    others = [schema.get_column_key(j) for j in schema.feature_columns if j != schema.vector_column]
    if others:
        raise ValueError(
            f"{schema.format_column(schema.vector_column)} holds a list of bits or numbers in each "
            f"cell, but other columns hold values too. Pass {format_option('drop', others[:50])}, "
            f"or select the features with {format_option('columns')}."
        )


def _reject_smiles(sample: Sample, schema: TableSchema, kind: OutputKind) -> None:
    """Beside SMILES, a few columns are activities, unless they are numbered like bits."""
    names = schema.column_names or [""] * schema.column_count
    features = [names[j] for j in schema.feature_columns]
    is_numbered = len(features) >= 8 and all(re.search(r"(^|\D)\d{1,4}$", n[-9:]) for n in features)
    if is_numbered or len(features) > (63 if kind == "bits" else 2):
        return
    for index in np.flatnonzero(sample.is_mostly_text).tolist():
        cells = sample.get_cells(index)
        has_bonds = any(re.search(r"[A-Za-z][=(]|[cn]1", cell) for cell in cells)
        if "smiles" in names[index].lower() or (has_bonds and all(map(_SMILES.fullmatch, cells))):
            raise ValueError(
                f"{schema.format_column(index)} holds SMILES, such as {quote_text(cells[0])}, "
                f"which are not features. {FINGERPRINT_HINT} If the other columns are the "
                f"features, select them with {format_option('columns')}."
            )


def _reject_two_valued_text(sample: Sample, schema: TableSchema) -> None:
    """Text columns that share two values are features with an unknown coding."""
    codings = Counter(
        frozenset(
            row[j]
            for row, kind in zip(sample.rows, sample.kinds[:, j], strict=True)
            if kind not in (BLANK, MISSING)
        )
        for j in schema.text_columns
    )
    for values, _ in codings.most_common():
        column_count = sum(count for coding, count in codings.items() if coding <= values)
        if 0 < len(values) <= 2 and column_count >= max(2, len(schema.feature_columns) / 2):
            choices = " or ".join(format_option("present", [value]) for value in sorted(values))
            raise ValueError(
                f"{column_count:,} columns hold only {format_list(sorted(values))}. Name the value "
                f"that means present: {choices}. If they are annotation, pass {_TABLE_OPTION}."
            )


def _reject_long_table(sample: Sample, schema: TableSchema, kind: OutputKind) -> None:
    """A long table or a list of pairs has two columns of names, and few numeric columns."""
    feature_count = len(schema.feature_columns)
    names = schema.column_names or [""] * schema.column_count
    labels = [j for j in schema.label_columns if names[j] or not sample.is_integer(j)]
    columns = sorted([*labels, *schema.text_columns])
    if len(columns) < 2 or not feature_count:
        return
    is_identified = any(map(sample.is_distinct, labels))
    if kind == "bits":
        is_long = feature_count <= (1 if is_identified else max(3, len(columns)))
    else:
        is_long = feature_count == 1 and not sample.is_distinct(columns[0])
    if is_long:
        raise ValueError(
            f"{schema.format_column(columns[0])} and {schema.format_column(columns[1])} hold text "
            f"and few columns hold numbers, so the rows do not look like items.{LONG_TABLE_HINT} "
            f"For pairwise distances, pass {DISTANCE_OPTION}; if the rows are the items, "
            f"{_TABLE_OPTION}."
        )


def _reject_uncoded_columns(sample: Sample, schema: TableSchema, options: ReadOptions) -> None:
    """Under `present`, a column of ages would silently become a feature that is always absent."""
    is_coded = find_coded_columns(sample, options) | sample.is_empty
    keys = [
        schema.get_column_key(j)
        for j in schema.feature_columns
        if (not is_coded[j] and (sample.kinds[:, j] != MISSING).any())
        or len(set(sample.get_cells(j))) > len(options.present or ()) + 8
    ]
    if keys and options.columns is None:
        raise ValueError(
            f"{format_option('present')} does not fit the values in "
            f"{format_list(list(map(str, keys)))}. Pass {format_option('drop', keys[:50])}, or "
            f"select the features with {format_option('columns')}."
        )


def _reject_alleles(sample: Sample, schema: TableSchema, kind: OutputKind) -> None:
    """Allele ids are categories, and 0 is a missing call, so only mismatches are meaningful."""
    columns = schema.feature_columns
    values, kinds = sample.values[:30, columns], sample.kinds[:30, columns]
    if len(columns) < 5 or (values % 1).any() or values.min() < 0 or is_binary(values):
        return
    texts = {sample.rows[i][columns[j]] for i, j in np.argwhere(kinds > MISSING).tolist()}
    codes = sorted(filter(_ALLELE_CALL_CODE.fullmatch, texts))
    label_names = [
        (schema.column_names or [""] * schema.column_count)[j] for j in schema.label_columns
    ]
    has_known_label = any(name in _ALLELE_LABEL_NAMES for name in label_names)
    # Relatives share their alleles, whereas large counts seldom recur in a column.
    ordered = np.sort(values, axis=0)
    is_large = ordered[1:] > 100
    repeat_count = (is_large & (ordered[1:] == ordered[:-1])).sum()
    is_shared = len(np.unique(ordered[1:][is_large])) >= 20 and repeat_count > 0.4 * is_large.sum()
    has_missing_calls = bool(codes) or not values[kinds == NUMBER].all()
    is_dense = (values == 0).mean() < 0.5
    if (codes or (is_dense and (has_known_label or is_shared))) and (
        kind != "codes" or has_missing_calls
    ):
        evidence = f" with allele-call codes ({format_list(codes, 3)})" if codes else ""
        raise ValueError(
            f"the cells look like allele ids{evidence}. Pass {format_option('format', 'alleles')}, "
            f"with {format_option('metric', 'mismatches')} or no metric. If they are not allele "
            f"ids, pass {_TABLE_OPTION}."
        )


def _reject_transposed_table(sample: Sample, schema: TableSchema) -> None:
    """Raise if the row names, or their column's name above numbered samples, denote features."""
    names = schema.column_names or [""] * schema.column_count
    is_numbered = all(re.search(r"\d", names[j]) for j in schema.feature_columns)
    for index in (*schema.label_columns, *schema.annotation_columns):
        cells, name = sample.get_cells(index), normalize_name(names[index])
        is_named = _FEATURE_HEADING.fullmatch(name) or (is_numbered and name in _TAXON_HEADINGS)
        if not (is_named and index in schema.label_columns):
            cells = list(filter(_FEATURE_NAME.fullmatch, cells))
        if 2 * len(cells) > len(sample.rows):
            raise ValueError(
                f"{schema.format_column(index)} holds taxa, genes, sequences or OTU ids, such as "
                f"{quote_text(cells[0])}, so the samples are probably the columns. Pass "
                f"{format_option('items_in', 'columns')} to cluster the columns, or "
                f"{format_option('items_in', 'rows')} to cluster the rows."
            )
