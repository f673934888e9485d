"""The heatmap's cells match the data, in the order of the row and feature trees."""

import numpy as np
import pandas as pd
import pytest
from figures import find_artist, find_axes, get_axis_labels, get_caption
from samples import make_sample
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_iris

import thetalink as tl
from thetalink._plotting.layout import binning
from thetalink._plotting.layout.cuts import resolve_cut
from thetalink._plotting.render import heatmap


def draw_heatmap(tree, k=None, **options):
    return heatmap.draw_heatmap(tree._cache, resolve_cut(tree._cache, k), **options)


def get_cells(figure):
    return np.asarray(find_axes(figure, "cells").images[0].get_array())


def get_leaves(tree):
    return hierarchy.dendrogram(tree.linkage, no_plot=True, count_sort=True)["leaves"]


def compute_bin_means(X, n_rows, n_columns):
    """The reference implementation of binning."""
    for count in (n_rows, n_columns):
        bins = ((np.arange(len(X)) + 1) * count - 1) // len(X)
        X = np.array([X[bins == i].mean(axis=0) for i in range(count)]).T
    return X


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ties": "canonical"},
        {"until_k": 5},
        {"trim": 20, "n_neighbors": 3},
        {"metric": "cosine"},
    ],
)
def test_cells_match_tick_labels(options):
    X = make_sample("uniform", 30, 20, 8)
    figure = draw_heatmap(tl.cluster(X, **options), k=6)
    ax = find_axes(figure, "cells")
    rows, columns = ([int(name) for name in get_axis_labels(axis)] for axis in (ax.yaxis, ax.xaxis))
    assert len(set(rows)) == (24 if "trim" in options else 30)
    assert sorted(columns) == list(range(20)) != columns
    assert np.array_equal(get_cells(figure), X[np.ix_(rows, columns)])
    assert ax.get_ylim() == find_axes(figure, "tree").get_ylim() == (len(rows), 0)
    assert ax.get_xlim() == find_axes(figure, "features").get_xlim() == (0, 20)


def test_lines_separate_clusters():
    tree = tl.cluster(load_iris().data, "ward", "euclidean")
    bounds = find_artist(find_axes(draw_heatmap(tree, k=3), "cells"), "boundaries").get_segments()
    changes = np.flatnonzero(np.diff(tree.cut(3)[get_leaves(tree)])) + 1
    assert [line[0, 1] for line in bounds] == changes.tolist()


def test_standardized_data_has_centered_color_scale():
    frame = load_iris(as_frame=True).data
    tree = tl.cluster(frame, "ward", "euclidean", standardize=True)
    figure = draw_heatmap(tree)
    ax = find_axes(figure, "cells")
    expected = ((frame - frame.mean()) / frame.std())[get_axis_labels(ax.xaxis)].iloc[
        get_leaves(tree)
    ]
    assert get_cells(figure) == pytest.approx(expected.to_numpy())
    assert ax.images[0].norm(0) == 0.5


@pytest.mark.parametrize("convert", [tl.Bits, np.asarray, sparse.csr_array])
def test_bins_hold_means(convert):
    X = make_sample("uniform", 1700, 1300, 100)
    X = X if convert is tl.Bits else X * np.arange(1.0, 1301)
    items = np.random.default_rng(0).permutation(len(X))
    means = binning.bin_rows(convert(X), items, False, None, 10**9).means
    np.testing.assert_allclose(means, compute_bin_means(X[items], 800, 1200))


def test_large_data_is_binned_in_leaf_order():
    X = make_sample("uniform", 900, 2500, 300)
    tree = tl.cluster(X, "ward")
    figure = draw_heatmap(tree, cluster_features=False)
    np.testing.assert_allclose(get_cells(figure), compute_bin_means(X[get_leaves(tree)], 800, 1200))
    assert "mean of 1 or 2 rows by 2 or 3 features" in get_caption(figure)
    assert find_axes(figure, "features") is None


def test_wide_sparse_data_omits_only_empty_features():
    X = make_sample("uniform", 40, 120)
    rows, columns = np.nonzero(X)
    wide = sparse.csr_array((np.ones(len(rows)), (rows, columns * 10**6)), shape=(40, 10**9))
    figure = draw_heatmap(tree := tl.cluster(wide))
    image, used = get_cells(figure), X[get_leaves(tree)][:, X.any(axis=0)]
    assert sorted(image.T.tolist()) == sorted(used.T.tolist())
    assert f"{10**9 - used.shape[1]:,} empty features" in get_caption(figure)


@pytest.mark.parametrize("width", [10**5, 10**9])
def test_feature_limit_keeps_frequent_features_and_groups_equal_ones(width):
    rng = np.random.default_rng(0)
    frequent = (rng.random((60, 6)) < 0.5)[:, rng.integers(0, 6, 50_000)]
    X = np.hstack([np.eye(60, dtype=bool), frequent, np.eye(60, dtype=bool)])
    rows, columns = np.nonzero(X)
    tree = tl.cluster(sparse.csr_array((np.ones(len(rows)), (rows, columns)), (60, width)))
    features = binning.bin_rows(tree._data.items, tree.leaves, True, None, 10**9).features
    assert sorted(features) == list(range(60, 50_060))
    assert np.diff(X[:, features]).any(axis=0).sum() == 5
    assert f"{width - 50_000:,} rarer features" in get_caption(
        draw_heatmap(tree, cluster_features=False)
    )


@pytest.mark.parametrize("n", [30, 900])
def test_precomputed_distances(n):
    distances = pdist(np.random.default_rng(0).random((n, 3)))
    tree = tl.cluster(distances, metric="precomputed")
    expected = squareform(distances)[np.ix_(get_leaves(tree), get_leaves(tree))]
    if n > 800:  # The means exclude the diagonal.
        off_diagonal_fractions = np.maximum(compute_bin_means(1 - np.eye(n), 800, 800), 1e-9)
        expected = compute_bin_means(expected, 800, 800) / off_diagonal_fractions
    np.testing.assert_allclose(get_cells(draw_heatmap(tree)), expected)


def test_antialiased_image_repeats_short_dimension():
    X = make_sample("uniform", 10, 900)
    tree = tl.cluster(X)
    image = get_cells(draw_heatmap(tree, cluster_features=False))
    assert np.array_equal(image, X[get_leaves(tree)].repeat(len(image) // 10, axis=0))


def test_feature_clustering_preserves_last_run():
    tree = tl.cluster(np.eye(8, dtype=bool), "single")
    run = tl.last_run()
    draw_heatmap(tree)
    assert tl.last_run() == run


def test_rejects_tree_without_data(tmp_path):
    tl.cluster(make_sample("uniform", 9, 16)).save(tmp_path / "tree", data=False)
    with pytest.raises(ValueError, match="heatmap"):
        tl.load(tmp_path / "tree").plot_heatmap(tmp_path / "a.png")


def test_frequent_features_are_labeled_at_their_columns():
    X = make_sample("clustered", 50, 400)
    names = [f"f{i}" for i in range(400)]
    tree = tl.cluster(pd.DataFrame(X, columns=names))
    figure = draw_heatmap(tree)
    ax, image = find_axes(figure, "cells"), get_cells(figure)
    labeled_columns = dict(zip(get_axis_labels(ax.xaxis), ax.get_xticks().astype(int), strict=True))
    assert 20 < len(labeled_columns) <= 70
    assert X.sum(axis=0).max() == max(X[:, names.index(name)].sum() for name in labeled_columns)
    for name, column in labeled_columns.items():
        assert np.array_equal(image[:, column], X[get_leaves(tree), names.index(name)])
