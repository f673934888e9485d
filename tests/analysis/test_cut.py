"""Cuts by number of clusters, height and similarity."""

import warnings
from copy import replace

import numpy as np
import pytest
from samples import KINDS, make_sample
from scipy.cluster import hierarchy

import thetalink as tl
from thetalink._analysis.clusters.outliers import detect_outlier_cut


def renumber_labels(labels):
    _, first_rows, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[inverse]


def apply_merges(Z, n_merges):
    n = len(Z) + 1
    labels = np.arange(n)
    for k, (a, b) in enumerate(Z[:n_merges, :2]):
        labels[(labels == a) | (labels == b)] = n + k
    return renumber_labels(labels)


@pytest.mark.parametrize("method", ["single", "complete", "centroid", "diana"])
@pytest.mark.parametrize("kind", KINDS)
def test_returns_k_clusters_and_warns_on_ties(kind, method):
    tree = tl.cluster(make_sample(kind, 60, 30), method)
    heights = tree.linkage[:, 2]
    for k in range(1, 61):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            labels = tree.cut(k)
        assert labels.max() == k - 1
        assert np.array_equal(labels, apply_merges(tree.linkage, 60 - k))
        is_tied = 1 < k < 60 and np.isclose(heights[59 - k], heights[60 - k], 1e-12, 0)
        assert [w.category for w in caught] == [tl.TiedCutWarning] * int(is_tied)


def test_tie_warning_reports_tied_range():
    tree = tl.cluster(np.eye(5)[[0, 0, 1, 2, 3]], "complete")
    with pytest.warns(
        tl.TiedCutWarning, match=r"3 merges tied at height 1,.* from 4 clusters to 1"
    ):
        tree.cut(2)


@pytest.mark.parametrize("method", ["single", "average", "ward"])
@pytest.mark.parametrize("kind", ["clustered", "baskets"])
def test_height_cut_matches_scipy(kind, method):
    tree = tl.cluster(make_sample(kind, 200, 30), method)
    for height in np.unique(tree.linkage[:, 2]):
        expected = hierarchy.fcluster(tree.linkage, height * (1 + 1e-12), "distance")
        assert np.array_equal(tree.cut(height=height), renumber_labels(expected))


@pytest.mark.parametrize("sqrt", [False, True])
@pytest.mark.parametrize("total", [5, 10, 100, 100_000])
def test_similarity_includes_the_boundary(total, sqrt):
    for n_shared in {total - 1, 4 * total // 5, total // 5, 0}:
        pair = [np.arange(total) < n_shared, np.ones(total)]
        tree = tl.cluster(pair, "complete", sqrt=sqrt)
        assert tree.cut(similarity=n_shared / total).tolist() == [0, 0]
        assert tree.cut(similarity=n_shared / total + 1e-9).tolist() == [0, 1]
        assert (
            tl.cluster(pair, "single", sqrt=sqrt, until_similarity=n_shared / total).n_merges == 1
        )


def test_float32_similarity_uses_its_decimal_value():
    assert tl.cluster([[1, 1, 1, 1, 0], [1] * 5]).cut(similarity=np.float32(0.8)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ward"}, "ward"),
        ({"method": "flexible"}, "flexible"),
        ({"method": "density", "radius": 1}, "density"),
        ({"sqrt": True}, "sqrt="),
        ({"metric": "euclidean"}, "similarity=0.5.*euclidean"),
    ],
)
def test_rejects_similarity_if_heights_are_not_similarities(options, message):
    with pytest.raises(ValueError, match=message):
        tl.cluster(make_sample("uniform", 9, 30), **options).cut(similarity=0.5)


def test_rejects_height_through_inversion():
    tree = tl.cluster([[0, 0], [2, 0], [1, 1.8]], "centroid", "euclidean")
    assert tree.cut(height=1).tolist() == [0, 1, 2]
    assert tree.cut(height=2).tolist() == [0, 0, 0]
    assert tree.cut(2).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match=r"height=1\.9"):
        tree.cut(height=1.9)


def test_min_size_unassigns_small_clusters():
    tree = tl.cluster(np.array([[90, 0, 1, 3, 20, 21.5, 24, 50, 54]]).T, "single", "euclidean")
    assert tree.cut(height=5, min_size=3).tolist() == [-1, 0, 0, 0, 1, 1, 1, -1, -1]
    assert tree.cut(2, min_size=3).tolist() == [-1, 0, 0, 0, 1, 1, 1, -1, -1]
    assert tree.cut(3, min_size=2).tolist() == [-1, 0, 0, 0, 1, 1, 1, 2, 2]
    with pytest.raises(ValueError, match=r"k=3.*min_size=3.* 2$"):
        tree.cut(3, min_size=3)


def test_auto_selects_k_before_min_size():
    centers = np.repeat(20 * np.eye(4)[:3], [3, 50, 50], axis=0)
    tree = tl.cluster(centers + np.random.default_rng(0).normal(size=(103, 4)), metric="euclidean")
    assert tree.cut("auto").tolist() == [0] * 3 + [1] * 50 + [2] * 50
    assert tree.cut("auto", min_size=5).tolist() == [-1] * 3 + [0] * 50 + [1] * 50


@pytest.mark.parametrize("kind", KINDS)
def test_leaf_order_matches_scipy(kind):
    tree = tl.cluster(make_sample(kind, 200, 30), "single")
    expected = hierarchy.dendrogram(tree.linkage, no_plot=True, count_sort=True)["leaves"]
    assert tree.leaves.tolist() == expected


def test_rejects_cut_beyond_last_merge():
    X = np.array([[0, 1, 3, 7, 15]]).T
    by_height = tl.cluster(X, "single", "euclidean", until_height=3)
    assert by_height.cut(height=3).tolist() == [0, 0, 0, 1, 2]
    by_k = tl.cluster(X, "single", "euclidean", until_k=3)
    assert by_k.cut(height=3.9).tolist() == [0, 0, 0, 1, 2]
    for tree, beyond in [(by_height, {"height": 3.5}), (by_k, {"height": 4}), (by_k, {"k": 2})]:
        with pytest.raises(ValueError, match=f"{next(iter(beyond))}="):
            tree.cut(**beyond)
    forest = tl.cluster(X, "density", "euclidean", radius=2)
    assert forest.cut(height=np.inf).tolist() == [0, 0, 0, 1, 2]
    with pytest.raises(ValueError, match=r"k=2.* 3 clusters"):
        forest.cut(2)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, ValueError),
        ({"k": 2, "height": 1}, ValueError),
        ({"k": 0}, ValueError),
        ({"k": 10}, ValueError),
        ({"k": "many"}, ValueError),
        ({"k": 2.5}, TypeError),
        ({"height": np.nan}, ValueError),
        ({"similarity": 80}, ValueError),
        ({"k": 2, "min_size": 0}, ValueError),
    ],
    ids=str,
)
def test_rejects_invalid_arguments(options, error):
    with pytest.raises(error, match=r"\b(k|height|similarity|min_size)\b"):
        tl.cluster(make_sample("uniform", 9, 30)).cut(**options)


@pytest.mark.parametrize("max_memory", [None, "500kB"])
@pytest.mark.parametrize("method", ["single", "complete"])
def test_early_stop_warns_on_tie_with_omitted_merge(method, max_memory):
    X, options = make_sample("clustered", 700, 300), {"algorithm": "heap", "max_memory": max_memory}
    heights = tl.cluster(X, method, **options).linkage[:, 2]
    for k in range(2, 700, 23):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            tl.cluster(X, method, until_k=k, **options).cut(k)
        assert len(caught) == (heights[699 - k] == heights[700 - k])


def test_rejects_height_after_stop_before_inversion():
    tree = tl.cluster([[0, 0], [2, 0], [1, 1.8]], "centroid", "euclidean", until_height=1.9)
    assert tree.cut(height=1.7).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=r"height=1\.9.* 1\.8"):
        tree.cut(height=1.9)


@pytest.mark.parametrize(
    ("metric", "height"), [("hamming", 7), ("jaccard", 1.01), ("cosine", 1.5), ("correlation", 3)]
)
def test_rejects_height_outside_metric_range(metric, height):
    X = make_sample("uniform", 20, 30)
    tree = tl.cluster(X, metric=metric)
    assert not tree.cut(height=np.inf).any()
    with pytest.raises(ValueError, match=f"height.*{metric}.*{height}"):
        tree.cut(height=height)
    with pytest.raises(ValueError, match=f"until_height.*{height}"):
        tl.cluster(X, metric=metric, until_height=height)


def test_accepts_height_above_one_where_heights_can_be():
    X = make_sample("uniform", 20, 30)
    assert not tl.cluster(X, "ward").cut(height=7).any()
    assert not tl.cluster(X, metric="cityblock").cut(height=30).any()
    signed = tl.cluster([[1, -3], [2, 4], [-1, 2.0]], "complete", "braycurtis")
    assert signed.cut(height=signed.linkage[-1, 2] - 0.1).max() == 1


def test_precomputed_similarities_use_units_of_data(tmp_path):
    distances = 100 - np.array([98.7, 80, 81])
    tl.Tree(replace(tl.cluster(distances)._data, max_similarity=100.0)).save(tmp_path / "a.tree")
    tree = tl.load(tmp_path / "a.tree")
    labels = tree.cut(similarity=98.7)
    assert (labels.tolist(), tree.cut(similarity=98.71).tolist()) == ([0, 0, 1], [0, 1, 2])
    assert tree.describe(labels)["least_similarity"].tolist() == [98.7, 100]
    assert tree.assign([[99, 99, 80], [80, 80, 99], [99, 90, 80]], labels).tolist() == [0, 1, -1]
    with pytest.raises(ValueError, match=r"similarity.* 101"):
        tree.cut(similarity=101)


def test_detects_cut_that_only_removes_outliers():
    rng = np.random.default_rng(0)
    groups = rng.random(300) + np.repeat([0, 5, 10], 100)
    tree = tl.cluster(np.append(groups, [100, 200, 200.5])[:, None], metric="euclidean")
    outlier_count, min_size = detect_outlier_cut(tree._data, tree.cut(3))
    labels = tree.cut(3, min_size=min_size)
    assert (outlier_count, np.bincount(labels + 1).tolist()) == (3, [3, 100, 100, 100])
    assert detect_outlier_cut(tree._data, labels) is None
    assert detect_outlier_cut(tree._data, tree.cut(1)) is None
    chain = tl.cluster(np.arange(100.0)[:, None] ** 2, "single", "euclidean")
    assert detect_outlier_cut(chain._data, chain.cut(3)) == (2, None)
