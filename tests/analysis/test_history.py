"""The cluster history and its sums of squares, against scikit-learn and direct computation."""

import numpy as np
import pytest
from planted import BINARY, POINTS
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


def embed_distances(squares):
    """Return coordinates whose condensed squared distances are `squares`."""
    product = squareform(squares) / -2
    product -= product.mean(axis=0)
    values, vectors = np.linalg.eigh(product - product.mean(axis=1, keepdims=True))
    assert values.min() > -1e-9
    return vectors * np.sqrt(values.clip(0))


@pytest.mark.parametrize(
    ("X", "options", "geometry", "embed", "description"),
    [
        (POINTS, {"metric": "euclidean"}, None, lambda X: X, "the 6 columns"),
        (POINTS, {"metric": "cityblock"}, None, lambda X: X, "the 6 columns"),
        (
            POINTS,
            {"metric": "cosine"},
            None,
            lambda X: embed_distances(pdist(X, "cosine")),
            "root of cos",
        ),
        (pdist(POINTS), {}, None, lambda _: POINTS, "taken to be Euclidean"),
        (pdist(POINTS) ** 2, {}, None, lambda _: POINTS, "square root of the distances"),
        (
            BINARY,
            {},
            None,
            lambda X: embed_distances(pdist(X, "jaccard")),
            "square root of jaccard",
        ),
        (
            BINARY,
            {"sqrt": True},
            None,
            lambda X: embed_distances(pdist(X, "jaccard")),
            "root of jaccard",
        ),
        (BINARY, {"theta": 0.1}, None, lambda X: embed_distances(pdist(X, "dice")), "at theta 0.5"),
        (BINARY, {}, "coordinates", lambda X: X * 1.0, "120 0/1 columns"),
    ],
    ids=range(9),
)
def test_sums_of_squares_match_coordinates(X, options, geometry, embed, description):
    tree, points = tl.cluster(X, "complete", **options), embed(X)
    history = tree.history(geometry=geometry)
    assert description in history.geometry
    assert description in str(history)
    assert ("ccc" in history.columns) == ("columns" in description)

    def sum_squares(rows):
        return np.square(points[rows] - points[rows].mean(axis=0)).sum()

    for k in (2, 5, 40):
        labels, finer, row = tree.cut(k), tree.cut(k + 1), 299 - k
        pooled, before = (sum(sum_squares(cut == c) for c in set(cut)) for cut in (labels, finer))
        total, size = sum_squares(slice(None)), history["size"][row]
        joined = labels == next(c for c in range(k) if len(set(finer[labels == c])) == 2)
        expected = {
            "r2": 1 - pooled / total,
            "semipartial_r2": (pooled - before) / total,
            "pseudo_f": metrics.calinski_harabasz_score(points, labels),
        }
        if size > 2:
            expected["pseudo_t2"] = metrics.calinski_harabasz_score(points[joined], finer[joined])
        if "rmsstd" in history.columns:
            expected["rmsstd"] = np.sqrt(points[joined].var(axis=0, ddof=1).mean())
        assert (history["k"][row], size) == (k, joined.sum())
        assert {name: history[name][row] for name in expected} == pytest.approx(expected, rel=1e-8)


def test_omits_sums_of_squares_for_non_euclidean_distances():
    # The distances violate the triangle inequality.
    tree = tl.cluster([1.0, 30, 2, 1.5, 2, 2], "single")
    assert tree.history(geometry="distances").geometry is None
    history = tree.history()
    assert (history.geometry, "r2" in history.columns) == (None, False)
    assert "not Euclidean" in str(history)
    assert list(tree.suggest_k().candidates) == ["kelley", "silhouette"]
    with pytest.raises(ValueError, match=r'geometry="distances".*jaccard'):
        tl.cluster(BINARY).history(geometry="distances")


def test_ccc_of_wide_data_matches_singular_values():
    X = BINARY[:60]
    history = tl.cluster(X, "ward", "euclidean").history()
    deviations = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    expected = tl.cubic_clustering_criterion(60, history["k"], history["r2"], deviations)
    np.testing.assert_allclose(history["ccc"], expected.ccc, rtol=1e-7)
    assert np.isnan(history["ccc"][history["k"] > 12]).all()
    assert np.isfinite(history["ccc"][history["k"] <= 12]).all()


def test_statistics_of_identical_rows_are_nan():
    tree = tl.cluster(np.ones((12, 3)), "ward", "euclidean")
    history = tree.history()
    assert all(np.isnan(history[name]).all() for name in ("r2", "pseudo_f", "pseudo_t2"))
    assert np.isnan(tree.cophenetic_correlation())
    assert np.isnan(tree.beale(3, 2).f)
    assert tree.silhouette(2) == 0
    assert not any(tree.suggest_k().candidates.values())


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_identical_rows_with_rounding_error_count_as_identical(metric):
    X = np.tile([[1, 1, 0, 0, 0], [0, 0, 1, 1, 1]], (15, 1))
    tree = tl.cluster(X, "complete", metric)
    assert tree.cut(similarity=1).tolist() == [0, 1] * 15
    assert tree.assign(X, tree.cut(2), similarity=1).tolist() == [0, 1] * 15
    assert np.isnan(tree.history()["pseudo_f"]).all()


def test_early_stop_has_prefix_of_history():
    complete, early = (tl.cluster(POINTS, "average", "euclidean", until_k=k) for k in (1, 4))
    for name in ("k", "r2", "pseudo_f", "norm_distance", "tie"):
        np.testing.assert_allclose(early.history()[name], complete.history()[name][:-3], atol=1e-10)
    assert early.suggest_k().k == 5
    with pytest.raises(ValueError, match="ends at 4 clusters"):
        early.cophenetic_correlation()


def test_beale_matches_formula():
    tree = tl.cluster(POINTS, "ward", "euclidean")
    fine, coarse = 1 - tree.history()["r2"][[-5, -3]]
    scales = [(300 - k) * k ** (-1 / 3) for k in (5, 3)]
    expected = (coarse - fine) / fine * scales[0] / (scales[1] - scales[0])
    f, p_value, degrees_of_freedom = tree.beale(5, 3)
    assert (f, degrees_of_freedom) == (pytest.approx(expected), (12, 6 * 295))
    assert p_value == pytest.approx(stats.f.sf(expected, *degrees_of_freedom))
    with pytest.raises(ValueError, match='geometry="coordinates"'):
        tl.cluster(BINARY).beale(3, 2)
