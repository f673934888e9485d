"""The default tree is SciPy's, byte for byte, ties included."""

import numpy as np
import pytest
from oracles import METHODS, compute_scipy_pdist
from plans import run_linkage
from samples import KINDS, make_sample
from scipy.cluster.hierarchy import linkage

import thetalink as tl
from thetalink._linkage.plan import Store

T_METRICS = ["jaccard", "dice", "sokalsneath"]
PRIM_STORES = [Store.DENSE_PRIM, Store.FRONTIER]


def assert_all_methods_equal_scipy(X, metric, **options):
    distances = compute_scipy_pdist(X, metric)
    for method in METHODS:
        expected = linkage(distances, method)
        assert np.array_equal(tl.linkage(X, method, metric, **options), expected), method
        assert np.array_equal(tl.linkage(distances, method, **options), expected), method
        assert tl.last_run().scipy_ties


@pytest.mark.parametrize("seed", range(120))
def test_tie_heavy_data_around_word_and_tile_edges(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([2, 3, 5, 31, 47, 48, 49, 64, 65, 127, 129, 255, 257, 511, 512, 513, 1025])
    n_features = rng.choice([1, 2, 6, 12, 62, 63, 66, 126, 128, 130, 167])
    X = make_sample(
        list(KINDS)[seed % len(KINDS)],
        n_rows,
        n_features + (n_features == n_rows),
        rng.integers(1, 30),
        seed,
    )
    assert_all_methods_equal_scipy(X, T_METRICS[seed % 3])


@pytest.mark.parametrize("kind", KINDS)
def test_pair_recomputation_on_several_threads(kind):
    assert_all_methods_equal_scipy(make_sample(kind, 2600, 40, 10), "jaccard", threads=3)


@pytest.mark.parametrize("metric", T_METRICS)
@pytest.mark.parametrize("name", ["hiv_ecfp4", "hiv_maccs", "hiv_path"])
def test_real_fingerprints(fingerprints, name, metric):
    assert_all_methods_equal_scipy(fingerprints(name, 500).toarray(), metric)


@pytest.mark.parametrize("name", ["hiv_ecfp4", "hiv_maccs", "hiv_path"])
def test_real_fingerprints_against_scipy_on_condensed_distances(fingerprints, name):
    bits = fingerprints(name, 4000)
    distances = tl.pdist(bits)
    for method in METHODS:
        assert np.array_equal(tl.linkage(bits, method), linkage(distances, method)), method


@pytest.mark.parametrize(
    ("n_rows", "n_features", "digits"), [(2500, 2, 1), (900, 1, 9), (400, 300, 9)]
)
def test_points(n_rows, n_features, digits):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, n_features)).round(digits)
    assert_all_methods_equal_scipy(X, "euclidean")
    assert_all_methods_equal_scipy(np.sort(X, axis=0), "euclidean")


@pytest.mark.parametrize("seed", range(40))
def test_distances_that_differ_by_a_few_ulps(seed):
    """Rounding can put a union nearer than its parts, and a parent below its child."""
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(4, 60) + 256 * (seed % 3 == 0)
    distances = 0.7 + np.spacing(0.7) * rng.integers(0, seed % 4 + 1, n_rows * (n_rows - 1) // 2)
    for method in METHODS:
        assert np.array_equal(tl.linkage(distances, method), linkage(distances, method)), method


@pytest.mark.parametrize("n_rows", [3, 513, 2600])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("store", PRIM_STORES)
def test_single_linkage_on_each_store(store, kind, n_rows):
    for metric, n_features in zip(T_METRICS, (12, 66, 300), strict=True):
        X = make_sample(kind, n_rows, n_features, 10)
        actual = run_linkage(X, "single", metric, store=store).linkage
        assert np.array_equal(actual, linkage(tl.pdist(X, metric)))


@pytest.mark.parametrize("threads", [2, 5, 16, 70])
@pytest.mark.parametrize("n_rows", [300, 1500])
def test_row_cache_on_many_threads(n_rows, threads):
    X = np.random.default_rng(n_rows).integers(0, 2, (n_rows, 31)).astype(float)
    distances = tl.pdist(X)
    for method in METHODS[1:]:
        expected = linkage(distances, method)
        assert np.array_equal(tl.linkage(X, method, threads=threads), expected), method
        assert np.array_equal(tl.linkage(distances, method, threads=threads), expected), method


@pytest.mark.parametrize("metric", ["hamming", "rogerstanimoto", "euclidean", "yule", "russellrao"])
@pytest.mark.parametrize("sqrt", [False, True])
def test_frontier_prefilter_is_exact_for_every_metric(metric, sqrt):
    X = make_sample("with_empty_rows", 1500, 100, 25)
    distances = compute_scipy_pdist(X.astype(float), metric) ** (0.5 if sqrt else 1)
    actual = run_linkage(X, "single", metric, sqrt=sqrt, store=Store.FRONTIER).linkage
    assert np.array_equal(actual, linkage(distances))


@pytest.mark.parametrize("theta", [1e-310, 1e-9, 0.3, 7, 1e15, 1e308])
def test_frontier_prefilter_is_exact_for_every_theta(theta):
    X = make_sample("clustered", 1200, 100, 25)
    for sqrt in (False, True):
        expected = linkage(tl.pdist(X, theta=theta, sqrt=sqrt))
        actual = run_linkage(X, "single", theta=theta, sqrt=sqrt, store=Store.FRONTIER).linkage
        assert np.array_equal(actual, expected)


@pytest.mark.parametrize("algorithm", ["auto", "heap"])
@pytest.mark.parametrize("method", METHODS)
def test_result_is_independent_of_kernel_and_thread_count(method, algorithm):
    bits = tl.Bits(make_sample("clustered", 4000, 300, 20))
    trees = set()
    for kernel, threads in zip(tl.available_kernels() * 4, [1, 2, 3, 7], strict=False):
        with tl.use_kernel(kernel):
            trees.add(tl.linkage(bits, method, algorithm=algorithm, threads=threads).tobytes())
        assert (tl.last_run().kernel, tl.last_run().threads) == (kernel, threads)
    assert len(trees) == 1


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("layout", ["points", "bits", "half sorted"])
def test_single_linkage_on_sorted_rows(layout, threads):
    """Each new vertex lowers all distances, so the frontier converts to the dense store."""
    rng = np.random.default_rng(0)
    X = np.cumsum(rng.integers(0, 3, (5000, 2)), axis=0)
    if layout == "half sorted":
        X[:2500] = -rng.integers(0, 40, (2500, 2))
    if layout == "bits":  # with duplicates
        X = np.arange(2600) < np.sort(rng.integers(0, 2600, 4000))[:, None]
    metric = "jaccard" if layout == "bits" else "cityblock"
    expected = linkage(tl.pdist(X, metric), "single")
    actual = run_linkage(X, "single", metric, threads=threads, store=Store.FRONTIER).linkage
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("precompute_matrix", [False, True])
@pytest.mark.parametrize("method", METHODS[1:])
def test_row_cache_with_and_without_a_precomputed_matrix(method, precompute_matrix):
    X = np.random.default_rng(0).integers(0, 3, (1100, 40))
    result = run_linkage(X, method, store=Store.ROW_CACHE, precompute_matrix=precompute_matrix)
    assert np.array_equal(result.linkage, linkage(X, method))
