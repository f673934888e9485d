"""The dendrogram matches SciPy's dendrogram, the linkage matrix and the cut."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from figures import (
    find_artist,
    get_axis_labels,
    get_caption,
    get_leaf_sizes,
    get_polygons,
    get_segments,
    to_hex_colors,
)
from matplotlib.figure import Figure
from samples import KINDS, make_sample
from scipy.cluster import hierarchy
from sklearn.datasets import load_iris

import thetalink as tl
from thetalink._analysis.colors import (
    TEXT_COLOR,
    UNASSIGNED_COLOR,
    get_cluster_color,
    lighten_color,
)

IRIS = load_iris().data


def plot_on_axes(tree, **options):
    """Use a figure that is not registered with pyplot."""
    ax = Figure(figsize=(14, 14)).add_subplot()
    assert tree.plot(ax=ax, **options) is ax.figure
    return ax


def cluster_with_names(X, *args, **options):
    return tl.cluster(X, *args, names=[f"r{i}" for i in range(len(X))], **options)


def get_leaf_rows(ax, orientation="vertical"):
    return [
        int(name[1:])
        for name in get_axis_labels(ax.xaxis if orientation == "vertical" else ax.yaxis)
    ]


def get_crossbars(ax):
    lines = get_segments(ax)
    return lines[lines[:, 0, 0] != lines[:, 1, 0]]


def sort_segments(lines):
    return sorted(tuple(sorted(map(tuple, line))) for line in np.round(lines, 9).tolist())


@pytest.mark.parametrize("orientation", ["vertical", "horizontal"])
@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
@pytest.mark.parametrize("kind", ["clustered", "baskets", "equal"])
def test_segments_match_scipy(kind, method, orientation):
    tree = cluster_with_names(make_sample(kind, 40, 64), method)
    ax = plot_on_axes(tree, orientation=orientation)
    reference = hierarchy.dendrogram(tree.linkage, no_plot=True, count_sort="ascending")
    links = np.stack([np.array(reference["icoord"]) / 10, reference["dcoord"]], axis=2)
    expected = np.concatenate([links[:, i : i + 2] for i in range(3)])
    assert sort_segments(
        get_segments(ax)[..., :: 1 if orientation == "vertical" else -1]
    ) == sort_segments(expected)
    assert get_leaf_rows(ax, orientation) == reference["leaves"]


@pytest.mark.parametrize(
    "cut", [{"k": 5}, {"height": 0.8}, {"similarity": 0.3}, {"height": 0.7, "min_size": 3}]
)
def test_colors_match_cut(cut):
    tree = cluster_with_names(make_sample("uniform", 60, 24, 6), "complete")
    with warnings.catch_warnings(action="ignore", category=tl.TiedCutWarning):
        labels = tree.cut(**cut)
    ax = plot_on_axes(tree, **cut)
    expected = [get_cluster_color(labels[row]) for row in get_leaf_rows(ax)]
    lines, colors = (
        get_segments(ax),
        np.array(to_hex_colors(find_artist(ax, "branches").get_colors())),
    )
    is_leaf = (lines[:, 0, 1] == 0) & (lines[:, 0, 0] == lines[:, 1, 0])
    assert colors[is_leaf][lines[is_leaf, 0, 0].argsort()].tolist() == expected
    strip = zip(
        get_polygons(ax, "strip"),
        to_hex_colors(find_artist(ax, "strip").get_facecolor()),
        strict=True,
    )
    assert [c for block, c in strip for _ in range(round(np.ptp(block[:, 0])))] == expected
    if "min_size" in cut:
        assert UNASSIGNED_COLOR in expected
    else:  # Exactly the merges above the cut line have no cluster color.
        (line,) = {*find_artist(ax, "cut").get_ydata()}
        is_bar = lines[:, 0, 0] != lines[:, 1, 0]
        assert (colors[is_bar] == TEXT_COLOR).sum() == labels.max()
        assert (lines[is_bar & (colors == TEXT_COLOR), 0, 1] >= line).all()
        assert (lines[is_bar & (colors != TEXT_COLOR), 0, 1] <= line + 1e-12).all()


def test_labels_get_cut_line_only_if_horizontal():
    tree = tl.cluster(IRIS, "ward", "euclidean")
    line = find_artist(plot_on_axes(tree, labels=tree.cut(3)), "cut").get_ydata()[0]
    assert line == pytest.approx(tree.linkage[-3:-1, 2].mean())
    assert find_artist(plot_on_axes(tree, labels=load_iris().target), "cut") is None


def test_caption_reports_tied_cut(tmp_path):
    tree = tl.cluster(np.eye(6, dtype=bool))
    assert "tied" in get_caption(tree.plot(tmp_path / "a.svg", k=3))
    assert "tied" not in get_caption(tree.plot(tmp_path / "a.svg", k=6))


def test_text_labels_get_legend(tmp_path):
    tree, names = tl.cluster(IRIS, "ward", "euclidean"), np.array(["_a", "$b$", "c"])
    (legend,) = tree.plot(tmp_path / "a.svg", labels=names[load_iris().target]).legends
    assert [text.get_text() for text in legend.get_texts()] == ["$b$ (50)", "_a (50)", "c (50)"]
    colors = to_hex_colors(patch.get_facecolor() for patch in legend.get_patches())
    assert colors == [get_cluster_color(c) for c in range(3)]
    assert not tree.plot(tmp_path / "a.svg", k="auto").legends


def test_small_clusters_share_strip_color(tmp_path):
    X = np.vstack([make_sample("uniform", 900, 64, 20), np.ones((100, 64), bool)])
    figure = tl.cluster(X, "complete").plot(tmp_path / "a.svg", similarity=1)
    assert len(set(to_hex_colors(find_artist(figure.axes[0], "strip").get_facecolor()))) == 2
    assert "those of under 2 items are pale" in get_caption(figure)


def test_caption_reports_truncated_axis(tmp_path):
    figure = tl.cluster(make_sample("uniform", 600, 256, 20)).plot(tmp_path / "a.svg")
    assert f"cut off at {figure.axes[0].get_ylim()[0]:.2f}" in get_caption(figure)


def get_subtrees(Z):
    """Return the (size, height) of every merge."""
    return {(int(size), round(height, 9)) for _, _, height, size in Z.tolist()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_truncated_leaves_are_subtrees_and_cover_all_rows(kind, method):
    tree = cluster_with_names(make_sample(kind, 700, 128), method)
    for max_leaves in (2, 3, 17, 64):
        ax = plot_on_axes(tree, max_leaves=max_leaves)
        sizes = get_leaf_sizes(ax)
        assert max_leaves - 1 <= len(sizes) <= max_leaves
        assert sum(sizes) == 700
        for corners in get_polygons(ax, "wedges"):
            (_, base), (x, top) = corners[:2]
            assert top == base or (sizes[int(x)], round(top, 9)) in get_subtrees(tree.linkage)
        n_polygons = len(get_polygons(ax, "wedges")) + len(get_polygons(ax, "bands"))
        assert n_polygons == sum(size > 1 for size in sizes)
        # Adjacent leaves are joined at the cophenetic distance of their adjacent rows.
        order = hierarchy.dendrogram(tree.linkage, no_plot=True, count_sort=True)["leaves"]
        cophenetic = tl.hierarchy.cophenet(tree.linkage)
        levels = [*get_crossbars(ax)[:, 0, 1], *(band[3, 1] for band in get_polygons(ax, "bands"))]
        ends = np.cumsum(sizes)[:-1]
        pairs = np.sort([np.take(order, ends - 1), np.take(order, ends)], axis=0)
        pair_indices = pairs[0] * (2 * 700 - pairs[0] - 3) // 2 - 1 + pairs[1]
        assert sorted(levels) == pytest.approx(sorted(cophenetic[pair_indices]))


def test_truncation_preserves_clusters():
    tree = tl.cluster(make_sample("giant", 3000, 256), "average")
    labels = tree.cut(height=tree.linkage[-20, 2])
    ax = plot_on_axes(tree, labels=labels)
    sizes = np.array(get_leaf_sizes(ax))
    strip = zip(
        get_polygons(ax, "strip"),
        to_hex_colors(find_artist(ax, "strip").get_facecolor()),
        strict=True,
    )
    actual = {c: sizes[round(b[0, 0]) : round(b[2, 0])].sum() for b, c in strip}
    assert actual == {get_cluster_color(c): size for c, size in enumerate(np.bincount(labels))}
    largest_color = lighten_color(get_cluster_color(np.bincount(labels).argmax()), 0.45)
    assert to_hex_colors(find_artist(ax, "wedges").get_facecolor()).count(largest_color) > 5


def test_truncation_keeps_main_split_despite_outliers():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.random(500), 3 + rng.random(500), 10 * 1.1 ** np.arange(30, 130)])
    sizes = get_leaf_sizes(
        plot_on_axes(tl.cluster(x[:, None], "single", "euclidean"), max_leaves=3)
    )
    assert sizes == [100, 500, 500]


def test_plots_tree_of_depth_100_000(tmp_path):
    n, small = 100_000, tl.cluster(make_sample("nested", 9, 9), "single")
    Z = np.column_stack(
        [np.arange(1, n), np.arange(n - 1, 2 * n - 2), *[np.arange(2.0, n + 1)] * 2]
    )
    Z[0, 1] = 0
    tree = tl.Tree(replace(small._data, linkage=Z, n_merges=n - 1, items=None))
    assert get_leaf_sizes(tree.plot(tmp_path / "a.png", k=4).axes[0]) == [1] * 63 + [n - 63]
    assert "(99,953)" in tree._repr_html_()


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"method": "ward", "until_k": 7}, "stopped early, at 7 clusters"),
        ({"method": "average", "until_height": 0.3}, "stopped early"),
        ({"method": "twostage", "n_neighbors": 8}, "No link joins the last 2"),
        ({"method": "centroid", "trim": 10, "n_neighbors": 8}, "15 trimmed rows"),
    ],
)
def test_padding_merges_are_not_drawn(options, note, tmp_path):
    tree = cluster_with_names(IRIS, metric="euclidean", **options)
    figure = tree.plot(tmp_path / "a.svg")
    ax, heights = figure.axes[0], tree.linkage[: tree.n_merges, 2]
    assert sorted(get_crossbars(ax)[:, 0, 1]) == sorted(heights)
    assert get_segments(ax)[..., 1].max() == heights.max()
    untrimmed_rows = np.flatnonzero(tree.cut(height=0) >= 0)
    assert sorted(get_leaf_rows(ax)) == untrimmed_rows.tolist()
    n_trees = len(untrimmed_rows) - tree.n_merges
    assert len(get_segments(ax, "stems")) == (n_trees if n_trees > 1 else 0)
    assert note in get_caption(figure)
    for max_leaves in (2, 5, 30):
        sizes = get_leaf_sizes(plot_on_axes(tree, max_leaves=max_leaves))
        assert (len(sizes) <= max_leaves, sum(sizes)) == (True, len(untrimmed_rows))


def test_plots_tree_without_merges():
    ax = plot_on_axes(
        cluster_with_names(np.eye(3, dtype=bool), until_similarity=0.5), similarity=0.6
    )
    assert (len(get_segments(ax)), len(get_segments(ax, "stems")), get_leaf_rows(ax)) == (
        0,
        3,
        [0, 1, 2],
    )


@pytest.mark.parametrize("method", ["average", "median", "twostage"])
def test_accepts_every_numeric_history_column_as_axis(method):
    options = {"n_neighbors": 8} if method == "twostage" else {}
    tree = tl.cluster(IRIS, method, "euclidean", **options)
    history = tree.history()
    for name in (name for name in history if history[name].dtype.kind in "if"):
        ax, values = plot_on_axes(tree, axis=name, k=3), history[name]
        levels, (bottom, top) = get_crossbars(ax)[:, 0, 1], ax.get_ylim()
        assert len(levels) == tree.n_merges
        assert ((min(bottom, top) <= levels) & (levels <= max(bottom, top))).all()
        assert np.isin(values[np.isfinite(values)], levels).all()
        assert (bottom > top) == (name in ("k", "r2", "expected_r2") or name.endswith("density"))


def test_similarity_axis():
    tree = tl.cluster(make_sample("clustered", 30, 64), "complete", sqrt=True)
    ax = plot_on_axes(tree, axis="similarity", similarity=0.4)
    assert sorted(get_crossbars(ax)[:, 0, 1]) == pytest.approx(sorted(1 - tree.linkage[:, 2] ** 2))
    assert find_artist(ax, "cut").get_ydata()[0] == pytest.approx(0.4)
    assert ax.get_ylabel() == "Jaccard similarity"


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({}, "Jaccard distance"),
        ({"theta": 0.3}, "Tθ distance (θ = 0.3)"),
        ({"metric": "dice", "sqrt": True}, "Square root of Dice distance"),
        ({"method": "ward"}, "Ward linkage on Jaccard distance"),
        ({"method": "eml"}, "Sum of squares within all clusters"),
        ({"method": "density", "n_neighbors": 3}, "Greatest density / fusion density"),
        ({"metric": lambda u, v: np.sum(u != v)}, "Distance"),
    ],
)
def test_axis_label_describes_heights(options, label):
    assert plot_on_axes(tl.cluster(make_sample("uniform", 12, 32), **options)).get_ylabel() == label


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 2, "height": 1}, "k=.*height="),
        ({"labels": [0, 1]}, "12"),
        ({"min_size": 3}, "min_size=3"),
        ({"orientation": "left"}, "orientation.*'left'"),
        ({"axis": "ccc"}, "axis.*pseudo_f.*'ccc'.*coordinates"),
        ({"axis": "tie"}, "axis.*'tie'"),
        ({"axis": "similarity"}, "ward"),
        ({"max_leaves": 1}, "max_leaves"),
    ],
)
def test_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        plot_on_axes(tl.cluster(make_sample("uniform", 12, 32), "ward"), **options)


def test_similarity_axis_uses_units_of_precomputed_similarities():
    tree = tl.cluster(np.array([1.0, 8.0, 10.0]), metric="precomputed")
    tree = tl.Tree(replace(tree._data, max_similarity=100.0))
    ax = plot_on_axes(tree, axis="similarity", similarity=95)
    assert sorted(get_crossbars(ax)[:, 0, 1]) == [91, 99]
    assert get_segments(ax)[..., 1].max() == 100
    assert find_artist(ax, "cut").get_ydata()[0] == pytest.approx(95)
