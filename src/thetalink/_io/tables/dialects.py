"""The wide tables of known programs, recognized by their header.

To add a dialect, add a row to `DIALECTS` and a case to tests/io/test_dialects.py.
"""

import re
from dataclasses import dataclass, replace

from thetalink._io.tables.cells import ValueKind
from thetalink._io.tables.columns import normalize_name
from thetalink._io.tables.rows import Row


@dataclass(frozen=True)
class Dialect:
    """A table layout. Column names are compared without case and punctuation."""

    name: str
    signature: str  # the columns that must be among the first, separated by semicolons
    label: str | None  # the column of row names; "" is an unnamed first column
    annotations: str = ""  # further columns that hold no features
    items_in: str = "columns"
    value_kind: ValueKind = "numbers"
    label_pattern: str = ""  # must match the first row name
    constant_column: str | None = None  # several values mean several concatenated tables
    # If not empty, the first column must have exactly one of these names, in place of `signature`.
    exact_labels: tuple[str, ...] = ()

    def get_annotation_names(self) -> set[str]:
        """Return the normalized names of all columns that hold no features."""
        return {*_split_names(self.signature), *_split_names(self.annotations)} - {""}


_ROARY_COLUMNS = (
    "Non-unique Gene name; Annotation; No. isolates; No. sequences; Avg sequences per isolate; "
    "Genome Fragment; Order within Fragment; Accessory Fragment; Accessory Order with Fragment; "
    "QC; Min group size nuc; Max group size nuc; Avg group size nuc; Inference"
)
_PIRATE_COLUMNS = (
    "allele_name; consensus_gene_name; consensus_product; threshold; number_genomes; "
    "average_dose; min_dose; max_dose; genomes_containing_fissions; "
    "genomes_containing_duplications; number_fission_loci; number_duplicated_loci; no_loci; "
    "products; gene_names; min_length(bp); max_length(bp); average_length(bp); cluster; "
    "cluster_order"
)
ROARY = Dialect("Roary", "Gene; Non-unique Gene name", "Gene", _ROARY_COLUMNS, value_kind="tags")
GENE_TABLE = Dialect("gene", "Gene", "Gene", _ROARY_COLUMNS)
_ALLELE_COLUMNS = "FILE; ST; ST_id; cgST; rST; clonal_complex; CC; lineage; species"
ALLELES = Dialect("allele", "", None, _ALLELE_COLUMNS, items_in="rows", value_kind="alleles")
MIN_LOCUS_COUNT = 5  # of a table that is recognized as allele profiles
# The first match wins. A signature of one column must be the row names' column, and matches a
# dialect of tags only if the other columns hold text.
DIALECTS = (
    ROARY,
    Dialect(
        "PIRATE",
        "gene_family; alleles_at_maximum_threshold",
        "gene_family",
        _PIRATE_COLUMNS,
        value_kind="tags",
    ),
    Dialect("OrthoFinder", "HOG; Gene Tree Parent Clade", "HOG", "OG", value_kind="tags"),
    Dialect("Proteinortho", "# Species; Alg.-Conn.", None, "Genes; Proteins", value_kind="tags"),
    Dialect("abricate", "#FILE; NUM_FOUND", "#FILE", items_in="rows", value_kind="scores"),
    Dialect("mothur", "label; Group; numOtus", "Group", items_in="rows", constant_column="label"),
    Dialect("mothur", "label; Group; numASVs", "Group", items_in="rows", constant_column="label"),
    Dialect("PLINK", "FID; IID; PAT; MAT; SEX; PHENOTYPE", "IID", items_in="rows"),
    Dialect("Roary", "Gene", "Gene", _ROARY_COLUMNS, value_kind="tags"),
    GENE_TABLE,
    Dialect("OrthoFinder", "Orthogroup", "Orthogroup", value_kind="tags"),
    Dialect("OrthoFinder", "Orthogroup", "Orthogroup", "Total"),
    Dialect("OrthoFinder", "", "", value_kind="tags", label_pattern=r"OG\d{7}"),
    Dialect("OrthoFinder", "", "", "Total", label_pattern=r"OG\d{7}"),
    Dialect("anvi'o", "gene_cluster_id", "gene_cluster_id"),
    Dialect("MetaPhlAn", "clade_name", "clade_name", "NCBI_tax_id; clade_taxid"),
    Dialect("BIOM", "#OTU ID", "#OTU ID", "taxonomy; Consensus Lineage"),
    replace(ALLELES, name="chewBBACA", exact_labels=("FILE",)),
    replace(ALLELES, name="EnteroBase", exact_labels=("ST", "#ST", "ST_id", "#ST_id", "cgST")),
    replace(ALLELES, name="GrapeTree", exact_labels=("#Name", "#Strain")),
)


def _split_names(names: str) -> list[str]:
    return list(map(normalize_name, names.split(";")))


def find_dialect(names: Row, first_row: Row, is_text_column: list[bool]) -> Dialect | None:
    """Return the dialect of a table with the header `names`."""
    leading_names = list(map(normalize_name, names[:30]))
    # R and pandas write an unnamed column of row numbers before the table.
    first = int(len(names) > 1 and not names[0] and first_row[0].isdecimal())
    for dialect in DIALECTS:
        signature = _split_names(dialect.signature)
        if dialect.exact_labels:
            if names[first] in dialect.exact_labels and len(names) > first + MIN_LOCUS_COUNT:
                return dialect
        elif len(signature) > 1:
            if set(signature) <= set(leading_names):
                return dialect
        elif leading_names[first] == signature[0] and re.match(
            dialect.label_pattern, first_row[first]
        ):
            annotations = dialect.get_annotation_names()
            others = [
                is_text
                for name, is_text in zip(
                    names[first + 1 :], is_text_column[first + 1 :], strict=True
                )
                if normalize_name(name) not in annotations
            ]
            if dialect.value_kind != "tags" or (len(others) > 1 and all(others)):
                return dialect
    return None
