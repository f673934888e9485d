"""One case per dialect, each with the same three samples and four features."""

import io
import re

import pandas as pd
import pytest

import thetalink as tl

EXPECTED = [[1, 0, 1, 1], [0, 1, 1, 0], [1, 0, 0, 1]]


def format_table(header, prefix, present, absent, suffix="", items_in="columns"):
    """Return tab-separated text. "|" stands for a tab, and "{}" in `prefix` for the row number."""
    rows = EXPECTED if items_in == "rows" else zip(*EXPECTED, strict=True)
    names = "a|b|c|d" if items_in == "rows" else "s0|s1|s2"
    lines = [
        f"{prefix.replace('{}', str(i))}|{'|'.join(present if x else absent for x in row)}{suffix}"
        for i, row in enumerate(rows)
    ]
    return "\n".join([header.format(names), *lines]).replace("|", "\t")


TABLES = {
    "Roary": format_table("Gene|Non-unique Gene name|Annotation|{}", "g{}||x", "t_1", ""),
    "Roary without annotation": format_table("Gene|{}", "g{}", "t_1", ""),
    "Panaroo with one annotation": format_table("Gene|Annotation|{}", "g{}|x", "t;u", ""),
    "PPanGGOLiN": format_table(
        '"Gene"|"Non-unique Gene name"|"Annotation"|{}', '"g{}"|""|"5" "x" y"', '"t" "u"', '""'
    ),
    "Rtab": format_table("Gene|{}", "g{}", "1", "0"),
    "gene counts": format_table("Gene|{}", "g{}", "2", "0"),
    "PIRATE": format_table(
        "allele_name|gene_family|alleles_at_maximum_threshold|{}", "x{}|g{}|2", "t", ""
    ),
    "OrthoFinder": format_table("Orthogroup|{}", "OG000000{}", "t, u", ""),
    "OrthoFinder HOG": format_table("HOG|OG|Gene Tree Parent Clade|{}", "H{}|OG1|n0", "t", ""),
    "OrthoFinder counts": format_table("Orthogroup|{}|Total", "OG000000{}", "3", "0", "|6"),
    "old OrthoFinder": format_table("|{}", "OG000000{}", "t", ""),
    "old OrthoFinder counts": format_table("|{}|Total", "OG000000{}", "3", "0", "|6"),
    "Proteinortho": format_table("# Species|Genes|Alg.-Conn.|{}", "2|2|0.5", "t,u", "*"),
    "Proteinortho 5": format_table("#species|proteins|alg.-conn.|{}", "2|2|0.5", "t,u", "*")
    + "\n#Parameters: none",
    "anvi'o": format_table("gene_cluster_id|{}", "GC_{}", "2", "0"),
    "MetaPhlAn": format_table("#mpa_v30\nclade_name|NCBI_tax_id|{}", "k__{}|2", "1.5", "0.0"),
    "BIOM": format_table(
        "# Constructed from biom file\n#OTU ID|{}|taxonomy", "{}", "4.0", "0.0", "|k__B"
    ),
    "abricate": format_table("#FILE|NUM_FOUND|{}", "s{}|2", "100.00;100.00", ".", items_in="rows"),
    "mothur": format_table("label|Group|numOtus|{}", "0.03|s{}|4", "7", "0", items_in="rows"),
    "mothur ASVs": format_table("label|Group|numASVs|{}", "ASV|s{}|4", "7", "0", items_in="rows"),
    "PLINK": format_table(
        "FID|IID|PAT|MAT|SEX|PHENOTYPE|{}", "f|s{}|0|0|1|-9", "2", "0", items_in="rows"
    ),
}


@pytest.mark.parametrize("dialect", TABLES)
def test_reads_dialect(read_content, dialect):
    result = read_content(TABLES[dialect])
    assert result.data.toarray().tolist() == EXPECTED
    assert result.names == ("s0", "s1", "s2")


@pytest.mark.parametrize(
    "text",
    [
        "3 4\nE. coli K 1011\nShigella_f0110\nVibrio    1001\n",
        "3 4\nE.coli 10\n11\nShigella_f 01\n10\nVibrio 10\n01\n",
        "3 4\nE.coli 10\nShigella_f 01\nVibrio 10\n\n11\n10\n01\n",
        "3 4\nE.coli 1 0 1 1\nShigella_f 0 1 1 0\nVibrio 1 0 0 1\n",
    ],
    ids=["strict", "sequential", "interleaved", "spaced"],
)
def test_reads_phylip_layout(read_content, text):
    result = read_content(text)
    assert (result.data.toarray().tolist(), result.names[1]) == (EXPECTED, "Shigella_f")


def test_threshold_uses_best_abricate_hit(read_content):
    text = TABLES["abricate"].replace("100.00;100.00", "50.00;95.00", 1).replace("100.00", "80.00")
    assert read_content(text, threshold=90).data.toarray().sum() == 1


def test_rejects_concatenated_mothur_tables(get_error):
    assert re.match("column 'label'", get_error(TABLES["mothur"] + "\n0.05\ts0\t4\t1\t0\t0\t0\n"))


def test_gene_table_of_numbers_requires_axis(read_content, get_error):
    assert "--items-in rows" in get_error(TABLES["gene counts"], "numbers")
    assert read_content(TABLES["gene counts"], "numbers", items_in="rows").data.shape == (4, 3)


@pytest.mark.parametrize(
    "label",
    [
        "OTU_{}",
        "ASV{}",
        "k__Bacteria;p__{}",
        "s__Rothia_{}",
        "Root;x{}",
        "f" * 31 + "{}",
        "COG000{}",
        "ACGTTGCA" * 5,
    ],
)
def test_feature_names_as_labels_require_axis(read_content, get_error, label):
    text = format_table("id|{}", label, "3", "0")
    text = re.sub("ACGTTGCA\t", lambda match: "A" * (match.start() % 97) + "\t", text)
    assert "--items-in columns" in get_error(text)
    assert read_content(text, items_in="columns").data.toarray().tolist() == EXPECTED


@pytest.mark.parametrize("heading", ["Feature ID", "# Gene Family", "ASV", "Species", "taxon"])
def test_feature_heading_requires_axis(get_error, heading):
    assert "--items-in columns" in get_error(format_table(heading + "|{}", "x{}", "3", "0"))


def test_species_are_the_items_of_a_trait_table(read_content):
    text = format_table("species|{}", "s{}", "1", "0", items_in="rows")
    assert read_content(text).names == ("s0", "s1", "s2")


@pytest.mark.parametrize("dialect", ["Rtab", "OrthoFinder", "old OrthoFinder", "gene counts"])
def test_row_names_in_index_keep_the_axis(follow_hints, dialect):
    frame = pd.read_csv(io.StringIO(TABLES[dialect]), sep="\t", index_col=0)
    bits = follow_hints(lambda **options: tl.read(frame, **options))
    assert (bits.toarray().tolist(), bits.names) == (EXPECTED, ("s0", "s1", "s2"))


def test_omits_comment_under_header(read_content):
    text = format_table("ID|{}\n#SampleID|run|run|run", "k__{}", "1.5", "0.0")
    assert read_content(text, items_in="columns").data.toarray().tolist() == EXPECTED


def test_rejects_count_column_among_genomes(get_error):
    rows = "".join(f"g{i}\t{i % 2}\t1\t{i // 3}\t{i + 7}\n" for i in range(6))
    assert "--drop size" in get_error("Gene\ts0\ts1\ts2\tsize\n" + rows)
