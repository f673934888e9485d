"""The choice of the number of clusters."""

import numpy as np
import pytest
from planted import BINARY, POINTS
from scipy.spatial.distance import pdist

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


def make_bits(k, size, n_bits=256, flip_rate=0.05):
    rng = np.random.default_rng(k)
    prototypes = rng.random((k, n_bits)) < 0.3
    return np.tile(prototypes, (size, 1)) ^ (rng.random((k * size, n_bits)) < flip_rate)


def make_points(k, size):
    rng = np.random.default_rng(k)
    return np.tile(rng.normal(0, 6, (k, 16)), (size, 1)) + rng.normal(size=(k * size, 16))


@pytest.mark.parametrize("method", ["average", "ward", "complete", "diana"])
@pytest.mark.parametrize(
    ("X", "metric"), [(POINTS, "euclidean"), (BINARY, "jaccard")], ids=["points", "bits"]
)
def test_finds_planted_clusters(X, metric, method):
    tree = tl.cluster(X, method, metric)
    suggestion, candidates = tree.suggest_k(), tree.suggest_k(20).candidates
    assert (suggestion.k, suggestion.doubts) == (5, ())
    assert all(5 in candidates[c] for c in ("pseudo_f", "pseudo_t2", "r2", "silhouette"))
    assert suggestion.table["k"][:20].tolist() == list(range(1, 21))
    assert "Suggested: k = 5" in str(suggestion)


@pytest.mark.parametrize("k", [30, 137, 500])
@pytest.mark.parametrize(
    ("make_data", "metric"), [(make_points, "euclidean"), (make_bits, "jaccard")]
)
def test_finds_many_clusters(make_data, metric, k):
    tree = tl.cluster(make_data(k, 5), metric=metric)
    assert (tree.suggest_k().k, tree.suggest_k().doubts) == (k, ())
    assert np.array_equal(tree.cut("auto"), np.tile(np.arange(k), 5))


@pytest.mark.parametrize("max_memory", [None, "20MB"])
def test_large_tree_averages_widths_of_evenly_spaced_leaves(max_memory):
    tree = tl.cluster(make_bits(3300, 5, 128, 0.02), "single")
    tree.max_memory = max_memory
    suggestion = tree.suggest_k()
    actual = suggestion.table["silhouette"][suggestion.table["k"] == 3300]
    assert suggestion.k == 3300
    assert actual == pytest.approx(tree.silhouette_widths(tree.cut(3300))[tree.leaves[::2]].mean())


def test_needs_at_most_three_sweeps():
    tree, fractions = tl.cluster(make_bits(137, 5), max_memory="1MB"), []
    tree.progress = fractions.append
    assert tree.suggest_k().k == 137
    assert np.count_nonzero(np.diff(fractions) < 0) <= 2  # each sweep's progress ends at 1


def test_max_k_evaluates_every_k():
    tree = tl.cluster(make_bits(137, 5))
    suggestion = tree.suggest_k(100)
    assert suggestion.table["k"].tolist() == list(range(1, 101))
    assert suggestion.table["silhouette"][1:] == pytest.approx(tree.silhouette(range(2, 101)))
    assert max(k for selected in suggestion.candidates.values() for k in selected) <= 100


def test_silhouette_outweighs_correlated_criteria():
    """Two weak families of 20 tight clusters each: the sums of squares peak at k = 2."""
    X = np.hstack([make_bits(40, 8, 128, 0.1), np.tile(np.eye(2, dtype=bool), (160, 14))])
    suggestion = tl.cluster(X, "ward").suggest_k()
    assert all(2 in suggestion.candidates[name] for name in ("pseudo_f", "pseudo_t2"))
    assert suggestion.k == 40


def test_pseudo_f_separates_close_clusters():
    centers = np.append(40 * np.arange(12), 8)
    X = np.tile(centers, 20)[:, None] * [1, 0] + np.random.default_rng(0).normal(size=(260, 2))
    tree = tl.cluster(X, "ward", "euclidean")
    assert tree.silhouette(12) > tree.silhouette(13)
    assert tree.suggest_k().k == 13


def test_outlier_does_not_hide_clusters():
    tree = tl.cluster(np.vstack([make_points(30, 10), np.full(16, 500)]), metric="euclidean")
    assert tree.silhouette(2) > tree.silhouette(31)
    assert (tree.suggest_k().k, tree.suggest_k().doubts) == (31, ())


def test_duplicates_do_not_hide_clusters():
    tree = tl.cluster(
        make_bits(2, 500, 10, 0.1)[:, :9] ^ (np.arange(1000) % 2 == 1)[:, None], "ward", "hamming"
    )
    assert tree.suggest_k().table["silhouette"][1:].argmax() > 20
    assert tree.suggest_k().k == 2
    assert tl.cluster(make_bits(30, 5, flip_rate=0)).suggest_k().k == 30


@pytest.mark.parametrize("method", ["average", "ward"])
@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (np.random.default_rng(0).random((400, 200)) < 0.3, "jaccard"),
        (np.random.default_rng(0).random((2000, 7)) < 0.5, "hamming"),
        (np.random.default_rng(0).random((400, 2)), "euclidean"),
        (np.random.default_rng(0).normal(size=(400, 3)), "euclidean"),
    ],
    ids=["bits", "duplicates", "uniform", "gaussian"],
)
def test_reports_lack_of_structure(X, metric, method):
    assert tl.cluster(X, method, metric).suggest_k().doubts[0].startswith("No ")


def test_reports_tied_cut():
    _, tied = tl.cluster(np.eye(9, dtype=bool)).suggest_k().doubts
    assert "tied merges" in tied


@pytest.mark.parametrize("method", ["average", "single", "ward", "diana"])
def test_kelley_penalty_matches_definition(method):
    X, n = POINTS[:40], 40
    tree, spreads = tl.cluster(X, method, "euclidean"), []
    for k in range(1, n):
        clusters = [X[tree.cut(k) == label] for label in range(k)]
        spreads.append(np.mean([pdist(rows).mean() for rows in clusters if len(rows) > 1]))
    expected = (n - 2) * (np.array(spreads) - min(spreads)) / np.ptp(spreads) + 1 + np.arange(1, n)
    suggestion = tree.suggest_k(n)
    np.testing.assert_allclose(suggestion.table["kelley"], expected)
    assert suggestion.candidates["kelley"] == (expected.argmin() + 1,)
