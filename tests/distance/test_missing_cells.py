"""Distances between categorical rows and between bits with missing cells."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from missing_cells import (
    R_CASES,
    R_FIXTURE_PATH,
    compute_cdist,
    compute_pdist,
    make_cells,
    make_r_case,
    make_rows,
)
from samples import FINGERPRINTS
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist, squareform

import thetalink as tl
from thetalink._distance.shared_features import NoSharedFeaturesError

ALLELES = Path(FINGERPRINTS.parent, "alleles")
# (kind of rows, metric, the formula and theta of the reference)
METRICS = [
    ("categorical", "mismatches", "mismatches", 1),
    ("categorical", "hamming", "s_theta", 1),
    ("bits", "jaccard", "t_theta", 1),
    ("bits", "dice", "t_theta", 0.5),
    ("bits", "hamming", "s_theta", 1),
    ("bits", "rogerstanimoto", "s_theta", 2),
    ("bits", "simpson", "simpson", 1),
    ("bits", "mismatches", "mismatches", 1),
]


@pytest.mark.parametrize("shape", [(9, 3), (23, 513), (11, 66_000), (530, 40)])
@pytest.mark.parametrize("missing_fraction", [0, 0.02, 0.6])
@pytest.mark.parametrize(("kind", "metric", "formula", "theta"), METRICS)
def test_distances_equal_definition(kernel, kind, metric, formula, theta, missing_fraction, shape):
    cells, rows = make_rows(kind, *shape, missing_fraction, seed=shape[1])
    np.testing.assert_array_equal(tl.pdist(rows, metric), compute_pdist(cells, formula, theta))
    expected = np.sqrt(compute_cdist(cells[:-60:-1], cells, formula, theta))
    np.testing.assert_array_equal(tl.cdist(rows[:-60:-1], rows, metric, sqrt=True), expected)


@pytest.mark.parametrize("family", ["t_theta", "s_theta"])
def test_inexact_theta(family):
    cells, bits = make_rows("bits", 60, 90, 0.3)
    expected = compute_pdist(cells, family, 0.3)
    np.testing.assert_allclose(tl.pdist(bits, family, theta=0.3), expected, rtol=1e-15)


@pytest.mark.parametrize("case", R_CASES)
def test_jaccard_equals_r_binary_distance(case):
    expected = json.loads(R_FIXTURE_PATH.read_text())[str(case)]
    assert tl.pdist(tl.Bits(make_r_case(*case), missing="pairwise")).tolist() == expected


@pytest.mark.skipif(not ALLELES.exists(), reason="the allele files are absent")
def test_listeria_matrix_and_clusters_equal_reportree(kernel):
    with gzip.open(ALLELES / "Listeria_alleles.tsv.gz") as file:
        profiles = tl.Categorical(pd.read_table(file, index_col=0), missing_values=(0,))
    expected = pd.read_table(ALLELES / "Lm_dist_hamming.tsv.gz", index_col=0)
    kept = profiles[profiles.count_known() >= 0.95 * profiles.shape[1]]
    assert kept.names == tuple(expected.index) == tuple(expected.columns)
    np.testing.assert_array_equal(squareform(tl.pdist(kept)), expected)
    Z = tl.linkage(kept, "single")
    assert [fcluster(Z, height, "distance").max() for height in (4, 7, 14)] == [556, 484, 373]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
@pytest.mark.parametrize("shape", [(10, 5), (200, 7), (600, 130)])
def test_hamming_on_integers_keeps_scipys_bytes(kernel, shape, dtype):
    X = (make_cells(*shape, 100, 0) - 3).astype(np.int64).astype(dtype)
    np.testing.assert_array_equal(tl.pdist(X, "hamming"), pdist(X, "hamming"))
    np.testing.assert_array_equal(
        tl.cdist(X[::2], X[1:], "hamming"), cdist(X[::2], X[1:], "hamming")
    )
    np.testing.assert_array_equal(tl.pdist(X, "mismatches"), compute_pdist(X, "mismatches"))
    for method in ("single", "average"):
        np.testing.assert_array_equal(
            tl.linkage(X, method, "hamming"), linkage(X, method, "hamming")
        )
    with pytest.raises(ValueError, match="Euclidean"):
        tl.linkage(X, "ward", "hamming")


def test_hamming_on_large_integers_rounds_as_scipy_does():
    X = 2**60 + make_cells(100, 5, 1000, 0).astype(np.int64)
    np.testing.assert_array_equal(tl.pdist(X, "hamming"), pdist(X, "hamming"))


def test_cdist_matches_categories_by_value_and_columns_by_name():
    cells = make_cells(340, 20, 2000, 0.1)
    frame = pd.DataFrame(cells, columns=[f"locus{j}" for j in range(20)]).astype("Int64")
    numbers, texts = (
        tl.Categorical(frame[:5]),
        tl.Categorical(frame.iloc[3:, ::-1].astype("string")),
    )
    expected = compute_cdist(cells[:5], cells[3:], "mismatches")
    np.testing.assert_array_equal(tl.cdist(numbers, texts), expected)
    np.testing.assert_array_equal(tl.cdist(texts, numbers), expected.T)


def test_cdist_compares_complete_rows_with_gaps():
    cells, bits = make_rows("bits", 20, 30, 0.3)
    complete = make_cells(10, 30, 2, 0)
    expected = compute_cdist(complete, cells, "t_theta")
    np.testing.assert_array_equal(tl.cdist(complete * 5, bits), expected)
    np.testing.assert_array_equal(tl.cdist(bits, tl.Bits(complete)), expected.T)


def test_simpson_is_zero_for_nested_rows_and_rejects_empty_rows():
    X = np.array([[1, 1, 1, 1, 0], [1, 1, 0, 0, 0], [0, 1, 1, 0, 1], [0, 0, 0, 0, 0]])
    assert tl.pdist(X[:3], "simpson").tolist() == [0, 1 / 3, 1 / 2]
    for rows in (X, tl.Bits(np.where(np.eye(4, 5), np.nan, X), missing="pairwise")):
        with pytest.raises(ValueError, match="row 3"):
            tl.linkage(rows, metric="simpson")


@pytest.mark.parametrize("seed", range(40))
def test_error_names_two_rows_without_shared_feature(seed):
    rng = np.random.default_rng(seed)
    is_known = rng.random((12, 200)) < rng.choice([0.12, 0.16, 0.8], (12, 1))
    cells, names = np.where(is_known, 1, np.nan), [f"s{i}" for i in range(12)]
    rows = (
        tl.Categorical(cells, names=names) if seed % 2 else tl.Bits(cells, None, names, "pairwise")
    )
    is_disjoint = is_known.astype(int) @ is_known.T == 0
    calls = [
        (tl.linkage, [rows], is_disjoint),
        (tl.cdist, [rows[:6], rows[6:]], is_disjoint[:6, 6:]),
    ]
    for function, arguments, is_undefined in calls:
        if not is_undefined.any():
            assert np.isfinite(function(*arguments)).all()
            continue
        with pytest.raises(NoSharedFeaturesError, match="min_known=") as error:
            function(*arguments)
        first, second = map(names.index, str(error.value).split("'")[1:4:2])
        assert is_disjoint[first, second]


def test_equal_rows_without_known_features_are_rejected():
    with pytest.raises(NoSharedFeaturesError, match="rows 0 and 1"):
        tl.linkage(tl.Categorical(np.zeros((50, 4), int), (0,)), "average", algorithm="heap")


@pytest.mark.parametrize("kind", ["bits", "categorical"])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "yule", "correlation", max])
def test_rejects_unsupported_metric(kind, metric):
    with pytest.raises(ValueError, match="metric"):
        tl.pdist(make_rows(kind, 10, 10, 0.2)[1], metric)


def test_rejects_comparison_of_categories_with_numbers():
    with pytest.raises(TypeError, match="missing_values"):
        tl.cdist([[0, 1]], tl.Categorical([[0, 1]], (0,)))
