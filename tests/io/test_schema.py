"""The same inference and validation apply to text, workbooks, Parquet and DataFrames."""

import re
import uuid
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from rdkit import DataStructs
from scipy.cluster.hierarchy import linkage

import thetalink as tl
from thetalink._io.read import read_data

RNG = np.random.default_rng(0)
X = (RNG.random((12, 8)) < 0.3) | np.resize(np.eye(8, dtype=bool), (12, 8))
COUNTS = X * RNG.integers(1, 9, X.shape)
NAMES, FEATURES = tuple(f"site {i}" for i in range(12)), tuple("abcdefgh")


def create_frame(values, **columns):
    return pd.DataFrame({"site": NAMES} | dict(zip(FEATURES, values.T, strict=True)) | columns)


@pytest.fixture(params=["csv", "xlsx", "parquet", "pandas", "polars", "pyarrow"])
def convert(request, tmp_path):
    """Convert a pandas DataFrame to a file or to another library's table."""

    def convert(frame):
        if request.param in ("pandas", "polars", "pyarrow"):
            converters = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "pyarrow": pa.table}
            return converters[request.param](frame)
        path = tmp_path / f"table.{request.param}"
        getattr(frame, "to_" + request.param.replace("xlsx", "excel"))(path, index=False)
        return path

    return convert


def test_keeps_names_and_annotations(convert):
    source = convert(create_frame(COUNTS, habitat=["wet", "dry", "mixed"] * 4))
    result = read_data(source)
    assert np.array_equal(result.data, X)
    assert (result.names, result.feature_names) == (NAMES, FEATURES)
    assert result.annotations == {"habitat": ["wet", "dry", "mixed"] * 4}
    tree = tl.cluster(source)
    assert tree.read_summary == result.data.read_summary == result.summary
    assert "column 'habitat'" in result.summary


@pytest.mark.parametrize("metric", ["dice", "braycurtis", "hamming", "euclidean"])
@pytest.mark.parametrize(
    ("values", "columns"),
    [
        (COUNTS, {"Elevation": np.arange(12) * 90, "plot_id": [7, 8, 9] * 4}),
        (COUNTS, {"Höhe": np.arange(12) % 7 + 400}),
        (X * 1, {"votes": [0, 20, 3, 1] * 3}),
    ],
)
def test_hint_removes_all_unlike_columns(convert, follow_hints, metric, values, columns):
    cluster = partial(tl.cluster, convert(create_frame(values, **columns)), metric=metric)
    with pytest.raises(ValueError, match=" ".join(f"--drop '?{name}'?" for name in columns)):
        cluster()
    expected = linkage(X if metric == "dice" else values, "average", metric)
    assert np.array_equal(follow_hints(cluster).linkage, expected)


def test_columns_overrides_unlike_check(convert):
    source = convert(create_frame(COUNTS, Elevation=np.arange(12) * 90))
    assert read_data(source, "numbers", columns="*").data.shape == (12, 9)


@pytest.mark.parametrize("columns", ["[a-c]", ["a", "b", 3], re.compile("^[abc]$")])
def test_selects_columns(convert, columns):
    bits = tl.read(convert(create_frame(COUNTS, year=2020)), columns=columns)
    assert np.array_equal(bits, X[:, :3])
    assert (bits.names, bits.feature_names) == (NAMES, FEATURES[:3])


@pytest.mark.parametrize("cells", [["<0.1"] * 11 + ["0.4"], ["100.00;100.00"] * 12])
@pytest.mark.parametrize("kind", ["bits", "numbers"])
def test_rejects_qualified_numbers(convert, cells, kind):
    with pytest.raises(ValueError, match=f"column 'p' is '{cells[0]}'.*--drop p --drop q"):
        read_data(convert(create_frame(COUNTS, p=cells, q=cells)), kind)


def test_rejects_number_in_text_column_beyond_sample():
    frame = pd.DataFrame(np.resize(X, (3000, 8))).assign(level=["low"] * 2999 + ["4"])
    with pytest.raises(ValueError, match="row 2999, column 'level' is '4'"):
        tl.read(frame)


@pytest.mark.parametrize(("present", "absent"), [("Checked", "Unchecked"), ("R", "S"), (1, 2)])
def test_reads_two_valued_coding(convert, present, absent):
    source = convert(create_frame(np.where(X, present, absent), town=["x1", "x2", "x3"] * 4))
    with pytest.raises(ValueError, match="--present"):
        tl.read(source)
    assert np.array_equal(tl.read(source, present=present), X)
    with pytest.raises(ValueError, match="--present other"):
        tl.read(source, present="other")


def test_rejects_numeric_column_under_present(convert):
    source = convert(create_frame(np.where(X, "on", "off"), weight=np.arange(12) + 50))
    with pytest.raises(ValueError, match="--drop weight"):
        tl.read(source, present="on")


def test_reads_missing_codes(convert, follow_hints):
    values = X * 1
    values[np.unravel_index(X.argmin(), X.shape)] = 9
    source = convert(create_frame(values))
    assert np.array_equal(follow_hints(partial(tl.read, source)), X)
    assert tl.read(source, missing_values=9, missing="drop").names == NAMES[1:]


def test_accepts_nine_as_coordinate():
    assert tl.cluster(pd.DataFrame([[1, 9], [9, 1]]), metric="cityblock").linkage[0, 2] == 16


def test_reads_yes_no_with_nulls(convert):
    frame = create_frame(np.where(X, "yes", "no"))
    frame.loc[3, "b"] = None
    with pytest.raises(ValueError, match=r"column 'b'.*--missing drop"):
        tl.cluster(convert(frame))
    assert tl.cluster(convert(frame), missing="drop").names == NAMES[:3] + NAMES[4:]


@pytest.mark.parametrize("name", ["#Name", "ST"])
def test_numeric_ids_name_the_rows(convert, name):
    frame = create_frame(COUNTS + 1).drop(columns="site")
    frame.insert(0, name, np.arange(12)[::-1] * 7 + 3)
    tree = tl.cluster(convert(frame), metric="hamming")
    assert (tree.names, tree.feature_names) == (tuple(map(str, frame[name])), FEATURES)


def test_count_column_may_be_named_order(convert):
    frame = create_frame(COUNTS)
    frame.insert(1, "order", RNG.permutation(12))
    assert tl.read(convert(frame)).feature_names == ("order", *FEATURES)


@pytest.mark.parametrize("metric", ["jaccard", "euclidean"])
def test_rejects_smiles(convert, metric):
    frame = pd.DataFrame({"mol": ["CCO", "c1ccccc1", "CC(=O)O"], "Class": [1, 0, 1]})
    with pytest.raises(ValueError, match="column 'mol' holds SMILES"):
        tl.cluster(convert(frame), metric=metric)


@pytest.mark.parametrize("metric", ["jaccard", "braycurtis"])
def test_rejects_long_table_as_wide(convert, metric):
    with pytest.raises(ValueError, match="--item-column") as caught:
        tl.cluster(convert(create_frame(COUNTS).melt("site")), metric=metric)
    assert "--drop" not in str(caught.value)


def test_rejects_long_table_with_row_numbers(get_error):
    assert "--item-column" in get_error(create_frame(COUNTS).melt("site").to_csv(), "numbers")


def test_long_table_keeps_counts_under_numeric_metric(convert, follow_hints):
    table = create_frame(COUNTS).melt("site").query("value > 0")
    source = convert(pd.concat([table, table[:1]], ignore_index=True))
    expected = pd.DataFrame(COUNTS, NAMES, FEATURES)
    expected.iloc[0, 0] *= 2
    read = partial(read_data, source, "numbers", item_column="site", feature_column="variable")
    result = follow_hints(read)
    assert np.array_equal(result.data, expected.loc[list(result.names), list(result.feature_names)])


def test_rejects_class_among_measurements():
    points = np.random.default_rng(0).normal(size=COUNTS.shape)
    with pytest.raises(ValueError, match="--drop target"):
        read_data(create_frame(points, target=[0, 1, 2] * 4), "numbers")


def test_accepts_dominant_species():
    frame = create_frame(COUNTS, oak=np.arange(12) + 15, elm=np.arange(12) + 70)
    assert read_data(frame, "numbers").data.shape == (12, 10)


def test_string_digits_name_the_rows():
    ids = [str(1000 - 7 * i) for i in range(12)]
    tree = tl.cluster(create_frame(COUNTS, code=ids).drop(columns="site"), metric="hamming")
    assert (tree.names, tree.feature_names) == (tuple(ids), FEATURES)


def test_unnamed_rows_keep_their_positions(read_content):
    assert read_content("a,b,c\nx,,x\n,,\n,x,x\nx,x,\n").data.toarray().sum(1).tolist() == [
        2,
        0,
        2,
        2,
    ]
    assert read_content("a,b,c\n1,0,1\n,,\n0,1,1\n1,1,0\n").names == ("0", "2", "3")
    assert read_content("a,b,c\n1,0,1\n?,0,0\n0,1,1\n", missing="drop").names == ("0", "2")


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(1, 13), pd.MultiIndex.from_product([["p", "q"], range(6)]), pd.Index(NAMES)],
)
def test_parquet_index_equals_frame_index(read_content, index):
    frame = pd.DataFrame(X, index, FEATURES)
    for bits in (read_content(frame.to_parquet()).data, tl.read(frame), tl.Bits(frame)):
        assert (bits.names, bits.feature_names) == (tuple(map(str, index)), FEATURES)
        assert np.array_equal(bits, X)


@pytest.fixture
def write_parquet(tmp_path):
    def write_parquet(**columns):
        parquet.write_table(pa.table(columns), tmp_path / "table.parquet")
        return tmp_path / "table.parquet"

    return write_parquet


def test_reads_uuid_and_bool8(write_parquet):
    ids = [uuid.UUID(int=i) for i in range(12)]
    columns = {f: pa.array(X[:, j].astype("i1"), pa.bool8()) for j, f in enumerate(FEATURES)}
    bits = tl.read(write_parquet(key=pa.array([i.bytes for i in ids], pa.uuid()), **columns))
    assert np.array_equal(bits, X)
    assert bits.names == tuple(map(str, ids))


def test_reads_vector_column(write_parquet, follow_hints):
    points = RNG.normal(size=(12, 5))
    tree = follow_hints(partial(tl.cluster, write_parquet(id=NAMES, vector=points.tolist())))
    assert np.array_equal(tree.linkage, linkage(points, "average"))
    assert np.array_equal(tl.read(write_parquet(id=NAMES, vector=X.tolist())), X)
    vectors = [DataStructs.CreateFromBitString("".join(map(str, row * 1))) for row in X]
    assert np.array_equal(tl.read(pd.DataFrame({"id": NAMES, "fp": vectors})), X)


def test_reads_members_as_stored(write_parquet):
    path = write_parquet(items=[["nuts, salted"], ["NA"], []])
    assert tl.read(path, format="baskets").feature_names == ("nuts, salted", "NA")
    maps = pa.array([[("a", 1), ("b", 2)], [("b", 1), ("c", 0)]], pa.map_(pa.string(), pa.int8()))
    bits = tl.read(write_parquet(items=maps), format="baskets")
    assert (bits.feature_names, bits.toarray().tolist()) == (("a", "b"), [[1, 1], [0, 1]])
    path = write_parquet(country=["NA", "ZA"], bird=["x", "y"])
    assert tl.read(path, item_column="country", feature_column="bird").names == ("NA", "ZA")


@pytest.mark.parametrize("create", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_assign_matches_reordered_columns(create):
    columns = dict(zip(FEATURES, X.T.copy(), strict=True))
    assert tl.Bits(create(columns)).feature_names == FEATURES
    tree = tl.cluster(create(columns), "single")
    labels = tree.cut(height=0.45)
    assert np.array_equal(tree.assign(create(dict(reversed(columns.items()))), labels), labels)


def test_converts_lists_of_members():
    expected = tl.Bits([{1, 5}, {5}, {2, 5, 9}]).toarray()
    for rows in ([[1, 5], [5], [2, 5, 9]], {"p": ["a", "c"], "q": ["c"], "r": ["b", "c", "d"]}):
        assert np.array_equal(tl.Bits(rows), expected)
    with pytest.raises(ValueError, match="row 0"):
        tl.Bits([[1, 0, 1], [0, 1]])


def test_linkage_packs_sparse_rdkit_vectors():
    vectors = [DataStructs.SparseBitVect(2**31 - 1) for _ in X]
    for vector, row in zip(vectors, X, strict=True):
        vector.SetBitsFromList((np.flatnonzero(row) * 10**8).tolist())
    expected = linkage(X, "average", "jaccard")
    assert np.array_equal(tl.linkage(vectors, "average", "jaccard"), expected)


@pytest.mark.parametrize(
    ("alias", "name"), [("bray", "braycurtis"), ("manhattan", "cityblock"), ("binary", "jaccard")]
)
def test_accepts_r_metric_names(alias, name):
    assert np.array_equal(tl.linkage(COUNTS, "average", alias), linkage(COUNTS, "average", name))


@pytest.mark.parametrize("seed", range(20))
def test_accepts_skewed_abundances(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.lognormal(-1, 1.5, 60) * rng.gamma(1, size=(25, 60)))
    assert np.array_equal(tl.read(pd.DataFrame(counts, range(1, 26))), counts > 0)


def test_fingerprint_text_is_not_annotation(read_content, get_error):
    bit_strings = [" ".join(map(str, row * 1)) for row in X]
    frame = pd.DataFrame({"id": NAMES, "fp": bit_strings, "active": X[:, 0] * 1})
    assert np.array_equal(read_content(frame.to_csv(index=False), drop="active").data, X)
    frame["fp"] = [f"ab{i}ff" for i in range(12)]
    assert "column 'fp'" in get_error(frame.to_csv(index=False))
