"""Cosine, correlation and Bray-Curtis distances between real-valued points."""

import platform
import warnings

import numpy as np
import pytest
from bounded_jobs import interrupt_job, run_bounded
from oracles import assert_closest_pairs
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.metrics import silhouette_score

import thetalink as tl

METRICS = ["cosine", "correlation", "braycurtis"]
METHODS = ["single", "complete", "average", "weighted"]
# The order in which SciPy sums a dot product depends on its build.
requires_reference_build = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="another SciPy build"
)


def make_points(n_rows, width, seed=0):
    """Return signed points, of which a third are duplicates or multiples of other points."""
    rng = np.random.default_rng([seed, n_rows, width])
    X = rng.normal(size=(n_rows, width))
    n_copies = n_rows // 3
    X[:n_copies] = X[rng.integers(n_copies, n_rows, n_copies)]
    X[:n_copies] *= rng.choice([1, 1, 3], (n_copies, 1))
    return rng.permutation(X)


@requires_reference_build
@pytest.mark.parametrize("metric", METRICS)
def test_distances_equal_scipy_bytes(metric, kernel):
    for width in [*range(1, 20), 63, 64, 301]:
        X = make_points(71, width)
        np.testing.assert_array_equal(tl.pdist(X, metric), distance.pdist(X, metric))
        for queries, columns in [(X[:5], X), (X, X[:33]), (X[9:10], X[20:])]:
            expected = np.sqrt(distance.cdist(queries, columns, metric))
            np.testing.assert_array_equal(tl.cdist(queries, columns, metric, sqrt=True), expected)


@requires_reference_build
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.asfortranarray,
        lambda X: (3 * X).astype(np.int8),
        lambda X: X > 0,
        lambda X: X * 1e-170,
        lambda X: X * np.where(np.arange(len(X)) == 3, 1e-170, 1)[:, None],
        lambda X: X * 1e152,
    ],
)
def test_dtypes_and_magnitudes_equal_scipy_bytes(metric, convert):
    X = convert(make_points(40, 37))
    original = X.copy()
    np.testing.assert_array_equal(tl.pdist(X, metric), distance.pdist(X.astype(float), metric))
    np.testing.assert_array_equal(X, original)


@requires_reference_build
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(300, 5), (1200, 41)])
def test_linkage_equals_scipy_bytes(shape, method, metric):
    X = make_points(*shape)
    expected = hierarchy.linkage(X, method, metric)
    np.testing.assert_array_equal(tl.linkage(X, method, metric), expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "options",
    [
        {"method": "flexible"},
        {"method": "diana"},
        {"method": "density", "n_neighbors": 4},
        {"method": "average", "trim": 0.1, "n_neighbors": 4},
    ],
)
def test_other_methods_match_precomputed_distances(options, metric):
    X = np.random.default_rng(0).normal(size=(90, 7))
    expected = tl.linkage(tl.pdist(X, metric), **options)
    np.testing.assert_allclose(tl.linkage(X, metric=metric, **options), expected, rtol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sqrt", [False, True])
def test_bounded_engine_merges_closest_pairs(sqrt, method, metric):
    X = make_points(450, 7)
    result = run_bounded(X, method, metric, sqrt=sqrt, max_memory="500kB")
    assert result.bounded_steps[0] in ("neighbor_lists", "boruvka")
    distances = tl.pdist(X, metric, sqrt=sqrt)
    assert_closest_pairs(result.linkage, distances, method)
    if method == "single":
        np.testing.assert_array_equal(result.linkage[:, 2], hierarchy.single(distances)[:, 2])
    if method == "complete":
        assert result.linkage[-1, 2] == distances.max() > 1


@pytest.mark.parametrize("metric", METRICS)
def test_checkpoint_resumes_to_the_same_tree(metric, tmp_path):
    X, options = make_points(900, 9), {"metric": metric, "max_memory": "1MB"}
    interrupt_job(tmp_path / "job", X, **options)
    resumed = run_bounded(X, checkpoint=tmp_path / "job", **options)
    np.testing.assert_array_equal(resumed.linkage, run_bounded(X, **options).linkage)


@pytest.mark.parametrize("metric", METRICS)
def test_statistics_and_assignment_need_no_matrix(metric):
    X, new = np.split(np.random.default_rng(0).random((1530, 6)), [1500])
    tree = tl.cluster(X, metric=metric, max_memory="2MB")  # The matrix has 9 MB.
    labels = tree.cut(4)
    expected = hierarchy.cophenet(tree.linkage, distance.pdist(X, metric))[0]
    assert tree.cophenetic_correlation() == pytest.approx(expected)
    assert tree.silhouette(4) == pytest.approx(silhouette_score(X, labels, metric=metric))
    nearest = distance.cdist(new, X, metric).argmin(axis=1)
    np.testing.assert_array_equal(tree.assign(new, labels, by="nearest"), labels[nearest])


@pytest.mark.parametrize("algorithm", ["auto", "heap"])
@pytest.mark.parametrize(
    ("metric", "row_2", "row_7", "location"),
    [
        ("cosine", [1, 2, 3], [0, -0.0, 0], "row 7"),
        ("correlation", [1, 2, 3], [2.5, 2.5, 2.5], "row 7"),
        ("braycurtis", [0, 0, 0], [0, -0.0, 0], "row 2 and row 7"),
        ("braycurtis", [1, 0, -2], [-1, 0, 2], "row 2 and row 7"),
        ("braycurtis", [1, 1e-320, 0], [-1, 0, 0], "2 and 7"),
    ],
)
def test_undefined_distance_names_the_row(metric, row_2, row_7, location, algorithm):
    X = np.random.default_rng(0).random((10, 3))
    X[2], X[7] = row_2, row_7
    with pytest.raises(ValueError, match="finite"):
        hierarchy.linkage(X, "single", metric)
    with pytest.raises(ValueError, match=location):
        tl.linkage(X, "single", metric, algorithm=algorithm)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(tl.pdist(X, metric), distance.pdist(X, metric), rtol=1e-12)


def test_bray_curtis_accepts_one_zero_row():
    X = np.array([[0, 0], [2, 3], [2, 4.0]])
    np.testing.assert_array_equal(
        tl.linkage(X, "average", "braycurtis"), hierarchy.linkage(X, "average", "braycurtis")
    )


@pytest.mark.parametrize(("metric", "value"), [("cosine", 0), ("correlation", 4)])
def test_assign_names_a_new_row_without_distances(metric, value):
    tree = tl.cluster(make_points(20, 3), metric=metric)
    with pytest.raises(ValueError, match="new row 1"):
        tree.assign([[1, 2, 4], [value] * 3], tree.cut(2))
