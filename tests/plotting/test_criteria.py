"""The criteria plot and the theta comparison plot match their tables."""

import numpy as np
import pytest
from figures import find_artist, find_axes, get_axis_labels, get_caption
from samples import make_sample
from sklearn.datasets import load_iris

import thetalink as tl


def get_notes(figure):
    notes = find_axes(figure, "notes")
    return " ".join([get_caption(figure), *(notes.texts[0].get_text().split() if notes else [])])


def test_criteria_plot_matches_suggestion(tmp_path):
    tree = tl.cluster(load_iris().data, "ward", "euclidean")
    figure, suggestion = tree.plot_criteria(tmp_path / "a.svg", max_k=12), tree.suggest_k(12)
    for name in ("ccc", "pseudo_f", "pseudo_t2", "r2", "kelley", "silhouette"):
        ax, values = find_axes(figure, name), suggestion.table[name]
        np.testing.assert_array_equal(
            find_artist(ax, "curve").get_data(), [np.arange(1, 13), values]
        )
        rings = find_artist(ax, "candidates").get_xydata().tolist()
        assert rings == [[k, values[k - 1]] for k in suggestion.candidates[name]]
        assert find_artist(ax, "choice").get_xdata()[0] == suggestion.k
    ks, indices = find_artist(find_axes(figure, "candidates"), "candidates").get_data()
    assert [tuple(ks[indices == i]) for i in range(8)] == list(suggestion.candidates.values())
    assert "the 4 columns" in get_notes(figure)


def test_wide_range_of_k_has_logarithmic_axis(tmp_path):
    tree = tl.cluster(make_sample("clustered", 600, 256))
    ax = find_axes(tree.plot_criteria(tmp_path / "a.svg"), "silhouette")
    assert ax.get_xscale() == "log"
    assert {"1", "10", "100"} <= set(get_axis_labels(ax.xaxis))
    assert ax.get_xlim()[1] > 599


def test_notes_explain_missing_criteria(tmp_path):
    tree = tl.cluster(make_sample("clustered", 60, 64))
    figure = tree.plot_criteria(tmp_path / "a.svg")
    assert find_axes(figure, "ccc") is None
    assert "square root of jaccard" in get_notes(figure)
    assert "CCC need coordinates" in get_notes(figure)
    assert find_axes(tree.plot_criteria(tmp_path / "a.svg", geometry="coordinates"), "ccc")

    figure = tl.cluster(make_sample("equal", 8, 16)).plot_criteria(tmp_path / "a.svg")
    assert find_axes(figure, "pseudo_f") is None
    assert "too few or too alike for Kelley's penalty, Pseudo-F" in get_notes(figure)


@pytest.mark.parametrize("thetas", [(4, 0.25, 1, 0.5), (1, 2)])
def test_theta_plot_matches_comparison(thetas, tmp_path):
    comparison = tl.compare_thetas(make_sample("uniform", 60, 32, 8), thetas=thetas, k=4)
    figure = comparison.plot(tmp_path / "a.svg")
    pairs = np.sort([comparison["theta_1"], comparison["theta_2"]], axis=0).T.tolist()
    for column in ("shared_clusters", "adjusted_rand"):
        ax = find_axes(figure, column)
        xs, ys = ([float(name) for name in get_axis_labels(axis)] for axis in (ax.xaxis, ax.yaxis))
        actual = {(xs[int(t._x)], ys[int(t._y)]): float(t.get_text()) for t in ax.texts}
        expected = dict(zip(map(tuple, pairs), comparison[column], strict=True))
        assert actual == pytest.approx(expected, abs=0.01)
        mesh = ax.collections[0].get_array()
        assert {(a, b): mesh[ys.index(b), xs.index(a)] for a, b in expected} == expected
    assert "k = 4" in get_caption(figure)
