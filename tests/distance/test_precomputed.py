import numpy as np
import pytest
from scipy.cluster.hierarchy import ClusterWarning, linkage
from scipy.spatial.distance import pdist, squareform

import thetalink as tl

DISTANCES = pdist(np.random.default_rng(0).integers(0, 5, (300, 4)), "cityblock")


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", ">f8"])
def test_precomputed_equals_condensed(dtype):
    square = squareform(DISTANCES).astype(dtype)
    assert np.array_equal(tl.linkage(square, "ward", "precomputed"), linkage(DISTANCES, "ward"))


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ((7, 280), 99, "not symmetric: row 7, column 280 is 99"),
        ((9, 9), 1, "row 9 is at distance 1.0 from itself.*to_dissimilarity"),
        ((280, 7), np.nan, "row 280, column 7 is nan"),
    ],
)
def test_rejects_invalid_square_matrix(cell, value, message):
    square = squareform(DISTANCES)
    square[cell] = value
    with pytest.raises(ValueError, match=message):
        tl.linkage(square, metric="precomputed")


def test_outlier_does_not_inflate_symmetry_tolerance():
    square = np.array([[0, 1e9, 1e9], [1e9, 0, 1], [1e9, 5, 0]])
    with pytest.raises(ValueError, match="not symmetric"):
        tl.linkage(square, metric="precomputed")


def test_similarity_matrix_warning_and_conversion():
    similarities = 20 - squareform(DISTANCES)
    with pytest.warns(ClusterWarning, match="similarity matrix") as caught:
        tl.linkage(similarities)
    assert caught[0].filename == __file__
    assert np.array_equal(tl.to_dissimilarity(similarities), squareform(DISTANCES))
    assert tl.to_dissimilarity(np.uint8([5, 200, 7])).tolist() == [195, 0, 193]


def test_square_observations_do_not_warn():
    for X in (np.eye(5), np.ones((4, 4)), np.random.default_rng(0).random((6, 6))):
        assert np.array_equal(tl.linkage(X), linkage(X))
