"""The oracles accept SciPy's trees and reject incorrect ones."""

import numpy as np
import pytest
from oracles import METHODS, assert_closest_pairs, compute_greedy_linkage
from samples import make_sample
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist
from spot_check import verify_sampled_merges

DISTANCES = pdist(np.random.default_rng(0).normal(size=(40, 3)))


@pytest.mark.parametrize("method", METHODS)
def test_oracles_agree_with_scipy_without_ties(method):
    Z = linkage(DISTANCES, method)
    assert_closest_pairs(Z, DISTANCES, method)
    np.testing.assert_allclose(compute_greedy_linkage(DISTANCES, method), Z, rtol=1e-12)


@pytest.mark.parametrize(
    ("column", "factor", "field"),
    [
        (2, 1 + 1e-8, "has height"),
        (2, 1 - 1e-8, "has height"),
        (3, 2, "has size"),
        (1, 9, "inactive cluster"),
    ],
)
def test_checker_rejects_corrupted_value(column, factor, field):
    Z = linkage(DISTANCES, "average")
    Z[20, column] *= factor
    with pytest.raises(AssertionError, match=f"merge 20 .*{field}"):
        assert_closest_pairs(Z, DISTANCES, "average")


def test_checker_rejects_pair_that_is_not_closest():
    Z = np.array([[0, 2, 2.0, 2], [1, 3, 2.0, 3]])
    with pytest.raises(AssertionError, match=r"merge 0 .* 1\.0"):
        assert_closest_pairs(Z, [1, 2, 3], "average")


@pytest.mark.parametrize("method", METHODS[:5])
def test_spot_check_accepts_only_correct_tree(method):
    X = make_sample("clustered", 120, 64)
    packed, distances = np.packbits(X, axis=1), pdist(X, "jaccard")
    Z = linkage(distances, method)
    assert verify_sampled_merges(packed, Z, method, 30).max_error < 1e-12
    assert verify_sampled_merges(packed, Z * [1, 1, 1 + 1e-7, 1], method, 30).max_error > 1e-8
    wrong_tree = linkage(distances, "average" if method != "average" else "complete")
    assert verify_sampled_merges(packed, wrong_tree, method, 30).max_error > 1e-3
