"""Density, two-stage and hybrid linkage and `trim`, against reference implementations."""

from fractions import Fraction
from types import SimpleNamespace

import naive
import numpy as np
import pytest
from naive import GRID, POINTS, get_lowest_rows
from samples import KINDS, make_sample
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import thetalink as tl
from thetalink._distance.precomputed import create_condensed_source
from thetalink._linkage import density
from thetalink._runtime.context import execution_context


def compute_exact_jaccard(X):
    intersections, unions = (X[:, None] & X).sum(2).tolist(), (X[:, None] | X).sum(2).tolist()
    return [
        [Fraction(e - b, e or 1) for b, e in zip(*rows, strict=True)]
        for rows in zip(intersections, unions, strict=True)
    ]


def assert_density_tree_equal(tree, expected):
    assert get_lowest_rows(tree.linkage, tree.n_merges) == [merge[:2] for merge in expected]
    assert hierarchy.is_valid_linkage(tree.linkage)
    heights, values = tree.linkage[: tree.n_merges, 2], np.array([float(m[2]) for m in expected])
    ratios = heights[values > 0] ** tree.settings["dim"] / values[values > 0]
    np.testing.assert_allclose(ratios, ratios[:1].sum(), rtol=1e-9)
    assert not heights[values == 0].any()


@pytest.mark.parametrize("method", ["density", "twostage"])
@pytest.mark.parametrize("estimate", [{"k": 2}, {"k": 6}, {"radius": Fraction(1, 2)}], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_density_on_bits_matches_reference(kind, estimate, method):
    X = make_sample(kind, 60, 24, 6)
    D = compute_exact_jaccard(X)
    mode = estimate.get("k", 2) if method == "twostage" else None
    expected = naive.build_density_tree(D, *naive.compute_inverse_densities(D, 1, **estimate), mode)
    options = {"n_neighbors": estimate.get("k"), "radius": None if "k" in estimate else 0.5}
    tree = tl.cluster(X, method, "jaccard", **options)
    assert_density_tree_equal(tree, expected)
    ties = [merge[3] for merge in expected]
    assert tree.history()["tie"].tolist() == ties

    # Recompute the tree with a link capacity that forces Borůvka's algorithm to run_info.
    source, merges = create_condensed_source(pdist(X, "jaccard"), 60), np.empty((59, 4))
    with execution_context(None, None) as context:
        densities = density.estimate_densities(context, source, SimpleNamespace(**options), 1)
        assert len(densities.links) > 1
        densities = densities._replace(links=None)
        flags = density.link_by_density(context, source, densities, mode or 0, merges, 1)
    edges = [(int(a), int(b), height) for a, b, height, _ in merges[: len(flags)]]
    assert [m[:2] for m in naive.run_kruskal(edges, 60, None)] == [m[:2] for m in expected]
    np.testing.assert_allclose(merges[: len(flags), 2], tree.linkage[: len(flags), 2], rtol=1e-12)
    assert ((flags == ties) | (flags == density.TIE_UNKNOWN) & (method == "twostage")).all()


@pytest.mark.parametrize("scale", [1, 0.1, 1e-30])
@pytest.mark.parametrize("dim", [2, 6])
def test_density_on_coordinates_is_scale_invariant(dim, scale):
    squared_distances = squareform(pdist(GRID, "sqeuclidean")).astype(int).tolist()
    expected = naive.build_density_tree(
        squared_distances, *naive.compute_inverse_densities(squared_distances, dim // 2, k=5), 7
    )
    options = {"n_neighbors": 5, "mode": 7, "dim": dim if dim != 2 else None}
    assert_density_tree_equal(
        tl.cluster(GRID * scale, "twostage", "euclidean", **options), expected
    )


def test_density_is_finite_in_high_dimensions():
    Z = tl.linkage(make_sample("clustered", 300, 5000, 40), "twostage", n_neighbors=5)
    assert np.isfinite(Z).all()
    assert len(np.unique(Z[:, 2])) > 5


@pytest.mark.parametrize("mode", [None, 15])
def test_hybrid_matches_reference(mode):
    labels = hierarchy.fcluster(hierarchy.linkage(POINTS, "ward"), 20, "maxclust")
    Z = tl.linkage(POINTS, "twostage" if mode else "density", hybrid=labels, mode=mode)
    expected = naive.build_hybrid_tree(POINTS, labels, mode)
    assert not Z[:100, 2].any()
    assert get_lowest_rows(Z)[100:] == [merge[:2] for merge in expected]
    values = np.array([merge[2] for merge in expected])
    np.testing.assert_allclose(Z[100:, 2] ** 3, values / values.min(), rtol=1e-9)


def test_hybrid_starts_from_converged_k_means():
    labels = tl.cluster(POINTS, "density", "euclidean", hybrid=9).cut(height=0)
    means = np.array([POINTS[labels == c].mean(axis=0) for c in range(9)])
    assert np.array_equal(tl.cdist(POINTS, means).argmin(axis=1), labels)


@pytest.mark.parametrize("method", ["single", "ward", "median", "flexible", "diana"])
@pytest.mark.parametrize("form", ["bits", "condensed", "square"])
def test_trim_clusters_the_densest_rows(method, form):
    X = make_sample("clustered", 80, 30)
    inverse_densities = naive.compute_inverse_densities(compute_exact_jaccard(X), 1, k=4)[1]
    kept = np.sort(sorted(range(80), key=lambda row: (inverse_densities[row], row))[:68])
    distances = pdist(X, "jaccard")
    y = {"bits": tl.Bits(X), "condensed": distances, "square": squareform(distances)}[form]
    metric = "precomputed" if form == "square" else "jaccard"
    Z = tl.linkage(y, method, metric, trim=15, n_neighbors=4)
    assert np.array_equal(Z, tl.linkage(y, method, metric, trim=0.15, n_neighbors=4))
    assert hierarchy.is_valid_linkage(Z)
    expected = tl.linkage(X[kept], method, "jaccard")
    assert get_lowest_rows(Z, 67) == [(kept[a], kept[b]) for a, b in get_lowest_rows(expected)]
    assert np.array_equal(Z[:67, 2:], expected[:, 2:])
    assert (Z[67:, 2] > Z[:67, 2].max()).all()


def test_trim_estimates_densities_once():
    X = make_sample("clustered", 60, 24, 6)
    D = compute_exact_jaccard(X)
    radii, inverse_densities = naive.compute_inverse_densities(D, 1, k=4)
    kept = sorted(sorted(range(60), key=lambda row: (inverse_densities[row], row))[:48])
    tree = tl.cluster(X, "twostage", n_neighbors=4, trim=0.2)
    assert_density_tree_equal(tree, naive.build_density_tree(D, radii, inverse_densities, 4, kept))


def test_standardization_is_repeated_after_trim():
    X = np.vstack([POINTS * [1, 10, 100], [[500, 0, 0]]])
    tree = tl.cluster(X, "ward", "euclidean", standardize=True, trim=0.01, n_neighbors=3)
    assert tree.cut(k=1).tolist() == [0] * 120 + [-1]
    expected = hierarchy.linkage((POINTS - POINTS.mean(0)) / POINTS.std(0, ddof=1), "ward")
    np.testing.assert_allclose(tree.linkage[:119, 2:], expected[:, 2:])


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_trim_does_not_rescale_links(metric):
    X, options = np.random.default_rng(0).standard_t(2, (200, 3)), {"n_neighbors": 6, "trim": 0.1}
    expected = tl.linkage(pdist(X, metric), "density", dim=3, **options)
    assert np.array_equal(tl.linkage(X, "density", metric, **options), expected)
