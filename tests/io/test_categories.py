"""Allele tables, alignments, plain tables of categories, and missing="pairwise"."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import thetalink as tl
from thetalink._io.read import read_data

LOCI = "a|b|c|d|e"


def format_tsv(*lines):
    return "\n".join(lines).replace("|", "\t") + "\n"


def decode(table):
    """Return the cells of a Categorical, with None for a missing one."""
    columns = [[None, *table.get_categories(j).tolist()] for j in range(table.shape[1])]
    return [[columns[j][code] for j, code in enumerate(row)] for row in table.toarray().tolist()]


def decode_bits(bits):
    return np.where(bits.get_missing_mask(), None, bits.toarray().astype(int)).tolist()


ALLELE_TABLES = {
    "chewBBACA": (f"FILE|{LOCI}", "x|INF-12|*3|LNF|PLOT3|7", "y|12|INF-*4|5|NIPHEM|ASM"),
    "EnteroBase": (f"ST|{LOCI}|clonal_complex", "x|12|3|-5|-|7|CC1", "y|12|4|5|0||CC2"),
    "GrapeTree": (f"#Name|ST|{LOCI}", "x|9|12|3|N|-|7", "y|8|12|4|5|0|0"),
    "pHierCC": (f"#ST|{LOCI}|#note", "x|12|3|-1|0|7|t", "y|012|4|5|0|-7|u"),
    "pandas": (f"|FILE|{LOCI}", "0|x|12|3|||7.0", "1|y|12|4|5.0||"),
    "quoted": (f'"FILE"|{LOCI}', '"x"|"INF-12"|3|NA|0|7', '"y"|12|4|5|0|0'),
}


@pytest.mark.parametrize("kind", ["bits", "codes", "categories"])
@pytest.mark.parametrize("dialect", ALLELE_TABLES)
def test_reads_allele_dialect(read_content, dialect, kind):
    result = read_content(format_tsv(*ALLELE_TABLES[dialect]), kind)
    assert decode(result.data) == [[12, 3, None, None, 7], [12, 4, 5, None, None]]
    assert (result.data.names, result.data.feature_names) == (("x", "y"), tuple("abcde"))
    assert "4 missing cells" in result.summary


def test_reads_digests(read_content):
    md5 = "0cc175b9c0f1b6a831c399e269772661"
    rows = f"x|{md5}|4294967295|{2**64 - 1}|1|-", f"y|{md5.upper()}|4294967294|{2**64 - 2}|1|LNF"
    assert tl.pdist(read_content(format_tsv(f"FILE|{LOCI}", *rows)).data).tolist() == [2]


@pytest.mark.parametrize("n_alleles", [5, 300, 40_000])
def test_large_table_matches_cell_by_cell_parsing(read_content, n_alleles):
    """Several blocks, short and long cells, and more labels than each index type holds."""
    rng = np.random.default_rng(n_alleles)
    alleles = rng.integers(1, n_alleles, (700, 400)) * (rng.random((700, 400)) < 0.95)
    prefixes = rng.choice(["", "INF-", "INF-*"], alleles.shape, p=[0.9, 0.05, 0.05])
    cells = np.where(alleles, prefixes + alleles.astype(str), rng.choice(["0", "LNF"], 400))
    header = "|".join(["FILE", *(f"locus{j}" for j in range(400))])
    rows = ["|".join([f"é{i}", *row]) for i, row in enumerate(cells.tolist())]
    table = read_content(format_tsv(header, *rows)).data
    assert decode(table) == np.where(alleles, alleles, None).tolist()


@pytest.mark.parametrize("library", [pd, pl])
def test_reads_alleles_from_data_frame(library):
    loci = {"a": [2**60, 2**60 + 1], "b": [3, 0], "c": [1.0, None], "d": [4, -4], "e": [5, 5]}
    expected = [[2**60, 3, 1, 4, 5], [2**60 + 1, None, None, None, 5]]
    table = tl.read(library.DataFrame({"FILE": ["x", "y"], **loci}))
    assert [[cell and int(cell) for cell in row] for row in decode(table)] == expected
    assert table.names == ("x", "y")


def test_reads_alleles_with_pandas_index_and_from_npy(tmp_path):
    frame = pd.DataFrame([[1, 0], [2, 3]], index=["x", "y"], columns=["a", "b"])
    np.save(tmp_path / "profiles.npy", frame.to_numpy())
    for source in frame, tmp_path / "profiles.npy":
        assert decode(tl.read(source, format="alleles")) == [[1, None], [2, 3]]


def test_unknown_header_needs_format(read_content, get_error):
    content = format_tsv(f"isolate|{LOCI}", "x|INF-12|3|LNF|2|7", "y|12|4|5|2|7")
    for kind in "bits", "numbers", "codes", "categories":
        assert "--format alleles" in get_error(content, kind)
    assert tl.pdist(read_content(content, format="alleles").data).tolist() == [1]


@pytest.mark.parametrize("rows", [("x|1|0|1|1|1", "y|1|1|1|0|1"), ("x|9|0|0|0|1", "y|0|4|0|0|2")])
def test_rejects_presences_under_allele_header(read_content, get_error, rows):
    content = format_tsv(f"FILE|{LOCI}", *rows)
    assert "--format table" in get_error(content)
    assert isinstance(read_content(content, format="table", threshold=0).data, tl.Bits)
    assert isinstance(read_content(content.replace("FILE", "file"), threshold=0).data, tl.Bits)


@pytest.mark.parametrize("cell", ["1.5", "Spain", "1;2"])
def test_rejects_invalid_allele(read_content, get_error, cell):
    content = format_tsv(f"FILE|{LOCI}", "x|2|3|4|5|6", f"y|2|3|{cell}|5|7")
    assert get_error(content).startswith(f"line 3, column 'c' is '{cell}'")
    assert read_content(content, drop="c").data.shape == (2, 4)
    assert read_content(content, missing_values=cell).data.count_known().tolist() == [5, 4]


def test_allele_options(read_content, get_error):
    content = format_tsv(f"FILE|{LOCI}", "x|2|3|4|5|6", "y|2|0|4|5|7", "z|1|3|4|5|6")
    assert read_content(content, missing="drop").data.names == ("x", "z")
    assert read_content(content, drop="x", columns=["a", "e"]).data.shape == (2, 2)
    assert "--missing absent" in get_error(content, missing="absent")
    assert "--format" in get_error(content, format="alleles", item_column=0, feature_column=1)
    assert "--drop-core" in get_error(content, drop_core=True)
    assert "--threshold" in get_error(content, format="alleles", threshold=0)
    assert get_error(content + "w\t1\t2\n").startswith("line 5")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (">x first\nACGT\nAN\n\n>y\nacta-R\n>z\r\nTCGTAC\r\n", {}),
        (">x\nACGTA?\n>y\nACTAEU\n>z\nTCGTAC", {"format": "alignment"}),
        ("3 6\nx ACG\ny ACT\nz TCG\nTAN\nA--\nTAC\n", {"format": "alignment"}),
    ],
)
def test_reads_alignment(read_content, content, options):
    table = read_content(content, **options).data
    assert decode(table) == [[*"ACGTA", None], [*"ACTA", None, None], [*"TCGTAC"]]
    assert table.names == tuple("xyz")
    assert tl.pdist(table).tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (">x\nACGT\n>y\nACG\n", {}, "line 3: the sequence 'y' has 3"),
        (">x\nACGT\n>y\n", {}, "line 3: the sequence 'y' has 0"),
        (">x\nMKLE\n>y\nMKLF\n", {}, "--format alignment"),
        (">x\n0101\n>y\nACGT\n", {}, "--format alignment"),
        ("a,b\n1,0\n", {"format": "alignment"}, "line 1"),
        (">x\nACGT\n>y\nACGA\n", {"threshold": 0}, "--threshold"),
    ],
)
def test_rejects_invalid_alignment(get_error, content, options, message):
    assert message in get_error(content, **options)


SURVEY = "respondent,color,size,pets\nr1,red,S,0\nr2,red,NA,2\nr3,blue,S,\n"


def test_plain_table_is_categorical_under_mismatches(read_content):
    expected = [["red", "S", "0"], ["red", None, "2"], ["blue", "S", None]]
    for result in read_content(SURVEY, "categories"), read_content(SURVEY, format="categories"):
        assert (decode(result.data), result.names) == (expected, ("r1", "r2", "r3"))


def test_reads_genotypes_with_items_in_columns(read_content):
    content = "snp_id,x,y,z\nrs1,AA,AG,AA\nrs2,CC,./.,CT\n"
    table = read_content(content, "categories", items_in="columns").data
    assert decode(table) == [["AA", "CC"], ["AG", None], ["AA", "CT"]]
    assert (table.names, table.feature_names) == (tuple("xyz"), ("rs1", "rs2"))


def test_reads_plink_genotypes_as_categories(read_content):
    content = "FID IID PAT MAT SEX PHENOTYPE a b\nf x 0 0 1 -9 0 2\nf y 0 0 2 -9 NA 1\n"
    assert decode(read_content(content, "categories").data) == [[0, 2], [None, 1]]


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("AA,CC,GG\nAA,CT,GG\nAG,CC,GT\nAA,CC,GG\n", "--header"),
        ("rs1,rs2\nAA,CC\nAG,CC\nGG,CT\n", "--label-column"),
        ("id,color,weight\nx,red,1.5\ny,red,2.25\n", "--drop weight"),
        ("id,color,text\n" + "".join(f"r{i},red,t{i}\n" for i in range(30)), "--drop text"),
    ],
)
def test_rejects_ambiguous_table_of_categories(get_error, content, option):
    assert option in get_error(content, "categories")


@pytest.mark.parametrize("items_in", ["rows", "columns"])
@pytest.mark.parametrize("kind", ["bits", "codes"])
def test_pairwise_keeps_missing_cells_of_every_block(tmp_path, items_in, kind):
    rng = np.random.default_rng(0)
    cells = rng.choice(np.array([0, 1, None]), (3000, 130), p=[0.6, 0.35, 0.05])
    cells[1000:2500] = rng.integers(0, 2, (1500, 130))
    frame = pd.DataFrame(cells, [f"r{i}" for i in range(3000)]).add_prefix("f").astype("Int8")
    frame.to_csv(tmp_path / "blank.csv")
    frame.to_csv(tmp_path / "na.csv", na_rep="NA")
    for source in frame, tmp_path / "blank.csv", tmp_path / "na.csv":
        bits = read_data(source, kind, missing="pairwise", items_in=items_in).data
        assert decode_bits(bits) == (cells if items_in == "rows" else cells.T).tolist()


def test_pairwise_with_other_options(read_content, get_error):
    content = "site,a,b,c,d\nx,3,9,1,0\ny,0,2,1,?\nz,,0,1,4\n"
    assert "--missing pairwise" in get_error(content, threshold=0)
    bits = read_content(content, missing="pairwise", missing_values=9, drop_core=True).data
    assert decode_bits(bits) == [[1, None, 0], [0, 1, None], [None, 0, 1]]
    assert "--format categories" in get_error(content, "numbers", missing="pairwise")
    assert "--missing" in get_error(content, format="baskets", missing="pairwise")
    assert "--missing" in get_error(content, "distances", missing="pairwise")


def test_pairwise_leaves_blank_absent_in_table_without_zeros(read_content):
    bits = read_content("site,a,b\ns1,x,\ns2,NA,x\n", missing="pairwise").data
    assert decode_bits(bits) == [[1, 0], [None, 1]]


def test_pairwise_in_binary_fasta(read_content):
    bits = read_content(">x\n01?1\n>y\n-110\n", missing="pairwise").data
    assert decode_bits(bits) == [[0, 1, None, 1], [None, 1, 1, 0]]
