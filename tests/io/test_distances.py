"""Distances and similarities: squares, triangles and lists of pairs."""

import re
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

import thetalink as tl
from thetalink._io.read import read_data

D = squareform([3, 7, 2.5, 4, 9, 6])
FRAME = pd.DataFrame(D, list("abcd"), list("abcd"))
SQUARE = FRAME.to_csv()
PARTS = {
    "square": lambda i, j: True,
    "blank diagonal": lambda i, j: i != j,
    "lower": lambda i, j: j <= i,
    "upper": lambda i, j: j >= i,
    "strictly lower": lambda i, j: j < i,
    "strictly upper": lambda i, j: j > i,
}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("names", ["pqrs", "1234", "0123", ["17", "5", "230", "8"]])
@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.parametrize("gap", ["", "NA", None])
def test_reads_squares_and_triangles(read_content, part, names, has_header, has_labels, gap):
    rows = [[f"{D[i, j]:g}" if PARTS[part](i, j) else gap for j in range(4)] for i in range(4)]
    rows = [[name] * has_labels + row for name, row in zip(names, rows, strict=True)]
    rows = [[""] * has_labels + list(names)] * has_header + rows
    text = "".join(",".join(cell for cell in row if cell is not None) + "\n" for row in rows)
    # Whole numbers may need to be told from names. A diagonal that leaves no trace is get_error.
    try:
        result = read_content(text, "distances")
    except ValueError:
        if part == "blank diagonal" and gap is None:
            return
        assert names != "pqrs" or not (has_header or has_labels)
        result = read_content(
            text, "distances", header=has_header, label_column=0 if has_labels else False
        )
    assert np.array_equal(result.data, D)
    assert result.names == (tuple(names) if has_header or has_labels else None)


@pytest.mark.parametrize("names", [range(400), range(1, 401), range(9000, 1000, -20)])
@pytest.mark.parametrize("corner", ["", "id", False])
def test_reads_numeric_names_beyond_sample(read_content, names, corner):
    square = squareform(pdist(np.arange(400.0)[:, None]))
    table = pd.DataFrame(square.astype(int), names, names)
    result = read_content(table.to_csv(index_label=corner), "distances")
    assert np.array_equal(result.data, square)
    assert result.names == tuple(map(str, names))


@pytest.mark.parametrize("has_header", [True, False])
def test_distinguishes_enumerated_header_from_distances(read_content, has_header):
    square = squareform(pdist(np.arange(400.0)[:, None])).astype(int)
    text = pd.DataFrame(square).to_csv(index=False, header=has_header)
    assert np.array_equal(read_content(text, "distances").data, square)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Road distances\n\n" + SQUARE, {}),
        ("# made by x, y\n" + SQUARE, {}),
        (SQUARE.lstrip(",").replace(",", " "), {}),
        (SQUARE.replace(",", ";").replace(".", ","), {}),
        (pd.DataFrame(D, list("abcd"), list("abcd"))[list("dbac")].to_csv(), {}),
        ("   4\na\nb  3\nc  7 4\nd  2.5 9 6\n", {}),  # PHYLIP
        ("   4\na 0 3\n 7 2.5\nb 3 0\n 4 9\nc 7 4\n 0 6\nd 2.5 9\n 6 0\n", {}),
        ("   4\na\nb  3\nc  7 4\nd  2.5 9\n  6\n", {}),
        ("    a  b  c\nb   3\nc   7  4\nd 2.5  9  6\n", {}),  # as R prints them
        (SQUARE + "Total,1,2,3,4\n", {"drop": "Total"}),
        (
            pd.DataFrame(D, columns=list("abcd")).assign(k=list("abcd")).to_csv(index=False),
            {"label_column": "k"},
        ),
    ],
)
def test_reads_program_layouts(read_content, text, options):
    result = read_content(text, "distances", **options)
    assert np.array_equal(result.data, D)
    assert result.names == tuple("abcd")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SQUARE.replace("b,3.0", "b,3.5"),
            "row 'a', column 'b' is 3, but row 'b', column 'a' is 3.5",
        ),
        (SQUARE.replace("0.0", "1"), "row 'a', column 'a' is 1.*similarities"),
        (SQUARE.replace("9.0", "-9"), "row 'b', column 'd' is -9"),
        (SQUARE.replace("9.0", "NA"), "row 'b', column 'd'.*--missing farthest"),
        (SQUARE.replace("9.0", "1e308"), "row 'b', column 'd' is 1e.308"),
        (SQUARE.replace("9.0", "far"), "line 3, column 4 is 'far'"),
        (SQUARE + "Total,1,2,3,4\n", "5 rows of 4 numbers.*--drop"),
        ("a,b,2\na,c,3\na,b,4\nb,c,1\n", "line 1.*'a' and 'b'"),
        ("a,b,2\na,c,3\nb,c,<1\n", "line 3, column 2"),
        ("5\na\nb 1\nc 2 3\n", "declares 5 items"),
        ("a,1\nb,0.5,1\nc,0.2,0.3,1\n", "similarities"),
        ("3\na\nb 98.5\nc 0 0\n", "--metric precomputed-similarity"),  # skani
        ("1: a 0 3 7\n2: b 3 0 4\n3: c 7 4 0\n", "column 1 is 'b'.*--drop"),
        ("1\n0.5,1\n0.2,0.3,1\n", "similarities"),
        ('0,"1,250",300\n"1,250",0,400\n300,400,0\n', "--decimal"),
    ],
)
def test_rejects_invalid_matrix(get_error, text, message):
    assert re.search(message, get_error(text, "distances"))


@pytest.mark.parametrize("form", [np.asarray, squareform])
def test_arrays(tmp_path, form):
    distances = form(pdist(np.random.default_rng(0).random((400, 3))))
    np.save(tmp_path / "d.npy", distances)
    result = read_data(tmp_path / "d.npy", "distances")
    assert np.array_equal(result.data, distances)
    assert result.summary.startswith("distances between 400 items")


def test_tolerates_rounding_asymmetry(tmp_path):
    np.savetxt(tmp_path / "d.txt", D + np.tril(np.full((4, 4), 1e-15)))
    assert np.array_equal(read_data(tmp_path / "d.txt", "distances").data, D)


def test_uses_upper_triangle_across_tiles(tmp_path):
    rng = np.random.default_rng(0)
    exact = squareform(pdist(rng.random((600, 2))))
    rounded = exact + np.tril(rng.random(exact.shape), -1) * 1e-9
    np.save(path := tmp_path / "square.npy", rounded)
    assert np.array_equal(read_data(path, "distances").data, exact)
    rounded[590, 300] += 1
    np.save(path, rounded)
    with pytest.raises(ValueError, match=r"row 300, column 590 is .* but row 590, column 300"):
        read_data(path, "distances")


def test_reports_stray_row(get_error):
    header, _, body = SQUARE.partition("\n")
    for text, line in ((f"{header}\n(km),,,,\n{body}", 2), (f"{SQUARE}end\n", 6)):
        assert f"line {line} has 0 numbers, but most rows have 4" in get_error(text, "distances")


def format_pairs(template, pairs, matrix=D):
    return "".join(template.format("abcd"[i], "abcd"[j], matrix[i, j]) + "\n" for i, j in pairs)


ALL_PAIRS, UPPER_PAIRS = list(product(range(4), repeat=2)), list(combinations(range(4), 2))
PAIRWISE_TABLES = {
    "Mash": format_pairs("{}\t{}\t{}\t0\t456/1000", ALL_PAIRS),
    "BLAST": format_pairs("{}\t{}\t{}" + "\t7" * 9, ALL_PAIRS, 100 - D),
    "numbered FastANI": "".join(f"{i},{j},{100 - D[i, j]},9,10\n" for i, j in ALL_PAIRS),
    "snp-dists": format_pairs("{}\t{}\t{}", ALL_PAIRS),
    "pairs with a header": "x,y,distance\n" + format_pairs("{},{},{}", UPPER_PAIRS),
    "FastANI": format_pairs("{}\t{}\t{}\t900\t1000", ALL_PAIRS, 100 - D),
    "numbered pairs": "".join(f"{i},{j},{D[i, j]}\n" for i, j in UPPER_PAIRS),
    "all numbered pairs": "".join(f"{i + 70},{j + 70},{D[i, j]}\n" for i, j in ALL_PAIRS),
    "pairs with row numbers": FRAME.stack().reset_index().to_csv(),
    "pairs with a short header": FRAME.stack().reset_index().to_csv(index_label=False),
    "PHYLIP with numeric names": "4\n" + FRAME.set_axis([70, 8, 92, 5]).to_csv(header=False),
    "square": SQUARE,
    "bare square": pd.DataFrame(D).to_csv(index=False, header=False),
    "similarities": pd.DataFrame(9 - D, list("abcd"), list("abcd")).to_csv(),
    "lower triangle": "a,0\nb,3,0\nc,7,4,0\nd,2.5,9,6,0\n",
    "upper triangle": ",a,b,c,d\na,0,3,7,2.5\nb,,0,4,9\nc,,,0,6\nd,,,,0\n",
    "zero padding": pd.DataFrame(np.tril(D), list("abcd"), list("abcd")).to_csv(),
}


@pytest.mark.parametrize("layout", PAIRWISE_TABLES)
@pytest.mark.parametrize("metric", ["jaccard", "euclidean"])
def test_hint_leads_from_features_to_distances(tmp_path, follow_hints, layout, metric):
    (path := tmp_path / "table.txt").write_text(PAIRWISE_TABLES[layout])
    with pytest.raises(ValueError, match="--metric precomputed"):
        tl.cluster(path, metric=metric)
    tree = follow_hints(partial(tl.cluster, path))
    assert np.array_equal(tree.linkage, linkage(squareform(D), "average"))


@pytest.mark.parametrize(
    "text",
    ["4\n70\n8 3\n92 7 4\n5 2.5 9 6\n", FRAME.set_axis([70, 8, 92, 5], axis=1).to_csv(index=False)],
)
def test_reads_numeric_names(read_content, text):
    result = read_content(text, "distances")
    assert np.array_equal(result.data, D)
    assert result.names == ("70", "8", "92", "5")


@pytest.mark.parametrize("frame", [FRAME, FRAME[list("dbac")], FRAME.stack().to_frame("d")])
def test_matches_index_with_columns(frame):
    result = read_data(frame, "distances")
    assert np.array_equal(result.data, D)
    assert result.names == tuple("abcd")


def test_drops_item_of_frame_by_name():
    assert np.array_equal(read_data(FRAME, "distances", drop="a").data, D[1:, 1:])


def test_accepts_points_on_grid():
    points = pd.DataFrame([(x, y, x + y + 0.5) for x, y in ALL_PAIRS], columns=list("xyz"))
    assert np.array_equal(read_data(points, "numbers").data, points)


@pytest.mark.parametrize(("method", "expected"), [("mean", 4), ("min", 3), ("max", 5)])
def test_symmetrizes(read_content, method, expected):
    for text in (SQUARE.replace("b,3.0", "b,5"), "a,b,3\nb,a,5\n"):
        matrix = read_content(text, "distances", symmetrize=method).data
        assert matrix[0, 1] == matrix[1, 0] == expected


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [("distances", (0.1, 0.2), 1), ("distances", (3, 5), 10), ("similarities", (99.5, 80), 99.5)],
)
def test_absent_pair_is_farthest(read_content, get_error, kind, values, expected):
    text = "a,b,{}\nb,c,{}\n".format(*values)
    assert re.match("row 'a', column 'c'.*--missing farthest", get_error(text, kind))
    assert read_content(text, kind, missing="farthest").data[0, 2] == expected


def test_rejects_distances_as_similarities(get_error):
    assert "--metric precomputed)" in get_error(SQUARE, "similarities")


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, partial(squareform, checks=False)])
def test_cuts_similarities_in_their_units(convert):
    tree = tl.cluster(convert(100 - D), "single", "precomputed-similarity")
    assert tree.cut(similarity=97).tolist() == [0, 0, 1, 0]
    assert tree.cut(similarity=97.1).tolist() == [0, 1, 2, 0]
    partial_tree = tl.cluster(
        convert(100 - D), "single", "precomputed-similarity", until_similarity=97
    )
    assert partial_tree.cut(similarity=97).tolist() == [0, 0, 1, 0]


def test_assigns_from_square_frame_of_distances():
    table = pd.DataFrame(D, list("abcd"), list("abcd"))
    tree = tl.cluster(table, "single", "precomputed")
    labels = tree.cut(k=2)
    assert tree.assign(table, labels).tolist() == labels.tolist()
