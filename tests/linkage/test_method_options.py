"""Canonical ties, determinism, edge cases and option validation across the linkage methods."""

import numpy as np
import pytest
from naive import POINTS, get_lowest_rows
from oracles import compute_scipy_pdist
from samples import make_sample
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

import thetalink as tl


@pytest.mark.parametrize(
    "options",
    [
        {"method": "complete"},
        {"method": "centroid"},
        {"method": "diana"},
        {"method": "eml"},
        {"method": "twostage", "n_neighbors": 4},
        {"method": "average", "trim": 0.1, "n_neighbors": 4},
        {"method": "ward", "standardize": True, "metric": "euclidean"},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["baskets", "duplicates", "uniform"])
def test_canonical_ties_are_invariant_to_row_order(kind, options):
    X, permutation = make_sample(kind, 150, 20), np.random.default_rng(0).permutation(150)
    first, second = (
        tl.linkage(tl.Bits(X[rows], names=rows), ties="canonical", **options)
        for rows in (np.arange(150), permutation)
    )
    assert np.array_equal(first[:, 2], second[:, 2])
    expected = squareform(hierarchy.cophenet(first))[np.ix_(permutation, permutation)]
    assert np.array_equal(squareform(hierarchy.cophenet(second)), expected)


def test_canonical_ties_are_invariant_to_storage_format():
    X = make_sample("baskets", 200, 20_000)[:, ::-1]
    forms = [X, X * 1.0, tl.Bits(X), csr_array(X), tl.Bits(csr_array(X))]
    first, *others = (tl.linkage(y, "complete", "jaccard", ties="canonical") for y in forms)
    assert all(np.array_equal(first, other) for other in others)
    signed = np.random.default_rng(0).integers(-2, 3, (200, 4))
    first, second = (
        tl.linkage(y, "complete", ties="canonical") for y in (signed, csr_array(signed))
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    "options",
    [{"method": m} for m in ("flexible", "eml", "diana")]
    + [{"method": "twostage", "n_neighbors": 9}],
    ids=str,
)
def test_result_is_independent_of_threads_and_kernel(options, kernel):
    X = make_sample("clustered", 4000, 100)
    Z = tl.linkage(X, metric="jaccard", threads=3, **options)
    with tl.use_kernel(tl.available_kernels()[0]):
        assert np.array_equal(Z, tl.linkage(X, metric="jaccard", threads=1, **options))


def test_diana_is_stable_with_extreme_outlier():
    X = np.vstack([POINTS, [[1e15, 0, 0]]])
    Z = tl.linkage(X, "diana")
    assert get_lowest_rows(Z)[:-1] == get_lowest_rows(tl.linkage(POINTS, "diana"))


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("method", ["flexible", "eml", "diana", "density"])
def test_few_identical_rows_merge_at_one_height(method, n):
    options = {"radius": 1} if method == "density" else {}
    Z = tl.linkage(np.ones((n, 2)), method, **options)
    assert hierarchy.is_valid_linkage(Z)
    assert len(set(Z[:, 2])) == 1


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"beta": 0.1}, "beta.*flexible"),
        ({"method": "flexible", "beta": 1}, "beta"),
        ({"method": "flexible", "algorithm": "chain"}, "chain.*flexible"),
        ({"method": "eml", "penalty": -1}, "penalty"),
        ({"method": "eml", "metric": "anderberg"}, "anderberg"),
        ({"method": "eml", "metric": "cosine"}, "Euclidean"),
        ({"method": "density"}, "n_neighbors.*radius.*hybrid"),
        ({"method": "density", "radius": 1, "n_neighbors": 3}, "n_neighbors.*radius"),
        ({"method": "density", "n_neighbors": 20}, "n_neighbors=20"),
        ({"method": "density", "hybrid": 21}, "hybrid.*21.*20"),
        ({"method": "density", "hybrid": [0, 1]}, "hybrid.*20"),
        ({"method": "density", "hybrid": 3, "metric": "jaccard"}, "hybrid.*euclidean"),
        ({"n_neighbors": 3}, "n_neighbors.*trim"),
        ({"trim": 0.1}, "trim.*n_neighbors"),
        ({"trim": 99, "radius": 1}, "trim.*20"),
        ({"standardize": True, "metric": "jaccard"}, "standardize"),
        ({"ties": "random"}, "ties.*canonical"),
    ],
    ids=str,
)
def test_rejects_invalid_options(options, pattern):
    with pytest.raises(ValueError, match=pattern):
        tl.linkage(make_sample("uniform", 20, 30), **options)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"method": "eml"}, "dim"),
        ({"ties": "canonical"}, "ties"),
        ({"standardize": True}, "standardize"),
    ],
    ids=str,
)
def test_rejects_options_that_require_rows(options, pattern):
    with pytest.raises(ValueError, match=pattern):
        tl.linkage(compute_scipy_pdist(POINTS, "euclidean"), **options)


@pytest.mark.parametrize(
    "options", [{"method": "diana"}, {"method": "density", "radius": 1}], ids=str
)
def test_rejects_negative_distance(options):
    with pytest.raises(ValueError, match="rows 0 and 2"):
        tl.linkage([1.0, -1, 2], **options)
