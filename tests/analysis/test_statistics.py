"""Silhouettes, medoids and the cophenetic correlation, against SciPy and scikit-learn."""

import numpy as np
import pytest
from oracles import compute_scipy_pdist
from planted import BINARY, POINTS
from samples import make_sample
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn import metrics

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


@pytest.mark.parametrize("metric", ["jaccard", "euclidean", "russellrao", "correlation"])
@pytest.mark.parametrize("kind", ["clustered", "baskets", "duplicates"])
def test_statistics_match_scipy_and_scikit_learn(kind, metric, kernel):
    X = make_sample(kind, 700, 90)
    tree, distances = tl.cluster(X, "average", metric), compute_scipy_pdist(X, metric)
    square = squareform(distances).clip(0)
    expected = hierarchy.cophenet(tree.linkage, distances)[0]
    assert tree.cophenetic_correlation() == pytest.approx(expected, rel=1e-9)

    k_values = [7, 2, 300]
    widths = [
        metrics.silhouette_samples(square, tree.cut(k), metric="precomputed") for k in k_values
    ]
    np.testing.assert_allclose(tree.silhouette(k_values), np.mean(widths, axis=1), atol=1e-12)
    if metric != "correlation":  # rounding separates identical rows under this metric
        np.testing.assert_allclose(tree.silhouette_widths(tree.cut(300)), widths[2], atol=1e-12)

    labels = tree.cut(height=np.median(tree.linkage[-200:, 2]), min_size=2)
    described = tree.describe(labels)
    for cluster, size, medoid, diameter in zip(
        *(described[c] for c in described.columns[:4]), strict=True
    ):
        rows = np.flatnonzero(labels == cluster)
        block = square[np.ix_(rows, rows)]
        assert (size, diameter) == (len(rows), pytest.approx(block.max()))
        if metric != "correlation":
            assert medoid == rows[np.isclose(block.sum(1), block.sum(1).min(), 1e-12, 0).argmax()]
    if metric == "jaccard":
        assert np.array_equal(described["least_similarity"], 1 - described["diameter"])


def test_statistics_do_not_depend_on_threads_or_kernel(kernel):
    X = make_sample("clustered", 3000, 100)

    def compute_statistics(threads):
        tree = tl.cluster(X, threads=threads)
        return [tree.cophenetic_correlation(), *tree.silhouette([2, 9]), *tree.history(9)["r2"]]

    actual = compute_statistics(3)
    with tl.use_kernel(tl.available_kernels()[0]):
        assert actual == compute_statistics(1)


@pytest.mark.parametrize("options", [{"trim": 0.1, "n_neighbors": 5}, {"ties": "canonical"}])
def test_trimmed_and_reordered_rows_keep_their_indices(options):
    tree = tl.cluster(POINTS, "ward", "euclidean", **options)
    labels = tree.cut(5)
    kept = np.flatnonzero(labels >= 0)
    reference = tl.cluster(POINTS[kept], "ward", "euclidean")
    assert np.array_equal(labels[kept], reference.cut(5))
    assert np.array_equal(tree.medoids(labels), kept[reference.medoids(reference.cut(5))])
    assert tree.cophenetic_correlation() == pytest.approx(reference.cophenetic_correlation())
    np.testing.assert_allclose(tree.history()["ccc"], reference.history()["ccc"], atol=1e-8)
    np.testing.assert_allclose(
        tree.silhouette_widths(labels)[kept], reference.silhouette_widths(reference.cut(5))
    )
    assert np.array_equal(tree.assign(POINTS[kept], labels), labels[kept])


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_cophenetic_correlation_is_scale_invariant(scale):
    actual, expected = (tl.cluster(POINTS * s, "eml", "euclidean") for s in (scale, 1))
    assert actual.cophenetic_correlation() == pytest.approx(expected.cophenetic_correlation())


@pytest.mark.parametrize("max_memory", [None, "100kB"])
@pytest.mark.parametrize("method", ["single", "ward", "centroid"])
def test_nested_silhouettes_match_scikit_learn(method, max_memory):
    tree, k_values = tl.cluster(POINTS, method, "euclidean"), [299, 2, 3, 4, 9, 40, 41, 3, 170]
    tree.max_memory = max_memory
    expected = [metrics.silhouette_score(POINTS, tree.cut(k)) for k in k_values]
    np.testing.assert_allclose(tree.silhouette(k_values), expected, atol=1e-9)
    np.testing.assert_allclose(tree.silhouette(range(2, 300))[np.array(k_values) - 2], expected)


def test_silhouette_rejects_labels_as_k():
    tree = tl.cluster(BINARY)
    with pytest.raises(ValueError, match="silhouette_widths"):
        tree.silhouette(tree.cut(2))
