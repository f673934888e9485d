"""Wide tables in delimited text."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from thetalink._io.read import read_data
from thetalink._io.tables.statistics import StatisticsAccumulator

CLEAN = "site,oak,elm,ash,fir\nA1,3,0,1,0\nB2,0,2,2,0\nC3,1,1,0,4\nD4,0,0,5,1\nE5,2,0,0,0\n"
COUNTS = np.array([[3, 0, 1, 0], [0, 2, 2, 0], [1, 1, 0, 4], [0, 0, 5, 1], [2, 0, 0, 0]])
SITES, TREES = ("A1", "B2", "C3", "D4", "E5"), ("oak", "elm", "ash", "fir")
BODY = CLEAN.partition("\n")[2]


def recode_cells(yes, no):
    return re.sub(r"(?<=,)\d", lambda cell: no if cell[0] == "0" else yes, CLEAN)


def replace_labels(name, ids, table=CLEAN):
    ids = iter(ids)
    return re.sub(r"[A-E]\d", lambda _: str(next(ids)), table.replace("site", name))


def format_lines(template, table=CLEAN):
    return "".join(template.format(line) + "\n" for line in table.splitlines())


def create_frame(X):
    return pd.DataFrame(X, [f"s{i}" for i in range(len(X))], [f"f{j}" for j in range(X.shape[1])])


EQUIVALENT_TABLES = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": format_lines("  {} ", CLEAN.replace(",", "   ")),
    "padding": CLEAN.replace(",", " , "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r")[:-1],
    "BOM": "\ufeff" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "quotes": format_lines('"{}"', CLEAN.replace(",", '","')),
    "sep=": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n,,,,\n" + CLEAN.replace("\n", "\n\n") + ",,,,\n",
    "rows of other spaces": "\f\n\u3000,\n" + CLEAN.replace("B2", "\u2009\nB2"),
    "empty columns": format_lines(",{},,"),
    "separator after the data": CLEAN.replace(BODY, format_lines("{},", BODY)),
    "title": "Trees of the park, 2024\n\n" + CLEAN,
    "padded title": "Trees,,,,\nCounted:,in May,,,\n" + CLEAN,
    "comments": "# made by hand\n# a, b, c, d, e, f, g\n" + CLEAN,
    "footnote": CLEAN + "\nSource: our survey,,,,\nCounted twice,,,,\n",
    "blank corner": CLEAN.removeprefix("site"),
    "R's header": CLEAN.removeprefix("site,"),
    "R's header and a stray separator": "oak,elm,ash,fir,\n" + BODY,
    "row numbers first": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
    "labels last": re.sub(r"(?m)^(\w+),(.*)", r"\2,\1", CLEAN),
    "labels last and unnamed": re.sub(r"(?m)^(\w+),(.*)", r"\2,\1", CLEAN).replace("site", ""),
    "units": CLEAN.replace("A1", ",(n),(n),[%],-\nA1"),
    "dashes under the header": CLEAN.replace(",0", ",").replace("A1", ",-,-,-,-\nA1"),
    "Markdown": format_lines("|{}|", CLEAN.replace("A1", "---,---,---,---,--:\nA1")).replace(
        ",", "|"
    ),
    "pivot table": ",n,n,n,n\ntree,oak,elm,ash,fir\nsite,,,,\n" + BODY.replace(",0", ","),
    "two column levels": ",old,old,new,new\n,oak,elm,ash,fir\nsite,,,,\n" + BODY,
    "two totals": create_frame(COUNTS)
    .set_axis(SITES)
    .set_axis(TREES, axis=1)
    .assign(Total=COUNTS.sum(axis=1), Richness=(COUNTS > 0).sum(axis=1))
    .to_csv(),
    "an empty total": format_lines("{},", CLEAN.replace(",0", ",")).replace("fir,", "fir,Total"),
    "remarks": format_lines("{},fine").replace("fir,fine", "fir,Remarks"),
    "no remarks": format_lines("{},").replace("fir,", "fir,Remarks"),
    "text column": format_lines("{},wet").replace("fir,wet", "fir,soil"),
    "sex column": format_lines("{},F").replace("fir,F", "fir,sex").replace("0,F", "0,M"),
    "sparse text column": format_lines(",{}").replace(",site", "k,site").replace(",A1", "N1,A1"),
    "0/1": recode_cells("1", "0"),
    "floats": recode_cells("1.0", "0.0"),
    "exponents": recode_cells("1e-30", "0.000e+00"),
    "decimal commas": recode_cells("0_5", "0_0").replace(",", ";").replace("_", ","),
    "thousands": recode_cells('"1,250"', "0"),
    "percentages": recode_cells("12.5 %", "0%"),
    "sim/não": recode_cells("Sim", "não"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "yes/no": recode_cells("yes", "no"),
    "y/n": recode_cells("Y", "n"),
    "TRUE/FALSE": recode_cells("TRUE", "FALSE"),
    "T/F": recode_cells("T", "F"),
    "present/absent": recode_cells("Present", "absent"),
    "+/-": recode_cells("+", "-"),
    "x and blanks": recode_cells("x", ""),
    "counts and blanks": CLEAN.replace(",0", ","),
    "total row": CLEAN + "Total,6,3,8,5\n",
    "totals both ways": "site,oak,elm,ash,fir,Grand Total\nA1,3,0,1,0,4\nB2,0,2,2,0,4\n"
    "C3,1,1,0,4,6\nD4,0,0,5,1,6\nE5,2,0,0,0,2\nGrand Total,6,3,8,5,22\n",
    "richness": "site,oak,elm,ash,fir,richness\nA1,3,0,1,0,2\nB2,0,2,2,0,2\n"
    "C3,1,1,0,4,3\nD4,0,0,5,1,2\nE5,2,0,0,0,1\n",
}


@pytest.mark.parametrize("form", EQUIVALENT_TABLES)
def test_reads_equivalent_layouts(read_content, form):
    result = read_content(EQUIVALENT_TABLES[form])
    assert np.array_equal(result.data.toarray(), COUNTS > 0)
    assert (result.names, result.feature_names) == (SITES, TREES)
    assert (result.data.names, result.data.feature_names) == (SITES, TREES)


@pytest.mark.parametrize(
    ("text", "options", "names", "features"),
    [
        (BODY, {}, SITES, None),
        ("Trees,,,,\n" + BODY, {"missing": "absent"}, SITES, None),
        (re.sub(r"(?m)^\w+,", "", BODY), {}, None, None),
        (re.sub(r"(?m)^\w+,", "", CLEAN), {}, None, TREES),  # the first column is a species
        (replace_labels("id", [40, 7, 19, 3, 0]), {}, ("40", "7", "19", "3", "0"), TREES),
        (replace_labels("", [40, 7, 19, 3, 0]), {}, ("40", "7", "19", "3", "0"), TREES),
        (replace_labels("ponto", range(1, 6)), {}, tuple("12345"), TREES),
        (replace_labels("k", [9, 4, 2, 8, 5], recode_cells("1", "0")), {}, tuple("94285"), TREES),
        (
            replace_labels("k", ["007", "7", "1e5", "NA", "8"]),
            {},
            ("007", "7", "1e5", "NA", "8"),
            TREES,
        ),
        (replace_labels("site", "AABCD"), {}, tuple("AABCD"), TREES),
        (replace_labels("site", "FNTXA"), {}, tuple("FNTXA"), TREES),
        (replace_labels("site", "11223"), {"label_column": "SITE"}, tuple("11223"), TREES),
        ("site,2001,2002,2003,2004\n" + BODY, {}, SITES, ("2001", "2002", "2003", "2004")),
        (",0,1,2,3\n" + BODY, {}, SITES, tuple("0123")),
        ("0,1,2,3\n" + re.sub(r"(?m)^\w+,", "", BODY), {}, None, tuple("0123")),
        ("k,x,y,n,Na\n" + BODY, {}, SITES, ("x", "y", "n", "Na")),
        ("k,51,57,52,50\n" + BODY, {"header": True}, SITES, ("51", "57", "52", "50")),
        ("a,b,c,d,e\n" + CLEAN, {"skip_rows": 1}, SITES, TREES),
        (CLEAN.replace("A1", '"A,\n""1"""'), {}, ('A,\n"1"', *SITES[1:]), TREES),
        (CLEAN.replace("A1", '5" pot'), {}, ('5" pot', *SITES[1:]), TREES),
        (CLEAN.replace(",", ":"), {"separator": ":"}, SITES, TREES),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, SITES, TREES),
        (CLEAN + "Other,1,1,1,1\n", {"drop": "Other"}, SITES, TREES),
        (CLEAN + ",6,3,8,5\n", {"totals": "drop"}, SITES, TREES),
        (format_lines("{},wet"), {"drop": ["-1"]}, SITES, TREES),
        (recode_cells("1", "-1"), {"threshold": 0}, SITES, TREES),
        (recode_cells("2", "1"), {"threshold": 1}, SITES, TREES),
        (recode_cells("-1", ""), {"threshold": -5}, SITES, TREES),
        (recode_cells("1", "NA"), {"missing": "absent"}, SITES, TREES),
        (CLEAN.replace("2,0,0,0", "2"), {"missing": "absent"}, SITES, TREES),
    ],
)
def test_reads_names_with_options(read_content, text, options, names, features):
    result = read_content(text, **options)
    assert np.array_equal(result.data.toarray(), COUNTS > 0)
    assert (result.names, result.feature_names) == (names, features)


TALL = np.tile(COUNTS, (2, 1))
PACKED = np.packbits(np.random.default_rng(0).random((50, 256)) < 0.05, axis=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("B2,0", "B2,?"), r"line 3, column 'oak' is '\?'.*--missing absent"),
        (CLEAN.replace("B2,0", "B2,NA"), "line 3, column 'oak' is 'NA'.*--missing absent"),
        (CLEAN.replace("B2,0", "B2,"), "line 3, column 'oak' is blank.*--missing absent"),
        (CLEAN.replace("B2,0", "B2,-"), "line 3, column 'oak' is '-'.*--missing absent"),
        (CLEAN.replace("B2,0", "B2,n"), "line 3, column 'oak' is 'n' among numbers"),
        (BODY.replace("A1,3,0,1,0", "A1,NA,2,1,0"), "line 1, column 1 is 'NA'"),
        (recode_cells("yes", "no").replace("B2,no", "B2,"), "line 3, column 'oak' is blank"),
        (recode_cells("yes", "no").replace("B2,no", "B2,mo"), "line 3, column 'oak' is 'mo'"),
        (CLEAN.replace("B2,0", "B2,inf"), "line 3, column 'oak' is 'inf'"),
        (CLEAN.replace("B2,0", "B2,1_0"), "line 3, column 'oak' is '1_0'"),
        (CLEAN.replace("B2,0", "B2,-999"), "line 3, column 'oak' is '-999'.*--threshold 0"),
        (recode_cells("1", "0").replace("B2,0", "B2,99"), "'99' among 0 and 1.*--threshold 0"),
        (recode_cells("2", "1"), "line 2.*--metric euclidean.*--threshold"),
        (recode_cells("5.1", "3.5").replace("B2,3.5", "B2,"), "line 2.*--metric euclidean"),
        (create_frame(PACKED).to_csv(), "packed bits or counts.*--packed"),
        (
            replace_labels("site", "11223"),
            "column 'site'.*--label-column site.*--label-column none",
        ),
        (
            create_frame(TALL).set_axis(range(100, 120, 2)).to_csv(index_label="k"),
            "--label-column k",
        ),
        (create_frame(TALL > 0).assign(age=range(30, 40)).to_csv(), "--drop age"),
        (create_frame(COUNTS).assign(Year=2020).to_csv(), "--drop Year"),
        (create_frame(COUNTS).assign(k=COUNTS.sum(axis=1)).to_csv(), "'k' is the sum.*--drop k"),
        (create_frame(COUNTS).assign(Total=50).to_csv(), "named like a total.*--totals keep"),
        (CLEAN + "Together,6,3,8,5\n", "row 'Together' is the sum.*--drop Together"),
        (CLEAN + ",6,3,8,5\n,3,2,3,2\n", "line 7 is the sum.*line 8 is the count.*--totals drop"),
        (CLEAN + "Total,6,3,8,5\nH,1,2,2,1\n", "'H' comes after the totals.*--drop H"),
        (CLEAN + "Mean,1.2,0.6,1.6,1\nMax,3,2,5,4\n", "summary.*--drop Mean --drop Max"),
        (CLEAN + "Frequency (%),60,40,60,40\n", "summary.*--totals keep"),
        (CLEAN + "Altitude (m),410,420,380,400\n", "--drop 'Altitude .m.'"),
        (create_frame(COUNTS).assign(k=[4.5, 6, 7.1, 5, 6]).to_csv(), "--drop k"),
        (
            create_frame(np.tile(COUNTS > 0, 3)).assign(active=[0, 1, 1, 0, 1]).to_csv(),
            "--drop active",
        ),
        (create_frame(COUNTS + 2).assign(kind=list("aabbb")).to_csv(), "--metric euclidean"),
        (create_frame(np.tile(TALL, 2) + 2).assign(k=TALL[:, 0]).to_csv(), "--threshold"),
        (create_frame(COUNTS).assign(Start=[7, 90, 400, 650, 800]).to_csv(), "--drop Start"),
        (CLEAN.replace("\nC3", ",,checked\nC3"), "line 3 has 7 cells.*Delete 'checked'"),
        (",1,\n,,1\n" * 600 + "1,,1\n", "line 1201 is the first with a cell in column 0"),
        (recode_cells("1", "").replace("B2,", "B2,#DIV/0!"), "'#DIV/0!', a missing value"),
        (CLEAN + ",6,3,8,5\n", "line 7 is the sum.*--totals drop"),
        ("k,51,57,52,50\n" + BODY, "could be names or data.*--header yes.*--header no"),
        (replace_labels("", "11223").lstrip(","), "4 names for 5 columns.*--label-column 0"),
        (CLEAN.replace("A1", "family,a,b,c,d\nA1"), "line 2, column 'oak'.*row.*--drop family"),
        (CLEAN[:-5], "line 6 has 3 cells, but the table has 5"),
        (CLEAN + "F6,1,0,1,0,1\n", "line 7 has 6 cells"),
        (CLEAN.replace("B2", '"B2'), "line 3 has a quote that is not closed"),
        ("site,tree,n\na,oak,1\na,elm,2\nb,oak,1\nb,ash,5\n", "--item-column"),
        ("a,b\n" + "".join(f"{i // 3},{i % 5}\n" for i in range(15)), "--item-column"),
        (replace_labels("k", [1.1, 1.2, 2.1, 2.2, 3.1], recode_cells("1", "0")), "--drop k"),
        ("milk,tea\nbread\ntea,jam,milk\n", "--format baskets"),
        (",a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", "--metric precomputed"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        ("a,b\n", "no rows below"),
        ("\n\n", "no rows"),
        ("", "empty"),
    ],
)
def test_reports_location_and_option(get_error, text, message):
    assert re.search(message, get_error(text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": ["yew"]}, "--drop yew.*'site', 'oak'"),
        ({"drop": [9]}, "--drop 9"),
        ({"drop": TREES}, "no column holds numbers"),
        ({"items_in": "cols"}, "items_in must be one of 'rows', 'columns'"),
        ({"header": 0}, "header must be True or False"),
        ({"sheet": "a"}, r"--sheet"),
        ({"value_column": "oak"}, "does not apply to a wide table"),
        ({"threshold": float("nan")}, "threshold must be a number"),
        ({"encoding": "klingon"}, "encoding.*klingon"),
        ({"drop_rare": 4}, "rare"),
    ],
)
def test_rejects_invalid_options(get_error, options, message):
    assert re.search(message, get_error(CLEAN, **options))


def test_summary_lists_omissions(read_content):
    text = "Survey\n" + EQUIVALENT_TABLES["total row"].replace("B2,0", "B2,NA")
    assert read_content(text, missing="absent", drop=["fir"], drop_rare=3).summary == (
        "5 items in rows, 2 features; present means above 0; names from column 'site'; "
        "1 missing cell counted as absent; left out column 'fir', row 'Total' (totals), "
        "1 line above the table ('Survey'), 1 rare feature"
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {"items_in": "Columns"}),
        (CLEAN, {"name": "genes.Rtab"}),
        (CLEAN, {"format": "rtab"}),
        (CLEAN.replace("site", "Orthogroup"), {}),
        (
            recode_cells("g1, g2", "")
            .replace("site", "Orthogroup")
            .replace(",", "\t")
            .replace("\t ", ", "),
            {},
        ),
        (
            re.sub(r"(?m)^(\w\d),", r"\1,OG1,n0,", recode_cells("g1", "")).replace(
                "site", "HOG,OG,Gene Tree Parent Clade"
            ),
            {},
        ),
        (
            re.sub(r"(?m)^(\w\d),", r"\1_1,\1,2,", recode_cells("g1", "")).replace(
                "site", "allele_name,gene_family,alleles_at_maximum_threshold"
            ),
            {},
        ),
        (CLEAN.replace("site", "gene_cluster_id"), {}),
        (recode_cells("1", "0").replace("site", "Gene").replace(",", "\t"), {}),
        (
            "# Constructed from biom file\n" + CLEAN.replace("site", "#OTU ID").replace(",", "\t"),
            {},
        ),
    ],
)
def test_items_in_columns(read_content, text, options):
    result = read_content(text, **options)
    assert np.array_equal(result.data.toarray(), COUNTS.T > 0)
    assert (result.names, result.feature_names) == (TREES, SITES)
    assert result.summary.startswith("4 items in columns, 5 features")


@pytest.mark.parametrize(("axis", "names"), [("rows", SITES[:4]), ("columns", TREES[1:])])
def test_drops_items_with_missing_cells(read_content, axis, names):
    assert read_content(CLEAN.replace("E5,2", "E5,"), missing="drop", items_in=axis).names == names


def test_keeps_features_named_like_totals_or_ids(read_content):
    words = create_frame(TALL).set_axis(["order", "sum", "all", "total"], axis=1)
    assert read_content(words.to_csv(index=False)).data.shape == (10, 4)
    assert read_content(EQUIVALENT_TABLES["total row"], totals="keep").data.shape == (6, 4)
    assert read_content(replace_labels("k", range(1, 6)), label_column=False).data.shape == (5, 5)


def test_accepts_summary_columns_but_not_summary_items(read_content, get_error):
    table = create_frame(COUNTS + 0.5).set_axis(["mean", "sd", "min", "max"], axis=1)
    assert read_content(table.rename({"s4": "Max"}).to_csv(), "numbers").data.shape == (5, 4)
    assert "--drop Mean" in get_error(table.rename({"s4": "Mean"}).to_csv(), "numbers")


def test_summary_names_empty_items(read_content):
    text = recode_cells("x", "").replace("C3", "Dry,,,,\nC3")
    assert "nothing is present in 'Dry'" in read_content(text).summary


@pytest.mark.parametrize("row_count", [30, 1025, 1026, 1027, 1028, 1029])
def test_omits_footnotes_across_blocks(read_content, row_count):
    """Rows of 511 characters put the end of the first block among these row counts."""
    rows = "".join(f"s{i:<503},1,,1,\n" for i in range(row_count))
    text = f"site,a,b,c,d\n{rows}\n{'Our survey':<506},,,,\nIn May,,,,\n"
    assert read_content(text).data.shape == (row_count, 4)


def test_omits_remark_beyond_sample(read_content):
    table = create_frame(np.tile(COUNTS, (300, 1))).assign(Notes=[""] * 1499 + ["wet"])
    assert read_content(table.to_csv()).data.shape == (1500, 4)


def test_labels_from_last_column(read_content):
    result = read_content(create_frame(TALL).assign(k=range(1, 11)).to_csv(index=False))
    assert (result.data.shape, result.names[-1]) == ((10, 4), "10")


def test_keeps_sparse_first_item(read_content):
    assert read_content("p,,,,x\nq,x,x,x,x\nr,x,,x,\ns,,x,,\n").names == tuple("pqrs")


def test_reads_packed_bytes(read_content):
    bits = read_content(create_frame(PACKED).to_csv(), packed=True, bitorder="big").data
    assert np.array_equal(bits.toarray(), np.unpackbits(PACKED, axis=1))


ROARY_COLUMNS = [
    "Gene",
    "Non-unique Gene name",
    "Annotation",
    "No. isolates",
    "No. sequences",
    "Avg sequences per isolate",
    "Genome Fragment",
    "Order within Fragment",
    "Accessory Fragment",
    "Accessory Order with Fragment",
    "QC",
    "Min group size nuc",
    "Max group size nuc",
    "Avg group size nuc",
]


@pytest.mark.parametrize("annotation_count", [3, 11, 14])
@pytest.mark.parametrize("quoting", [0, 1])
@pytest.mark.parametrize("absent", ["", "0", " "])
@pytest.mark.parametrize("spell", [str, str.upper, lambda name: re.sub(r"\W", ".", name)])
def test_roary_and_panaroo(read_content, annotation_count, quoting, absent, spell):
    genomes = ["007", "12673_4#21", "x", "9"]
    tags = np.where(COUNTS > 0, np.array(["a_1\ta_2", "0_refound_5", "b;c_len", "1"]), absent)
    notes = [[site, "", "binds, maybe", *["3"] * (annotation_count - 3)] for site in SITES]
    names = [*map(spell, ROARY_COLUMNS[:annotation_count]), *genomes]
    table = pd.DataFrame(np.hstack([notes, tags]), columns=names).assign(Inference="ab initio")
    result = read_content(table.to_csv(index=False, quoting=quoting))
    assert np.array_equal(result.data.toarray(), COUNTS.T > 0)
    assert (result.names, result.feature_names) == (tuple(genomes), SITES)


@pytest.mark.parametrize("seed", range(20))
def test_round_trips_pandas_csv(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(20, 1200), rng.integers(2, 30)
    X = (rng.random(shape) < 0.3) * [True, 1, 1.0, rng.integers(1, 20, shape), rng.random(shape)][
        seed % 5
    ]
    table = create_frame(X).rename(
        lambda name: name + rng.choice(["", " x" * 3000, ', "y"', "\nz"], p=[0.7, 0.1, 0.1, 0.1])
    )
    separator = rng.choice(list(",;\t"))
    table.to_csv(
        tmp_path / "t.csv",
        sep=separator,
        quoting=int(rng.integers(3)),
        decimal="," if separator == ";" else ".",
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    bits, numbers = (read_data(tmp_path / "t.csv", kind) for kind in ("bits", "numbers"))
    assert np.array_equal(bits.data.toarray(), X > 0)
    assert np.array_equal(numbers.data, X)
    assert bits.names == numbers.names == tuple(table.index)


@pytest.mark.parametrize(
    ("cell", "description"), [("?", r"'\?'"), ("", "blank"), ("n", "'n'"), ("o", "'o'")]
)
def test_reports_invalid_cell_in_later_block(get_error, cell, description):
    table = create_frame(np.tile(COUNTS > 0, (600, 1)).astype(int)).astype(str)
    table.iloc[2500, 2] = cell
    table.index += "_" * 300
    assert re.match(f"line 2502, column 'f2' is {description}", get_error(table.to_csv()))


POINTS = "5.1,-3.5,0\n4.9,3,1250.5\n6.2,2.25,7\n5,3.1,2\n"


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        (POINTS, {}, None),
        ("x,y,t\n" + POINTS, {}, None),
        ("mean radius,total phenols,total_rooms\n" + POINTS, {}, None),
        ("a,b,c,kind\n" + format_lines("{},setosa", POINTS), {}, None),
        (
            "Id,a,b,c\n" + "".join(f"{i},{x}\n" for i, x in enumerate(POINTS.split())),
            {},
            tuple("0123"),
        ),
        (POINTS.replace(",", ";").replace(".", ",").replace("1250", "1.250"), {}, None),
        (POINTS.replace("1250.5", '"1,250.5"').replace("-", "\N{MINUS SIGN}"), {}, None),
        (POINTS + "1,NA,3\n", {"missing": "drop"}, None),
    ],
)
def test_reads_coordinates(read_content, text, options, names):
    result = read_content(text, "numbers", **options)
    assert np.array_equal(result.data, np.loadtxt(POINTS.split(), delimiter=","))
    assert (result.data.dtype, result.names) == (np.float64, names)


@pytest.mark.parametrize("decimal", ",.")
def test_fills_missing_coordinates(read_content, decimal):
    X = np.random.default_rng(0).normal(size=(400, 9))
    text = create_frame(X).where(X > -1).to_csv(sep=";", decimal=decimal)
    assert np.array_equal(
        read_content(text, "numbers", missing="absent").data, np.where(X > -1, X, 0)
    )


@pytest.mark.parametrize("mark", ",.")
def test_rejects_ambiguous_decimal_separator(read_content, get_error, mark):
    text = f"a;b\n1{mark}250;300\n2{mark}500;410\n"
    assert "--decimal" in get_error(text, "numbers")
    assert read_content(text, "numbers", decimal=mark).data[0, 0] == 1.25
    assert read_content(text, "numbers", decimal=",.".replace(mark, "")).data[0, 0] == 1250


def test_rejects_blank_coordinate(get_error):
    assert "line 5, column 1 is blank" in get_error(POINTS + "1,,3\n", "numbers")


@pytest.mark.parametrize("shape", [(256, 3), (65_536, 3), (3, 256)])
def test_statistics_do_not_overflow(shape):
    accumulator = StatisticsAccumulator()
    accumulator.add(np.ones(shape, np.uint8), is_binary=True)
    rows, columns = accumulator.finish()
    assert (set(rows.nonzero_counts), set(columns.nonzero_counts)) == ({shape[1]}, {shape[0]})
