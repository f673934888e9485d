"""Long tables and baskets."""

import re

import pytest

LONG = "plot,tree\nb,oak\nb,elm\na,oak\nb,oak\nc,ash\n"
SETS = {"b": {"oak", "elm"}, "a": {"oak"}, "c": {"ash"}}
NAMED = {"item_column": "plot", "feature_column": "tree"}
BASKETS = "oak,elm\noak\nash\n"


def get_feature_sets(result):
    rows = result.data.toarray()
    return [
        {name for name, bit in zip(result.feature_names, row, strict=True) if bit} for row in rows
    ]


def append_counts(*counts):
    lines = LONG.split()
    return "".join(f"{line},{n}\n" for line, n in zip(lines, ["count", *counts], strict=True))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, NAMED),
        (LONG, {"format": "long"}),
        (LONG, {"item_column": "0", "feature_column": 1}),
        (LONG.partition("\n")[2], {"format": "long"}),
        (
            "Trees by plot\n\n" + LONG.replace(",", " ;\t").replace("tree", "Tree"),
            NAMED | {"separator": ";"},
        ),
        (LONG + "d,NA\n,oak\n", NAMED | {"missing": "drop"}),
        (LONG + "d,-9\n", NAMED | {"missing_values": -9}),
        (
            append_counts(*["seen"] * 5) + "a,ash,not\n",
            NAMED | {"value_column": 2, "present": "seen"},
        ),
        (LONG + "a,yew\n", NAMED | {"drop": ["yew"]}),
        (
            "plot tree\n"
            + "".join(
                f'"{i}" {line}\n' for i, line in enumerate(LONG.replace(",", " ").split("\n")[1:-1])
            ),
            NAMED,
        ),
        (append_counts(1, "NA", 3, -1, 2), NAMED),
        (append_counts(1, 0, 3, 1, 2), NAMED | {"value_column": False}),
        (append_counts(1, 2, 3, 0, 2) + "a,ash,0\n", NAMED | {"value_column": "count"}),
        (append_counts(5, 5, 5, 1, 5) + "a,ash,1\n", NAMED | {"value_column": 2, "threshold": 1}),
        (append_counts(*"yyyny") + "a,ash,\n", NAMED | {"value_column": 2, "missing": "absent"}),
    ],
)
def test_reads_long_table(read_content, text, options):
    result = read_content(text, **options)
    assert list(zip(result.names, get_feature_sets(result), strict=True)) == list(SETS.items())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            append_counts(1, 0, 3, 1, 2),
            NAMED,
            "line 3, column 'count' is '0'.*--value-column count",
        ),
        (
            "plot,tree,k,day\na,oak,1,x\na,elm,0,x\nb,oak,0,x\nb,elm,1,x\n",
            NAMED,
            "--value-column k",
        ),
        (append_counts(1, "NA", 3, 1, 2), NAMED | {"value_column": 2}, "line 3.*--missing absent"),
        (append_counts(1, -2, 3, 1, 2), NAMED | {"value_column": 2}, "line 3.*--threshold 0"),
        (
            "plot,tree,by,individualCount\na,oak,x,1\nb,elm,y,0\n",
            NAMED,
            "--value-column individualCount",
        ),
        (LONG + "NA,oak\n", NAMED, "line 7.*--missing drop.*--missing-values"),
        (LONG + "d,\n", NAMED, "'d'.*--missing absent"),
        (LONG, {"item_column": "plot"}, "--feature-column"),
        (LONG, NAMED | {"item_column": "site"}, "--item-column site.* 'plot', 'tree'"),
        (LONG, NAMED | {"item_column": "tree"}, "the same column"),
        (LONG, NAMED | {"items_in": "columns"}, "does not apply to a long table"),
        (LONG + "d,oak, red\n", NAMED, "line 7 has 3 cells"),
        (LONG + "d", NAMED, "line 7 has 1 cell"),
        ("plot,tree\na,oak\n,elm\n,ash\nb,oak\n,fir\n", NAMED, "merged cells"),
        ("who,what\na,oak\nb,elm\n", {"format": "long"}, "--header yes"),
        ("plot,tree\n", NAMED, "no row names a feature"),
    ],
)
def test_rejects_invalid_long_table(get_error, text, options, message):
    assert re.search(message, get_error(text, **options))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BASKETS, {}),
        (BASKETS.replace(",", "\t"), {}),
        (BASKETS.replace(",", " "), {}),
        ("# three baskets\n oak , elm,oak\noak,,\nash,NA,NA\n", {"missing": "drop"}),
        ("What was bought\n\n" + BASKETS, {}),
        ("Item 1,Item 2,Item 3\noak,elm,\noak,,\nash,,\n", {}),
        ('Items\n"oak,elm"\noak\nash\n', {}),
        ("id\titems\n1\toak, elm\n2\toak\n3\tash\n", {"label_column": "id"}),
        ('id,trees\n1,"oak,elm"\n2,oak\n3,ash\n', {"label_column": "id"}),
        ("['oak', 'elm']\n['oak']\n['ash']\n", {}),
        ('["oak", "elm"]\n["oak"]\n["ash"]\n', {}),
        ("1\t['oak' 'elm']\n2\t('oak',)\n3\t{'ash'}\n", {"label_column": 0}),
        ('1,"{oak,elm}"\n2,{oak}\n3,"c(""ash"")"\n', {"label_column": 0}),
        ("2,oak,elm\n1,oak\n1,ash\n", {"drop": [0]}),
        ("oak,elm,bag\nbag,oak\nash\n", {"drop": ["bag"]}),
    ],
)
def test_reads_baskets(read_content, text, options):
    assert get_feature_sets(read_content(text, format="baskets", **options)) == list(SETS.values())


def test_numbered_baskets_have_no_header(read_content):
    assert get_feature_sets(read_content("0 1 2 3 \n4 5 \n6 \n", format="baskets")) == [
        set("0123"),
        set("45"),
        {"6"},
    ]


@pytest.mark.parametrize("form", ['"[1, 50]"', "[ 1 50]", "1 50", '"{1, 50}"'])
def test_lists_of_bits_in_one_cell(read_content, form):
    text = f"id,bits\na,{form}\nb,{form.replace('1', '7')}\nc,\n"
    assert get_feature_sets(read_content(text, format="baskets", label_column="id")) == [
        {"1", "50"},
        {"7", "50"},
        set(),
    ]


def test_merges_unicode_variants_of_names(read_content):
    result = read_content("caf\xe9 noir,Tea\ncafe\u0301\xa0noir,tea\n", format="baskets")
    assert get_feature_sets(result) == [{"café noir", "Tea"}, {"café noir", "tea"}]
    assert "names such as 'Tea' and 'tea' stay apart" in result.summary


def test_asks_about_basket_ids(read_content, get_error):
    text = "t1,oak,elm\nt2,oak\nt3,ash\nt4,elm\n"
    assert "--label-column 0" in get_error(text, format="baskets")
    assert read_content(text, format="baskets", label_column=0).names == ("t1", "t2", "t3", "t4")
    assert read_content(text, format="baskets", label_column="none").data.shape == (4, 7)


def test_rejects_wide_table_as_baskets(get_error):
    assert "name no features" in get_error("a,b,c,d\n0,1,0,1\n1,1,0,0\n0,0,0,1\n", format="baskets")


def test_reads_na_as_name(read_content):
    assert read_content(LONG + "NA,oak\n", missing_values=[""], **NAMED).names[-1] == "NA"


def test_keeps_item_without_feature(read_content):
    result = read_content(LONG + "d,\n", missing="absent", **NAMED)
    assert (result.names[-1], get_feature_sets(result)[-1]) == ("d", set())


def test_keeps_empty_basket(read_content):
    result = read_content("\noak,elm\noak\n\nash\n\n", format="baskets")
    assert get_feature_sets(result) == [{"oak", "elm"}, {"oak"}, set(), {"ash"}]
    assert len(read_content(BASKETS.replace("\n", "\r\r\n"), format="baskets").data) == 3
