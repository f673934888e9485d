"""DIANA and flexible linkage, against trees recorded from diana and agnes in R (r_reference.py)."""

import json

import numpy as np
import pytest
from naive import get_lowest_rows, replay_merges
from r_reference import CASES, FIXTURE_PATH, make_case_input
from scipy.cluster.hierarchy import cophenet, is_monotonic, is_valid_linkage
from scipy.spatial.distance import squareform

import thetalink as tl

R_TREES = json.loads(FIXTURE_PATH.read_text())


def compute_cophenetic_distances(order, heights):
    matrix = np.zeros((len(order), len(order)))
    for i, leaf in enumerate(order[:-1]):
        later = order[i + 1 :]
        matrix[leaf, later] = matrix[later, leaf] = np.maximum.accumulate(heights[i:])
    return squareform(matrix)


@pytest.mark.parametrize(("kind", "n", "method"), CASES)
@pytest.mark.parametrize("form", ["rows", "condensed"])
def test_tree_matches_r(kind, n, method, form):
    X, distances, metric = make_case_input(kind, n)
    options = {"method": "diana"} if method == "diana" else {"method": "flexible", "beta": method}
    Z = tl.linkage(X if form == "rows" else distances, metric=metric, **options)
    assert is_valid_linkage(Z)
    assert is_monotonic(Z)
    expected = compute_cophenetic_distances(**R_TREES[f"{kind} {n} {method}"])
    if method == "diana" or kind == "points":
        np.testing.assert_allclose(cophenet(Z), expected, rtol=1e-12)
        return
    # agnes takes the last of tied pairs, so the trees agree until the first tie above 0.
    heights, minima, is_tied = np.transpose(
        replay_merges(distances, "flexible", get_lowest_rows(Z), method)
    )
    np.testing.assert_allclose([heights, minima], [Z[:, 2]] * 2, rtol=1e-12)
    is_below_ties = expected < Z[(is_tied > 0) & (Z[:, 2] > 0), 2].min(initial=np.inf) * (1 - 1e-9)
    np.testing.assert_allclose(cophenet(Z)[is_below_ties], expected[is_below_ties], rtol=1e-12)
