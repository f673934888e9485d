"""`thetalink.hierarchy` as a replacement for `scipy.cluster.hierarchy`."""

import sys
import threading

import numpy as np
import pytest
from matplotlib.figure import Figure
from samples import make_sample
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import thetalink as tl
from thetalink import hierarchy

X = make_sample("clustered", 60, 48)
POINTS = np.random.default_rng(0).normal(size=(60, 3))
METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
WRAPPED = ("dendrogram", "fclusterdata", "optimal_leaf_ordering")


def make_chain(n):
    """Return the linkage matrix of depth n - 1 that adds row i at height i."""
    rows = np.arange(1.0, n)
    Z = np.column_stack([rows, rows + n - 2, rows, rows + 1])
    Z[0, :2] = 1, 0
    return Z


def test_exports_every_scipy_name():
    assert set(hierarchy.__all__) == {*scipy_hierarchy.__all__, "allow_deep_recursion"}
    for name in set(scipy_hierarchy.__all__) - set(WRAPPED):
        owner = tl if name in ("linkage", *METHODS) else scipy_hierarchy
        assert getattr(hierarchy, name) is getattr(owner, name)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "jaccard"])
@pytest.mark.parametrize(("t", "criterion"), [(1.1, "inconsistent"), (5, "maxclust")])
def test_fclusterdata_matches_scipy(method, metric, t, criterion):
    arguments = (X if metric == "jaccard" else POINTS), t, criterion, metric, 3, method
    expected = scipy_hierarchy.fclusterdata(*arguments)
    assert np.array_equal(hierarchy.fclusterdata(*arguments), expected)


def test_fclusterdata_has_the_default_metric_of_linkage():
    for data, metric in (tl.Bits(X), "jaccard"), (X, "euclidean"), (csr_array(X), "euclidean"):
        expected = scipy_hierarchy.fclusterdata(X, 0.6, "distance", metric, method="average")
        actual = hierarchy.fclusterdata(data, 0.6, "distance", method="average")
        assert np.array_equal(actual, expected)


def test_fclusterdata_forwards_options():
    expected = scipy_hierarchy.fclusterdata(X, 0.3, "distance", "dice")
    assert np.array_equal(hierarchy.fclusterdata(X, 0.3, "distance", theta=0.5), expected)


def test_fclusterdata_rejects_one_dimension():
    with pytest.raises(TypeError, match="X"):
        hierarchy.fclusterdata([1.0, 2.0, 3.0], 1)


def test_optimal_leaf_ordering_has_the_default_metric_of_linkage():
    Z = hierarchy.linkage(tl.Bits(X), "average")
    for y, metric in (tl.Bits(X), "jaccard"), (X, "euclidean"), (pdist(X, "dice"), "dice"):
        expected = scipy_hierarchy.optimal_leaf_ordering(Z, X, metric)
        assert np.array_equal(hierarchy.optimal_leaf_ordering(Z, y), expected)


def test_dendrogram_matches_scipy():
    Z, options = hierarchy.linkage(POINTS, "ward"), {"no_plot": True, "count_sort": True}
    expected = scipy_hierarchy.dendrogram(Z, 9, "lastp", **options)
    assert hierarchy.dendrogram(Z, 9, "lastp", **options) == expected


def test_dendrogram_plots_3000_equal_rows():
    Z, ax = hierarchy.linkage(tl.Bits(np.ones((3000, 8), bool)), "average"), Figure().add_subplot()
    with pytest.warns(UserWarning, match="ylims"):  # SciPy's warning when all heights are 0
        result = hierarchy.dendrogram(Z, ax=ax, no_labels=True)
    assert result["leaves"] == hierarchy.leaves_list(Z).tolist()
    assert sum(len(lines.get_segments()) for lines in ax.collections) == 2999


def test_deep_tree_is_traversed_on_a_small_thread_stack():
    n, results, limit = 30_000, {}, sys.getrecursionlimit()
    Z = make_chain(n)

    def traverse_tree():
        results["dendrogram"] = hierarchy.dendrogram(Z, no_plot=True)["leaves"]
        results["to_tree"] = hierarchy.to_tree(Z).pre_order()
        results["leaves_list"] = hierarchy.leaves_list(Z).tolist()

    previous_size = threading.stack_size(512 * 1024)
    try:
        (thread := threading.Thread(target=traverse_tree)).start()
    finally:
        threading.stack_size(previous_size)
    thread.join()
    assert list(results.values()) == [list(range(n))[::-1]] * 3
    assert sys.getrecursionlimit() == limit


def test_other_functions_accept_deep_trees():
    n = 1500
    Z, expected = make_chain(n), [0] * (n - 1) + [1]
    labels = hierarchy.fcluster(Z, 2, "maxclust")
    assert hierarchy.is_isomorphic(labels, expected)
    assert hierarchy.cut_tree(Z, 2)[:, 0].tolist() == expected
    assert sorted(hierarchy.leaders(Z, labels)[0]) == [n - 1, 2 * n - 3]
    assert hierarchy.cophenet(Z)[: n - 1].tolist() == list(range(1, n))
    assert np.array_equal(hierarchy.maxdists(Z), Z[:, 2])
    assert hierarchy.inconsistent(Z, n)[-1, 2] == n - 1
    ax = Figure().add_subplot()
    result = hierarchy.dendrogram(Z, 2, "lastp", show_contracted=True, ax=ax)
    assert result["ivl"] == [str(n - 1), f"({n - 1})"]


def test_recursion_limit_is_restored_after_error():
    limit = sys.getrecursionlimit()
    with pytest.raises(ValueError, match="orientation"):
        hierarchy.dendrogram(make_chain(9), orientation="up")
    assert sys.getrecursionlimit() == limit


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_seaborn_recipe_plots_3000_equal_rows():
    import matplotlib
    import seaborn

    matplotlib.use("agg")
    data = np.vstack([np.ones((3000, 48), bool), X])
    rows, columns = (hierarchy.linkage(y, "average", "jaccard") for y in (data, data.T))
    with hierarchy.allow_deep_recursion(rows, columns):
        grid = seaborn.clustermap(data, row_linkage=rows, col_linkage=columns)
    assert grid.dendrogram_row.reordered_ind == hierarchy.leaves_list(rows).tolist()
