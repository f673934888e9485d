import platform
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracles import compute_scipy_pdist
from samples import make_sample
from scipy.spatial import distance

import thetalink as tl

# Sparse cosine follows the order of summation of SciPy's Linux x86-64 build.
SPARSE_COSINE_TOLERANCE = (
    0 if (platform.system(), platform.machine()) == ("Linux", "x86_64") else 1e-15
)
COUNT_METRICS = [
    *["jaccard", "dice", "sokalsneath", "hamming", "rogerstanimoto", "russellrao", "yule"],
    *["euclidean", "minkowski", "sqeuclidean", "cityblock", "canberra", "chebyshev"],
    *["braycurtis", "cosine"],
]


@pytest.mark.parametrize("metric", COUNT_METRICS)
@pytest.mark.parametrize("n", [9, 300])
def test_count_metrics_equal_scipy(kernel, metric, n):
    X = make_sample("with_empty_rows", n, 130, 40)
    expected = compute_scipy_pdist(X.astype(float), metric)
    assert np.array_equal(tl.pdist(tl.Bits(X), metric), expected, equal_nan=True)


@pytest.mark.parametrize("n", [2, 3, 31, 33, 511, 512, 513, 1025])
@pytest.mark.parametrize("width", [1, 63, 64, 65, 511, 513])
def test_word_and_tile_boundaries(kernel, n, width):
    X = make_sample("nested", n, width) ^ make_sample("uniform", n, width)
    X[n // 2] = True  # overflows any counter that is too narrow
    intersections = X.astype(float) @ X.T
    unions = intersections.diagonal()[:, None] + intersections.diagonal() - intersections
    expected = (unions - intersections) / np.maximum(unions, 1)
    assert np.array_equal(tl.pdist(X, "jaccard"), distance.squareform(expected))
    assert np.array_equal(tl.cdist(X[: n // 3 + 1], X, "jaccard"), expected[: n // 3 + 1])


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_popcounts_above_16_bits(kernel, convert):
    X = np.zeros((700, 140_000), bool)
    X[0], X[1, :70_000], X[2:, 5] = True, True, True
    assert tl.pdist(convert(X), "cityblock")[[0, 1, 699]].tolist() == [70_000, 139_999, 69_999]


@pytest.mark.parametrize(
    ("metric", "theta", "exact_theta", "counts_absences"),
    [
        ("tanimoto", None, 1, False),
        ("sorensen-dice", None, 1 / 2, False),
        ("sorensen-4a", None, 1 / 4, False),
        ("anderberg", None, 1 / 8, False),
        *[("t_theta", theta, theta, False) for theta in (0.3, 7, 4, 1e-300, 1e300, 2.0**1023)],
        *[("s_theta", theta, theta, True) for theta in (0.3, 7, 0.5)],
    ],
)
def test_families_against_exact_fractions(kernel, metric, theta, exact_theta, counts_absences):
    X = make_sample("with_empty_rows", 25, 70, 30)
    expected = []
    for i, j in zip(*np.triu_indices(len(X), 1), strict=True):
        weighted_mismatches = Fraction(exact_theta) * int((X[i] ^ X[j]).sum())
        match_count = int((X[i] == X[j] if counts_absences else X[i] & X[j]).sum())
        expected.append(
            float(weighted_mismatches / (match_count + weighted_mismatches))
            if weighted_mismatches
            else 0
        )
    np.testing.assert_allclose(tl.pdist(X, metric, theta=theta), expected, rtol=5e-16)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "minkowski"])
@pytest.mark.parametrize(("n", "width"), [(2, 1), (33, 3), (130, 9), (70, 1300)])
def test_point_metrics_equal_scipy(kernel, metric, n, width):
    X = np.random.default_rng(n).normal(size=(n, width))
    assert np.array_equal(tl.pdist(X, metric), distance.pdist(X, metric))
    assert np.array_equal(tl.cdist(X[:7], X, metric), distance.cdist(X[:7], X, metric))


@pytest.mark.parametrize(
    "metric",
    [
        *["braycurtis", "canberra", "chebyshev", "correlation", "cosine", "hamming"],
        *["jensenshannon", "mahalanobis", "seuclidean", "euclidean", "cityblock"],
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_blocked_fallback_equals_scipy(metric, convert):
    rng = np.random.default_rng(1)
    X = rng.random((700, 30)) * (rng.random((700, 30)) < 0.6)
    tolerance = SPARSE_COSINE_TOLERANCE if (metric, convert) == ("cosine", sp.csr_array) else 0
    assert np.abs(tl.pdist(convert(X), metric) - distance.pdist(X, metric)).max() <= tolerance
    assert np.array_equal(tl.cdist(convert(X[:400]), X, metric), distance.cdist(X[:400], X, metric))


@pytest.mark.parametrize("metric", ["jaccard", "euclidean", "correlation"])
def test_sqrt_float32_and_memmap_output(metric, tmp_path):
    X = make_sample("uniform", 600, 90)
    expected = np.sqrt(distance.pdist(X.astype(float), metric))
    assert np.array_equal(tl.pdist(X, metric, sqrt=True), expected)
    assert np.array_equal(tl.pdist(X, metric, sqrt=True, dtype="f4"), expected.astype("f4"))
    for dtype in ("f4", "f8"):
        out = np.memmap(tmp_path / dtype, dtype, "w+", shape=expected.shape)
        assert tl.pdist(X, metric, sqrt=True, out=out) is out
        assert np.array_equal(np.fromfile(tmp_path / dtype, dtype), expected.astype(dtype))


def test_empty_columns_do_not_change_distances(kernel):
    X = make_sample("with_empty_rows", 1100, 3000, 20)
    X[5, :2500] = True
    rows, columns = np.nonzero(X)
    wide = sp.csr_array((np.ones(len(rows)), (rows, columns * 33_333)), shape=(len(X), 10**8))
    assert np.array_equal(tl.pdist(wide, "dice"), tl.pdist(X, "dice"))


def test_cdist_between_index_lists_and_words():
    X = make_sample("clustered", 40, 20_000, 8)
    expected = distance.cdist(X[:9], X, "jaccard")
    assert np.array_equal(tl.cdist(sp.csr_array(X[:9]), X, "jaccard"), expected)
    assert np.array_equal(tl.cdist(X[:9], sp.csr_array(X), "jaccard"), expected)
    assert tl.cdist(X[:0], X, "jaccard").shape == (0, 40)


def test_default_metric_depends_on_input_type():
    X = [[1, 1, 0], [0, 1, 1]]
    assert tl.pdist(X).tolist() == [2**0.5]
    assert tl.pdist(tl.Bits(X)).tolist() == [2 / 3]
    assert tl.pdist(X, theta=2).tolist() == [4 / 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"theta": theta}, "finite and positive") for theta in (0, -1, np.inf, np.nan)],
        ({"metric": "jaccard", "theta": 1}, "theta=1.*jaccard"),
        ({"metric": "s_theta"}, "s_theta.*theta="),
        ({"metric": "Sorensen"}, "sorensen-dice.*sorensen-4a"),
        ({"metric": "taxicab"}, "Unknown Distance Metric"),
        ({"dtype": int}, "float64 or float32"),
        ({"out": np.empty(4)}, r"shape \(3,\)"),
        ({"out": np.empty(6)[::2]}, "contiguous"),
        ({"out": np.empty(3), "dtype": "f4"}, "but out is float64"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        tl.pdist(np.eye(3), **options)


def test_rejects_invalid_data():
    X = np.eye(3)
    with pytest.raises(ValueError, match="overlaps the input"):
        tl.pdist(X, out=X[0])
    with pytest.raises(ValueError, match="at least two rows"):
        tl.pdist(X[:1])
    with pytest.raises(ValueError, match="same number of columns, not 3 and 2"):
        tl.cdist(X, X[:, :2])
    with pytest.raises(MemoryError, match="needs 400 TB"):
        tl.pdist(np.broadcast_to(False, (10**7, 1)), "jaccard")


def test_callable_receives_input_dtype():
    assert tl.pdist(np.eye(2, 3, dtype=bool), lambda u, v: (u ^ v).sum()).tolist() == [2]


@pytest.mark.parametrize("convert", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(
    ("attribute", "value"), [("indptr", 10**9), ("indices", 10**9), ("indices", -1)]
)
def test_rejects_corrupt_sparse_indices(convert, attribute, value):
    matrix = convert(np.eye(3) if attribute == "indices" else np.zeros((3, 3)))
    getattr(matrix, attribute)[1] = value
    with pytest.raises(ValueError, match="ind"):
        tl.pdist(matrix, "jaccard")


@pytest.mark.parametrize("width", [1, 7, 2048, 2049])
def test_sparse_cosine_equals_dense_cosine(width):
    X = make_sample("with_empty_rows", 800, width, 60) * np.random.default_rng(0).normal(size=width)
    X[::3, -1] = 0.7
    actual, expected = tl.pdist(sp.csr_array(X), "cosine"), distance.pdist(X, "cosine")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=SPARSE_COSINE_TOLERANCE)


@pytest.mark.parametrize("fraction", [0.2, 1])
@pytest.mark.parametrize("width", [100, 777])
def test_majority_features(kernel, width, fraction):
    """The core complements these features. Empty and full rows are the boundary cases."""
    X = make_sample("with_empty_rows", 1100, width) ^ (np.arange(width) % 7 < 7 * fraction)
    X[::50], X[7] = False, True
    assert np.array_equal(tl.pdist(X, "jaccard"), distance.pdist(X, "jaccard"))
    for a, b in (X[:600], X), (X[:600], ~X), (~X[:600], X):
        assert np.array_equal(tl.cdist(a, b, "jaccard"), distance.cdist(a, b, "jaccard"))


@pytest.mark.parametrize("metric", ["jaccard", "sokalsneath", "rogerstanimoto", "yule"])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_rejects_non_binary_data_without_zeros(metric, convert):
    X = make_sample("uniform", 20, 16, 8)
    codes = convert(2 * X - 1)
    for compute in (
        lambda: tl.pdist(codes, metric),
        lambda: tl.pdist(convert(X + 1), metric),
        lambda: tl.cdist(codes, X, metric),
        lambda: tl.linkage(codes, "average", metric),
        lambda: tl.cluster(codes, metric=metric),
    ):
        with pytest.raises(ValueError, match=rf"{metric}.*row 0, column \d+.*threshold="):
            compute()
    assert np.array_equal(tl.pdist(tl.Bits(codes, 0), metric), distance.pdist(X, metric))


def test_accepts_data_without_zeros_where_scipy_is_meaningful():
    assert tl.pdist(np.ones((2, 3)), "jaccard").tolist() == [0]
    assert tl.pdist([[1, -1], [1, 1]], "hamming").tolist() == [0.5]
    assert tl.pdist([[-1, 0], [1, 1]], "jaccard").tolist() == [0.5]
    assert tl.cdist([[2, 3]], [[5, 0]], "jaccard").tolist() == [[0.5]]


@pytest.mark.parametrize("metric", ["jaccard", "euclidean", "cosine", "hamming"])
def test_large_mixed_data_frame_equals_its_array(metric):
    X = np.random.default_rng(0).random((300, 1000)) < 0.2
    frame = pd.DataFrame(X).add_prefix("f").astype({"f0": np.int64})
    assert np.array_equal(tl.pdist(frame, metric), tl.pdist(X, metric))
    expected = tl.cdist(X[:5] * 2.0, X, metric)
    assert np.array_equal(tl.cdist(frame.iloc[:5, ::-1] * 2.0, frame, metric), expected)
