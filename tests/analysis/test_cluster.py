"""The inputs of `cluster`."""

import numpy as np
import pandas as pd
import pytest
from samples import make_sample
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import thetalink as tl

X = make_sample("clustered", 30, 40)
EXPECTED = linkage(X, "average", "jaccard")


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        csr_array,
        tl.Bits,
        pd.DataFrame,
        lambda X: (X * 1.0).tolist(),
        lambda X: [set(np.flatnonzero(row)) for row in X],
        lambda X: pdist(X, "jaccard"),
    ],
)
def test_defaults_to_jaccard_and_average(convert):
    assert np.array_equal(tl.cluster(convert(X)).linkage, EXPECTED)


def test_non_binary_data_requires_metric():
    with pytest.raises(ValueError, match=r"row 0, column \d+ is 3.*metric="):
        tl.cluster(3 * X)
    assert np.array_equal(tl.cluster(3 * X, threshold=0).linkage, EXPECTED)
    assert np.array_equal(tl.cluster(3 * X, metric="euclidean").linkage, linkage(3 * X, "average"))


def test_metric_selects_how_file_is_read(tmp_path):
    frame = pd.DataFrame(3 * X, [f"r{i}" for i in range(30)], [f"f{j}" for j in range(40)])
    frame.T.to_csv(tmp_path / "counts.csv")
    tree = tl.cluster(tmp_path / "counts.csv", items_in="columns")
    assert np.array_equal(tree.linkage, EXPECTED)
    assert (tree.names, tree.feature_names) == (tuple(frame.index), tuple(frame.columns))
    tree = tl.cluster(str(tmp_path / "counts.csv"), metric="euclidean", items_in="columns")
    assert np.array_equal(tree.linkage, linkage(3 * X, "average"))


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (X, {"names": "abc"}, ValueError, "names.* 3 .* 30 "),
        (X, {"items_in": "columns"}, ValueError, "items_in="),
        (X, {"color": 1}, TypeError, "'color'"),
        (X[:1], {}, ValueError, "rows"),
        (X[None], {}, ValueError, "dimension"),
        (5, {}, ValueError, "dimension"),
        ([[0, np.nan], [1, 1]], {}, ValueError, "row 0, column 1 is NaN"),
        ([[0, np.inf], [1, 1]], {"metric": "euclidean", "standardize": True}, ValueError, "is inf"),
    ],
    ids=range(8),
)
def test_rejects_invalid_input(data, options, error, message):
    with pytest.raises(error, match=message):
        tl.cluster(data, **options)


def test_rejects_saved_tree_as_data_and_direct_construction(tmp_path):
    tl.cluster(X).save(tmp_path / "t")
    with pytest.raises(ValueError, match="`load`"):
        tl.cluster(tmp_path / "t")
    with pytest.raises(TypeError, match="`cluster`"):
        tl.Tree(EXPECTED)


@pytest.mark.parametrize("ties", ["input", "canonical"])
def test_summary_names_rows_with_no_feature(ties):
    rows = {"methane": set(), "ethanol": {1, 2}, "water": set(), "ether": {2}}
    assert "2 with no feature ('methane', 'water')" in repr(tl.cluster(rows, ties=ties))
    assert "2 with no feature (0, 2)" in repr(tl.cluster(list(rows.values()), ties=ties))
    assert "no feature" not in repr(tl.cluster(X))


def test_tree_keeps_read_summary_and_max_memory(tmp_path):
    pd.DataFrame(X * 1).add_prefix("f").to_csv(tmp_path / "data.csv", index=False)
    tree = tl.cluster(tmp_path / "data.csv", max_memory="20MB")
    tree.save(tmp_path / "saved.tree")
    loaded = tl.load(tmp_path / "saved.tree")
    assert "30" in tree.read_summary
    assert (loaded.read_summary, loaded.max_memory) == (tree.read_summary, 20_000_000)
